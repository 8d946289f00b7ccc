#include "compiler/pipeline.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/analysis/tensor_map.h"
#include "compiler/frontend/frontend.h"
#include "compiler/languages/languages.h"
#include "compiler/run.h"
#include "compiler/target/occupancy.h"
#include "compiler/to_llvm/lower.h"
#include "compiler/transforms/passes.h"

namespace cubind {
namespace {

// An MLIR context never frees a location, so it is replaced after this much IR.
constexpr size_t kBytesPerFrontend = 8 << 20;

std::string Print(mlir::ModuleOp module, bool with_locations) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out, mlir::OpPrintingFlags().assumeVerified().enableDebugInfo(
                        with_locations));
  return text;
}

Gpu GpuOf(const v1::CodeOptions& options, const Target& target,
          int ptx_version) {
  const int cluster_bits = Log2(std::max(options.num_ctas(), 1U));
  return {.capability = target.capability,
          .ptx_version = ptx_version,
          .thread_bits = kLaneBits + Log2(options.num_warps()) + cluster_bits,
          .cluster_bits = cluster_bits,
          .max_registers = static_cast<int>(options.maxnreg()),
          .is_specific = target.IsSpecific(),
          .enable_wgmma = options.enable_wgmma(),
          .enable_tma = options.enable_tma()};
}

class TritonRun : Run {
 public:
  TritonRun(const v1::Job& job, const Target& target, Frontend& frontend,
            std::string_view libdevice)
      : Run(job, target, libdevice),
        gpu_(GpuOf(job.options(), target, ptx_version_)),
        frontend_(frontend) {
    failure_.Watch(frontend.context());
    llvm_.setDiscardValueNames(job.options().extern_libs().empty());
  }

  v1::JobResult Through(Locations locations) && {
    Stage("ttir", [&] { return Read(locations); });
    Stage("layout", [&] { return Distribute(); });
    Stage("llir", [&] { return Lower(); });
    EmitPtx();
    Stage("cubin", [&] {
      Adopt(AssembleForOccupancy());
      return "";
    });
    return std::move(*this).Finish();
  }

 private:
  std::string Read(Locations locations) {
    std::vector<std::string> types;
    ir_ = frontend_.Read(job_.ir(), locations, &types, DescriptorsOn(gpu_));
    if (!ir_) return {};
    kernel_.set_name(KernelOf(*ir_).getSymName());
    v1::Signature& signature = *kernel_.add_signatures();
    signature.set_kernel(kernel_.name());
    signature.mutable_types()->Assign(types.begin(), types.end());
    return Print(*ir_, /*with_locations=*/true);
  }

  std::string Distribute() {
    const tt::FuncOp kernel = KernelOf(*ir_);
    const PassOptions options = {
        .gpu = gpu_,
        .stages = static_cast<int>(job_.options().num_stages()),
        .max_shared_bytes = target_.max_shared_bytes};
    if (failed(RunPasses(LayoutStagePasses(), kernel, options,
                         Verify::kAtTheEnd))) {
      return {};
    }
    DescribeLaunch(kernel);
    return Print(*ir_, /*with_locations=*/false);
  }

  void DescribeLaunch(tt::FuncOp kernel) {
    kernel_.set_shared(tt::IntegerOf(kernel, tt::kSharedBytes));
    kernel_.set_global_scratch_bytes(
        tt::IntegerOf(kernel, tt::kGlobalScratchBytes));
    if (auto kind = kernel->getAttrOfType<mlir::StringAttr>(tt::kSlowKind)) {
      kernel_.set_slow_kind(kind.getValue());
    }
    for (const mlir::Type type : kernel.getArgumentTypes()) {
      auto descriptor = llvm::dyn_cast<tt::DescriptorType>(type);
      if (!descriptor) continue;
      const TensorMapFormat format(descriptor);
      v1::TensorMap& map = *kernel_.add_tensor_maps();
      map.set_element_type(format.element_type);
      map.set_element_bytes(format.element_bytes);
      map.set_swizzle_mode(format.swizzle_mode);
      map.mutable_box()->Assign(format.box.begin(), format.box.end());
    }
  }

