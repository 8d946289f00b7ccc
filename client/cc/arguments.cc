#include "client/cc/arguments.h"

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/strings/match.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/process.h"

namespace cubind::cc {
namespace {

constexpr std::string_view kKeyedVariables =
    "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH GCC_EXEC_PREFIX COMPILER_PATH "
    "SOURCE_DATE_EPOCH LANG LANGUAGE LC_ALL LC_CTYPE LC_MESSAGES COLUMNS "
    "GCC_COLORS GCC_URLS TERM_URLS GCC_EXTRA_DIAGNOSTIC_OUTPUT "
    "CUBIND_CC_TEMPORARY_SOURCE LD_PRELOAD LD_RUN_PATH LDEMULATION GNUTARGET "
    "COLLECT_NO_DEMANGLE CUBIND_CC_ANY_PATHS";
// These add flags or outputs that the command line does not show.
constexpr std::string_view kRefusedVariables =
    "DEPENDENCIES_OUTPUT SUNPRO_DEPENDENCIES GCC_COMPARE_DEBUG "
    "CCC_OVERRIDE_OPTIONS CC_PRINT_OPTIONS CC_PRINT_HEADERS CC_PRINT_PROC_STAT "
    "CC_LOG_DIAGNOSTICS";
constexpr std::string_view kRefusedNvccVariables =
    "INCLUDES SYSTEM_INCLUDES CUDAFE_FLAGS PTXAS_FLAGS OCG_FLAGS NVVM_FLAGS "
    "CICC_FLAGS OPENCC_FLAGS";

absl::Status CheckUnset(std::string_view names) {
  for (const std::string& name : SplitWords(names)) {
    if (!Variable(name).empty())
      return NotUnderstood("the variable " + name, Cause::kVariable);
  }
  return absl::OkStatus();
}

// The compilers agree on quotes in a response file, and on little else.
absl::Status AddArguments(const Words& words, bool is_nvcc, int depth,
                          Words& arguments) {
  for (size_t i = 0; i < words.size(); ++i) {
    std::string file;
    if (!is_nvcc && words[i].starts_with('@')) {
      file = words[i].substr(1);
    } else if (is_nvcc && IsListed(words[i], "-optf --options-file") &&
               i + 1 < words.size()) {
      file = words[++i];
    } else {
      arguments.push_back(words[i]);
      continue;
    }
    // Reading a pipe would leave nothing for the compiler.
    std::error_code error;
    if (depth > 0 || !std::filesystem::is_regular_file(file, error))
      return NotUnderstood("the response file " + file);
    ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    if (text.find_first_of(is_nvcc ? "\\'" : "\\") != text.npos ||
        absl::StrContains(text, '\0')) {
      return NotUnderstood("the quoting in " + file);
    }
    RETURN_IF_ERROR(
        AddArguments(SplitWords(text), is_nvcc, depth + 1, arguments));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Words> AllArguments(const Words& words, bool is_nvcc) {
  RETURN_IF_ERROR(CheckUnset(kRefusedVariables));
  if (is_nvcc) RETURN_IF_ERROR(CheckUnset(kRefusedNvccVariables));
  Words given(words.begin() + 1, words.end());
  if (is_nvcc) {
    const std::string before = Variable("NVCC_PREPEND_FLAGS");
    const std::string after = Variable("NVCC_APPEND_FLAGS");
    if ((before + after).find_first_of("\\\"'") != std::string::npos)
      return NotUnderstood("the quoting in nvcc's variables", Cause::kVariable);
    const Words first = SplitWords(before);
    given.insert(given.begin(), first.begin(), first.end());
    Append(given, SplitWords(after));
  }
  Words arguments;
  RETURN_IF_ERROR(AddArguments(given, is_nvcc, 0, arguments));
  for (const std::string& word : arguments) {
    // nvcc hands its arguments to a shell.
    if (word.find_first_of(is_nvcc ? "\1\n$`" : "\1\n") != word.npos)
      return NotUnderstood("a special character in " + word);
  }
  return arguments;
}

Words RelevantVariables() {
  Words variables;
  for (const std::string& name : SplitWords(kKeyedVariables)) {
    if (const char* value = std::getenv(name.c_str()))
      variables.push_back(name + "=" + value);
  }
  return variables;
}

}  // namespace cubind::cc
