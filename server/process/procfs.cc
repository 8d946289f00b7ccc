#include "server/process/procfs.h"

#include <unistd.h>

#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/file.h"

namespace cubind {
namespace {

std::vector<int> NumbersIn(const std::filesystem::path& folder) {
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error), end; it != end;
       it.increment(error)) {
    if (int number; absl::SimpleAtoi(it->path().filename().native(), &number)) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

}  // namespace

std::vector<std::string> ReadWords(const std::filesystem::path& path) {
  return absl::StrSplit(ReadFile(path).value_or(""), absl::ByAsciiWhitespace(),
                        absl::SkipEmpty());
}

std::vector<int> OpenDescriptors() { return NumbersIn("/proc/self/fd"); }

uint64_t ResidentBytesOfTree(pid_t pid) {
  const auto sizes = ReadWords(absl::StrFormat("/proc/%d/statm", pid));
  uint64_t pages = 0;
  if (sizes.size() < 2 || !absl::SimpleAtoi(sizes[1], &pages)) return 0;
  uint64_t bytes = pages * getpagesize();
  // Linux lists a child under the thread that started it.
  for (const int thread : NumbersIn(absl::StrFormat("/proc/%d/task", pid))) {
    for (const std::string& word :
         ReadWords(absl::StrFormat("/proc/%d/task/%d/children", pid, thread))) {
      if (pid_t child; absl::SimpleAtoi(word, &child)) {
        bytes += ResidentBytesOfTree(child);
      }
    }
  }
  return bytes;
}

}  // namespace cubind
