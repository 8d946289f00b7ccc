#include "compiler/frontend/signature.h"

#include "llvm/Support/FormatVariadic.h"

namespace cubind {
namespace {

std::string Spelling(mlir::Type type) {
  if (auto descriptor = llvm::dyn_cast<tt::DescriptorType>(type)) {
    const mlir::RankedTensorType block = descriptor.getBlock();
    return llvm::formatv("tensordesc<{0}[{1:$[,]}]>",
                         Spelling(block.getElementType()),
                         llvm::iterator_range(block.getShape()));
  }
  if (auto pointer = llvm::dyn_cast<tt::PointerType>(type)) {
    return '*' + Spelling(pointer.getPointee());
  }
  if (llvm::isa<mlir::Float8E4M3FNType>(type)) return "fp8e4nv";
  if (llvm::isa<mlir::Float8E5M2Type>(type)) return "fp8e5";
  if (type.isBF16()) return "bf16";
  const char* family = type.isFloat()             ? "fp"
                       : type.isUnsignedInteger() ? "u"
                                                  : "i";
  return family + std::to_string(tt::ElementBits(type));
}

}  // namespace

std::vector<std::string> SignatureOf(tt::FuncOp kernel) {
  std::vector<std::string> types;
  for (const auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    types.push_back(Spelling(type));
    auto hint = llvm::dyn_cast_or_null<mlir::IntegerAttr>(
        kernel.getArgAttr(index, "tt.divisibility"));
    if (!hint || llvm::isa<tt::DescriptorType>(type) || type.isFloat())
      continue;
    // The analysis uses only the power of two in it.
    const unsigned zeros = std::min(hint.getValue().countr_zero(), 63U);
    if (zeros > 0 && !hint.getValue().isZero()) {
      types.back() += ':' + std::to_string(uint64_t{1} << zeros);
    }
  }
  return types;
}

}  // namespace cubind
