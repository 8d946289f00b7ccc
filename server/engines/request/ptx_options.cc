#include "server/engines/request/ptx_options.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/common/failure.h"

namespace cubind {
namespace {

// From `ptxas --help` of CUDA 13.0.
constexpr ToolFlag kAllowedFlags[] = {
    {"--Ofast-compile", "-Ofc", true},
    {"--allow-expensive-optimizations", "-allow-expensive-optimizations", true},
    {"--def-load-cache", "-dlcm", true},
    {"--def-store-cache", "-dscm", true},
    {"--device-debug", "-g"},
    {"--device-stack-protector", "-device-stack-protector", true},
    {"--disable-optimizer-constants", "-disable-optimizer-consts"},
    {"--disable-warnings", "-w"},
    {"--dont-merge-basicblocks", "-no-bb-merge"},
    {"--fmad", "-fmad", true},
    {"--force-load-cache", "-flcm", true},
    {"--force-store-cache", "-fscm", true},
    {"--generate-line-info", "-lineinfo"},
    {"--make-errors-visible-at-exit", "-make-errors-visible-at-exit"},
    {"--maxrregcount", "-maxrregcount", true},
    {"--minnctapersm", "-minnctapersm", true},
    {"--opt-level", "-O", true},
    {"--optimize-float-atomics", "-opt-fp-atomics"},
    {"--override-directive-values", "-override-directive-values"},
    {"--register-usage-level", "-regUsageLevel", true},
    {"--return-at-end", "-ret-end"},
    {"--sp-bounds-check", "-sp-bounds-check"},
    {"--suppress-debug-info", "-suppress-debug-info"},
    {"--suppress-stack-size-warning", "-suppress-stack-size-warning"},
    {"--verbose", "-v"},
    {"--warn-on-double-precision-use", "-warn-double-usage"},
    {"--warn-on-local-memory-usage", "-warn-lmem-usage"},
    {"--warn-on-spills", "-warn-spills"},
    {"--warning-as-error", "-Werror"},
};

const ToolFlag* FindFlag(std::string_view name) {
  for (const ToolFlag& flag : kAllowedFlags) {
    if (name == flag.long_name || name == flag.short_name) return &flag;
  }
  return nullptr;
}

struct Argument {
  std::string_view name;
  std::optional<std::string_view> value;
};

Argument SplitArgument(std::string_view word) {
  if (word.size() == 3 && word.starts_with("-O") &&
      absl::ascii_isdigit(word[2])) {
    return {"-O", word.substr(2)};
  }
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos) return {word};
  return {word.substr(0, equals), word.substr(equals + 1)};
}

absl::Status Refuse(std::string_view word, std::string_view why) {
  return Fail(Failure::KIND_INVALID_OPTION,
              absl::StrCat("ptx_options: ", Quoted(word), " ", why));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ParsePtxOptions(
    std::string_view text) {
  std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  for (size_t i = 0; i < words.size(); ++i) {
    auto [name, value] = SplitArgument(words[i]);
    const ToolFlag* flag = FindFlag(name);
    if (flag == nullptr) {
      return Refuse(words[i],
                    "is not allowed; only the assembler's flags that tune "
                    "code or warnings are");
    }
    if (!flag->takes_value) {
      if (value) return Refuse(name, "takes no value");
      continue;
    }
    if (!value && i + 1 < words.size()) value = words[++i];
    if (!value || value->empty() ||
        !std::ranges::all_of(*value, absl::ascii_isalnum)) {
      return Refuse(name, "needs a value of letters or digits");
    }
  }
  return words;
}

absl::Status CheckNoOptionsFile(std::string_view text) {
  for (const std::string_view word :
       absl::StrSplit(text, absl::ByAsciiWhitespace())) {
    const std::string_view name = SplitArgument(word).name;
    if (name == "--options-file" || name == "-optf") {
      return Refuse(name,
                    "is not allowed, since the cache would miss a change to "
                    "the file; give its flags themselves");
    }
  }
  return absl::OkStatus();
}

}  // namespace cubind
