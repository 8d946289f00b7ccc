// Compiles CUDA C++ with an NVRTC that is loaded at run time.

#ifndef CUBIND_COMPILER_LANGUAGES_NVRTC_H_
#define CUBIND_COMPILER_LANGUAGES_NVRTC_H_

#include <string>

#include "absl/status/statusor.h"
#include "proto/worker.pb.h"

namespace cubind {

// What the log calls the job's input.
inline constexpr char kCudaFileName[] = "kernel.cu";

struct NvrtcOutput {
  std::string log;
  // Both are empty if the log has errors.
  std::string ptx;
  std::string cubin;
  bool was_bad_option = false;
};

// NVRTC sees the job's headers, and no file. An error means that it could not
// be run. A process keeps the NVRTC that it first loaded.
absl::StatusOr<NvrtcOutput> RunNvrtc(const v1::Job& job);

}  // namespace cubind

#endif  // CUBIND_COMPILER_LANGUAGES_NVRTC_H_
