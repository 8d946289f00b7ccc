#include "server/config/settings.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "base/tool_folders.h"
#include "base/units.h"
#include "proto/config.pb.h"
#include "server/common/failure.h"
#include "server/config/access_config.h"
#include "server/config/servers_config.h"
#include "server/config/settings_file.h"

namespace cubind {
namespace {

constexpr uint64_t kBudgetPerWorker = uint64_t{768} << 20;
constexpr uint32_t kMaxWorkers = 1024;

absl::StatusOr<uint32_t> CheckWorkers(uint32_t count) {
  if (count >= 1 && count <= kMaxWorkers) return count;
  return absl::InvalidArgumentError(
      absl::StrCat(count, " is not between 1 and ", kMaxWorkers));
}

template <typename T>
absl::StatusOr<T> CheckPositive(T value) {
  if (value > T{}) return value;
  return absl::InvalidArgumentError("the value must be more than zero");
}

absl::StatusOr<uint64_t> ParseCount(std::string_view text) {
  if (uint64_t count; absl::SimpleAtoi(text, &count))
    return CheckPositive(count);
  return absl::InvalidArgumentError(Quoted(text) + " is not a whole number");
}

template <auto kParse>
auto Positive(std::string_view text) -> decltype(kParse(text)) {
  ASSIGN_OR_RETURN(auto value, kParse(text));
  return CheckPositive(value);
}

// A size, or a percentage of `available`.
absl::StatusOr<uint64_t> ParseBudget(std::string_view text,
                                     uint64_t available) {
  std::string_view number = absl::StripAsciiWhitespace(text);
  if (absl::ConsumeSuffix(&number, "%")) {
    double percent = 0;
    if (absl::SimpleAtod(number, &percent) && percent > 0 && percent < 100) {
      return static_cast<uint64_t>(static_cast<double>(available) * percent /
                                   100);
    }
    return absl::InvalidArgumentError(
        Quoted(text) + " is not a percentage above 0 and below 100");
  }
  ASSIGN_OR_RETURN(const uint64_t bytes, Positive<ParseSize>(text));
  if (bytes < available) return bytes;
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " leaves nothing of the ", available >> 20,
      " MiB that the daemon may use; give less, or a percentage such as 75%"));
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

absl::StatusOr<bool> ParseIsJson(std::string_view text) {
  if (text == "json" || text == "text") return text == "json";
  return absl::InvalidArgumentError(Quoted(text) + " is not text or json");
}

absl::StatusOr<SandboxMode> ParseSandboxMode(std::string_view text) {
  if (text == "off") return SandboxMode::kOff;
  if (text == "on") return SandboxMode::kOn;
  if (text == "required") return SandboxMode::kRequired;
  return absl::InvalidArgumentError(Quoted(text) +
                                    " is not on, off or required");
}

absl::StatusOr<std::optional<ProvisionalOptions>> ParseProvisional(
    std::string_view text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, ':');
  ProvisionalOptions options = {.environment_digest = parts.second};
  if (absl::SimpleAtoi(parts.first, &options.job) && options.job > 0 &&
      !options.environment_digest.empty()) {
    return options;
  }
  return absl::InvalidArgumentError(Quoted(text) + " is not PID:DIGEST");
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

template <typename Paths, typename Path>
absl::Status AddPaths(std::string_view name, const Paths& paths,
                      std::vector<Path>& setting) {
  for (const std::string_view path : paths) {
    if (!path.starts_with('/')) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": ", Quoted(path), " is not an absolute path"));
    }
    setting.emplace_back(path);
  }
  return absl::OkStatus();
}

absl::Status ApplySandbox(const v1::Sandbox& config, SandboxOptions& sandbox) {
  if (config.has_mode()) {
    RETURN_IF_ERROR(
        Set("sandbox.mode", ParseSandboxMode(config.mode()), sandbox.mode));
  }
  RETURN_IF_ERROR(
      AddPaths("sandbox.readable", config.readable(), sandbox.readable));
  return AddPaths("sandbox.writable", config.writable(), sandbox.writable);
}

