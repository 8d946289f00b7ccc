#include "client/cli/compile/headers.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "base/tool_folders.h"
#include "client/cli/common/files.h"
#include "client/library/discovery/tools.h"

namespace cubind::cli {
namespace {

// Returns the name in an #include, with its quotes or brackets, or else "".
std::string_view IncludedOn(std::string_view line) {
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  for (const std::string_view word : {"#", "include", ""}) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!line.starts_with(word)) return {};
    line.remove_prefix(word.size());
  }
  if (!line.starts_with('"') && !line.starts_with('<')) return {};
  const size_t end = line.find(line.front() == '<' ? '>' : '"', 1);
  return end == line.npos ? "" : line.substr(0, end + 1);
}

// Finds only CUDA's headers, because NVRTC cannot compile the host's.
std::vector<fs::path> ToolkitHeaderFolders() {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const std::string& folder : client::LocalToolFolders()) {
    for (const char* place : kHeaderPlaces) {
      const fs::path path = folder + place;
      if (fs::exists(path / "cuda_fp16.h", ignored) ||
          fs::exists(path / "cuda/std", ignored) ||
          fs::exists(path / "crt/host_defines.h", ignored)) {
        found.push_back(path);
      }
    }
  }
  return found;
}

class HeaderGatherer {
 public:
  explicit HeaderGatherer(const CompileFlags& flags)
      : flags_(flags),
        folders_(flags.include_folders.begin(), flags.include_folders.end()) {
    std::ranges::copy(ToolkitHeaderFolders(), std::back_inserter(folders_));
    for (const auto& [name, path] : flags.headers) Enter(name, path);
  }

  ProblemOr<CudaSource> From(const fs::path& path, std::string_view text) && {
    source_.text = Follow(path, text);
    for (size_t bytes = 0; !unread_.empty(); unread_.pop_front()) {
      const auto& [name, file] = unread_.front();
      StatusOr<std::string> content = ReadInput(file, kMaxCodeMiB);
      if (!content.ok()) return Unreadable(file, content.status());
      if ((bytes += content->size()) > kMaxCodeMiB << 20) {
        return Problem{path, "limit exceeded",
                       "its headers have more than " +
                           std::to_string(kMaxCodeMiB) + " MiB"};
      }
      source_.headers[name] = Follow(file, *content);
    }
    return std::move(source_);
  }

 private:
  // Queues the files that `text` includes. Returns `text` with each #include
  // rewritten to the one name that its file has been given.
  std::string Follow(const fs::path& file, std::string_view text) {
    std::string result;
    while (!text.empty()) {
      const std::string_view line =
          text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
      text.remove_prefix(line.size());
      result += line;
      const std::string_view included = IncludedOn(line);
      if (included.empty()) continue;
      const std::string spelled(included.substr(1, included.size() - 2));
      const std::string name = NameFor(spelled, included.front() == '"', file);
      if (name == spelled) continue;
      const size_t start =
          result.size() - line.size() + (included.data() - line.data());
      result.replace(start, included.size(), '"' + name + '"');
    }
    return result;
  }

  std::string NameFor(const std::string& spelled, bool is_quoted,
                      const fs::path& includer) {
    if (flags_.headers.contains(spelled)) return spelled;
    const std::optional<fs::path> file = Find(spelled, is_quoted, includer);
    if (!file) return spelled;
    std::error_code ignored;
    const auto [known, is_new] =
        names_.emplace(fs::canonical(*file, ignored), spelled);
    if (!is_new) return known->second;
    if (source_.headers.contains(spelled))
      known->second += '~' + std::to_string(names_.size());
    Enter(known->second, *file);
    return known->second;
  }

  std::optional<fs::path> Find(const std::string& spelled, bool is_quoted,
                               const fs::path& includer) const {
    std::error_code ignored;
    const fs::path beside = includer.parent_path() / spelled;
    if (is_quoted && fs::is_regular_file(beside, ignored)) return beside;
    for (const fs::path& folder : folders_) {
      if (fs::is_regular_file(folder / spelled, ignored))
        return folder / spelled;
    }
    return std::nullopt;
  }

  void Enter(const std::string& name, const fs::path& file) {
    source_.headers[name];
    unread_.emplace_back(name, file);
  }

  const CompileFlags& flags_;
  std::vector<fs::path> folders_;
  std::map<fs::path, std::string> names_;  // By real path.
  std::deque<std::pair<std::string, fs::path>> unread_;
  CudaSource source_;
};

}  // namespace

ProblemOr<CudaSource> GatherHeaders(const fs::path& path, std::string_view text,
                                    const CompileFlags& flags) {
  return HeaderGatherer(flags).From(path, text);
}

}  // namespace cubind::cli
