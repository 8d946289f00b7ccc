#include "client/library/calls/messages.h"

#include "client/library/calls/upb_support.h"
#include "client/library/calls/work_report_upb.h"
#include "proto/kernel.upb.h"
#include "proto/service.upb.h"
#include "utf8_range.h"

namespace cubind::client {
namespace {

// The constants of cubind.h are sent unconverted, so they must match the
// protocol.
static_assert(+CUBIND_INPUT_CU == +cubind_v1_INPUT_KIND_CU);
static_assert(+CUBIND_ENGINE_AUTO == +cubind_v1_ENGINE_AUTO);
static_assert(+CUBIND_LANGUAGE_GLUON == +cubind_v1_LANGUAGE_GLUON);
static_assert(+CUBIND_ORIGIN_DIRECT == +cubind_v1_ORIGIN_DIRECT);
static_assert(+CUBIND_ERROR_NOT_CACHED == +cubind_v1_Failure_KIND_NOT_CACHED);

// Protobuf's limit is 2 GiB; the daemon's own are far lower.
constexpr size_t kLargestRequest = size_t{1} << 30;

Status CheckSize(size_t size) {
  if (size <= kLargestRequest) return {};
  return {
      CUBIND_ERROR_LIMIT_EXCEEDED,
      "the request has " + std::to_string(size) + " bytes, too many to send"};
}

// Names a field that is not UTF-8. The daemon could only report a parse error.
Status CheckEncodable(const CompileRequest& request) {
  Status status;
  size_t size = request.ir.size();
  const auto check = [&](const char* what, std::string_view text) {
    size += text.size();
    if (utf8_range_IsValid(text.data(), text.size())) return;
    status = {CUBIND_ERROR_INVALID_ARGUMENT,
              std::string(what) + " is not UTF-8"};
  };
  check("the arch", request.arch);
  check("the metadata", request.metadata_json);
  check("the path of ptxas", request.ptxas_path.value_or(""));
  check("the path of NVRTC", request.nvrtc_path);
  check("the digest of ptxas", request.ptxas_digest);
  check("the path of Python", request.triton.python);
  check("the path of Triton", request.triton.package);
  check("Triton's fingerprint", request.triton.fingerprint);
  for (const auto& [name, value] : request.knobs) {
    check("a knob's name", name);
    check("a knob's value", value);
  }
  for (const std::string& stage : request.emit) check("a stage's name", stage);
  for (const auto& [name, value] : request.options) {
    check("an option's name", name);
    check("an option's value", value);
  }
  for (const auto& [name, content] : request.extern_libs) {
    check("a library's name", name);
    size += content.size();
  }
  for (const auto& [name, content] : request.headers) {
    check("a header's name", name);
    size += content.size();
  }
  for (const std::string& flag : request.nvrtc_options)
    check("an option for NVRTC", flag);
  RETURN_IF_ERROR(CheckSize(size));
  return status;
}

void SetToolchain(const CompileRequest& request,
                  cubind_v1_CompileRequest* message, upb_Arena* arena) {
  cubind_v1_CompileRequest_set_engine(message, request.engine);
  cubind_v1_CompileRequest_set_prefer_native(message, request.prefer_native);
  if (request.ptxas_path) {
    cubind_v1_CompileRequest_set_ptxas_path(message, View(*request.ptxas_path));
  }
  cubind_v1_CompileRequest_set_nvrtc_path(message, View(request.nvrtc_path));
  cubind_v1_CompileRequest_set_driver_version(
      message, request.driver_version.value_or(0));
  for (const std::string& folder : request.tool_folders) {
    Allocated(cubind_v1_CompileRequest_add_tool_folders(message, View(folder),
                                                        arena));
  }
  cubind_v1_CompileRequest_set_ptxas_digest(message,
                                            View(request.ptxas_digest));
  auto* triton =
      Allocated(cubind_v1_CompileRequest_mutable_triton(message, arena));
  cubind_v1_Triton_set_python(triton, View(request.triton.python));
  cubind_v1_Triton_set_package(triton, View(request.triton.package));
  cubind_v1_Triton_set_fingerprint(triton, View(request.triton.fingerprint));
  for (const auto& [name, value] : request.knobs) {
    Allocated(cubind_v1_CompileRequest_knobs_set(message, View(name),
                                                 View(value), arena));
  }
}

void SetCudaFields(const CompileRequest& request,
                   cubind_v1_CompileRequest* message, upb_Arena* arena) {
  for (const auto& [name, content] : request.headers) {
    auto* header =
        Allocated(cubind_v1_CompileRequest_add_headers(message, arena));
    cubind_v1_Header_set_name(header, View(name));
    cubind_v1_Header_set_content(header, View(content));
  }
  for (const std::string& flag : request.nvrtc_options) {
    Allocated(
        cubind_v1_CompileRequest_add_nvrtc_options(message, View(flag), arena));
  }
}

void SetReports(const CompileRequest& request,
                cubind_v1_CompileRequest* message, upb_Arena* arena) {
  if (!request.job.id.empty())
    cubind_v1_CompileRequest_set_job(message, NewJobLabel(request.job, arena));
  cubind_v1_CompileRequest_set_caller_reports(message, request.caller_reports);
  for (const WorkReport& report : request.reports) {
    FillWorkReport(
        report, request.job,
        Allocated(cubind_v1_CompileRequest_add_reports(message, arena)), arena);
  }
}

Diagnostic ToDiagnostic(const cubind_v1_Diagnostic* message) {
  if (message == nullptr) return {};
  return {Copy(cubind_v1_Diagnostic_message(message)),
          cubind_v1_Diagnostic_line(message),
          cubind_v1_Diagnostic_column(message)};
}

Kernel ToKernel(const cubind_v1_CompileResponse* response) {
  const cubind_v1_Kernel* message = cubind_v1_CompileResponse_kernel(response);
  const upb_StringView binary = cubind_v1_Kernel_binary(message);
  Kernel kernel = {
      .binary = std::vector(binary.data, binary.data + binary.size),
      .metadata_json = Copy(cubind_v1_Kernel_metadata_json(message)),
      .engine = cubind_v1_Kernel_engine(message),
      .origin = cubind_v1_CompileResponse_origin(response),
      .key = Copy(cubind_v1_CompileResponse_key(response)),
      .fallback_cause = Copy(cubind_v1_Kernel_fallback_cause(message)),
      .ir_value = Copy(cubind_v1_CompileResponse_ir_value(response))};
  for (const auto* warning : Repeated(message, cubind_v1_Kernel_warnings)) {
    kernel.warnings.push_back(ToDiagnostic(warning));
  }
  for (const auto* stage : Repeated(message, cubind_v1_Kernel_stages)) {
    kernel.stages.push_back({Copy(cubind_v1_Stage_name(stage)),
                             Copy(cubind_v1_Stage_text(stage)),
                             cubind_v1_Stage_microseconds(stage)});
  }
  return kernel;
}

// Adds the counter `total`, and one such as `total`_flag for each cause.
void AddCauses(const std::string& total,
               std::span<const cubind_v1_CauseCount* const> causes,
               std::vector<Counter>& counters) {
  const size_t index = counters.size();
  counters.push_back({total, 0});
  for (const cubind_v1_CauseCount* each : causes) {
    const uint64_t count = cubind_v1_CauseCount_count(each);
    counters[index].value += count;
    counters.push_back(
        {total + '_' + Copy(cubind_v1_CauseCount_cause(each)), count});
  }
}

// Adds such counters as graph_hits, also for a daemon that sends none.
void AddWork(std::span<const cubind_v1_WorkCounts* const> work,
             upb_Arena* arena, std::vector<Counter>& counters) {
  for (const auto& [kind, name] : kCountedKinds) {
    const cubind_v1_WorkCounts* counts =
        Allocated(cubind_v1_WorkCounts_new(arena));
    for (const cubind_v1_WorkCounts* each : work) {
      if (cubind_v1_WorkCounts_kind(each) == static_cast<int>(kind))
        counts = each;
    }
    const auto add = [&](const char* figure, uint64_t value) {
      counters.push_back({std::string(name) + figure, value});
    };
    add("_misses", cubind_v1_WorkCounts_misses(counts));
    add("_failures", cubind_v1_WorkCounts_failures(counts));
    if (kind == WorkKind::kBuild) continue;  // The rest has fields of its own.
    add("_hits", cubind_v1_WorkCounts_hits(counts));
    add("_milliseconds", cubind_v1_WorkCounts_microseconds(counts) / 1000);
    add("_saved_milliseconds",
        cubind_v1_WorkCounts_saved_microseconds(counts) / 1000);
  }
}

cubind_v1_CompileRequest* ToMessage(const CompileRequest& request,
                                    upb_Arena* arena) {
  auto* message = Allocated(cubind_v1_CompileRequest_new(arena));
  cubind_v1_CompileRequest_set_ir(message, View(request.ir));
  cubind_v1_CompileRequest_set_ir_key(message, View(request.ir_key));
  cubind_v1_CompileRequest_set_cached_only(message, request.cached_only);
  cubind_v1_CompileRequest_set_kind(message, request.kind);
  cubind_v1_CompileRequest_set_arch(message, View(request.arch));
  cubind_v1_CompileRequest_set_language(message, request.language);
  SetToolchain(request, message, arena);
  SetCudaFields(request, message, arena);
  SetReports(request, message, arena);
  cubind_v1_CompileRequest_set_metadata_json(message,
                                             View(request.metadata_json));
  cubind_v1_CompileRequest_set_disable_line_info(message,
                                                 request.disable_line_info);
  cubind_v1_CompileRequest_set_disable_ptxas_opt(message,
                                                 request.disable_ptxas_opt);
  cubind_v1_CompileRequest_set_keep_source_paths(message,
                                                 request.keep_source_paths);
  for (const auto& [name, value] : request.options) {
    Allocated(cubind_v1_CompileRequest_options_set(message, View(name),
                                                   View(value), arena));
  }
  for (const auto& [name, content] : request.extern_libs) {
    auto* library =
        Allocated(cubind_v1_CompileRequest_add_extern_libs(message, arena));
    cubind_v1_Library_set_name(library, View(name));
    cubind_v1_Library_set_content(library, View(content));
  }
  for (const std::string& stage : request.emit) {
    Allocated(cubind_v1_CompileRequest_add_emit(message, View(stage), arena));
  }
  return message;
}

}  // namespace

StatusOr<std::string> EncodeCompileRequest(const CompileRequest& request) {
  RETURN_IF_ERROR(CheckEncodable(request));
  const auto arena = NewArena();
  return Serialize(ToMessage(request, arena.get()),
                   cubind_v1_CompileRequest_serialize, arena.get());
}

StatusOr<std::string> EncodePrepareRequest(const CompileRequest& like,
                                           uint32_t compiles) {
  RETURN_IF_ERROR(CheckEncodable(like));
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_PrepareRequest_new(arena.get()));
  cubind_v1_PrepareRequest_set_like(message, ToMessage(like, arena.get()));
  cubind_v1_PrepareRequest_set_compiles(message, compiles);
  return Serialize(message, cubind_v1_PrepareRequest_serialize, arena.get());
}

