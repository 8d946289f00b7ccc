// What Linux tells about processes. What cannot be read counts as nothing.
#ifndef CUBIND_SERVER_PROCESS_PROCFS_H_
#define CUBIND_SERVER_PROCESS_PROCFS_H_

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace cubind {

// The blank-separated words of a small file.
std::vector<std::string> ReadWords(const std::filesystem::path& path);

// This process's descriptors.
std::vector<int> OpenDescriptors();

// The resident memory of a process and its descendants.
uint64_t ResidentBytesOfTree(pid_t pid);

}  // namespace cubind

#endif  // CUBIND_SERVER_PROCESS_PROCFS_H_
