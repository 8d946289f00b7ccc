// The emulator as C functions, for Python's ctypes.
#include <string>

#include "compiler/emulator/emulator.h"
#include "compiler/emulator/tensor_map.h"

namespace {

const char* TextOf(const absl::Status& status) {
  thread_local std::string text;
  text = status.ToString();
  return status.ok() ? nullptr : text.c_str();
}

}  // namespace

// Returns null on success, and otherwise the status as text, which lasts until
// this thread's next call. See `Launch` and `Traffic` for the parameters.
extern "C" const char* cubind_emulate_blocks(
    const char* llir, const uint32_t grid[3], uint32_t warps,
    uint32_t shared_bytes, const uint64_t* arguments, size_t argument_count,
    const cubind::emulator::Buffer* buffers, size_t buffer_count,
    const cubind::emulator::BlockId* blocks, size_t block_count,
    bool detect_global_races, uint64_t seed, uint64_t* sectors) {
  const auto traffic =
      cubind::emulator::Run(llir, {.grid = {grid[0], grid[1], grid[2]},
                                   .blocks = {blocks, block_count},
                                   .warps = warps,
                                   .shared_bytes = shared_bytes,
                                   .arguments = {arguments, argument_count},
                                   .buffers = {buffers, buffer_count},
                                   .detect_global_races = detect_global_races,

                                   .seed = seed});
  if (traffic.ok()) *sectors = traffic->sectors;
  return TextOf(traffic.status());
}

// The same for the whole grid, without looking for races in global memory.
extern "C" const char* cubind_emulate(const char* llir, const uint32_t grid[3],
                                      uint32_t warps, uint32_t shared_bytes,
                                      const uint64_t* arguments,
                                      size_t argument_count,
                                      const cubind::emulator::Buffer* buffers,
                                      size_t buffer_count, uint64_t seed,
                                      uint64_t* sectors) {
  return cubind_emulate_blocks(llir, grid, warps, shared_bytes, arguments,
                               argument_count, buffers, buffer_count,
                               /*blocks=*/nullptr, /*block_count=*/0,
                               /*detect_global_races=*/false, seed, sectors);
}

// Stands in for cuTensorMapEncodeTiled, and returns what the others return.
extern "C" const char* cubind_encode_tensor_map(
    void* result, uint32_t type, uint32_t rank, uint64_t address,
    const uint64_t* extents, const uint64_t* strides, const uint32_t* box,
    const uint32_t* element_strides, uint32_t interleave, uint32_t swizzle,
    uint32_t l2_promotion, uint32_t fill) {
  return TextOf(cubind::emulator::EncodeTensorMap(
      result, type, rank, address, extents, strides, box, element_strides,
      interleave, swizzle, l2_promotion, fill));
}
