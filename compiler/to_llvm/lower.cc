#include "compiler/to_llvm/lower.h"

#include <array>
#include <string>
#include <utility>

#include "compiler/analysis/index_maps.h"
#include "compiler/analysis/phis.h"
#include "compiler/analysis/scratch.h"
#include "compiler/analysis/shared_buffers.h"
#include "compiler/to_llvm/lowering.h"
#include "compiler/to_llvm/thread/assertion.h"
#include "compiler/to_llvm/thread/convert_layout.h"
#include "compiler/to_llvm/thread/histogram.h"
#include "compiler/to_llvm/thread/print.h"
#include "compiler/to_llvm/types.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

namespace cubind {
namespace {

namespace intrinsic = ::llvm::Intrinsic;
namespace scf = ::mlir::scf;

// Triton's launcher passes scratch space for the kernel, and for its profiler.
constexpr int kScratchPointers = 2;

// TMA reads a tensor map where the launch put it. Without `grid_constant`, LLVM
// would copy it to each thread's stack, since its address is taken.
void PassTensorMapsByValue(tt::FuncOp kernel, llvm::Function& function) {
  constexpr llvm::Align kAlignment = llvm::Align::Constant<64>();
  llvm::LLVMContext& context = function.getContext();
  llvm::IRBuilder<> b(context);
  llvm::SmallVector<llvm::Metadata*> ordinals;
  for (const auto [number, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    if (!llvm::isa<tt::DescriptorType>(type)) continue;
    llvm::AttrBuilder attributes(context);
    attributes.addAlignmentAttr(kAlignment)
        .addByValAttr(llvm::ArrayType::get(b.getInt8Ty(), kTensorMapBytes));
    function.addParamAttrs(number, attributes);
    ordinals.push_back(llvm::ConstantAsMetadata::get(b.getInt32(number + 1)));
  }
  if (ordinals.empty()) return;
  function.getParent()
      ->getOrInsertNamedMetadata("nvvm.annotations")
      ->addOperand(llvm::MDNode::get(
          context, {llvm::ConstantAsMetadata::get(&function),
                    llvm::MDString::get(context, "grid_constant"),
                    llvm::MDNode::get(context, ordinals)}));
}

// Whether a dot's sums alone need all of a thread's registers.
bool MustSpill(tt::FuncOp kernel, const Gpu& gpu) {
  return tt::AnyIn(kernel, [&](mlir::Operation* op) {
    auto dot = llvm::dyn_cast<tt::TileDotOp>(op);
    return dot && dot.getLayout().getLayout().register_count() >=
                      gpu.RegistersOfThread();
  });
}

llvm::Function& Declare(tt::FuncOp kernel, const LoweringOptions& options,
                        llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::SmallVector<llvm::Type*> parameters;
  for (const mlir::Type type : kernel.getArgumentTypes()) {
    parameters.push_back(ElementType(type, context));
  }
  parameters.append(kScratchPointers,
                    llvm::PointerType::get(context, kGlobalSpace));
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), parameters,
                              false),
      llvm::GlobalValue::ExternalLinkage, kernel.getSymName(), module);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->setDoesNotThrow();
  // Or LLVM would search every earlier branch for proof of it.
  for (llvm::Argument& parameter : function->args()) {
    parameter.addAttr(llvm::Attribute::NoUndef);
  }
  PassTensorMapsByValue(kernel, *function);
  function->addFnAttr("nvvm.reqntid",
                      std::to_string(Bit(options.gpu.BlockBits())));
  if (options.gpu.cluster_bits > 0) {
    function->addFnAttr("nvvm.cluster_dim",
                        std::to_string(Bit(options.gpu.cluster_bits)) + ",1,1");
  }
  if (options.gpu.max_registers != 0) {
    function->addFnAttr("nvvm.maxnreg",
                        std::to_string(options.gpu.max_registers));
  } else if (MustSpill(kernel, options.gpu)) {
    // Otherwise the assembler may give up, and use only 32 registers.
    function->addFnAttr("nvvm.minctasm", "1");
  }
  return *function;
}

}  // namespace

