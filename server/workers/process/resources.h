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

// In bytes, whatever limits this process has.
uint64_t MachineMemory();

// What this process may use: the machine, its CPU affinity and its cgroups.
Resources AvailableResources();

// Lowers `resources` to the limits of the cgroups in `membership`, which is the
// text of /proc/self/cgroup, and of their ancestors. Reads versions 1 and 2.
Resources WithinCgroups(Resources resources, std::string_view membership,
                        const std::filesystem::path& mount);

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

// Likewise, the limits that may have kept this process from starting a thread.
std::string RlimitsThatMayRefuseThread();

// Whether the process's hard limits would let its child start more threads than
// this process can: one of those limits is higher, and none is lower. False if
// the process has ended, or has another user or group.
bool AllowsMoreThreads(pid_t pid);

}  // namespace cubind

#endif  // CUBIND_SERVER_WORKERS_PROCESS_RESOURCES_H_
