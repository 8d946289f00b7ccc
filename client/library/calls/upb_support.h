// What the files that encode and decode messages share.
#ifndef CUBIND_CLIENT_LIBRARY_CALLS_UPB_SUPPORT_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_UPB_SUPPORT_H_

#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>

#include "client/library/support/status.h"
#include "proto/service.upb.h"

namespace cubind::client {

// upb reports a lack of memory by a null or false result.
template <typename T>
T Allocated(T result) {
  if (!result) throw std::bad_alloc();
  return result;
}

inline auto NewArena() {
  return std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)>(
      Allocated(upb_Arena_New()), upb_Arena_Free);
}

inline upb_StringView View(std::string_view text) {
  return {text.data(), text.size()};
}

inline std::string Copy(upb_StringView view) { return {view.data, view.size}; }

template <typename Message, typename Getter>
auto Repeated(const Message* message, Getter get) {
  size_t size = 0;
  const auto* elements = get(message, &size);
  return std::span(elements, size);
}

template <typename Message, typename Serializer>
std::string Serialize(const Message* message, Serializer serialize,
                      upb_Arena* arena) {
  size_t size = 0;
  const char* bytes = Allocated(serialize(message, arena, &size));
  return {bytes, size};
}

inline Status Malformed() {
  return {CUBIND_ERROR_INCOMPATIBLE, "the daemon's reply is malformed"};
}

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_UPB_SUPPORT_H_