std::string EncodeHandshakeRequest(bool describe_native) {
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_HandshakeRequest_new(arena.get()));
  cubind_v1_HandshakeRequest_set_protocol(message, cubind_v1_PROTOCOL_CURRENT);
  cubind_v1_HandshakeRequest_set_describe_native(message, describe_native);
  return Serialize(message, cubind_v1_HandshakeRequest_serialize, arena.get());
}

std::string EncodeAdoptRequest(std::string_view environment_digest) {
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_AdoptRequest_new(arena.get()));
  cubind_v1_AdoptRequest_set_environment_digest(message,
                                                View(environment_digest));
  return Serialize(message, cubind_v1_AdoptRequest_serialize, arena.get());
}

StatusOr<std::string> EncodeFindRequest(std::string_view key,
                                        bool may_ask_again,
                                        const Build* build) {
  RETURN_IF_ERROR(CheckSize(key.size()));
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_FindRequest_new(arena.get()));
  cubind_v1_FindRequest_set_key(message, View(key));
  cubind_v1_FindRequest_set_may_ask_again(message, may_ask_again);
  if (build != nullptr) {
    auto* fields =
        Allocated(cubind_v1_FindRequest_mutable_build(message, arena.get()));
    cubind_v1_Build_set_id(fields, build->id);
    cubind_v1_Build_set_job(fields, View(build->job));
    cubind_v1_Build_set_threads(fields, build->threads);
    cubind_v1_Build_set_is_cuda(fields, build->is_cuda);
    for (const auto& [id, limit] : build->cgroups) {
      auto* cgroup =
          Allocated(cubind_v1_Build_add_cgroups(fields, arena.get()));
      cubind_v1_Cgroup_set_id(cgroup, id);
      cubind_v1_Cgroup_set_memory_limit(cgroup, limit);
    }
  }
  return Serialize(message, cubind_v1_FindRequest_serialize, arena.get());
}

