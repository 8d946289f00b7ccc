#include "compiler/backend/known_faults.h"

#include <algorithm>
#include <array>

#include "absl/strings/substitute.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"

namespace cubind {
namespace {

// In `spelling`, $0 is the opcode's first word, $1 to $3 are the operands, and
// $4 is their width.
struct Detour {
  llvm::StringRef opcode;
  const char* spelling;
};

constexpr char kCompareUnsigned[] =
    ".reg .b32 %x, %y; xor.b32 %x, $2, 0x80000000; xor.b32 %y, $3, 0x80000000; "
    "$0.u32 %x, %x, %y; xor.b32 $1, %x, 0x80000000;";
constexpr char kFlipIfNegative[] =
    ".reg .b$4 %x, %y; shr.s$4 %x, $2, $4-1; xor.b$4 %y, $2, %x; "
    "sub.s$4 $1, %y, %x;";

// Each was seen in the assembler of CUDA 13.0.
constexpr auto kDetours = std::to_array<Detour>({
    // Two are fused into VIMNMX3, which loses the sign of a negated operand.
    {"min.s32", kCompareUnsigned},
    {"max.s32", kCompareUnsigned},
    // The result's range is misjudged, so that comparisons with it are dropped.
    {"abs.s16", kFlipIfNegative},
    {"abs.s32", kFlipIfNegative},
    {"abs.s64", kFlipIfNegative},
    // It is computed in 32 bits and not wrapped, so -32768 becomes 32768.
    {"neg.s16", ".reg .b16 %x; not.b16 %x, $2; add.s16 $1, %x, 1;"},
    // It is fused with a 64-bit subtraction, whose carry is then wrong.
    {"mul.hi.u32",
     ".reg .b64 %x; mul.wide.u32 %x, $2, $3; shr.u64 %x, %x, 32; "
     "cvt.u32.u64 $1, %x;"},
});

void Disguise(llvm::Instruction& byte) {
  llvm::IRBuilder<> b(byte.getNextNode());
  llvm::Type* word = b.getInt16Ty();
  llvm::Value* wide = b.CreateZExt(&byte, word);
  llvm::Value* copy = b.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false),
                           "mov.b16 $0, $1;", "=h,h", /*hasSideEffects=*/false),
      wide);
  byte.replaceUsesWithIf(b.CreateTrunc(copy, byte.getType()),
                         [&](llvm::Use& use) { return use.getUser() != wide; });
}

}  // namespace

void AvoidBackendFaults(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (llvm::isa<llvm::ExtractElementInst>(instruction) &&
          instruction.getType()->isIntegerTy(8)) {
        Disguise(instruction);
      }
    }
  }
}

std::string AvoidAssemblerFaults(llvm::StringRef ptx) {
  std::string safe;
  // A kernel's own assembly may have any form, so it stays as it is.
  bool is_inline = false;
  for (const llvm::StringRef line : llvm::split(ptx.rtrim('\n'), '\n')) {
    const auto [opcode, rest] = line.ltrim().split(' ');
    const auto* detour = std::ranges::find(kDetours, opcode, &Detour::opcode);
    if (opcode == "//" && rest.ends_with(" inline asm")) {
      is_inline = rest.starts_with("begin");
    }
    if (is_inline || detour == kDetours.end()) {
      safe += line;
    } else {
      llvm::SmallVector<llvm::StringRef, 3> operands;
      llvm::SplitString(rest, operands, "\t ,;");
      operands.resize(3);
      safe += "\t{ ";
      absl::SubstituteAndAppend(&safe, detour->spelling,
                                opcode.split('.').first.str(),
                                operands[0].str(), operands[1].str(),
                                operands[2].str(), opcode.take_back(2).str());
      safe += " }";
    }
    safe += '\n';
  }
  return safe;
}

}  // namespace cubind
