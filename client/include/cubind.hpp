// cubind for C++17: handles that free themselves, and errors as exceptions. It
// only wraps cubind.h, which has each call's contract. cubind_launch.hpp has
// the rest.
#ifndef CUBIND_HPP_
#define CUBIND_HPP_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "cubind.h"

namespace cubind {

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message, uint32_t line = 0,
        uint32_t column = 0)
      : std::runtime_error(message),
        code_(code),
        line_(line),
        column_(column) {}

  int code() const { return code_; }  // A CUBIND_ERROR_ constant.
  uint32_t line() const { return line_; }
  uint32_t column() const { return column_; }

 private:
  int code_;
  uint32_t line_;
  uint32_t column_;
};

namespace detail {

template <typename T, void (*kFree)(T*)>
struct Free {
  void operator()(T* handle) const { kFree(handle); }
};
template <typename T, void (*kFree)(T*)>
using Owned = std::unique_ptr<T, Free<T, kFree>>;

inline void Check(cubind_error* error) {
  if (error == nullptr) return;
  const Owned<cubind_error, cubind_error_free> owner(error);
  const uint32_t line = cubind_error_line(error);
  throw Error(cubind_error_code(error),
              (line != 0 ? "line " + std::to_string(line) + ": " : "") +
                  cubind_error_kind(error) + ": " + cubind_error_message(error),
              line, cubind_error_column(error));
}

template <typename Handle, typename Function, typename... Arguments>
Handle* Obtain(Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  Check(function(arguments..., &handle));
  return handle;
}

inline uint32_t Clamped(std::chrono::milliseconds time, int64_t least) {
  return static_cast<uint32_t>(
      std::clamp<int64_t>(time.count(), least, UINT32_MAX));
}

}  // namespace detail

class Request {
 public:
  // `kind` is a CUBIND_INPUT_ constant.
  Request(int kind, std::string_view text, const std::string& arch)
      : handle_(cubind_request_new()) {
    cubind_request_set_input(get(), kind, text.data(), text.size());
    cubind_request_set_arch(get(), arch.c_str());
  }

  Request& Option(const std::string& name, const std::string& json) {
    return Set(cubind_request_set_option, name.c_str(), json.c_str());
  }
  Request& Option(const std::string& name, int64_t value) {
    return Option(name, std::to_string(value));
  }
  Request& Metadata(const std::string& json) {
    return Set(cubind_request_set_metadata, json.c_str());
  }
  Request& Engine(int engine) { return Set(cubind_request_set_engine, engine); }
  Request& TritonOf(const std::string& python) {
    return Set(cubind_request_set_triton, python.c_str(), "", "");
  }
  Request& Header(const std::string& name, std::string_view text) {
    return Set(cubind_request_add_header, name.c_str(), text.data(),
               text.size());
  }
  Request& NvrtcOption(const std::string& flag) {
    return Set(cubind_request_add_nvrtc_option, flag.c_str());
  }
  Request& Flag(int flag, bool on = true) {
    return Set(cubind_request_set_flag, flag, on);
  }
  Request& Emit(const std::string& stage) {
    return Set(cubind_request_emit, stage.c_str());
  }
  Request& Timeout(std::chrono::milliseconds time) {
    return Set(cubind_request_set_timeout_ms, detail::Clamped(time, 1));
  }

  cubind_request* get() const { return handle_.get(); }

 private:
  template <typename Setter, typename... Values>
  Request& Set(Setter setter, Values... values) {
    setter(get(), values...);
    return *this;
  }

  detail::Owned<cubind_request, cubind_request_free> handle_;
};

class Kernel {
 public:
  explicit Kernel(cubind_kernel* owned) : handle_(owned) {}
  // From the two files that `cubind compile` wrote.
  Kernel(std::string_view binary, const std::string& metadata)
      : Kernel(detail::Obtain<cubind_kernel>(cubind_kernel_new, binary.data(),
                                             binary.size(), metadata.c_str())) {
  }

  std::string_view binary() const {
    size_t size = 0;
    const void* bytes = cubind_kernel_binary(get(), &size);
    return {static_cast<const char*>(bytes), size};
  }
  std::string_view metadata() const { return cubind_kernel_metadata(get()); }
  std::string_view key() const { return cubind_kernel_key(get()); }
  int origin() const { return cubind_kernel_origin(get()); }
  // Empty unless the request asked for it.
  std::string_view text(std::string_view stage) const {
    for (size_t i = 0; i < cubind_kernel_stage_count(get()); ++i) {
      if (stage == cubind_kernel_stage_name(get(), i)) {
        return cubind_kernel_stage_text(get(), i, nullptr);
      }
    }
    return {};
  }

  const cubind_kernel* get() const { return handle_.get(); }

 private:
  detail::Owned<cubind_kernel, cubind_kernel_free> handle_;
};

// Destroying it cancels its compile.
class Future {
 public:
  explicit Future(cubind_future* owned) : handle_(owned) {}

  bool WaitFor(std::chrono::milliseconds time) const {
    return cubind_future_wait(handle_.get(), detail::Clamped(time, 0)) != 0;
  }
  Kernel Get() const {
    return Kernel(
        detail::Obtain<cubind_kernel>(cubind_future_get, handle_.get()));
  }
  void Cancel() const { cubind_future_cancel(handle_.get()); }

 private:
  detail::Owned<cubind_future, cubind_future_free> handle_;
};

class Client {
 public:
  explicit Client(const cubind_config* config = nullptr)
      : handle_(detail::Obtain<cubind_client>(cubind_client_new, config)) {}

  Kernel Compile(const Request& request) const {
    return Kernel(
        detail::Obtain<cubind_kernel>(cubind_compile, get(), request.get()));
  }
  Future CompileAsync(const Request& request) const {
    return Future(detail::Obtain<cubind_future>(cubind_compile_async, get(),
                                                request.get()));
  }
  // Each future succeeds or fails by itself.
  std::vector<Future> CompileBatch(const std::vector<Request>& requests) const {
    std::vector<Future> futures;
    futures.reserve(requests.size());
    for (const Request& request : requests)
      futures.push_back(CompileAsync(request));
    return futures;
  }

  cubind_client* get() const { return handle_.get(); }

 private:
  detail::Owned<cubind_client, cubind_client_free> handle_;
};

}  // namespace cubind

#endif  // CUBIND_HPP_