StatusOr<std::string> EncodeStoreRequest(std::string_view key,
                                         std::string_view value,
                                         const StoreOptions& options) {
  const std::string_view name = options.kernel_name;
  RETURN_IF_ERROR(CheckSize(key.size() + value.size() + name.size()));
  if (!name.empty() && !utf8_range_IsValid(name.data(), name.size())) {
    return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                  "the kernel's name is not UTF-8");
  }
  const auto arena = NewArena();
  auto* message = Allocated(cubind_v1_StoreRequest_new(arena.get()));
  cubind_v1_StoreRequest_set_key(message, View(key));
  cubind_v1_StoreRequest_set_value(message, View(value));
  cubind_v1_StoreRequest_set_kernel_name(message, View(name));
  cubind_v1_StoreRequest_set_replace(message, options.replace);
  cubind_v1_StoreRequest_set_is_early(message, options.is_early);
  return Serialize(message, cubind_v1_StoreRequest_serialize, arena.get());
}

StatusOr<Outcome> DecodeCompileResponse(std::string_view bytes) {
  const auto arena = NewArena();
  const auto* response = cubind_v1_CompileResponse_parse_ex(
      bytes.data(), bytes.size(), nullptr, kUpb_DecodeOption_AliasString,
      arena.get());
  if (response == nullptr) return Malformed();
  if (cubind_v1_CompileResponse_has_kernel(response)) {
    return Outcome(ToKernel(response));
  }
  const auto* failure = cubind_v1_CompileResponse_failure(response);
  if (failure == nullptr) return Malformed();
  const int kind = cubind_v1_Failure_kind(failure);
  return Outcome(Failure{kind > 0 ? kind : CUBIND_ERROR_INTERNAL,
                         ToDiagnostic(cubind_v1_Failure_cause(failure)),
                         static_cast<int>(cubind_v1_Failure_signal(failure)),
                         /*is_about_cuda=*/false,
                         cubind_v1_CompileResponse_declined(response)});
}