bool LowerKernel(mlir::Operation* kernel, const LoweringOptions& options,
                 llvm::Module& module) {
  auto function = llvm::cast<tt::FuncOp>(kernel);
  return Lowering(function, options, Declare(function, options, module)).Run();
}

Lowering::Lowering(tt::FuncOp kernel, const LoweringOptions& options,
                   llvm::Function& function)
    : kernel_(kernel), options_(options), b_(function, options.gpu) {
  if (options.line_info) lines_.emplace(function, kernel.getLoc());
  for (auto [argument, parameter] :
       llvm::zip(kernel.getArguments(), function.args())) {
    Set(argument, {&parameter});
  }
}

bool Lowering::Run() {
  InitializeMbarriers();
  llvm::BasicBlock* exit = b_.NewBlock();
  LowerRegion(kernel_.getBody(), exit);
  b_.SetInsertPoint(exit);
  b_.CreateRetVoid();
  return !failed_;
}

void Lowering::Lower(mlir::Operation* op) {
  if (op->getName().getStringRef().starts_with("tt.tile."))
    return LowerTile(op);
  llvm::TypeSwitch<mlir::Operation*>(op)
      .Case([&](tt::ProgramIdOp op) {
        Set(op, {b_.ProgramId(static_cast<int>(op.getAxis()))});
      })
      .Case([&](tt::NumProgramsOp op) {
        Set(op, {b_.ProgramCount(static_cast<int>(op.getAxis()))});
      })
      .Case([&](tt::MakeDescriptorOp op) { LowerMakeDescriptor(op); })
      .Case([&](tt::MakeRangeOp op) { LowerRange(op); })
      .Case([&](tt::SplitOp op) { LowerSplit(op); })
      .Case([&](tt::GatherOp op) { LowerGather(op); })
      .Case([&](tt::HistogramOp op) {
        Set(op, Histogram(b_, SharedMemoryOf(op), Get(op.getSrc()),
                          LayoutOf(op.getSrc()), LayoutOf(op)));
      })
      .Case([&](tt::InlineAsmOp op) { LowerInlineAsm(op); })
      .Case([&](tt::MapOp op) { LowerMap(op); })
      .Case<tt::ReduceOp, tt::ScanOp>([&](auto) { LowerCombining(op); })
      .Case([&](tt::ConvertLayoutOp op) {
        Scratch scratch = ScratchOf(op);
        Set(op, ConvertTensor(b_, scratch, Get(op.getSrc()),
                              LayoutOf(op.getSrc()), LayoutOf(op)));
      })
      .Case([&](tt::LoadOp op) { LowerLoad(op); })
      .Case([&](tt::StoreOp op) { LowerStore(op); })
      .Case([&](tt::AtomicRmwOp op) { LowerRmw(op); })
      .Case([&](tt::AtomicCasOp op) { LowerCas(op); })
      .Case([&](tt::AtomicLoadOp op) { LowerAtomicLoad(op); })
      .Case([&](tt::AtomicStoreOp op) { LowerAtomicStore(op); })
      .Case<tt::DependencyWaitOp, tt::LaunchDependentsOp>(
          [&](auto) { LowerDependency(op); })
      .Case([&](tt::PrintOp op) { LowerPrint(op); })
      .Case([&](tt::AssertOp op) {
        const mlir::FileLineColLoc line = SourceLine(op.getLoc());
        Assert(b_, Get(op.getCondition()), op.getMessage(), line.getFilename(),
               line.getLine());
      })
      .Case<scf::IfOp, scf::ExecuteRegionOp>([&](auto) { LowerBranches(op); })
      .Case([&](scf::ForOp op) { LowerFor(op); })
      .Case([&](scf::WhileOp op) { LowerWhile(op); })
      .Default([&](auto) {
        const llvm::StringRef name = op->getName().getStringRef();
        if (name == tt::kBarrier && op->hasAttr(tt::kClusterWide)) {
          b_.ClusterBarrier();
        } else if (name == tt::kBarrier) {
          b_.Barrier();
        } else if (name == "llvm.intr.assume") {
          b_.CreateAssumption(GetScalar(op->getOperand(0)));
        } else if (op->hasTrait<mlir::OpTrait::ConstantLike>()) {
          LowerConstant(op);
        } else if (IsView(op) ||
                   llvm::isa<tt::UnsplatOp, tt::JoinOp, tt::CatOp>(op)) {
          LowerRearrangement(op);
        } else {
          LowerElementwise(op);
        }
      });
}