  std::string Lower() {
    const v1::CodeOptions& options = job_.options();
    if (!AddLibraries()) return {};
    module_ = backend_.NewModule(llvm_);
    const bool is_lowered = LowerKernel(
        KernelOf(*ir_),
        {.gpu = gpu_,
         .fuse_multiply_add = options.enable_fp_fusion(),
         .line_info = !options.disable_line_info(),
         .find_function =
             [&](llvm::StringRef symbol) { return libraries_.Find(symbol); }},
        *module_);
    if (!is_lowered || !LinkLibraries()) return {};
    backend_.Optimize(*module_, Backend::Effort::kShortList);
    return PrintModule();
  }

  // A loop with dots hides its waits behind other blocks, so one more of those
  // is worth a second run of the assembler, and a few spilled words.
  absl::StatusOr<Assembly> AssembleForOccupancy() {
    constexpr int kMaxSpills = 4;
    absl::StatusOr<Assembly> first = Assemble(last_text(), job_);
    if (!first.ok() || !gpu_.IsHopper() || gpu_.max_registers != 0 ||
        !tt::AnyIn(*ir_, llvm::IsaPred<tt::TileDotOp>)) {
      return first;
    }
    const std::optional<int> limit = RegistersForAnotherBlock(
        target_, static_cast<int>(job_.options().num_warps()), first->registers,
        static_cast<int>(kernel_.shared()));
    if (!limit) return first;
    std::string ptx = absl::StrReplaceAll(
        last_text(),
        {{"\n.reqntid ", absl::StrCat("\n.maxnreg ", *limit, "\n.reqntid ")}});
    absl::StatusOr<Assembly> second = Assemble(ptx, job_);
    if (second.ok() && (second->spills > first->spills + kMaxSpills ||
                        second->serializes_wgmma)) {
      return first;
    }
    // Any other failure may not recur. It fails the job, since equal jobs must
    // give equal cubins.
    if (absl::IsInvalidArgument(second.status())) return first;
    kernel_.mutable_stages()->rbegin()->set_text(std::move(ptx));
    return second;
  }

  Gpu gpu_;
  Frontend& frontend_;
  mlir::OwningOpRef<mlir::ModuleOp> ir_;
};

v1::JobResult FailedJob(v1::Failure::Kind kind, std::string_view message) {
  v1::JobResult result;
  result.mutable_failure()->set_kind(kind);
  result.mutable_failure()->mutable_cause()->set_message(message);
  return result;
}

// Whether the failure is about a place in the IR.
bool HasPlace(const v1::Failure& failure) {
  return llvm::is_contained(
      {v1::Failure::KIND_INVALID_IR, v1::Failure::KIND_UNSUPPORTED,
       v1::Failure::KIND_LIMIT_EXCEEDED, v1::Failure::KIND_OUT_OF_RESOURCES},
      failure.kind());
}

}  // namespace

Pipeline::Pipeline(std::string libdevice) : libdevice_(std::move(libdevice)) {}

Pipeline::~Pipeline() = default;

v1::JobResult Pipeline::Compile(const v1::Job& job) {
  const Target* target = FindTarget(job.arch());
  const uint32_t warps = job.options().num_warps();
  if (target == nullptr || !std::has_single_bit(warps) || warps > kMaxWarps) {
    return FailedJob(v1::Failure::KIND_INTERNAL,
                     "the job's options were not checked");
  }
  if (job.kind() >= v1::INPUT_KIND_MLIR) {
    return CompileOtherLanguage(job, *target, libdevice_);
  }
  const auto run = [&](Locations locations) {
    return TritonRun(job, *target, FrontendFor(job), libdevice_)
        .Through(locations);
  };
  v1::JobResult result = run(Locations::kSource);
  // Operations carry the lines of their source program. To name a line of the
  // IR, fail again with those lines in their place.
  if (result.has_failure() && HasPlace(result.failure()))
    result = run(Locations::kText);
  return result;
}

Frontend& Pipeline::FrontendFor(const v1::Job& job) {
  if (frontend_ == nullptr || bytes_parsed_ > kBytesPerFrontend) {
    frontend_ = std::make_unique<Frontend>();
    bytes_parsed_ = 0;
  }
  bytes_parsed_ += job.ir().size();
  return *frontend_;
}

}  // namespace cubind
