#include <cuda.h>
#include <nvPTXCompiler.h>

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/cuda_version.h"
#include "compiler/assembler/provider.h"

namespace cubind {
namespace {

static_assert(kBuiltInCudaVersion == CUDA_VERSION);

// Reads a log through the library's pair of accessors for it.
std::string ReadLog(nvPTXCompilerHandle compiler, auto get_size, auto get) {
  size_t size = 0;
  if (get_size(compiler, &size) != NVPTXCOMPILE_SUCCESS || size == 0) return "";
  std::string log(size + 1, '\0');  // The size leaves out the terminator.
  get(compiler, log.data());
  log.resize(log.find('\0'));
  return log;
}

absl::Status Failure(nvPTXCompileResult result, std::string_view log) {
  switch (result) {
    case NVPTXCOMPILE_ERROR_INVALID_INPUT:
    case NVPTXCOMPILE_ERROR_COMPILATION_FAILURE:
    case NVPTXCOMPILE_ERROR_UNSUPPORTED_PTX_VERSION:
      return AssemblerError(absl::StatusCode::kInvalidArgument,
                            "nvPTXCompiler rejected the PTX", log);
    default:
      return AssemblerError(
          absl::StatusCode::kInternal,
          absl::StrCat("nvPTXCompiler failed with status ", result), log);
  }
}

class InProcessProvider final : public AssemblerProvider {
 public:
  absl::StatusOr<Output> Run(
      std::string_view ptx, std::span<const std::string> flags) const override {
    const std::string terminated(ptx);
    nvPTXCompilerHandle compiler = nullptr;
    nvPTXCompileResult result =
        nvPTXCompilerCreate(&compiler, terminated.size(), terminated.c_str());
    if (result != NVPTXCOMPILE_SUCCESS) return Failure(result, "");
    const absl::Cleanup destroy = [&] { nvPTXCompilerDestroy(&compiler); };

    std::vector<const char*> argv;
    for (const std::string& flag : flags) argv.push_back(flag.c_str());
    result = nvPTXCompilerCompile(compiler, static_cast<int>(argv.size()),
                                  argv.data());

    Output output;
    output.log =
        ReadLog(compiler, nvPTXCompilerGetErrorLogSize,
                nvPTXCompilerGetErrorLog) +
        ReadLog(compiler, nvPTXCompilerGetInfoLogSize, nvPTXCompilerGetInfoLog);
    if (result != NVPTXCOMPILE_SUCCESS) return Failure(result, output.log);

    size_t size = 0;
    nvPTXCompilerGetCompiledProgramSize(compiler, &size);
    output.image.resize(size);
    nvPTXCompilerGetCompiledProgram(compiler, output.image.data());
    return output;
  }
};

}  // namespace

std::unique_ptr<AssemblerProvider> NewInProcessProvider() {
  return std::make_unique<InProcessProvider>();
}

}  // namespace cubind
