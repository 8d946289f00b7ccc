// Checks an assembler's output and reads what the kernel needs from it.
#ifndef CUBIND_COMPILER_ASSEMBLER_CUBIN_H_
#define CUBIND_COMPILER_ASSEMBLER_CUBIN_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace cubind {

// For each thread.
struct ResourceUsage {
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
};

// Reads the numbers that the driver will report, from the same place. Fails
// unless `image` is a whole CUDA ELF file; the message is a noun phrase for
// what it is instead.
absl::StatusOr<ResourceUsage> InspectCubin(std::string_view image);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ASSEMBLER_CUBIN_H_