StatusOr<DaemonInfo> DecodeHandshakeResponse(std::string_view bytes) {
  const auto arena = NewArena();
  const auto* response = cubind_v1_HandshakeResponse_parse(
      bytes.data(), bytes.size(), arena.get());
  if (response == nullptr) return Malformed();
  const uint32_t protocol = cubind_v1_HandshakeResponse_protocol(response);
  if (protocol != cubind_v1_PROTOCOL_CURRENT) {
    return Status(CUBIND_ERROR_INCOMPATIBLE,
                  "the daemon speaks protocol " + std::to_string(protocol) +
                      ", and this client " +
                      std::to_string(cubind_v1_PROTOCOL_CURRENT));
  }
  DaemonInfo info = {
      .version = Copy(cubind_v1_HandshakeResponse_version(response)),
      .pid = cubind_v1_HandshakeResponse_pid(response),
      .native_fingerprint =
          Copy(cubind_v1_HandshakeResponse_native_fingerprint(response)),
      .cuda_version = cubind_v1_HandshakeResponse_cuda_version(response),
      .is_provisional = cubind_v1_HandshakeResponse_is_provisional(response)};
  for (const auto arch :
       Repeated(response, cubind_v1_HandshakeResponse_archs)) {
    info.archs.push_back(Copy(arch));
  }
  return info;
}

