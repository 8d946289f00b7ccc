#include "client/c_api/handles.h"
#include "cubind.h"

namespace cubind::client {
namespace {

// Not local to a function, whose guard a child could inherit locked.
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
  switch (error->code) {
    case CUBIND_ERROR_INVALID_IR:
      return "invalid IR";
    case CUBIND_ERROR_INVALID_OPTION:
      return "invalid option";
    case CUBIND_ERROR_UNSUPPORTED:
      return "unsupported";
    case CUBIND_ERROR_LIMIT_EXCEEDED:
      return "limit exceeded";
    case CUBIND_ERROR_OUT_OF_RESOURCES:
      return "out of resources";
    case CUBIND_ERROR_TOOLCHAIN:
      return "toolchain error";
    case CUBIND_ERROR_ASSEMBLER:
      return "assembler error";
    case CUBIND_ERROR_WORKER_CRASHED:
      return "worker crashed";
    case CUBIND_ERROR_TIMED_OUT:
      return "timed out";
    case CUBIND_ERROR_INTERNAL:
      return "internal error";
    case CUBIND_ERROR_NO_SUCH_VALUE:
      return "no such value";
    case CUBIND_ERROR_NOT_CACHED:
      return "not cached";
    case CUBIND_ERROR_INVALID_ARGUMENT:
      return "invalid argument";
    case CUBIND_ERROR_OUT_OF_MEMORY:
      return "out of memory";
    case CUBIND_ERROR_UNREACHABLE:
      return "daemon unreachable";
    case CUBIND_ERROR_START_FAILED:
      return "start failed";
    case CUBIND_ERROR_FROZEN:
      return "daemon frozen";
    case CUBIND_ERROR_UNTRUSTED:
      return "untrusted";
    case CUBIND_ERROR_INCOMPATIBLE:
      return "incompatible daemon";
    case CUBIND_ERROR_REFUSED:
      return "refused";
    case CUBIND_ERROR_NOT_RECORDED:
      return "not recorded";
    case CUBIND_ERROR_CANCELLED:
      return "cancelled";
    case CUBIND_ERROR_DEADLINE:
      return "deadline passed";
    case CUBIND_ERROR_NO_GPU:
      return "no GPU";
    case CUBIND_ERROR_DRIVER:
      return "driver error";
    case CUBIND_ERROR_DRIVER_TOO_OLD:
      return "driver too old";
    case CUBIND_ERROR_NO_CANDIDATE:
      return "no candidate";
    default:
      return "error";
  }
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

void cubind_error_free(cubind_error* error) {
  if (error != cubind::client::OutOfMemory()) delete error;
}
