// The native engine: a kernel in, a cubin and every stage's text out.
#ifndef CUBIND_COMPILER_PIPELINE_H_
#define CUBIND_COMPILER_PIPELINE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "proto/worker.pb.h"

namespace cubind {

class Frontend;

// Keeps what is slow to set up from one job to the next. A result depends on
// its job alone. Not thread-safe.
class Pipeline {
 public:
  // `libdevice` is the bitcode of NVIDIA's library.
  explicit Pipeline(std::string libdevice);
  ~Pipeline();

  v1::JobResult Compile(const v1::Job& job);

 private:
  Frontend& FrontendFor(const v1::Job& job);

  std::string libdevice_;
  std::unique_ptr<Frontend> frontend_;
  size_t bytes_parsed_ = 0;  // By `frontend_`.
};

}  // namespace cubind

#endif  // CUBIND_COMPILER_PIPELINE_H_
