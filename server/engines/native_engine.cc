#include "server/engines/native_engine.h"

#include <utility>

#include "base/status_macros.h"

namespace cubind {

absl::StatusOr<Plan> NativeEngine::MakePlan(const v1::CompileRequest& request,
                                            const Identity& identity) {
  ASSIGN_OR_RETURN(NormalizedRequest normalized,
                   Normalize(request, identity, memo_));
  ASSIGN_OR_RETURN(Toolchain toolchain, tools_.Resolve(request.ptxas_path(),
                                                       request.ptxas_digest()));
  return Plan{KeyOf(normalized, toolchain.Fingerprint()),
              [this, normalized = std::move(normalized),
               toolchain = std::move(toolchain)](Errand& errand) {
                return Compile(normalized, toolchain, errand);
              }};
}

absl::StatusOr<Product> NativeEngine::Compile(const NormalizedRequest& request,
                                              const Toolchain& toolchain,
                                              Errand& errand) {
  Flavor flavor = {.arguments = {options_.program, options_.libdevice},
                   .recycle_above_bytes = options_.recycle_above_bytes};
  flavor.greeting.set_program_digest(AsBytes(toolchain.worker.digest));
  flavor.greeting.set_libdevice_digest(AsBytes(toolchain.libdevice.digest));
  absl::StatusOr<v1::CompiledKernel> kernel =
      pool_.Compile(flavor, request.job, errand);

  // The greeting vouches for the other tools, but ptxas is run for each job.
  if (toolchain.ptxas) RETURN_IF_ERROR(toolchain.ptxas->CheckUnchanged());
  if (!kernel.ok()) {
    RETURN_IF_ERROR(toolchain.worker.CheckUnchanged());
    RETURN_IF_ERROR(toolchain.libdevice.CheckUnchanged());
    return kernel.status();
  }
  kernel->set_metadata_json(KernelMetadata(*request.options, *kernel));
  return Product{*std::move(kernel), v1::ENGINE_NATIVE};
}

}  // namespace cubind