// Before sm_90, a kernel starts only when the one before it has ended.
void Lowering::LowerDependency(mlir::Operation* op) {
  if (!options_.gpu.Has(Feature::kDependentLaunch)) return;
  b_.CreateIntrinsic(llvm::isa<tt::DependencyWaitOp>(op)
                         ? intrinsic::nvvm_griddepcontrol_wait
                         : intrinsic::nvvm_griddepcontrol_launch_dependents,
                     {});
}

void Lowering::LowerPrint(tt::PrintOp op) {
  if (op.getValues().empty()) return PrintMessage(b_, op.getPrefix());
  for (const auto [number, value] : llvm::enumerate(op.getValues())) {
    std::string label = op.getPrefix().str();
    if (op.getValues().size() > 1) {
      label += "(operand " + std::to_string(number) + ") ";
    }
    PrintValues(b_, label,
                {.values = Get(value),
                 .layout = LayoutOf(value),
                 .shape = IsTensor(value) ? TensorIn(value).getShape()
                                          : llvm::ArrayRef<int64_t>(),
                 .format = FloatFormat(value.getType()),
                 .is_signed = op.getIsSigned()[number] != 0,
                 .in_hex = op.getHex()});
  }
}

void Lowering::LowerAllButTerminator(mlir::Block& block) {
  for (mlir::Operation& op : block.without_terminator()) {
    Locate(&op);
    if (failed_) {
      Fail(&op);
    } else {
      Lower(&op);
    }
  }
  Locate(block.getTerminator());
}

void Lowering::Fail(mlir::Operation* op) {
  failed_ = true;
  for (const mlir::Value result : op->getResults()) Set(result, Splat(result));
}

void Lowering::Locate(mlir::Operation* op) {
  if (lines_) b_.SetCurrentDebugLocation(lines_->Translate(op->getLoc()));
}

Layout Lowering::LayoutOf(mlir::Value value) const {
  return LayoutOrScalar(value, options_.gpu);
}

llvm::Value* Lowering::SharedMemoryOf(mlir::Operation* op) {
  return b_.SharedAddress(tt::IntegerOf(op, tt::kSharedOffset));
}

Scratch Lowering::ScratchOf(mlir::Operation* op) {
  const int64_t bytes = ScratchBytes(op, options_.gpu);
  return {b_, bytes > 0 ? SharedMemoryOf(op) : nullptr, bytes};
}

llvm::Type* Lowering::TypeOf(mlir::Value value) const {
  return ElementType(value.getType(), b_.getContext());
}

Values Lowering::Get(mlir::Value value) const {
  return value ? values_.at(PhiOf(value)) : Values();
}

Values Lowering::GetAll(mlir::ValueRange values) const {
  Values registers;
  for (const mlir::Value value : values) registers.append(Get(value));
  return registers;
}

void Lowering::SetAll(mlir::ValueRange values,
                      llvm::ArrayRef<llvm::Value*> registers) {
  for (const mlir::Value value : values) {
    const size_t count = LayoutOf(value).register_count();
    Set(value, Values(registers.take_front(count)));
    registers = registers.drop_front(count);
  }
}

Tuples Lowering::GetTuples(mlir::ValueRange values) const {
  return Transposed(llvm::map_to_vector(
      values, [&](mlir::Value value) { return Get(value); }));
}

void Lowering::Set(mlir::Value value, Values registers) {
  values_[PhiOf(value)] = std::move(registers);
}

void Lowering::SetTuples(mlir::ValueRange values, const Tuples& tuples) {
  for (auto [value, registers] : llvm::zip_equal(values, Transposed(tuples))) {
    Set(value, std::move(registers));
  }
}

Values Lowering::Splat(mlir::Value value, llvm::Value* element) const {
  return Values(
      LayoutOf(value).register_count(),
      element ? element : llvm::Constant::getNullValue(TypeOf(value)));
}

}  // namespace cubind
