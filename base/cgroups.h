// Finds a process's cgroups, of versions 1 and 2. `membership` is the text of
// /proc/PID/cgroup.
#ifndef CUBIND_BASE_CGROUPS_H_
#define CUBIND_BASE_CGROUPS_H_

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace cubind {

inline constexpr char kCgroupMount[] = "/sys/fs/cgroup";

// The folders of those cgroups and their ancestors, the outermost first. Some
// may not exist, since a container sees its own cgroup at the mount point.
std::vector<std::filesystem::path> CgroupFolders(
    std::string_view membership, const std::filesystem::path& mount);

struct MemoryCgroup {
  // The inode of its folder, which is the same in every container.
  uint64_t id = 0;
  uint64_t limit = UINT64_MAX;
};

// Those of the folders that control memory, with or without a limit.
std::vector<MemoryCgroup> MemoryCgroups(std::string_view membership,
                                        const std::filesystem::path& mount);
std::vector<MemoryCgroup> MemoryCgroupsOfThisProcess();

// The outermost of those with the lowest limit. Its id is 0 if none has a
// limit.
MemoryCgroup Tightest(const std::vector<MemoryCgroup>& cgroups);

}  // namespace cubind

#endif  // CUBIND_BASE_CGROUPS_H_