absl::Status ApplyConfig(const v1::Config& config,
                         const std::filesystem::path& folder,
                         const Resources& resources, Settings& settings) {
  const auto parse_budget = [&](std::string_view text) {
    return ParseBudget(text, resources.memory_bytes);
  };
#define APPLY(field, parse, setting) \
  if (config.has_##field())          \
  RETURN_IF_ERROR(Set(#field, parse(config.field()), settings.setting))

  APPLY(workers, CheckWorkers, workers);
  APPLY(compile_time_limit, Positive<ParseDuration>, worker.time_limit);
  APPLY(worker_memory_limit, Positive<ParseSize>, worker.memory_limit);
  APPLY(worker_memory_budget, parse_budget, worker.memory_budget);
  APPLY(recycle_after_compiles, absl::StatusOr<uint32_t>,
        worker.recycle_after_compiles);
  APPLY(recycle_above_memory, ParseSize, worker.recycle_above_bytes);
  APPLY(recycle_triton_above_memory, ParseSize,
        worker.recycle_triton_above_bytes);
  APPLY(worker_idle_time, ParseDuration, worker.idle_time);
  APPLY(cache_size, Positive<ParseSize>, cache.max_bytes);
  APPLY(cache_entries, CheckPositive, cache.max_entries);
  APPLY(memory_cache_size, ParseSize, cache.memory_bytes);
  APPLY(lease_timeout, Positive<ParseDuration>, cache.lease_timeout);
  APPLY(claim_time_limit, Positive<ParseDuration>, claim_time_limit);
  APPLY(build_time_limit, Positive<ParseDuration>, build_time_limit);
  APPLY(build_memory, ParseSize, build_memory);
  APPLY(cuda_build_memory, ParseSize, cuda_build_memory);
  APPLY(queue_limit, CheckPositive, queue_limit);
  APPLY(quarantine_time, ParseDuration, quarantine_time);
  APPLY(drain_time_limit, ParseDuration, drain_time_limit);
  APPLY(exit_when_idle, ParseIdleTime, exit_when_idle);
  APPLY(log_level, ParseLevel, log_level);
  APPLY(log_format, ParseIsJson, logs_json);
#undef APPLY
  settings.metrics_address = config.metrics_address();
  settings.addresses.insert(settings.addresses.end(), config.listen().begin(),
                            config.listen().end());
  RETURN_IF_ERROR(AddPaths("seed_directory", config.seed_directory(),
                           settings.cache.seeds));
  WorkerOptions& worker = settings.worker;
  RETURN_IF_ERROR(
      AddPaths("triton_python", config.triton_python(), worker.triton_pythons));
  RETURN_IF_ERROR(AddPaths("ptxas", config.ptxas(), worker.assemblers));
  RETURN_IF_ERROR(
      AddPaths("tool_folder", config.tool_folder(), worker.tool_folders));
  RETURN_IF_ERROR(ApplySandbox(config.sandbox(), worker.sandbox));
  ASSIGN_OR_RETURN(settings.access,
                   ReadAccessPolicy(config, folder, worker.sandbox.hidden));
  return absl::OkStatus();
}

absl::Status ApplyVariable(const std::string& name, const std::string& value,
                           const Resources& resources, Settings& settings) {
  SandboxOptions& sandbox = settings.worker.sandbox;
  const auto paths = absl::StrSplit(value, ':', absl::SkipEmpty());
  if (name == "CUBIND_CACHE_SIZE") {
    return Set(name, Positive<ParseSize>(value), settings.cache.max_bytes);
  }
  if (name == "CUBIND_CACHE_ENTRIES") {
    return Set(name, ParseCount(value), settings.cache.max_entries);
  }
  if (name == "CUBIND_WORKER_MEMORY_BUDGET") {
    return Set(name, ParseBudget(value, resources.memory_bytes),
               settings.worker.memory_budget);
  }
  if (name == "CUBIND_BUILD_MEMORY")
    return Set(name, ParseSize(value), settings.build_memory);
  if (name == "CUBIND_CUDA_BUILD_MEMORY")
    return Set(name, ParseSize(value), settings.cuda_build_memory);
  if (name == "CUBIND_SEED_DIRS")
    return AddPaths(name, paths, settings.cache.seeds);
  if (name == "CUBIND_LOG_FORMAT")
    return Set(name, ParseIsJson(value), settings.logs_json);
  if (name == "CUBIND_PROVISIONAL")
    return Set(name, ParseProvisional(value), settings.provisional);
  if (name == "CUBIND_METRICS_ADDRESS") settings.metrics_address = value;
  if (name == "CUBIND_TENANT") {
    settings.access.owners_tenant = absl::StripAsciiWhitespace(value);
  }
  if (name == "CUBIND_SANDBOX") {
    return Set(name, ParseSandboxMode(value), sandbox.mode);
  }
  if (name == "CUBIND_SANDBOX_READABLE") {
    return AddPaths(name, paths, sandbox.readable);
  }
  if (name == "CUBIND_SANDBOX_WRITABLE") {
    return AddPaths(name, paths, sandbox.writable);
  }
  return absl::OkStatus();
}

Settings Defaults(const Invocation& invocation, const Resources& resources) {
  Settings settings;
  settings.cache.directory = std::filesystem::absolute(invocation.cache_dir);
  settings.cache.state_directory =
      std::filesystem::absolute(invocation.state_dir);
  if (invocation.inherited_sockets <= 0)
    settings.addresses = {invocation.listen};
  settings.access.owner = geteuid();

  const std::filesystem::path programs = invocation.executable.parent_path();
  const std::filesystem::path prefix = programs.parent_path().parent_path();
  settings.program = invocation.executable;
  settings.command = prefix / "bin/cubind";
  WorkerOptions& worker = settings.worker;
  worker.program = programs / "cubind-native-worker";
  worker.triton_program = programs / "cubind-triton-worker.pyz";
  worker.libraries = prefix / "lib/cubind";
  worker.libdevice = prefix / "share/cubind/libdevice.10.bc";
  worker.environment_tool_folders = ToolFolders(prefix);
  worker.sandbox.hidden = {settings.cache.directory,
                           settings.cache.state_directory};
  worker.sandbox.scratch_directory = settings.cache.state_directory / "scratch";
  worker.memory_limit =
      std::min(worker.memory_limit, resources.memory_bytes / 2);
  // The rest is for the daemon, and for workers' growth between two checks.
  worker.memory_budget = resources.memory_bytes / 4 * 3;
  return settings;
}

}  // namespace

Invocation InvocationOfThisProcess(Invocation flags) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    if (!variable.second.empty()) flags.variables.insert(variable);
  }
  flags.executable = std::filesystem::read_symlink("/proc/self/exe");
  return flags;
}

