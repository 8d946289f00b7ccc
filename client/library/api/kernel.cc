#include <utility>
#include <variant>

#include "client/library/api/handles.h"
#include "cubind.h"

using cubind::client::At;
using cubind::client::Guard;
using cubind::client::SetOut;
using cubind::client::Status;
using cubind::client::ToError;

cubind_error* cubind::client::Deliver(StatusOr<Outcome> outcome,
                                      cubind_kernel** out) {
  if (!outcome.ok()) return ToError(outcome.status());
  if (Failure* failure = std::get_if<Failure>(&*outcome)) {
    return new cubind_error{std::move(*failure)};
  }
  *out = new cubind_kernel{std::get<Kernel>(*std::move(outcome))};
  return nullptr;
}

cubind_error* cubind_compile(cubind_client* client,
                             const cubind_request* request,
                             cubind_kernel** out) {
  SetOut(out, nullptr);
  const auto body = [&]() -> cubind_error* {
    if (cubind_error* error = ToError(request->status())) return error;
    const cubind::client::Deadline deadline(request->value.timeout);
    const bool is_limited = request->value.timeout.count() != 0;
    return Deliver(client->Compile(client->WithDefaults(request->value),
                                   is_limited ? &deadline : nullptr),
                   out);
  };
  return Guard(body, client, request, out);
}

cubind_error* cubind_prepare(cubind_client* client, const cubind_request* like,
                             uint32_t compiles) {
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(like->status());
    return client->Prepare(client->WithDefaults(like->value), compiles);
  };
  return Guard(body, client, like);
}

cubind_error* cubind_kernel_new(const void* binary, size_t size,
                                const char* metadata, cubind_kernel** out) {
  SetOut(out, nullptr);
  const char* bytes = cubind::client::Bytes(binary, size);
  const auto body = [&]() -> Status {
    *out = new cubind_kernel{
        {.binary = {bytes, bytes + size}, .metadata_json = metadata}};
    return {};
  };
  return Guard(body, bytes, metadata, out);
}

const void* cubind_kernel_binary(const cubind_kernel* kernel, size_t* size) {
  SetOut(size, kernel->binary.size());
  return kernel->binary.data();
}

const char* cubind_kernel_metadata(const cubind_kernel* kernel) {
  return kernel->metadata_json.c_str();
}

const char* cubind_kernel_key(const cubind_kernel* kernel) {
  return kernel->key.c_str();
}

int cubind_kernel_origin(const cubind_kernel* kernel) { return kernel->origin; }

int cubind_kernel_engine(const cubind_kernel* kernel) { return kernel->engine; }

const char* cubind_kernel_fallback_cause(const cubind_kernel* kernel) {
  return kernel->fallback_cause.c_str();
}

const void* cubind_kernel_input_value(const cubind_kernel* kernel,
                                      size_t* size) {
  SetOut(size, kernel->ir_value.size());
  return kernel->ir_value.data();
}

size_t cubind_kernel_warning_count(const cubind_kernel* kernel) {
  return kernel->warnings.size();
}

const char* cubind_kernel_warning(const cubind_kernel* kernel, size_t index,
                                  uint32_t* line, uint32_t* column) {
  const auto* warning = At(kernel->warnings, index);
  SetOut(line, warning ? warning->line : 0);
  SetOut(column, warning ? warning->column : 0);
  return warning ? warning->message.c_str() : nullptr;
}

size_t cubind_kernel_stage_count(const cubind_kernel* kernel) {
  return kernel->stages.size();
}

const char* cubind_kernel_stage_name(const cubind_kernel* kernel,
                                     size_t index) {
  const auto* stage = At(kernel->stages, index);
  return stage ? stage->name.c_str() : nullptr;
}

const char* cubind_kernel_stage_text(const cubind_kernel* kernel, size_t index,
                                     size_t* size) {
  const auto* stage = At(kernel->stages, index);
  SetOut(size, stage ? stage->text.size() : 0);
  return stage ? stage->text.c_str() : nullptr;
}

uint64_t cubind_kernel_stage_microseconds(const cubind_kernel* kernel,
                                          size_t index) {
  const auto* stage = At(kernel->stages, index);
  return stage ? stage->microseconds : 0;
}

void cubind_kernel_free(cubind_kernel* kernel) { delete kernel; }
