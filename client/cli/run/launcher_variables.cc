#include "client/cli/run/launcher_variables.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "base/on_off.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/paths.h"

namespace cubind::cli {
namespace {

constexpr char kLauncher[] = "/bin/cubind-cc";
constexpr char kDeepGemmScript[] = "/cubind-deep-gemm-nvcc";

bool NeedsNoQuotes(std::string_view path) {
  return std::ranges::all_of(path, [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("/._-+@,").find(c) != std::string::npos;
  });
}

// ninja expands the text first, and then gives it to a shell. It cannot pass a
// line break, for which the result is empty.
std::string QuoteForNinja(const std::string& path) {
  if (NeedsNoQuotes(path)) return path;
  if (path.find_first_of("\r\n") != path.npos) return "";
  std::string quoted = "'";
  for (const char c : path)
    quoted += c == '$' ? "$$" : c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

// A value is cubind's own if it names `program` in any tree. An empty `value`
// removes that.
void SetUnlessUsers(const char* name, const std::string& program,
                    const std::string& value) {
  const std::string present = client::Variable(name);
  if (present.ends_with(program) || present.ends_with(program + "'")) {
    unsetenv(name);
  } else if (!present.empty()) {
    return;
  }
  if (!value.empty()) setenv(name, value.c_str(), 1);
}

}  // namespace

Status SetLauncherVariables() {
  const std::string text = client::Variable("CUBIND_BUILDS", "1");
  const std::optional<bool> is_on = ParseOnOff(text);
  if (!is_on)
    return WrongUsage("CUBIND_BUILDS must be 1 or 0, not '" + text + "'");
  ASSIGN_OR_RETURN(const std::string tree, client::InstalledTree());
  const std::string launcher = *is_on ? QuoteForNinja(tree + kLauncher) : "";
  SetUnlessUsers("FLASHINFER_NVCC_LAUNCHER", kLauncher, launcher);
  SetUnlessUsers("FLASHINFER_CXX_LAUNCHER", kLauncher, launcher);
  // DeepGEMM takes the value both as a file's name and as text for a shell. So
  // a path that needs quotes is left to the plug-in, which makes a link.
  // Without the script, an nvcc that the plug-in has moved aside comes back.
  SetUnlessUsers("DG_JIT_NVCC_COMPILER", kDeepGemmScript,
                 *is_on && NeedsNoQuotes(tree)
                     ? tree + "/libexec/cubind" + kDeepGemmScript
                     : client::Variable("CUBIND_DEEP_GEMM_NVCC"));
  return {};
}

}  // namespace cubind::cli
