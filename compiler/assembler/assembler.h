// The last stage: NVIDIA's assembler turns PTX into a cubin.
#ifndef CUBIND_COMPILER_ASSEMBLER_ASSEMBLER_H_
#define CUBIND_COMPILER_ASSEMBLER_ASSEMBLER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/worker.pb.h"

namespace cubind {

struct Assembly {
  std::string cubin;
  int registers = 0;
  int spills = 0;  // 32-bit words of local memory, as Triton's `n_spills`.
  std::vector<std::string> warnings;
  // Whether it runs each `wgmma` alone, as it does when registers are short.
  bool serializes_wgmma = false;
};

// Assembles `ptx` for the job's target and options, with the job's `ptxas` or,
// if it names none, in this process. Equal arguments give equal cubins.
//
// Fails with kNotFound if the tool cannot be run. Any other error says how the
// assembler failed and includes its log.
absl::StatusOr<Assembly> Assemble(std::string_view ptx, const v1::Job& job);

// Fails unless `image`, which an assembler wrote with `log`, is a whole cubin.
absl::StatusOr<Assembly> CheckedAssembly(std::string image,
                                         std::string_view log);

// The signal that the assembler died of, given the error above; else 0.
int SignalOf(const absl::Status& error);

}  // namespace cubind

#endif  // CUBIND_COMPILER_ASSEMBLER_ASSEMBLER_H_
