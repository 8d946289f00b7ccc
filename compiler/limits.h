// What the native engine refuses, so that no input can exhaust a worker.
#ifndef CUBIND_COMPILER_LIMITS_H_
#define CUBIND_COMPILER_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace cubind {

inline constexpr size_t kMaxIrBytes = size_t{64} << 20;

// Of brackets in the text, and of calls. MLIR's parser recurses on brackets.
inline constexpr int kMaxNesting = 256;

// Triton's own limit.
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 20;

// After inlining, which can otherwise grow a small input exponentially.
inline constexpr int64_t kMaxOperations = int64_t{1} << 21;

}  // namespace cubind

#endif  // CUBIND_COMPILER_LIMITS_H_
