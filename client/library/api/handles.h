// What the handles of cubind.h are, and how errors cross the C boundary.
#ifndef CUBIND_CLIENT_LIBRARY_API_HANDLES_H_
#define CUBIND_CLIENT_LIBRARY_API_HANDLES_H_

#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "client/library/calls/client.h"
#include "client/library/calls/futures.h"
#include "client/library/calls/messages.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/status.h"
#include "cubind.h"

namespace cubind::client {

// A value that the C setters fill in. They cannot fail, so the first error is
// kept for the call that uses the value.
template <typename Value>
struct Builder {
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

// Runs a setter's body, unless the builder or one of the `needed` pointers is
// null. The builder is null if creating it ran out of memory.
template <typename Value, typename Body, typename... Pointee>
void Edit(Builder<Value>* builder, Body body, const Pointee*... needed) {
  if (builder == nullptr) return;
  if ((... || (needed == nullptr)))
    return builder->Reject("a setter was given NULL");
  try {
    body(builder->value);
  } catch (const std::exception&) {
    builder->out_of_memory = true;
  }
}

struct FreeError {
  void operator()(cubind_error* error) const { cubind_error_free(error); }
};
using ErrorPtr = std::unique_ptr<cubind_error, FreeError>;

// Null for an OK status.
cubind_error* ToError(const Status& status);
// Lets Guard take a body that has made its own error.
inline cubind_error* ToError(cubind_error* error) { return error; }
// Stores the kernel in `out`, or returns the error.
cubind_error* Deliver(StatusOr<Outcome> outcome, cubind_kernel** out);
// Returns a preallocated error.
cubind_error* OutOfMemory();

// Runs the body of a C function, unless one of the `needed` pointers is null.
// The body returns a Status or an error. Any exception means no memory.
template <typename Body, typename... Pointer>
cubind_error* Guard(Body body, Pointer... needed) {
  try {
    if ((... || (needed == nullptr))) {
      return ToError({CUBIND_ERROR_INVALID_ARGUMENT, "an argument is NULL"});
    }
    return ToError(body());
  } catch (const std::exception&) {
    return OutOfMemory();
  }
}

// Writes to an optional `out` argument.
template <typename T, typename Value>
void SetOut(T* out, Value value) {
  if (out != nullptr) *out = value;
}

// Accepts a null pointer if the size is 0.
inline const char* Bytes(const void* data, size_t size) {
  return size == 0 ? "" : static_cast<const char*>(data);
}

// Returns null for an index past the end.
template <typename T>
const T* At(const std::vector<T>& elements, size_t index) {
  return index < elements.size() ? &elements[index] : nullptr;
}

}  // namespace cubind::client

struct cubind_error : cubind::client::Failure {};
struct cubind_config : cubind::client::Builder<cubind::client::Config> {};
struct cubind_request
    : cubind::client::Builder<cubind::client::CompileRequest> {};
struct cubind_kernel : cubind::client::Kernel {};
struct cubind_value : std::string {
  int origin = 0;
};
struct cubind_work : cubind::client::Builder<cubind::client::WorkReport> {};
struct cubind_claim : cubind::client::Claim {};
struct cubind_daemon_info : cubind::client::DaemonInfo {};
struct cubind_stats : cubind::client::Stats {};
struct cubind_client : cubind::client::Client {
  using Client::Client;
  cubind::client::Dispatcher dispatcher{*this};
};

#endif  // CUBIND_CLIENT_LIBRARY_API_HANDLES_H_
