#ifndef CUBIND_SERVER_WORKERS_PROCESS_RESOURCES_H_
#define CUBIND_SERVER_WORKERS_PROCESS_RESOURCES_H_

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace cubind {

struct Resources {
  uint32_t cpus;
  uint64_t memory_bytes;
};

// What this process may use: the machine, its CPU affinity and its cgroups.
Resources AvailableResources();

// Lowers `resources` to the limits of the cgroups in `membership`, which is the
// text of /proc/self/cgroup, and of their ancestors. Reads versions 1 and 2.
Resources WithinCgroups(Resources resources, std::string_view membership,
                        const std::filesystem::path& mount);

struct MemoryCgroup {
  std::string path;  // Empty if no cgroup has a limit.
  uint64_t limit = UINT64_MAX;
};

// The cgroup with the lowest memory limit, of those that WithinCgroups reads.
MemoryCgroup TightestMemoryCgroup(std::string_view membership,
                                  const std::filesystem::path& mount);

// The same for a process in this PID namespace.
MemoryCgroup MemoryCgroupOf(pid_t pid);

// Raises the soft limit on the stack as far as a compiler may need, since a
// kernel can overflow the usual 8 MiB and yet compile in a job that has more.
// It only makes system calls, so the child of a vfork may call it.
void RaiseStackLimit();

// Lists this process's resource limits that may have made a child die of
// `signal`, or exit with an error if `signal` is 0. They are spelled as bash
// sets them, such as "ulimit -t 60 -v 4000000". Empty if there is none.
//
// A program that is refused memory, a thread or a file can fail in any way, so
// this errs on the side of naming a limit.
std::string RlimitsThatMayCause(int signal);

}  // namespace cubind

#endif  // CUBIND_SERVER_WORKERS_PROCESS_RESOURCES_H_
