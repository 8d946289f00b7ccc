#include "server/engines/native_engine.h"

#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "base/status_macros.h"
#include "server/engines/makeup.h"
#include "server/engines/native_tools.h"

namespace cubind {
namespace {

struct Order {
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
  const auto order = std::make_shared<const Order>(
      Order{std::move(normalized), std::move(toolchain)});
  return Plan{KeyOf(order->request, order->toolchain.Fingerprint()),
              [this, identity, order](Errand& errand) {
                return Compile(order->request, order->toolchain, identity,
                               errand);
              },
              [order] { return MakeupOf(order->request, order->toolchain); }};
}

absl::StatusOr<Product> NativeEngine::Compile(const NormalizedRequest& request,
                                              const Toolchain& toolchain,
                                              const Identity& identity,
                                              Errand& errand) {
  Flavor flavor = {.arguments = {options_.program, options_.libdevice},
                   .tools = own_files_,
                   .identity = identity.name,
                   .recycle_above_bytes = options_.recycle_above_bytes};
  flavor.greeting.set_program_digest(AsBytes(toolchain.worker.digest));
  flavor.greeting.set_libdevice_digest(AsBytes(toolchain.libdevice.digest));
  std::vector<Tool> nvidias = toolchain.nvrtc;
  if (toolchain.ptxas) nvidias.push_back(*toolchain.ptxas);
  for (const Tool& tool : nvidias) {
    flavor.tools.push_back(tool.path);
    flavor.state += tool.Incarnation();
  }
  absl::StatusOr<v1::CompiledKernel> kernel =
      pool_.Compile(flavor, request.job, errand);

  // The greeting vouches for the other tools, but these are opened later.
  for (const Tool& tool : nvidias) RETURN_IF_ERROR(tool.CheckUnchanged());
  if (!kernel.ok()) {
    RETURN_IF_ERROR(toolchain.worker.CheckUnchanged());
    RETURN_IF_ERROR(toolchain.libdevice.CheckUnchanged());
    return kernel.status();
  }
  kernel->set_metadata_json(
      KernelMetadata(*request.options, request.job.kind(), *kernel));
  return Product{*std::move(kernel), v1::ENGINE_NATIVE};
}

}  // namespace cubind