absl::StatusOr<Settings> ResolveSettings(const Invocation& invocation,
                                         const Resources& resources) {
  if (invocation.cache_dir.empty() || invocation.state_dir.empty()) {
    return absl::InvalidArgumentError("--cache-dir and --state-dir need paths");
  }
  Settings settings = Defaults(invocation, resources);
  if (const std::string& python = invocation.triton_python; !python.empty()) {
    RETURN_IF_ERROR(AddPaths("--triton-python", std::vector{python},
                             settings.worker.triton_pythons));
  }
  v1::Config config;
  std::filesystem::path folder;
  if (const std::string& file = invocation.config_file; !file.empty()) {
    ASSIGN_OR_RETURN(config, ReadConfigFile(file));
    folder = std::filesystem::absolute(file).parent_path();
    RETURN_IF_ERROR(
        AtPath(file, ApplyConfig(config, folder, resources, settings)));
  }
  for (const auto& [name, value] : invocation.variables) {
    RETURN_IF_ERROR(ApplyVariable(name, value, resources, settings));
  }
  if (!config.has_workers()) {
    settings.workers = std::clamp<uint64_t>(
        settings.worker.memory_budget / kBudgetPerWorker, 1, resources.cpus);
  }
  auto& hidden = settings.worker.sandbox.hidden;
  ServersReader servers(invocation, folder, hidden);
  ASSIGN_OR_RETURN(settings.remote, servers.ReadRemote(config.remote()));
  ASSIGN_OR_RETURN(settings.upstream, servers.ReadUpstream(config.upstream()));
  if (settings.remote) {
    const std::filesystem::path programs = settings.program.parent_path();
    settings.remote->s3.module = programs / "libcubind-s3.so";
    settings.remote->s3.bundled_authorities_file =
        programs.parent_path().parent_path() / "share/cubind/cacert.pem";
  }
  hidden.insert(hidden.end(), settings.cache.seeds.begin(),
                settings.cache.seeds.end());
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
