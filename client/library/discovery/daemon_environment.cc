#include "client/library/discovery/daemon_environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "client/library/discovery/settings.h"
#include "client/library/support/paths.h"

namespace cubind::client {
namespace {

bool StartsWithAny(std::string_view name,
                   std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return name.starts_with(prefix);
  });
}

bool UsesS3() { return Variable("CUBIND_REMOTE").starts_with("s3://"); }

bool ConfiguresDaemon(std::string_view name) {
  constexpr std::string_view kPrefixes[] = {
      "CUBIND_BUILD_MEMORY", "CUBIND_CACHE_ENTRIES",
      "CUBIND_CACHE_SIZE",   "CUBIND_CUDA_BUILD_MEMORY",
      "CUBIND_LOG_FORMAT",   "CUBIND_METRICS_ADDRESS",
      "CUBIND_REMOTE",       "CUBIND_SANDBOX",
      "CUBIND_SEED_DIRS",    "CUBIND_TENANT",
      "CUBIND_UPSTREAM",     "CUBIND_WORKER_MEMORY_BUDGET"};
  // Credentials are left out, since each job may get temporary ones.
  if (name.starts_with("AWS_ENDPOINT_URL") || name == "AWS_REGION" ||
      name == "AWS_PROFILE") {
    return UsesS3();
  }
  return StartsWithAny(name, kPrefixes);
}

bool AffectsDaemon(std::string_view name) {
  // Those that base/tool_folders.cc reads.
  constexpr std::string_view kForTools[] = {
      "CONDA_PREFIX", "CUBIND_TOOL_FOLDERS", "CUBIND_TRITON_PYTHON",
      "CUDA_HOME",    "CUDA_PATH",           "PATH",
      "VIRTUAL_ENV"};
  constexpr std::string_view kForServers[] = {"GRPC_", "OPENSSL_", "SSL_CERT_"};
  if (name.starts_with("AWS_") || name == "HOME") return UsesS3();
  if (StartsWithAny(name, kForServers) || name.ends_with("_proxy") ||
      name.ends_with("_PROXY")) {
    return !(Variable("CUBIND_REMOTE") + Variable("CUBIND_UPSTREAM")).empty();
  }
  return ConfiguresDaemon(name) || std::ranges::count(kForTools, name) != 0;
}

std::map<std::string, std::string> VariablesWhere(
    bool (*is_wanted)(std::string_view name)) {
  std::map<std::string, std::string> variables;
  for (char** next = environ; next != nullptr && *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const std::string name(entry.substr(0, entry.find('=')));
    if (entry.size() > name.size() + 1 && is_wanted(name))
      variables[name] = entry.substr(name.size() + 1);
  }
  return variables;
}

std::string StampOfFile(const std::string& path) {
  struct stat info;
  if (stat(path.c_str(), &info) != 0) return "";
  return std::to_string(info.st_ino) + ' ' + std::to_string(info.st_size) +
         ' ' + std::to_string(info.st_ctim.tv_sec) + '.' +
         std::to_string(info.st_ctim.tv_nsec);
}

// umask(2) cannot read the mask without changing it under the job's threads.
std::string UmaskAsText() {
  const std::string status = ReadExcerpt("/proc/self/status");
  const size_t start = status.find("\nUmask:");
  if (start == std::string::npos) return "";
  return status.substr(start, status.find('\n', start + 1) - start);
}

}  // namespace

std::map<std::string, std::string> DaemonVariables() {
  return VariablesWhere(ConfiguresDaemon);
}

std::string DigestOfDaemonEnvironment() {
  StatusOr<std::string> tree = InstalledTree();
  std::string text = (tree.ok() ? *tree : "") + UmaskAsText();
  for (const auto& [name, value] : VariablesWhere(AffectsDaemon)) {
    text += '\0' + name + '=' + value;
    // A script may write its keys after its imports, and a daemon reads them
    // only as it starts.
    if (name.ends_with("_FILE")) text += '\0' + StampOfFile(value);
  }
  return ShortHash(text);
}

}  // namespace cubind::client
