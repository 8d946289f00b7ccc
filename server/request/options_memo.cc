#include "server/request/options_memo.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace cubind {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 20;

// Everything that ResolveOptions reads, unambiguously.
std::string Question(const v1::CompileRequest& request) {
  std::vector<std::pair<std::string_view, std::string_view>> options(
      request.options().begin(), request.options().end());
  std::ranges::sort(options);
  options.emplace_back(request.arch(), request.metadata_json());
  std::string question;
  for (const auto& [first, second] : options) {
    absl::StrAppend(&question, first.size(), ":", first, second.size(), ":",
                    second);
  }
  return question;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Options>> OptionsMemo::Resolve(
    const v1::CompileRequest& request) {
  std::string question = Question(request);
  {
    MutexLock lock(mutex_);
    if (auto it = answers_.find(question); it != answers_.end()) {
      return it->second;
    }
  }
  ASSIGN_OR_RETURN(Options options, ResolveOptions(request));
  const size_t bytes = question.size() + options.json.size() + sizeof(Options);
  auto answer = std::make_shared<const Options>(std::move(options));
  if (bytes > kMaxBytes / 16) return answer;

  MutexLock lock(mutex_);
  // Forgetting costs one parse for each kernel, which is not worth an LRU list.
  if (bytes_ + bytes > kMaxBytes) {
    answers_.clear();
    bytes_ = 0;
  }
  if (answers_.try_emplace(std::move(question), answer).second) bytes_ += bytes;
  return answer;
}

}  // namespace cubind
