#include "server/flow/core.h"

#include <optional>
#include <string>
#include <utility>

#include "base/status_macros.h"
#include "server/failure.h"
#include "server/flow/stored_kernel.h"
#include "server/stopwatch.h"
#include "spdlog/spdlog.h"

namespace cubind {
namespace {

CacheOptions WithLogging(CacheOptions options) {
  options.on_error = [](const absl::Status& error) {
    spdlog::warn("cache: {}", error.message());
  };
  return options;
}

// A bad kernel is its author's concern; these are the operator's too.
bool IsTrouble(const absl::Status& status) {
  const std::optional<Failure> failure = FailureOf(status);
  if (!failure) return !absl::IsCancelled(status);
  switch (failure->kind()) {
    case Failure::KIND_INVALID_IR:
    case Failure::KIND_INVALID_OPTION:
    case Failure::KIND_UNSUPPORTED:
    case Failure::KIND_OUT_OF_RESOURCES:
      return false;
    default:
      return true;
  }
}

}  // namespace

Core::Core(CacheOptions cache, const WorkerOptions& worker, uint32_t workers)
    : toolchains_(worker.program, worker.libdevice, worker.time_limit),
      cache_(WithLogging(std::move(cache))),
      pool_(worker),
      scheduler_(cache_, workers) {}

absl::StatusOr<v1::CompileResponse> Core::Compile(
    const v1::CompileRequest& request, const Identity& identity,
    absl::FunctionRef<bool()> caller_left) {
  ++requests_;
  v1::CompileResponse reply;
  const absl::Status status = FillReply(request, identity, caller_left, reply);
  if (status.ok()) {
    spdlog::debug("{}: {}", reply.key(), v1::Origin_Name(reply.origin()));
    return reply;
  }
  spdlog::log(IsTrouble(status) ? spdlog::level::warn : spdlog::level::info,
              "{}: {}", reply.key().empty() ? "refused" : reply.key(),
              Quoted(status.message()));
  std::optional<Failure> failure = FailureOf(status);
  if (!failure) return status;
  ++errors_;
  *reply.mutable_failure() = *std::move(failure);
  return reply;
}

absl::Status Core::FillReply(const v1::CompileRequest& request,
                             const Identity& identity,
                             absl::FunctionRef<bool()> caller_left,
                             v1::CompileResponse& reply) {
  ASSIGN_OR_RETURN(NormalizedRequest normalized,
                   Normalize(request, identity, options_));
  ASSIGN_OR_RETURN(Toolchain toolchain,
                   toolchains_.Resolve(normalized.job.ptxas_path()));
  const CacheKey key = KeyOf(normalized, toolchain.Fingerprint());
  reply.set_key(ToHex(key));

  const Scheduler::Outcome outcome = scheduler_.Get(
      key,
      [this, key, normalized = std::move(normalized),
       toolchain = std::move(toolchain)](const std::atomic<bool>& cancelled) {
        return MakeEntry(key, normalized, toolchain, cancelled);
      },
      caller_left);
  reply.set_origin(outcome.origin);
  RETURN_IF_ERROR(outcome.entry.status());
  ASSIGN_OR_RETURN(*reply.mutable_kernel(),
                   UnpackKernel(**outcome.entry, request.emit()));
  return absl::OkStatus();
}

absl::StatusOr<Entry> Core::MakeEntry(const CacheKey& key,
                                      const NormalizedRequest& request,
                                      const Toolchain& toolchain,
                                      const std::atomic<bool>& cancelled) {
  const Stopwatch time;
  ASSIGN_OR_RETURN(v1::CompiledKernel kernel,
                   pool_.Compile(request.job, toolchain, cancelled));
  spdlog::info("{}: compiled {} for {} in {} ms", ToHex(key),
               Quoted(kernel.name()), request.job.arch(),
               absl::ToInt64Milliseconds(time.Elapsed()));
  std::string metadata = KernelMetadata(*request.options, kernel);
  return PackKernel(std::move(kernel), std::move(metadata));
}

v1::StatsResponse Core::Stats() {
  const CacheStats cache = cache_.Stats();
  v1::StatsResponse stats;
  stats.set_hits(scheduler_.hits());
  stats.set_joined(scheduler_.joined());
  stats.set_compiles(pool_.compiles());
  stats.set_errors(errors_);
  // Read after its parts, so that they never add up to more.
  stats.set_requests(requests_);
  stats.set_cache_errors(cache.errors);
  stats.set_cache_entries(cache.entries);
  stats.set_cache_bytes(cache.bytes);
  stats.set_workers(pool_.workers());
  return stats;
}

}  // namespace cubind
