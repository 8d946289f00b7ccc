// What the handles of cubind.h are, and how errors cross the C boundary.
#ifndef CUBIND_CLIENT_C_API_HANDLES_H_
#define CUBIND_CLIENT_C_API_HANDLES_H_

#include <exception>
#include <string>
#include <vector>

#include "client/client.h"
#include "client/futures.h"
#include "client/messages.h"
#include "client/settings.h"
#include "client/status.h"
#include "cubind.h"

namespace cubind::client {

// A value that is filled in by setters which cannot fail. It keeps their first
// problem for the call that uses it.
template <typename Value>
struct Draft {
  Value value;
  const char* invalid = nullptr;
  bool out_of_memory = false;

  void Reject(const char* why) {
    if (invalid == nullptr) invalid = why;
  }
  Status status() const {
    if (out_of_memory) return {CUBIND_ERROR_OUT_OF_MEMORY, "out of memory"};
    if (invalid != nullptr) return {CUBIND_ERROR_INVALID_ARGUMENT, invalid};
    return {};
  }
};

// Runs a setter's body, unless the draft or one of the `needed` pointers is
// null. A draft is null when creating it ran out of memory.
template <typename Value, typename Body, typename... Pointee>
void Edit(Draft<Value>* draft, Body body, const Pointee*... needed) {
  if (draft == nullptr) return;
  if ((... || (needed == nullptr)))
    return draft->Reject("a setter was given NULL");
  try {
    body(draft->value);
  } catch (const std::exception&) {
    draft->out_of_memory = true;
  }
}

// Null for an OK status.
cubind_error* ToError(const Status& status);
// Gives the kernel, or else an error.
cubind_error* Deliver(StatusOr<Outcome> outcome, cubind_kernel** out);
// Needs no memory.
cubind_error* OutOfMemory();

// Runs the body of a function that returns an error, unless one of the `needed`
// pointers is null. The library throws only for want of memory.
template <typename Body, typename... Pointer>
cubind_error* Guard(Body body, Pointer... needed) {
  try {
    if ((... || (needed == nullptr))) {
      return ToError({CUBIND_ERROR_INVALID_ARGUMENT, "an argument is NULL"});
    }
    return body();
  } catch (const std::exception&) {
    return OutOfMemory();
  }
}

// Writes to an optional `out` argument.
template <typename T, typename Value>
void Store(T* out, Value value) {
  if (out != nullptr) *out = value;
}

// No bytes need no pointer.
inline const char* Bytes(const void* data, size_t size) {
  return size == 0 ? "" : static_cast<const char*>(data);
}

// Null past the end.
template <typename T>
const T* At(const std::vector<T>& elements, size_t index) {
  return index < elements.size() ? &elements[index] : nullptr;
}

}  // namespace cubind::client

struct cubind_error : cubind::client::Failure {};
struct cubind_config : cubind::client::Draft<cubind::client::Config> {};
struct cubind_request : cubind::client::Draft<cubind::client::CompileRequest> {
};
struct cubind_kernel : cubind::client::Kernel {};
struct cubind_value : std::string {};
struct cubind_claim : cubind::client::Claim {};
struct cubind_daemon_info : cubind::client::DaemonInfo {};
struct cubind_stats : cubind::client::Stats {};
struct cubind_client : cubind::client::Client {
  using Client::Client;
  cubind::client::Dispatcher dispatcher{*this};
};

#endif  // CUBIND_CLIENT_C_API_HANDLES_H_
