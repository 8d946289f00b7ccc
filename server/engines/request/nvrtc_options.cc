#include "server/engines/request/nvrtc_options.h"

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/engines/request/ptx_options.h"

namespace cubind {
namespace {

// From nvrtc.h of CUDA 13.0.
constexpr ToolFlag kNvrtcFlags[] = {
    {"--define-macro", "-D", true},
    {"--device-as-default-execution-space", "-default-device"},
    {"--device-int128", "-device-int128"},
    {"--diag-error", "-diag-error", true},
    {"--diag-suppress", "-diag-suppress", true},
    {"--diag-warn", "-diag-warn", true},
    {"--disable-warnings", "-w"},
    {"--extra-device-vectorization", "-extra-device-vectorization"},
    {"--fmad", "-fmad", true},
    {"--ftz", "-ftz", true},
    {"--generate-line-info", "-lineinfo"},
    {"--gpu-architecture", "-arch", true},
    {"--maxrregcount", "-maxrregcount", true},
    {"--prec-div", "-prec-div", true},
    {"--prec-sqrt", "-prec-sqrt", true},
    {"--ptxas-options", "-Xptxas", true},
    {"--restrict", "-restrict"},
    {"--std", "-std", true},
    {"--undefine-macro", "-U", true},
    {"--use_fast_math", "-use_fast_math"},
};

struct NvrtcOption {
  const ToolFlag* flag;
  std::optional<std::string_view> value;
};

absl::Status NotForNvrtc(std::string_view word, std::string_view why) {
  return Fail(Failure::KIND_INVALID_OPTION,
              absl::StrCat("NVRTC may not be given ", Quoted(word), "; ", why));
}

// A value follows '=' or a blank, or for a macro may touch the flag.
absl::StatusOr<NvrtcOption> SplitNvrtcOption(std::string_view word) {
  const std::string_view name = word.substr(0, word.find_first_of("= "));
  for (const ToolFlag& flag : kNvrtcFlags) {
    if (name == flag.long_name || name == flag.short_name) {
      if (name == word) return NvrtcOption{&flag};
      return NvrtcOption{&flag, word.substr(name.size() + 1)};
    }
    if (flag.long_name.ends_with("-macro") && word.starts_with(flag.short_name))
      return NvrtcOption{&flag, word.substr(flag.short_name.size())};
  }
  const auto add_name = [](std::string* text, const ToolFlag& flag) {
    text->append(flag.long_name);
  };
  return NotForNvrtc(word, "its options are the long and short forms of " +
                               absl::StrJoin(kNvrtcFlags, ", ", add_name));
}

// These go where the option `ptx_options` does, so that they also reach a ptxas
// that runs in place of NVRTC's own.
absl::Status AddAssemblerFlags(std::string_view flags, v1::CodeOptions& code) {
  ASSIGN_OR_RETURN(const auto words,
                   ParsePtxOptions(absl::StrReplaceAll(flags, {{",", " "}})));
  for (const std::string& word : words) code.add_ptx_options(word);
  return absl::OkStatus();
}

absl::Status AddNvrtcOption(const NvrtcOption& option, std::string_view arch,
                            v1::CodeOptions& code) {
  const std::string_view name = option.flag->long_name;
  const std::string_view value = option.value.value_or("");
  const std::string whole = absl::StrCat(name, option.value ? "=" : "", value);
  if (option.flag->takes_value && value.empty())
    return NotForNvrtc(name, "it needs a value");
  if (value.find_first_of(std::string_view("\0\n", 2)) != value.npos)
    return NotForNvrtc(whole, "it has a line end or a zero byte");

  if (name == "--ptxas-options") return AddAssemblerFlags(value, code);
  if (name == "--maxrregcount") return AddAssemblerFlags(whole, code);
  if (name == "--gpu-architecture") {
    if (value == arch) return absl::OkStatus();
    return NotForNvrtc(whole, absl::StrCat("the request's arch is ", arch));
  }
  if (whole == "--generate-line-info") {
    code.set_disable_line_info(false);
  } else if (whole == "--fmad=false" || whole == "--fmad=true") {
    code.set_enable_fp_fusion(value == "true");
  } else if (name.ends_with("-macro")) {
    code.add_nvrtc_options(absl::StrCat(option.flag->short_name, value));
  } else {
    code.add_nvrtc_options(whole);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TakeNvrtcOptions(const v1::CompileRequest& request,
                              v1::CodeOptions& code) {
  const auto& words = request.nvrtc_options();
  for (int i = 0; i < words.size(); ++i) {
    ASSIGN_OR_RETURN(NvrtcOption option, SplitNvrtcOption(words[i]));
    if (option.flag->takes_value && !option.value && i + 1 < words.size())
      option.value = words[++i];
    RETURN_IF_ERROR(AddNvrtcOption(option, request.arch(), code));
  }
  return absl::OkStatus();
}

}  // namespace cubind
