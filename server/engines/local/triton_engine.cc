#include "server/engines/local/triton_engine.h"

#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/common/key_builder.h"
#include "server/engines/local/key_inputs.h"
#include "server/engines/local/tool_choice.h"

namespace cubind {
namespace {

// Increase the number when the key's encoding changes, or what is stored under
// a key.
constexpr std::string_view kTritonKeyFormat = "cubind triton key 1";

// AMD's back end turns this option into global LLVM flags and never resets
// them, so each value needs its own worker.
constexpr char kStickyOption[] = "schedule_hint";

}  // namespace

absl::StatusOr<TritonEngine::ResolvedRequest> TritonEngine::Resolve(
    const v1::CompileRequest& request, const Identity& identity) {
  ResolvedRequest resolved = {.triton = request.triton(), .identity = identity};
  ASSIGN_OR_RETURN(resolved.request, NormalizeForTriton(request, identity));
  if (resolved.triton.fingerprint().empty()) {
    ASSIGN_OR_RETURN(
        const Installation found,
        finder_.Find(resolved.triton, resolved.request.config, identity));
    resolved.triton.set_fingerprint(ToHex(found.package->fingerprint));
    RETURN_IF_ERROR(
        FillInDefaults(request, found.default_options, resolved.request));
  } else if (!DigestFromHex(resolved.triton.fingerprint())) {
    return Fail(Failure::KIND_INVALID_OPTION,
                "triton.fingerprint must be 64 hexadecimal digits, not " +
                    Quoted(resolved.triton.fingerprint()));
  }
  RETURN_IF_ERROR(CompleteOptions(identity, resolved.request));

  ASSIGN_OR_RETURN(resolved.program, tools_.ResolveFile(options_.triton_program,
                                                        "the worker program"));
  if (resolved.request.config.backend == "cuda") {
    ASSIGN_OR_RETURN(
        const std::string ptxas,
        ChoosePtxas(request, identity, options_.assemblers, tools_));
    ASSIGN_OR_RETURN(resolved.ptxas,
                     tools_.ResolvePtxas(ptxas, request.ptxas_digest()));
  }
  return resolved;
}

Plan TritonEngine::MakePlan(ResolvedRequest resolved) {
  const Digest key =
      KeyBuilder(kTritonKeyFormat)
          .Add(resolved.triton.fingerprint())
          .Add(resolved.program.digest)
          .Add(resolved.ptxas ? AsBytes(resolved.ptxas->digest) : "")
          .Add(resolved.request.config.Encode())
          .Add(resolved.request.job.SerializeAsString())
          .Finish();
  const auto shared =
      std::make_shared<const ResolvedRequest>(std::move(resolved));
  return {key,
          [this, shared](CompileContext& context) {
            return Compile(*shared, context);
          },
          [shared] { return KeyInputsOf(*shared); },
          [this, shared]() -> absl::StatusOr<WorkerSpec> {
            ASSIGN_OR_RETURN(const Installation found, FindRunnable(*shared));
            return SpecFor(*shared, found);
          }};
}

absl::StatusOr<Installation> TritonEngine::FindRunnable(
    const ResolvedRequest& resolved) {
  // Inline assembly for AMD can include any file that the worker may read.
  if (const Sandbox& sandbox = pool_.sandbox(); !resolved.identity.is_owner &&
                                                !sandbox.is_complete() &&
                                                !sandbox.is_off()) {
    return Decline("Triton runs only for the daemon's own user, since " +
                   sandbox.Gaps());
  }
  return finder_.Find(resolved.triton, resolved.request.config,
                      resolved.identity);
}

WorkerSpec TritonEngine::SpecFor(const ResolvedRequest& resolved,
                                 const Installation& found) const {
  const TritonRequest& request = resolved.request;
  const TritonPackage& package = *found.package;
  WorkerSpec spec = finder_.SpecFor(found.python, package.path, request.config);
  spec.identity = resolved.identity.name;
  spec.greeting.set_program_digest(AsBytes(resolved.program.digest));
  spec.greeting.set_triton_package(package.path);
  spec.state = absl::StrCat(
      package.generation,
      request.options.value(kStickyOption, nlohmann::json()).dump());
  if (resolved.ptxas) {
    // Set both variables, since Triton's releases differ in which one they
    // read.
    spec.environment.push_back("TRITON_PTXAS_PATH=" + resolved.ptxas->path);
    spec.environment.push_back("TRITON_PTXAS_BLACKWELL_PATH=" +
                               resolved.ptxas->path);
    spec.tools.push_back(resolved.ptxas->path);
    spec.state += resolved.ptxas->InstanceId();  // Triton caches its version.
  }
  return spec;
}

absl::StatusOr<CompileResult> TritonEngine::Compile(
    const ResolvedRequest& resolved, CompileContext& context) {
  ASSIGN_OR_RETURN(const Installation found, FindRunnable(resolved));
  absl::StatusOr<v1::CompiledKernel> kernel =
      pool_.Compile(SpecFor(resolved, found), resolved.request.job, context);

  // Triton imports modules, reads libraries and runs tools as it compiles.
  RETURN_IF_ERROR(found.package->CheckUnchanged());
  RETURN_IF_ERROR(resolved.program.CheckUnchanged());
  if (resolved.ptxas) RETURN_IF_ERROR(resolved.ptxas->CheckUnchanged());
  RETURN_IF_ERROR(kernel.status());
  return CompileResult{*std::move(kernel), v1::ENGINE_TRITON};
}

}  // namespace cubind
