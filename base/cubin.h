// What a cubin says about itself, read from where the driver reads it.

#ifndef CUBIND_BASE_CUBIN_H_
#define CUBIND_BASE_CUBIN_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace cubind {

struct Cubin {
  // Unless it is a whole cubin: a noun phrase for what it is instead.
  const char* defect = nullptr;
  // Of its assembler, as the driver counts: 13000 is CUDA 13.0.
  int cuda_version = 0;
  // For each thread of its most demanding kernel.
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  // By the name of each kernel that has parameters.
  std::map<std::string, size_t> parameter_counts;
};

Cubin ReadCubin(std::string_view image);

}  // namespace cubind

#endif  // CUBIND_BASE_CUBIN_H_
