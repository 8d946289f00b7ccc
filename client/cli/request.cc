#include "client/cli/request.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <sstream>
#include <string>
#include <system_error>

#include "client/cli/files.h"
#include "client/settings.h"

namespace cubind::cli {
namespace {

using client::Variable;

// As in Triton, every other value is off, even an empty one.
bool IsOn(const char* variable, bool if_unset = false) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return if_unset;
  return std::ranges::any_of(
      std::initializer_list{"1", "y", "yes", "on", "true"},
      [&](const char* on) { return strcasecmp(value, on) == 0; });
}

// The daemon has neither this directory nor this PATH.
std::string AbsoluteProgram(const std::string& program) {
  fs::path path = program;
  std::istringstream folders(
      program.find('/') == std::string::npos ? Variable("PATH") : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((folder / path).c_str(), X_OK) != 0) continue;
    path = folder / path;
    break;
  }
  std::error_code ignored;
  return (fs::current_path(ignored) / path).string();
}

// Empty for the built-in assembler.
std::string Ptxas(const std::string& arch) {
  constexpr int kBlackwell = 100;
  const size_t digits = std::min(arch.find_first_of("0123456789"), arch.size());
  std::string program = Variable("TRITON_PTXAS_PATH");
  if (std::strtol(arch.c_str() + digits, nullptr, 10) >= kBlackwell) {
    program = Variable("TRITON_PTXAS_BLACKWELL_PATH", program.c_str());
  }
  return program.empty() ? program : AbsoluteProgram(program);
}

void SetOptions(cubind_request* request, const Options& options) {
  cubind_request_set_arch(request, options.arch.c_str());
  cubind_request_set_metadata(request, options.file_text.c_str());
  for (const auto& [name, json] : options.flags_as_json) {
    cubind_request_set_option(request, name.c_str(), json.c_str());
  }
  if (!options.sets_fp_fusion &&
      !IsOn("TRITON_DEFAULT_FP_FUSION", /*if_unset=*/true)) {
    cubind_request_set_option(request, "enable_fp_fusion", "false");
  }
  cubind_request_set_ptxas(request, Ptxas(options.arch).c_str());
  cubind_request_set_flag(request, CUBIND_FLAG_DISABLE_LINE_INFO,
                          IsOn("TRITON_DISABLE_LINE_INFO"));
  cubind_request_set_flag(request, CUBIND_FLAG_DISABLE_PTXAS_OPT,
                          IsOn("DISABLE_PTXAS_OPT"));
}

}  // namespace

ProblemOr<Owned<cubind_request>> MakeRequest(const Input& input,
                                             const Options& options,
                                             const CompileFlags& flags) {
  StatusOr<std::string> ir = ReadInput(input.path, kMostCodeMiB);
  if (!ir.ok()) return Unreadable(input.path, ir.status());
  Owned<cubind_request> request(cubind_request_new());
  cubind_request_set_input(request.get(), input.kind->code, ir->data(),
                           ir->size());
  cubind_request_set_engine(request.get(), flags.engine);
  cubind_request_set_flag(request.get(), CUBIND_FLAG_KEEP_SOURCE_PATHS,
                          flags.keep_source_paths);
  for (const std::string& stage : flags.emit)
    cubind_request_emit(request.get(), stage.c_str());
  SetOptions(request.get(), options);

  auto libraries = options.libraries;
  if (const std::string path = Variable("TRITON_LIBDEVICE_PATH");
      !path.empty()) {
    libraries.emplace("libdevice", path);
  }
  for (const auto& [name, path] : libraries) {
    StatusOr<std::string> content = ReadInput(path, kMostCodeMiB);
    if (!content.ok()) {
      Problem problem = Unreadable(input.path, content.status());
      problem.cause =
          "the library " + name + " at " + path.string() + ": " + problem.cause;
      return problem;
    }
    cubind_request_add_library(request.get(), name.c_str(), content->data(),
                               content->size());
  }
  return request;
}

}  // namespace cubind::cli
