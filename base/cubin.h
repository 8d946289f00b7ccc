// What a cubin says about itself, read from where the driver reads it.

#ifndef CUBIND_BASE_CUBIN_H_
#define CUBIND_BASE_CUBIN_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace cubind {

// What a kernel says about the threads of its blocks.
struct BlockBound {
  std::array<uint32_t, 3> extents;
  // Otherwise a block may have any shape, and up to that many threads.
  bool is_required;
};

struct Cubin {
  // Null for a whole cubin. Otherwise, a noun phrase for what the bytes are.
  const char* defect = nullptr;
  // The assembler's release, in the driver's numbering: 13000 is CUDA 13.0.
  int cuda_version = 0;
  // What one thread needs, in the kernel that needs the most.
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  // Keyed by the kernel's name. A kernel without parameters is absent.
  std::map<std::string, size_t> parameter_counts;
  // Likewise. A kernel that has no bound is absent.
  std::map<std::string, BlockBound> block_bounds;
};

Cubin ReadCubin(std::string_view image);

}  // namespace cubind

#endif  // CUBIND_BASE_CUBIN_H_
