// What NVIDIA's instructions do, by the PTX manual. Each function returns an
// empty behavior for an instruction that it does not know.
#ifndef CUBIND_COMPILER_EMULATOR_INSTRUCTIONS_H_
#define CUBIND_COMPILER_EMULATOR_INSTRUCTIONS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "compiler/emulator/thread.h"

namespace cubind::emulator {

// `name` is that of an external function, or of an intrinsic less its
// "llvm.nvvm.", such as "shfl.sync.bfly.i32".
Behavior DecodeCall(std::string_view name);

// Floating-point arithmetic and conversions. Intrinsics and PTX spell these
// nearly alike: "add.rz.ftz.f", "add.rz.ftz.f32".
Behavior DecodeFloat(std::string_view name);

// One instruction, with an optional predicate.
Behavior DecodeInlinePtx(std::string_view text);

// What follows "ldmatrix.sync.aligned.m8n8." and "mma.sync.aligned.m16n8".
Behavior DecodeMatrixLoad(std::string_view name);
Behavior DecodeMatrixProduct(std::string_view name);

// The bits of a float that tensor cores look at.
inline constexpr uint32_t kTf32Bits = 0xffffe000;

// A float of a PTX type, such as "e4m3", from its low bits, and to them.
double FloatFromBits(std::string_view type, uint64_t bits);
uint64_t FloatToBits(std::string_view type, double value);

// Adds two values of a PTX type: "f16", "bf16", "f32" or "f64".
uint64_t AddFloats(std::string_view type, uint64_t a, uint64_t b);

// Looks up part of an instruction's name.
template <typename T>
std::optional<T> Find(
    std::initializer_list<std::pair<std::string_view, T>> table,
    std::string_view name) {
  for (const auto& [key, value] : table) {
    if (key == name) return value;
  }
  return std::nullopt;
}

}  // namespace cubind::emulator

#endif  // CUBIND_COMPILER_EMULATOR_INSTRUCTIONS_H_
