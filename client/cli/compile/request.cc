#include "client/cli/compile/request.h"

#include <string>

#include "client/cli/common/files.h"
#include "client/cli/common/variables.h"
#include "client/cli/compile/python_front_end.h"
#include "client/library/discovery/settings.h"

namespace cubind::cli {
namespace {

using client::CompileRequest;
using client::Variable;

void SetEngine(CompileRequest& request, const CompileFlags& flags) {
  request.engine = flags.engine;
  request.language = flags.language;
  if (!flags.MayUseTriton()) return;
  request.triton.python =
      flags.kernel.empty() ? NamedPython() : PythonWithTriton();
  request.knobs = BackEndKnobs();
}

void SetOptions(CompileRequest& request, const Options& options) {
  request.arch = options.arch;
  request.metadata_json = options.file_text;
  request.options = options.flags_as_json;
  if (!options.sets_fp_fusion &&
      !TritonKnobIsOn("TRITON_DEFAULT_FP_FUSION", /*if_unset=*/true)) {
    request.options["enable_fp_fusion"] = "false";
  }
  request.disable_line_info = TritonKnobIsOn("TRITON_DISABLE_LINE_INFO");
  request.disable_ptxas_opt = TritonKnobIsOn("DISABLE_PTXAS_OPT");
}

}  // namespace

ProblemOr<CompileRequest> MakeRequest(const Input& input,
                                      const Options& options,
                                      const CompileFlags& flags) {
  StatusOr<std::string> ir = ReadInput(input.path, kMaxCodeMiB);
  if (!ir.ok()) return Unreadable(input.path, ir.status());
  CompileRequest request = {.ir = *std::move(ir),
                            .kind = input.kind->code,
                            .keep_source_paths = flags.keep_source_paths,
                            .emit = flags.emit};
  std::erase(request.emit, "sass");
  if (request.kind == CUBIND_INPUT_CU) {
    request.nvrtc_options = flags.nvrtc_options;
    request.header_search.paths = flags.headers;
    request.header_search.paths[""] = input.path;
    for (const auto& [name, path] : flags.headers) {
      StatusOr<std::string> content = ReadInput(path, kMaxCodeMiB);
      if (!content.ok()) return Unreadable(path, content.status());
      request.headers[name] = *std::move(content);
    }
  }
  SetEngine(request, flags);
  SetOptions(request, options);

  auto libraries = options.libraries;
  if (const std::string path = Variable("TRITON_LIBDEVICE_PATH");
      !path.empty() && request.kind != CUBIND_INPUT_CU) {
    libraries.emplace("libdevice", path);
  }
  for (const auto& [name, path] : libraries) {
    StatusOr<std::string> content = ReadInput(path, kMaxCodeMiB);
    if (!content.ok()) {
      Problem problem = Unreadable(input.path, content.status());
      problem.cause =
          "the library " + name + " at " + path.string() + ": " + problem.cause;
      return problem;
    }
    request.extern_libs.emplace_back(name, *std::move(content));
  }
  return request;
}

}  // namespace cubind::cli
