#include "client/cc/dependency_file.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cc/cause.h"

namespace cubind::cc {

std::string QuoteForMake(std::string_view path) {
  return absl::StrReplaceAll(path, {{" ", "\\ "}, {"#", "\\#"}, {"$", "$$"}});
}

absl::StatusOr<Words> ParsePrerequisites(std::string_view text) {
  std::string rule = absl::StrReplaceAll(text, {{"\\\n", " "}});
  rule = rule.substr(0, rule.find('\n'));
  const size_t colon = rule.find(": ");
  if (colon == rule.npos)
    return Refusal(Cause::kCompiler, "the dependency file has no rule");
  rule.erase(0, colon + 1);
  if (absl::StrReplaceAll(rule, {{"\\ ", ""}}).find_first_of("\\$#:\"'\t\1") !=
      rule.npos) {
    return Refusal(Cause::kFile, "a file's name has a special character");
  }
  return SplitWords(rule);
}

std::string FormatDependencies(const Words& targets, const Words& prerequisites,
                               bool has_phony_targets) {
  std::string text = absl::StrJoin(targets, " ") + ":";
  for (const std::string& path : prerequisites)
    absl::StrAppend(&text, " \\\n ", QuoteForMake(path));
  text += '\n';
  for (size_t i = 1; has_phony_targets && i < prerequisites.size(); ++i)
    absl::StrAppend(&text, QuoteForMake(prerequisites[i]), ":\n");
  return text;
}

}  // namespace cubind::cc
