#include "client/library/api/handles.h"
#include "cubind.h"

namespace cubind::client {
namespace {

// This is a global, because a forked child could inherit the initialization
// guard of a static local while it is locked.
[[clang::no_destroy]] cubind_error out_of_memory = {
    {CUBIND_ERROR_OUT_OF_MEMORY}};

}  // namespace

cubind_error* ToError(const Status& status) {
  if (status.ok()) return nullptr;
  return new cubind_error{{status.code(), {status.message()}}};
}

cubind_error* OutOfMemory() { return &out_of_memory; }

}  // namespace cubind::client

cubind_error* cubind_error_new(int code, const char* message) {
  return cubind::client::Guard(
      [&] { return new cubind_error{{code, {message}}}; }, message);
}

int cubind_error_code(const cubind_error* error) { return error->code; }

const char* cubind_error_kind(const cubind_error* error) {
  static constexpr std::pair<int, const char*> kKinds[] = {
      {CUBIND_ERROR_INVALID_IR, "invalid IR"},
      {CUBIND_ERROR_INVALID_OPTION, "invalid option"},
      {CUBIND_ERROR_UNSUPPORTED, "unsupported"},
      {CUBIND_ERROR_LIMIT_EXCEEDED, "limit exceeded"},
      {CUBIND_ERROR_OUT_OF_RESOURCES, "out of resources"},
      {CUBIND_ERROR_TOOLCHAIN, "toolchain error"},
      {CUBIND_ERROR_ASSEMBLER, "assembler error"},
      {CUBIND_ERROR_WORKER_CRASHED, "worker crashed"},
      {CUBIND_ERROR_TIMED_OUT, "timed out"},
      {CUBIND_ERROR_INTERNAL, "internal error"},
      {CUBIND_ERROR_NO_SUCH_VALUE, "no such value"},
      {CUBIND_ERROR_NOT_CACHED, "not cached"},
      {CUBIND_ERROR_INVALID_ARGUMENT, "invalid argument"},
      {CUBIND_ERROR_OUT_OF_MEMORY, "out of memory"},
      {CUBIND_ERROR_UNREACHABLE, "daemon unreachable"},
      {CUBIND_ERROR_START_FAILED, "start failed"},
      {CUBIND_ERROR_FROZEN, "daemon frozen"},
      {CUBIND_ERROR_UNTRUSTED, "untrusted"},
      {CUBIND_ERROR_INCOMPATIBLE, "incompatible daemon"},
      {CUBIND_ERROR_REFUSED, "refused"},
      {CUBIND_ERROR_NOT_RECORDED, "not recorded"},
      {CUBIND_ERROR_CANCELLED, "cancelled"},
      {CUBIND_ERROR_DEADLINE, "deadline passed"},
      {CUBIND_ERROR_NO_GPU, "no GPU"},
      {CUBIND_ERROR_DRIVER, "driver error"},
      {CUBIND_ERROR_DRIVER_TOO_OLD, "driver too old"},
      {CUBIND_ERROR_NO_CANDIDATE, "no candidate"},
  };
  if (error->code == CUBIND_ERROR_INVALID_IR && error->is_about_cuda)
    return "compile error";
  for (const auto& [code, kind] : kKinds) {
    if (code == error->code) return kind;
  }
  return "error";
}

const char* cubind_error_message(const cubind_error* error) {
  const std::string& message = error->cause.message;
  return message.empty() ? cubind_error_kind(error) : message.c_str();
}

uint32_t cubind_error_line(const cubind_error* error) {
  return error->cause.line;
}

uint32_t cubind_error_column(const cubind_error* error) {
  return error->cause.column;
}

int cubind_error_signal(const cubind_error* error) { return error->signal; }

int cubind_error_is_declined(const cubind_error* error) {
  return error->is_declined;
}

void cubind_error_free(cubind_error* error) {
  if (error != cubind::client::OutOfMemory()) delete error;
}
