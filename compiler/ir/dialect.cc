#include "compiler/ir/dialect.h"

#include <algorithm>
#include <array>
#include <bit>

#include "compiler/ir/refusal.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

// Generated definitions.
#include "compiler/ir/dialect.cc.inc"
#include "compiler/ir/enums.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/ir/attributes.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/ir/types.cc.inc"

namespace cubind::tt {
namespace {

constexpr int kGlobalAddressSpace = 1;
constexpr int kPointerBits = 64;

mlir::InFlightDiagnostic UnsupportedHere(mlir::AsmParser& parser) {
  return Unsupported(parser.getEncodedSourceLoc(parser.getNameLoc()));
}

// Reads `name = [1, 2, ...]`, and appends the numbers to `bases`.
mlir::ParseResult ParseBases(mlir::AsmParser& parser, llvm::StringRef name,
                             llvm::SmallVectorImpl<Bits>& bases) {
  constexpr size_t kMaxBases = 31;
  const auto parse_one = [&]() -> mlir::ParseResult {
    if (bases.size() == kMaxBases) {
      return parser.emitError(parser.getNameLoc(), "too many bases");
    }
    return parser.parseInteger(bases.emplace_back());
  };
  return mlir::failure(parser.parseKeyword(name) || parser.parseEqual() ||
                       parser.parseCommaSeparatedList(
                           mlir::AsmParser::Delimiter::Square, parse_one));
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

}  // namespace

void TritonDialect::initialize() {
  addAttributes<AccessPlanAttr, CachePolicyAttr, LayoutAttr, RepeatsAttr>();
  addTypes<DescriptorType, PointerType, TileType, TokenType>();
  addOperations<
#define GET_OP_LIST
#include "compiler/ir/ops.cc.inc"
      >();
  addInterfaces<LayoutAliases>();
  // So that the front end can name an unknown operation.
  allowUnknownOperations();
}

mlir::Type PointerType::parse(mlir::AsmParser& parser) {
  mlir::Type pointee;
  if (parser.parseLess() || parser.parseType(pointee)) return {};
  if (succeeded(parser.parseOptionalComma())) {
    int number = kGlobalAddressSpace;
    std::string name = "global";
    if (failed(parser.parseOptionalString(&name)) &&
        parser.parseInteger(number)) {
      return {};
    }
    // Triton 3.9 calls global memory constant where a kernel only reads it.
    if (number != kGlobalAddressSpace ||
        (name != "global" && name != "constant")) {
      UnsupportedHere(parser) << "pointers into this address space";
      return {};
    }
  }
  if (parser.parseGreater()) return {};
  return get(parser.getContext(), pointee);
}

void PointerType::print(mlir::AsmPrinter& printer) const {
  printer << '<' << getPointee() << '>';
}

mlir::Type DescriptorType::parse(mlir::AsmParser& parser) {
  if (parser.parseLess()) return {};
  const bool wrapped = succeeded(parser.parseOptionalKeyword("tensor"));
  llvm::SmallVector<int64_t> shape;
  mlir::Type element;
  if ((wrapped && parser.parseLess()) ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || (wrapped && parser.parseGreater()) ||
      parser.parseGreater()) {
    return {};
  }
  if (shape.empty() || !element.isIntOrFloat()) {
    parser.emitError(parser.getNameLoc(), "expected a block of numbers");
    return {};
  }
  return get(parser.getContext(), mlir::RankedTensorType::get(shape, element),
             /*mayRound=*/!wrapped);
}

void DescriptorType::print(mlir::AsmPrinter& printer) const {
  printer << '<' << getBlock() << '>';
}

mlir::Type TileType::parse(mlir::AsmParser& parser) {
  mlir::RankedTensorType tensor;
  if (parser.parseLess() || parser.parseType(tensor) || parser.parseComma()) {
    return {};
  }
  const auto space = mlir::FieldParser<MemorySpace>::parse(parser);
  llvm::SmallVector<Bits> offsets;
  if (failed(space) || parser.parseComma() ||
      ParseBases(parser, "offsets", offsets) || parser.parseGreater()) {
    return {};
  }
  return get(parser.getContext(), tensor, *space, LinearMap(offsets));
}

void TileType::print(mlir::AsmPrinter& printer) const {
  printer << '<' << getTensor() << ", " << stringifyEnum(getSpace())
          << ", offsets = [";
  llvm::interleaveComma(getOffsets().bases(), printer);
  printer << "]>";
}

mlir::Attribute LayoutAttr::parse(mlir::AsmParser& parser, mlir::Type) {
  llvm::SmallVector<Bits> registers;
  llvm::SmallVector<Bits> threads;
  if (parser.parseLess() || ParseBases(parser, "registers", registers) ||
      parser.parseComma() || ParseBases(parser, "lanes", threads) ||
      parser.parseComma() || ParseBases(parser, "warps", threads) ||
      parser.parseGreater()) {
    return {};
  }
  if (threads.size() < kLaneBits) {
    parser.emitError(parser.getNameLoc(), "expected a basis for each lane bit");
    return {};
  }
  return get(parser.getContext(),
             Layout(LinearMap(registers).Reached(), LinearMap(threads)));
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

bool IsBarrier(mlir::Operation* op) {
  return op->getName().getStringRef() == kBarrier;
}

bool IsWgmma(mlir::Operation* op) {
  auto dot = llvm::dyn_cast<TileDotOp>(op);
  return dot && dot.getMethod() == DotMethod::k_wgmma;
}

mlir::Value TileFilledBy(mlir::Operation* op) {
  if (auto copy = llvm::dyn_cast<CopyToTileOp>(op)) return copy.getTile();
  if (auto load = llvm::dyn_cast<BulkLoadOp>(op)) return load.getTile();
  return nullptr;
}

int64_t IntegerOf(mlir::Operation* op, llvm::StringRef name) {
  const auto given = op->getAttrOfType<mlir::IntegerAttr>(name);
  return given ? given.getInt() : 0;
}

bool AnyIn(mlir::Operation* root,
           llvm::function_ref<bool(mlir::Operation*)> holds) {
  const mlir::WalkResult search = root->walk([&](mlir::Operation* op) {
    return mlir::WalkResult(llvm::failure(holds(op)));
  });
  return search.wasInterrupted();
}

bool IsInternal(mlir::Operation* op) {
  return llvm::isa<ConvertLayoutOp>(op) ||
         op->getName().getStringRef().starts_with("tt.tile.");
}

bool IsBlockPointer(mlir::Type type) {
  auto pointer = llvm::dyn_cast<PointerType>(type);
  return pointer && llvm::isa<mlir::RankedTensorType>(pointer.getPointee());
}

bool Holds(mlir::Type tile, mlir::Type tensor) {
  auto held = llvm::dyn_cast<TileType>(tile);
  auto given = llvm::dyn_cast<mlir::RankedTensorType>(tensor);
  return held && given && held.getTensor() == given.dropEncoding();
}

mlir::Type WithElement(mlir::Type type, mlir::Type element) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  return tensor ? tensor.clone(element) : element;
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

int64_t BytesOfTile(TileType tile) {
  const int64_t elements = std::bit_ceil(tile.getOffsets().Reached() + 1);
  return std::max<int64_t>(elements * ElementBytes(tile.getTensor()),
                           kMaxVectorBytes);
}

}  // namespace cubind::tt
