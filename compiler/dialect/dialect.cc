#include "compiler/dialect/dialect.h"

#include <array>

#include "compiler/dialect/refusal.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

// Generated definitions.
#include "compiler/dialect/dialect.cc.inc"
#include "compiler/dialect/enums.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/attributes.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/types.cc.inc"

namespace cubind::tt {
namespace {

constexpr int kGlobalAddressSpace = 1;
constexpr int kPointerBits = 64;

constexpr auto kUnimplemented = std::to_array<llvm::StringRef>({
    "tt.advance",
    "tt.descriptor_gather",
    "tt.descriptor_load",
    "tt.descriptor_reduce",
    "tt.descriptor_scatter",
    "tt.descriptor_store",
    "tt.dot",
    "tt.dot_scaled",
    "tt.elementwise_inline_asm",
    "tt.histogram",
    "tt.make_tensor_descriptor",
    "tt.make_tensor_ptr",
    "tt.map_elementwise",
    "tt.map_elementwise.return",
    "tt.print",
});

mlir::InFlightDiagnostic UnsupportedHere(mlir::AsmParser& parser) {
  return Unsupported(parser.getEncodedSourceLoc(parser.getNameLoc()));
}

// Prints each layout once, above the module.
struct LayoutAliases : mlir::OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(mlir::Attribute attribute,
                       llvm::raw_ostream& out) const override {
    if (!llvm::isa<LayoutAttr>(attribute)) return AliasResult::NoAlias;
    out << "layout";
    return AliasResult::FinalAlias;
  }
};

mlir::Type WithElement(mlir::Type type, mlir::Type element) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  return tensor ? tensor.clone(element) : element;
}

}  // namespace

void TritonDialect::initialize() {
  addAttributes<LayoutAttr>();
  addTypes<PointerType, DescriptorType>();
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/ops.cc.inc"
      >();
  addInterfaces<LayoutAliases>();
  // So that the front end can tell unimplemented operations from unknown ones.
  allowUnknownOperations();
}

std::optional<mlir::Dialect::ParseOpHook> TritonDialect::getParseOperationHook(
    llvm::StringRef name) const {
  static constexpr auto kRefuse =
      [](mlir::OpAsmParser& parser,
         mlir::OperationState& state) -> mlir::ParseResult {
    return UnsupportedHere(parser) << state.name;
  };
  if (!IsUnimplemented(name)) return std::nullopt;
  return kRefuse;
}

mlir::Type PointerType::parse(mlir::AsmParser& parser) {
  mlir::Type pointee;
  int space = kGlobalAddressSpace;
  if (parser.parseLess() || parser.parseType(pointee) ||
      (succeeded(parser.parseOptionalComma()) && parser.parseInteger(space)) ||
      parser.parseGreater()) {
    return {};
  }
  if (llvm::isa<mlir::TensorType>(pointee)) {
    UnsupportedHere(parser) << "block pointers (tt.make_tensor_ptr)";
    return {};
  }
  if (space != kGlobalAddressSpace) {
    UnsupportedHere(parser) << "pointers into address space " << space;
    return {};
  }
  return get(parser.getContext(), pointee);
}

void PointerType::print(mlir::AsmPrinter& printer) const {
  printer << '<' << getPointee() << '>';
}

mlir::Type DescriptorType::parse(mlir::AsmParser& parser) {
  UnsupportedHere(parser) << "tensor descriptors";
  return {};
}

void DescriptorType::print(mlir::AsmPrinter&) const {}

mlir::Attribute LayoutAttr::parse(mlir::AsmParser& parser, mlir::Type) {
  UnsupportedHere(parser) << "reading the layout stage's output";
  return {};
}

void LayoutAttr::print(mlir::AsmPrinter& printer) const {
  const llvm::ArrayRef<Bits> threads = getLayout().threads().bases();
  printer << "<registers = [";
  llvm::interleaveComma(
      llvm::map_range(Positions(getLayout().registers()), Bit), printer);
  printer << "], lanes = [";
  llvm::interleaveComma(threads.take_front(kLaneBits), printer);
  printer << "], warps = [";
  llvm::interleaveComma(threads.drop_front(kLaneBits), printer);
  printer << "]>";
}

bool IsUnimplemented(llvm::StringRef name) {
  return llvm::is_contained(kUnimplemented, name);
}

mlir::Type PointeesOf(mlir::Type pointers) {
  // The parser asks before the verifier has seen the type.
  auto pointer = llvm::dyn_cast<PointerType>(getElementTypeOrSelf(pointers));
  return pointer ? WithElement(pointers, pointer.getPointee()) : pointers;
}

mlir::Type MaskFor(mlir::Type type) {
  return WithElement(type, mlir::IntegerType::get(type.getContext(), 1));
}

const Layout* LayoutOf(mlir::Type type) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor || !tensor.getEncoding()) return nullptr;
  return &llvm::cast<LayoutAttr>(tensor.getEncoding()).getLayout();
}

int ElementBits(mlir::Type type) {
  const mlir::Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat()
             ? static_cast<int>(element.getIntOrFloatBitWidth())
             : kPointerBits;
}

int ElementBytes(mlir::Type type) { return (ElementBits(type) + 7) / 8; }

}  // namespace cubind::tt
