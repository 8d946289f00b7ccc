#include "server/engines/local/native_engine.h"

#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "base/status_macros.h"
#include "server/engines/local/key_inputs.h"
#include "server/engines/local/tool_choice.h"

namespace cubind {
namespace {

struct ResolvedNativeRequest {
  NormalizedRequest request;
  Toolchain toolchain;
};

std::vector<std::string> FilesOfWorker(const WorkerOptions& options) {
  std::vector<std::string> files = {options.program, options.libdevice,
                                    options.libraries};
  // Some installers make each file a link into a store.
  std::error_code ignored;
  for (std::filesystem::directory_iterator it(options.libraries, ignored), end;
       it != end; it.increment(ignored)) {
    if (it->is_symlink(ignored)) files.push_back(it->path());
  }
  return files;
}

std::vector<Tool> NvidiaToolsOf(const Toolchain& toolchain) {
  std::vector<Tool> tools = toolchain.nvrtc;
  if (toolchain.ptxas) tools.push_back(*toolchain.ptxas);
  return tools;
}

}  // namespace

NativeEngine::NativeEngine(const WorkerOptions& options,
                           ToolchainResolver& tools, WorkerPool& pool)
    : options_(options),
      tools_(tools),
      pool_(pool),
      own_files_(FilesOfWorker(options)) {}

absl::StatusOr<Plan> NativeEngine::MakePlan(const v1::CompileRequest& request,
                                            const Identity& identity) {
  ASSIGN_OR_RETURN(NormalizedRequest normalized, Normalize(request, memo_));
  ASSIGN_OR_RETURN(
      Toolchain toolchain,
      ChooseNativeTools(request, identity, options_, tools_, normalized));
  const auto resolved = std::make_shared<const ResolvedNativeRequest>(
      ResolvedNativeRequest{std::move(normalized), std::move(toolchain)});
  return Plan{KeyOf(resolved->request, resolved->toolchain.Fingerprint()),
              [this, identity, resolved](CompileContext& context) {
                return Compile(resolved->request, resolved->toolchain, identity,
                               context);
              },
              [resolved] {
                return KeyInputsOf(resolved->request, resolved->toolchain);
              },
              [this, identity, resolved] {
                return SpecFor(resolved->toolchain, identity);
              }};
}

WorkerSpec NativeEngine::SpecFor(const Toolchain& toolchain,
                                 const Identity& identity) const {
  WorkerSpec spec = {.arguments = {options_.program, options_.libdevice},
                     .tools = own_files_,
                     .identity = identity.name,
                     .recycle_above_bytes = options_.recycle_above_bytes};
  spec.greeting.set_program_digest(AsBytes(toolchain.worker.digest));
  spec.greeting.set_libdevice_digest(AsBytes(toolchain.libdevice.digest));
  for (const Tool& tool : NvidiaToolsOf(toolchain)) {
    spec.tools.push_back(tool.path);
    spec.state += tool.InstanceId();
  }
  return spec;
}

absl::StatusOr<CompileResult> NativeEngine::Compile(
    const NormalizedRequest& request, const Toolchain& toolchain,
    const Identity& identity, CompileContext& context) {
  absl::StatusOr<v1::CompiledKernel> kernel =
      pool_.Compile(SpecFor(toolchain, identity), request.job, context);

  // The greeting proves which program and libdevice the worker loaded. It opens
  // NVIDIA's tools later, so check that they are still the keyed ones.
  for (const Tool& tool : NvidiaToolsOf(toolchain))
    RETURN_IF_ERROR(tool.CheckUnchanged());
  if (!kernel.ok()) {
    RETURN_IF_ERROR(toolchain.worker.CheckUnchanged());
    RETURN_IF_ERROR(toolchain.libdevice.CheckUnchanged());
    return kernel.status();
  }
  kernel->set_metadata_json(
      KernelMetadata(*request.options, request.job.kind(), *kernel));
  return CompileResult{*std::move(kernel), v1::ENGINE_NATIVE};
}

}  // namespace cubind
