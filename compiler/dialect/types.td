// The `tt` dialect, with its types and attributes. The spellings and the
// enumerations' numbers are those of Triton 3.6.
#ifndef CUBIND_COMPILER_DIALECT_TYPES_TD_
#define CUBIND_COMPILER_DIALECT_TYPES_TD_

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def TritonDialect : Dialect {
  let name = "tt";
  let cppNamespace = "::cubind::tt";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    std::optional<ParseOpHook> getParseOperationHook(
        llvm::StringRef name) const override;
  }];
}

def Pointer : TypeDef<TritonDialect, "Pointer"> {
  let summary = "pointer into global memory";
  let mnemonic = "ptr";
  let parameters = (ins "mlir::Type":$pointee);
  let hasCustomAssemblyFormat = 1;
}

def Descriptor : TypeDef<TritonDialect, "Descriptor"> {
  let summary = "tensor descriptor, which is known only to be refused";
  let mnemonic = "tensordesc";
  let hasCustomAssemblyFormat = 1;
}

def LayoutAttr : AttrDef<TritonDialect, "Layout"> {
  let summary = "a tensor's encoding from the `layout` stage on";
  let mnemonic = "layout";
  let parameters = (ins AttrParameter<"::cubind::Layout", "",
                                      "const ::cubind::Layout&">:$layout);
  let hasCustomAssemblyFormat = 1;
}

class ScalarOrTensorOf<list<Type> elements>
    : AnyTypeOf<!listconcat(elements, [StaticShapeTensorOf<elements>])>;

def Element : AnyTypeOf<[AnySignlessInteger, AnyFloat, Pointer]>;
def Tensor : StaticShapeTensorOf<[Element]>;
def Values : ScalarOrTensorOf<[Element]>;
def Booleans : ScalarOrTensorOf<[I1]>;
def Integers : ScalarOrTensorOf<[AnySignlessInteger]>;
def Addresses : ScalarOrTensorOf<[I64]>;
def Floats : ScalarOrTensorOf<[AnyFloat]>;
def Pointers : ScalarOrTensorOf<[Pointer]>;

// Numbers `names` from `first` on. Each case is spelled as its name.
class Keywords<string name, int first, list<string> names>
    : I32EnumAttr<name, name, !foreach(i, !range(names),
          I32EnumAttrCase<"k_" # names[i], !add(first, i), names[i]>)> {
  let cppNamespace = "::cubind::tt";
}

def GridAxis : Keywords<"GridAxis", 0, ["x", "y", "z"]>;
def Rounding : Keywords<"Rounding", 0, ["rtz", "rtne"]>;
def CacheModifier : Keywords<"CacheModifier", 1,
    ["none", "ca", "cg", "wb", "cs", "wt", "cv"]>;
def EvictionPolicy : Keywords<"EvictionPolicy", 1,
    ["evict_normal", "evict_first", "evict_last"]>;
def Ordering : Keywords<"Ordering", 1,
    ["relaxed", "acquire", "release", "acq_rel"]>;
def Scope : Keywords<"Scope", 1, ["gpu", "cta", "sys"]>;
def AtomicKind : Keywords<"AtomicKind", 1,
    ["and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch"]>;

def NanPolicy : I32EnumAttr<"NanPolicy", "NanPolicy", [
    I32EnumAttrCase<"k_none", 0, "none">,
    I32EnumAttrCase<"k_all", 0xFFFF, "all">]> {
  let cppNamespace = "::cubind::tt";
}

#endif  // CUBIND_COMPILER_DIALECT_TYPES_TD_
