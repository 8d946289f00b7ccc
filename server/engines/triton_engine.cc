#include "server/engines/triton_engine.h"

#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/engines/assembler_choice.h"
#include "server/engines/makeup.h"
#include "server/failure.h"
#include "server/key_builder.h"

namespace cubind {
namespace {

// Rises when the key's encoding changes, or what the daemon stores under a key.
constexpr std::string_view kTritonKeyFormat = "cubind triton key 1";

// AMD's back end turns this option into flags of LLVM's, and leaves them on.
constexpr char kStickyOption[] = "schedule_hint";

}  // namespace

absl::StatusOr<TritonEngine::Order> TritonEngine::TakeOrder(
    const v1::CompileRequest& request, const Identity& identity) {
  Order order = {.triton = request.triton(), .identity = identity};
  ASSIGN_OR_RETURN(order.request, NormalizeForTriton(request, identity));
  if (order.triton.fingerprint().empty()) {
    ASSIGN_OR_RETURN(
        const Installation found,
        finder_.Find(order.triton, order.request.setting, identity));
    order.triton.set_fingerprint(ToHex(found.package->fingerprint));
    RETURN_IF_ERROR(
        FillInDefaults(request, found.default_options, order.request));
  } else if (!DigestFromHex(order.triton.fingerprint())) {
    return Fail(Failure::KIND_INVALID_OPTION,
                "triton.fingerprint must be 64 hexadecimal digits, not " +
                    Quoted(order.triton.fingerprint()));
  }
  RETURN_IF_ERROR(CompleteOptions(identity, order.request));

  ASSIGN_OR_RETURN(order.program, tools_.ResolveFile(options_.triton_program,
                                                     "the worker program"));
  if (order.request.setting.backend == "cuda") {
    ASSIGN_OR_RETURN(
        const std::string ptxas,
        ChoosePtxas(request, identity, options_.assemblers, tools_));
    ASSIGN_OR_RETURN(order.ptxas,
                     tools_.ResolvePtxas(ptxas, request.ptxas_digest()));
  }
  return order;
}

Plan TritonEngine::MakePlan(Order order) {
  const Digest key = KeyBuilder(kTritonKeyFormat)
                         .Add(order.triton.fingerprint())
                         .Add(order.program.digest)
                         .Add(order.ptxas ? AsBytes(order.ptxas->digest) : "")
                         .Add(order.request.setting.Encode())
                         .Add(order.request.job.SerializeAsString())
                         .Finish();
  const auto shared = std::make_shared<const Order>(std::move(order));
  return {key,
          [this, shared](Errand& errand) { return Compile(*shared, errand); },
          [shared] { return MakeupOf(*shared); }};
}

absl::StatusOr<Product> TritonEngine::Compile(const Order& order,
                                              Errand& errand) {
  // Inline assembly for AMD can include any file that the worker may read.
  if (const Sandbox& sandbox = pool_.sandbox();
      !order.identity.is_owner && !sandbox.is_whole() && !sandbox.is_off()) {
    return Fail(
        Failure::KIND_TOOLCHAIN,
        "Triton runs only for the daemon's own user, since " + sandbox.Gaps());
  }
  const TritonRequest& request = order.request;
  ASSIGN_OR_RETURN(const Installation found,
                   finder_.Find(order.triton, request.setting, order.identity));
  const TritonPackage& package = *found.package;

  Flavor flavor =
      finder_.FlavorFor(found.python, package.path, request.setting);
  flavor.identity = order.identity.name;
  flavor.greeting.set_program_digest(AsBytes(order.program.digest));
  flavor.greeting.set_triton_package(package.path);
  flavor.state = absl::StrCat(
      package.generation,
      request.options.value(kStickyOption, nlohmann::json()).dump());
  if (order.ptxas) {
    // Which of the two a target uses differs between releases.
    flavor.environment.push_back("TRITON_PTXAS_PATH=" + order.ptxas->path);
    flavor.environment.push_back("TRITON_PTXAS_BLACKWELL_PATH=" +
                                 order.ptxas->path);
    flavor.tools.push_back(order.ptxas->path);
    flavor.state += order.ptxas->Incarnation();  // Triton keeps its version.
  }
  absl::StatusOr<v1::CompiledKernel> kernel =
      pool_.Compile(flavor, request.job, errand);

  // Triton imports modules, reads libraries and runs tools as it compiles.
  RETURN_IF_ERROR(package.CheckUnchanged());
  RETURN_IF_ERROR(order.program.CheckUnchanged());
  if (order.ptxas) RETURN_IF_ERROR(order.ptxas->CheckUnchanged());
  RETURN_IF_ERROR(kernel.status());
  return Product{*std::move(kernel), v1::ENGINE_TRITON};
}

}  // namespace cubind
