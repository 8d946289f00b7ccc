#include "compiler/pipeline.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <string_view>
#include <utility>

#include "compiler/assembler/assembler.h"
#include "compiler/backend/backend.h"
#include "compiler/backend/libraries.h"
#include "compiler/failure.h"
#include "compiler/frontend/frontend.h"
#include "compiler/layout/assign_layouts.h"
#include "compiler/layout/order_accesses.h"
#include "compiler/lowering/lower.h"
#include "compiler/staging/stage_dots.h"
#include "compiler/target.h"

namespace cubind {
namespace {

using Clock = std::chrono::steady_clock;

// The oldest PTX with every instruction that the engine emits, so that as many
// assemblers as possible take it.
constexpr int kDefaultPtxVersion = 84;

// An MLIR context never frees a location, so it is replaced after this much IR.
constexpr size_t kBytesPerFrontend = 8 << 20;

std::string Print(mlir::ModuleOp module, bool with_locations) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out, mlir::OpPrintingFlags().assumeVerified().enableDebugInfo(
                        with_locations));
  return text;
}

// One pass of a job through the stages.
class Run {
 public:
  Run(const v1::Job& job, const Target& target, int ptx_version,
      Frontend& frontend, std::string_view libdevice)
      : job_(job),
        target_(target),
        gpu_{target.capability, ptx_version,
             Log2(kWarpSize * uint64_t{job.options().num_warps()})},
        frontend_(frontend),
        backend_(job.arch(), ptx_version),
        failure_(frontend.context(), llvm_),
        libraries_(libdevice, llvm_) {
    llvm_.setDiscardValueNames(job.options().extern_libs().empty());
  }

  v1::JobResult Through(Locations locations, bool runs_ahead) && {
    Stage("ttir", [&] { return Read(locations); });
    Stage("layout", [&] { return Distribute(runs_ahead); });
    Stage("llir", [&] { return Lower(); });
    Stage("ptx", [&] { return backend_.EmitPtx(*module_); });
    Stage("cubin", [&] { return Assemble(); });
    v1::JobResult result;
    if (failure_.get()) {
      *result.mutable_failure() = *failure_.get();
      result.mutable_failure()->set_signal(assembler_signal_);
    } else {
      *result.mutable_kernel() = std::move(kernel_);
    }
    return result;
  }

 private:
  void Stage(std::string_view name, llvm::function_ref<std::string()> produce) {
    if (failure_.get()) return;
    const Clock::time_point start = Clock::now();
    std::string text = produce();
    v1::Stage& stage = *kernel_.add_stages();
    stage.set_name(name);
    stage.set_text(std::move(text));
    stage.set_microseconds((Clock::now() - start) /
                           std::chrono::microseconds(1));
  }

  bool Check(const absl::Status& status, v1::Failure::Kind kind) {
    if (!status.ok()) failure_.Report(kind, status.message());
    return status.ok();
  }

  std::string Read(Locations locations) {
    ir_ = frontend_.Read(job_.ir(), locations);
    if (!ir_) return {};
    kernel_.set_name(KernelOf(*ir_).getSymName());
    return Print(*ir_, /*with_locations=*/true);
  }

  std::string Distribute(bool runs_ahead) {
    StageDots(KernelOf(*ir_),
              {.gpu = gpu_,
               .stages = static_cast<int>(job_.options().num_stages()),
               .max_shared_bytes = runs_ahead ? target_.max_shared_bytes : 0});
    AssignLayouts(KernelOf(*ir_), gpu_.thread_bits);
    OrderAccesses(KernelOf(*ir_));
    return Print(*ir_, /*with_locations=*/false);
  }

  std::string Lower() {
    const v1::CodeOptions& options = job_.options();
    for (const v1::Library& library : options.extern_libs()) {
      if (!Check(libraries_.Add(library.name(), library.content()),
                 v1::Failure::KIND_INVALID_OPTION)) {
        return {};
      }
    }
    module_ = backend_.NewModule(llvm_);
    const std::optional<int64_t> shared = LowerKernel(
        KernelOf(*ir_),
        {.gpu = gpu_,
         .max_shared_bytes = target_.max_shared_bytes,
         .max_registers = static_cast<int>(options.maxnreg()),
         .fuse_multiply_add = options.enable_fp_fusion(),
         .line_info = !options.disable_line_info(),
         .find_function =
             [&](llvm::StringRef symbol) { return libraries_.Find(symbol); }},
        *module_);
    if (!shared ||
        !Check(std::move(libraries_)
                   .LinkInto(*module_, {target_.capability,
                                        options.enable_reflect_ftz()}),
               v1::Failure::KIND_INVALID_OPTION)) {
      return {};
    }
    kernel_.set_shared(*shared);
    backend_.Optimize(*module_);
    std::string text;
    llvm::raw_string_ostream(text) << *module_;
    return text;
  }

  std::string Assemble() {
    absl::StatusOr<Assembly> assembly =
        cubind::Assemble(kernel_.stages().rbegin()->text(), job_);
    if (!Check(assembly.status(), absl::IsNotFound(assembly.status())
                                      ? v1::Failure::KIND_TOOLCHAIN
                                      : v1::Failure::KIND_ASSEMBLER)) {
      assembler_signal_ = SignalOf(assembly.status());
      return {};
    }
    kernel_.set_binary(std::move(assembly->cubin));
    kernel_.set_registers(assembly->registers);
    kernel_.set_spills(assembly->spills);
    for (std::string& warning : assembly->warnings) {
      kernel_.add_warnings()->set_message(std::move(warning));
    }
    return {};
  }

  const v1::Job& job_;
  const Target& target_;
  Gpu gpu_;
  Frontend& frontend_;
  Backend backend_;
  llvm::LLVMContext llvm_;
  FirstFailure failure_;
  Libraries libraries_;
  mlir::OwningOpRef<mlir::ModuleOp> ir_;
  std::unique_ptr<llvm::Module> module_;
  v1::CompiledKernel kernel_;
  int assembler_signal_ = 0;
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
  if (job.kind() != v1::INPUT_KIND_SOURCE &&
      job.kind() != v1::INPUT_KIND_TTIR) {
    return FailedJob(v1::Failure::KIND_UNSUPPORTED,
                     "the native engine reads only source and ttir");
  }
  const Target* target = FindTarget(job.arch());
  const uint32_t warps = job.options().num_warps();
  if (target == nullptr || !std::has_single_bit(warps) || warps > kMaxWarps) {
    return FailedJob(v1::Failure::KIND_INTERNAL,
                     "the job's options were not checked");
  }
  const int ptx_version =
      job.options().ptx_version() != 0
          ? static_cast<int>(job.options().ptx_version())
          : std::max(target->min_ptx_version, kDefaultPtxVersion);
  bool runs_ahead = true;
  const auto run = [&](Locations locations) {
    return Run(job, *target, ptx_version, FrontendFor(job), libdevice_)
        .Through(locations, runs_ahead);
  };
  v1::JobResult result = run(Locations::kSource);
  // Rings of tiles are sized by an estimate of what else needs shared memory.
  if (result.failure().kind() == v1::Failure::KIND_OUT_OF_RESOURCES) {
    runs_ahead = false;
    result = run(Locations::kSource);
  }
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
