// The emulator as one C function, for Python's ctypes.
#include <string>

#include "compiler/emulator/emulator.h"

// Returns null on success, and otherwise the status as text, which lasts until
// this thread's next call. See `Launch` and `Traffic` for the parameters.
extern "C" const char* cubind_emulate(const char* llir, const uint32_t grid[3],
                                      uint32_t warps, uint32_t shared_bytes,
                                      const uint64_t* arguments,
                                      size_t argument_count,
                                      const cubind::emulator::Buffer* buffers,
                                      size_t buffer_count, uint64_t seed,
                                      uint64_t* sectors) {
  const auto traffic =
      cubind::emulator::Run(llir, {.grid = {grid[0], grid[1], grid[2]},
                                   .warps = warps,
                                   .shared_bytes = shared_bytes,
                                   .arguments = {arguments, argument_count},
                                   .buffers = {buffers, buffer_count},
                                   .seed = seed});
  if (traffic.ok()) {
    *sectors = traffic->sectors;
    return nullptr;
  }
  thread_local std::string text;
  text = traffic.status().ToString();
  return text.c_str();
}
