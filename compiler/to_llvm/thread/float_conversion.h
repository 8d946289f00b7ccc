// Conversions to and between Triton's floating-point types. LLVM has no 8-bit
// floats, so those are held as i8.
#ifndef CUBIND_COMPILER_TO_LLVM_THREAD_FLOAT_CONVERSION_H_
#define CUBIND_COMPILER_TO_LLVM_THREAD_FLOAT_CONVERSION_H_

#include "compiler/to_llvm/thread/thread_builder.h"
#include "llvm/ADT/APFloat.h"

namespace cubind {

inline constexpr int kFp8Sign = 0x80;
inline constexpr int kFp8Magnitude = 0x7F;  // Also a NaN, in both types.

// Widening is exact. Narrowing rounds once, to nearest with ties to even or
// toward zero, and saturates at an 8-bit type's largest finite value.
llvm::Value* ConvertFloat(ThreadBuilder& b, llvm::Value* value,
                          const llvm::fltSemantics& from,
                          const llvm::fltSemantics& to,
                          bool toward_zero = false);

// The same for four values, to nearest. It is faster where one instruction
// converts two 8-bit floats.
Values ConvertFourFloats(ThreadBuilder& b, llvm::ArrayRef<llvm::Value*> values,
                         const llvm::fltSemantics& from,
                         const llvm::fltSemantics& to);

// Converts four signed bytes to `type`, which is half or bfloat. That takes two
// ordinary instructions for each, and the unit that converts integers is
// slower.
Values ConvertFourBytes(ThreadBuilder& b, llvm::ArrayRef<llvm::Value*> bytes,
                        llvm::Type* type);

}  // namespace cubind

#endif  // CUBIND_COMPILER_TO_LLVM_THREAD_FLOAT_CONVERSION_H_
