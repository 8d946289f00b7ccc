#include "server/workers/process/resources.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/cgroups.h"
#include "base/file.h"
#include "server/workers/process/procfs.h"

namespace cubind {
namespace {

// 0 where there is no limit: no such file, or the word "max" or "-1".
uint64_t ReadLimit(const std::filesystem::path& path, size_t index = 0) {
  const std::vector<std::string> words = ReadWords(path);
  uint64_t limit = 0;
  return index < words.size() && absl::SimpleAtoi(words[index], &limit) ? limit
                                                                        : 0;
}

void ApplyCpuLimits(const std::filesystem::path& group, Resources& resources) {
  const auto limit_cpus = [&](uint64_t quota, uint64_t period) {
    if (quota == 0 || period == 0) return;
    resources.cpus =
        std::min<uint64_t>(resources.cpus, (quota + period - 1) / period);
  };
  limit_cpus(ReadLimit(group / "cpu.max", 0), ReadLimit(group / "cpu.max", 1));
  limit_cpus(ReadLimit(group / "cpu.cfs_quota_us"),
             ReadLimit(group / "cpu.cfs_period_us"));
}

// The same as the native worker's own compile thread. Only the pages that a
// compile touches take memory.
constexpr rlim_t kCompilerStackBytes = 256 << 20;

// Linux's default, under which compilers are developed.
constexpr rlim_t kUsualDescriptors = 1024;

// More threads than a compiler starts, even with one for each CPU.
constexpr rlim_t kSpareThreads = 1024;

rlimit RlimitOf(int resource) {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit;
}

// RLIMIT_NPROC counts all of the user's threads, and nearly every system sets
// it. A limit far above the whole machine's thread count cannot be a cause.
rlim_t SufficientThreads() {
  struct sysinfo machine = {};
  sysinfo(&machine);
  return machine.procs + kSpareThreads;
}

// Such as " -v 4000000", or empty if the soft limit is at least `sufficient`.
std::string FlagIfBelow(rlim_t sufficient, int resource, const char* flag,
                        rlim_t unit) {
  const rlim_t limit = RlimitOf(resource).rlim_cur;
  return limit < sufficient ? absl::StrCat(" ", flag, " ", limit / unit) : "";
}

std::string MemoryFlags() {
  return FlagIfBelow(RLIM_INFINITY, RLIMIT_AS, "-v", 1024) +
         FlagIfBelow(RLIM_INFINITY, RLIMIT_DATA, "-d", 1024);
}

std::string ThreadFlag() {
  return FlagIfBelow(SufficientThreads(), RLIMIT_NPROC, "-u", 1);
}

std::string UlimitCommand(const std::string& flags) {
  return flags.empty() ? "" : "ulimit" + flags;
}

}  // namespace

Resources WithinCgroups(Resources resources, std::string_view membership,
                        const std::filesystem::path& mount) {
  for (const auto& group : CgroupFolders(membership, mount))
    ApplyCpuLimits(group, resources);
  resources.memory_bytes = std::min(
      resources.memory_bytes, Tightest(MemoryCgroups(membership, mount)).limit);
  return resources;
}

uint64_t MachineMemory() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
}

Resources AvailableResources() {
  Resources machine = {
      .cpus = std::max(1U, std::thread::hardware_concurrency()),
      .memory_bytes = MachineMemory(),
  };
  if (cpu_set_t cpus; sched_getaffinity(0, sizeof(cpus), &cpus) == 0) {
    machine.cpus = CPU_COUNT(&cpus);
  }
  return WithinCgroups(machine, ReadFile("/proc/self/cgroup").value_or(""),
                       kCgroupMount);
}

void RaiseStackLimit() {
  // Every thread maps a stack of this size, so a large one could exhaust a
  // limit on address space or data.
  if (RlimitOf(RLIMIT_AS).rlim_cur != RLIM_INFINITY ||
      RlimitOf(RLIMIT_DATA).rlim_cur != RLIM_INFINITY) {
    return;
  }
  rlimit stack = RlimitOf(RLIMIT_STACK);
  stack.rlim_cur =
      std::clamp(kCompilerStackBytes, stack.rlim_cur, stack.rlim_max);
  setrlimit(RLIMIT_STACK, &stack);
}

std::string RlimitsThatMayCause(int signal) {
  std::string flags;
  // A wrapper script turns any signal into an exit status.
  if (signal == 0 || signal == SIGXCPU || signal == SIGKILL) {
    flags += FlagIfBelow(RLIM_INFINITY, RLIMIT_CPU, "-t", 1);
  }
  if (const rlim_t stack = RlimitOf(RLIMIT_STACK).rlim_max;
      stack < kCompilerStackBytes &&
      (signal == 0 || signal == SIGSEGV || signal == SIGBUS)) {
    absl::StrAppend(&flags, " -s ", stack / 1024);
  }
  return UlimitCommand(flags + MemoryFlags() +
                       FlagIfBelow(RLIM_INFINITY, RLIMIT_FSIZE, "-f", 1024) +
                       FlagIfBelow(kUsualDescriptors, RLIMIT_NOFILE, "-n", 1) +
                       ThreadFlag());
}

// A thread's stack counts toward both limits on memory.
std::string RlimitsThatMayRefuseThread() {
  return UlimitCommand(MemoryFlags() + ThreadFlag());
}

bool AllowsMoreThreads(pid_t pid) {
  bool has_higher_limit = false;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA, RLIMIT_NPROC}) {
    rlimit limit = {};
    if (prlimit(pid, resource, nullptr, &limit) != 0) return false;
    const rlim_t sufficient =
        resource == RLIMIT_NPROC ? SufficientThreads() : RLIM_INFINITY;
    const rlim_t theirs = std::min(limit.rlim_max, sufficient);
    const rlim_t ours = std::min(RlimitOf(resource).rlim_cur, sufficient);
    if (theirs < ours) return false;
    has_higher_limit |= theirs > ours;
  }
  return has_higher_limit;
}

}  // namespace cubind
