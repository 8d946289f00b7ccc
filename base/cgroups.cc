#include "base/cgroups.h"

#include <sys/stat.h>

#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/file.h"

namespace cubind {

std::vector<std::filesystem::path> CgroupFolders(
    std::string_view membership, const std::filesystem::path& mount) {
  std::vector<std::filesystem::path> folders;
  for (const std::string_view line : absl::StrSplit(membership, '\n')) {
    // ID:CONTROLLERS:PATH, where version 2 has no controllers.
    const std::vector<std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::filesystem::path group = mount / fields[1];
    folders.push_back(group);
    for (const std::string_view name :
         absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      folders.push_back(group /= name);
    }
  }
  return folders;
}

std::vector<MemoryCgroup> MemoryCgroups(std::string_view membership,
                                        const std::filesystem::path& mount) {
  std::vector<MemoryCgroup> cgroups;
  for (const auto& folder : CgroupFolders(membership, mount)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      const absl::StatusOr<std::string> text = ReadFile(folder / file);
      struct stat status = {};
      if (!text.ok() || stat(folder.c_str(), &status) != 0) continue;
      uint64_t limit = 0;  // Without one, the file says "max" or "-1".
      const bool has_limit = absl::SimpleAtoi(*text, &limit) && limit != 0;
      cgroups.push_back({status.st_ino, has_limit ? limit : UINT64_MAX});
    }
  }
  return cgroups;
}

std::vector<MemoryCgroup> MemoryCgroupsOfThisProcess() {
  return MemoryCgroups(ReadFile("/proc/self/cgroup").value_or(""),
                       kCgroupMount);
}

MemoryCgroup Tightest(const std::vector<MemoryCgroup>& cgroups) {
  MemoryCgroup tightest;
  for (const MemoryCgroup& each : cgroups) {
    if (each.limit < tightest.limit) tightest = each;
  }
  return tightest;
}

}  // namespace cubind
