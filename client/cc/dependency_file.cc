#include "client/cc/dependency_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"

namespace cubind::cc {

std::string QuoteForMake(std::string_view path) {
  return absl::StrReplaceAll(path, {{" ", "\\ "}, {"#", "\\#"}, {"$", "$$"}});
}

absl::StatusOr<Words> ReadPrerequisites(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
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

TemporaryDependencyFile::TemporaryDependencyFile()
    : file_(memfd_create("rules", 0)) {}

std::string TemporaryDependencyFile::path() const {
  return absl::StrCat("/proc/self/fd/", file_.get());
}

Words TemporaryDependencyFile::flags() const {
  if (!OpenFile(path(), O_WRONLY).ok()) return {};
  return {"-MD", "-MT", "unit", "-MF", path()};
}

}  // namespace cubind::cc