StatusOr<bool> DecodeAdoptResponse(std::string_view bytes) {
  const auto arena = NewArena();
  const auto* response =
      cubind_v1_AdoptResponse_parse(bytes.data(), bytes.size(), arena.get());
  if (response == nullptr) return Malformed();
  return cubind_v1_AdoptResponse_gives_way(response);
}

StatusOr<ValueReply> DecodeValueResponse(std::string_view bytes) {
  const auto arena = NewArena();
  const auto* response = cubind_v1_ValueResponse_parse_ex(
      bytes.data(), bytes.size(), nullptr, kUpb_DecodeOption_AliasString,
      arena.get());
  if (response == nullptr) return Malformed();
  ValueReply reply = {.ask_again = cubind_v1_ValueResponse_ask_again(response),
                      .origin = cubind_v1_ValueResponse_origin(response)};
  if (cubind_v1_ValueResponse_has_value(response))
    reply.value = Copy(cubind_v1_ValueResponse_value(response));
  return reply;
}

StatusOr<std::vector<Counter>> DecodeStatsResponse(std::string_view bytes) {
  const auto arena = NewArena();
  const auto* stats =
      cubind_v1_StatsResponse_parse(bytes.data(), bytes.size(), arena.get());
  if (stats == nullptr) return Malformed();
#define COUNTER(name) Counter{#name, cubind_v1_StatsResponse_##name(stats)}
  std::vector counters = {COUNTER(requests),
                          COUNTER(hits),
                          COUNTER(joined),
                          COUNTER(remote_hits),
                          COUNTER(compiles),
                          COUNTER(job_compiles),
                          COUNTER(errors),
                          COUNTER(cache_errors),
                          COUNTER(cache_entries),
                          COUNTER(cache_bytes),
                          COUNTER(workers),
                          COUNTER(claims),
                          COUNTER(value_hits),
                          COUNTER(fallbacks_unsupported),
                          COUNTER(fallbacks_unmeasured),
                          COUNTER(fallbacks_failed),
                          COUNTER(waiting),
                          COUNTER(overloads),
                          COUNTER(crashes),
                          COUNTER(quarantined),
                          COUNTER(sandboxed),
                          COUNTER(compile_milliseconds),
                          COUNTER(saved_milliseconds),
                          COUNTER(forwarded),
                          COUNTER(remote_configured),
                          COUNTER(remote_bypassed),
                          COUNTER(remote_errors),
                          COUNTER(remote_refused),
                          COUNTER(remote_uploads),
                          COUNTER(remote_backlog),
                          COUNTER(remote_bytes_sent),
                          COUNTER(remote_bytes_received),
                          COUNTER(remote_prefetches),
                          COUNTER(builds),
                          COUNTER(build_hits),
                          COUNTER(builds_running),
                          COUNTER(builds_waiting),
                          COUNTER(build_milliseconds),
                          COUNTER(build_saved_milliseconds)};
#undef COUNTER
  AddWork(Repeated(stats, cubind_v1_StatsResponse_work), arena.get(), counters);
  AddCauses("builds_unchanged",
            Repeated(stats, cubind_v1_StatsResponse_builds_unchanged),
            counters);
  AddCauses("builds_not_stored",
            Repeated(stats, cubind_v1_StatsResponse_builds_not_stored),
            counters);
  return counters;
}

}  // namespace cubind::client
