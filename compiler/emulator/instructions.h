// What NVIDIA's instructions do, by the PTX manual. Each function returns an
// empty behavior for an instruction that it does not know.
#ifndef CUBIND_COMPILER_EMULATOR_INSTRUCTIONS_H_
#define CUBIND_COMPILER_EMULATOR_INSTRUCTIONS_H_

#include <cstdint>
#include <string_view>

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

// How reductions and atomics combine sign-extended integers: "add", "umax" and
// so on. Returns null for an unknown name.
using IntegerOperation = int64_t (*)(int64_t, int64_t);
IntegerOperation FindIntegerOperation(std::string_view name);

// Adds two values of a PTX type: "f16", "bf16", "f32" or "f64".
uint64_t AddFloats(std::string_view type, uint64_t a, uint64_t b);

}  // namespace cubind::emulator

#endif  // CUBIND_COMPILER_EMULATOR_INSTRUCTIONS_H_
