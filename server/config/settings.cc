#include "server/config/settings.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "proto/config.pb.h"
#include "server/config/config_file.h"
#include "server/config/units.h"
#include "server/failure.h"

namespace cubind {
namespace {

constexpr uint64_t kMemoryPerWorker = uint64_t{1} << 30;
constexpr uint32_t kMaxWorkers = 1024;

absl::StatusOr<uint32_t> CheckWorkers(uint32_t count) {
  if (count >= 1 && count <= kMaxWorkers) return count;
  return absl::InvalidArgumentError(
      absl::StrCat(count, " is not between 1 and ", kMaxWorkers));
}

template <auto kParse>
auto Positive(std::string_view text) -> decltype(kParse(text)) {
  ASSIGN_OR_RETURN(auto value, kParse(text));
  if (value != decltype(value){}) return value;
  return absl::InvalidArgumentError("the value must be more than zero");
}

absl::StatusOr<absl::Duration> ParseIdleTime(std::string_view text) {
  ASSIGN_OR_RETURN(const absl::Duration time, ParseDuration(text));
  return time == absl::ZeroDuration() ? absl::InfiniteDuration() : time;
}

absl::StatusOr<spdlog::level::level_enum> ParseLevel(const std::string& text) {
  const spdlog::level::level_enum level = spdlog::level::from_str(text);
  if (level != spdlog::level::off) return level;
  return absl::InvalidArgumentError(Quoted(text) +
                                    " is not debug, info, warning or error");
}

template <typename T>
absl::Status Set(std::string_view name, absl::StatusOr<T> value, T& setting) {
  if (!value.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": ", value.status().message()));
  }
  setting = *value;
  return absl::OkStatus();
}

absl::Status AddPython(std::string_view name, const std::string& python,
                       Settings& settings) {
  if (!python.starts_with('/')) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": ", Quoted(python), " is not an absolute path"));
  }
  settings.worker.triton_pythons.push_back(python);
  return absl::OkStatus();
}

absl::Status ApplyConfig(const v1::Config& config, Settings& settings) {
#define APPLY(field, parse, setting) \
  if (config.has_##field())          \
  RETURN_IF_ERROR(Set(#field, parse(config.field()), settings.setting))

  APPLY(workers, CheckWorkers, workers);
  APPLY(compile_time_limit, Positive<ParseDuration>, worker.time_limit);
  APPLY(worker_memory_limit, Positive<ParseSize>, worker.memory_limit);
  APPLY(recycle_after_compiles, absl::StatusOr<uint32_t>,
        worker.recycle_after_compiles);
  APPLY(recycle_above_memory, ParseSize, worker.recycle_above_bytes);
  APPLY(recycle_triton_above_memory, ParseSize,
        worker.recycle_triton_above_bytes);
  APPLY(worker_idle_time, ParseDuration, worker.idle_time);
  APPLY(cache_size, Positive<ParseSize>, cache.max_bytes);
  APPLY(memory_cache_size, ParseSize, cache.memory_bytes);
  APPLY(lease_timeout, Positive<ParseDuration>, cache.lease_timeout);
  APPLY(claim_time_limit, Positive<ParseDuration>, claim_time_limit);
  APPLY(drain_time_limit, ParseDuration, drain_time_limit);
  APPLY(exit_when_idle, ParseIdleTime, exit_when_idle);
  APPLY(log_level, ParseLevel, log_level);
#undef APPLY
  for (const std::string& python : config.triton_python()) {
    RETURN_IF_ERROR(AddPython("triton_python", python, settings));
  }
  return absl::OkStatus();
}

Settings Defaults(const Invocation& invocation, const Resources& resources) {
  Settings settings;
  settings.cache.directory = std::filesystem::absolute(invocation.cache_dir);
  settings.cache.state_directory =
      std::filesystem::absolute(invocation.state_dir);
  settings.workers = std::clamp<uint64_t>(
      resources.memory_bytes / kMemoryPerWorker, 1, resources.cpus);

  const std::filesystem::path programs = invocation.executable.parent_path();
  WorkerOptions& worker = settings.worker;
  worker.program = programs / "cubind-native-worker";
  worker.triton_program = programs / "cubind-triton-worker.pyz";
  worker.libdevice =
      (programs / "../../share/cubind/libdevice.10.bc").lexically_normal();
  worker.scratch_directory = settings.cache.state_directory / "scratch";
  worker.memory_limit =
      std::min(worker.memory_limit, resources.memory_bytes / 2);
  return settings;
}

}  // namespace

absl::StatusOr<Settings> ResolveSettings(const Invocation& invocation,
                                         const Resources& resources) {
  if (invocation.cache_dir.empty() || invocation.state_dir.empty()) {
    return absl::InvalidArgumentError("--cache-dir and --state-dir need paths");
  }
  Settings settings = Defaults(invocation, resources);
  if (const std::string& python = invocation.triton_python; !python.empty()) {
    RETURN_IF_ERROR(AddPython("--triton-python", python, settings));
  }
  if (const std::string& file = invocation.config_file; !file.empty()) {
    ASSIGN_OR_RETURN(const v1::Config config, ReadConfigFile(file));
    RETURN_IF_ERROR(AtPath(file, ApplyConfig(config, settings)));
  }
  if (invocation.cache_size) {
    RETURN_IF_ERROR(Set("CUBIND_CACHE_SIZE",
                        Positive<ParseSize>(*invocation.cache_size),
                        settings.cache.max_bytes));
  }
  if (invocation.workers) {
    RETURN_IF_ERROR(
        Set("--workers", CheckWorkers(*invocation.workers), settings.workers));
  }
  if (invocation.exit_when_idle) {
    RETURN_IF_ERROR(Set("--exit-when-idle",
                        ParseIdleTime(*invocation.exit_when_idle),
                        settings.exit_when_idle));
  }
  return settings;
}

}  // namespace cubind
