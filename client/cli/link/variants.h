// What `cubind link` reads: compiled kernels, grouped into C functions.

#ifndef CUBIND_CLIENT_CLI_LINK_VARIANTS_H_
#define CUBIND_CLIENT_CLI_LINK_VARIANTS_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/common/messages.h"
#include "client/launch/launch_info.h"

namespace cubind::cli {

// One parameter of a C function, as one variant sees it.
struct VariantArgument {
  std::string name;
  std::string type;  // As in a signature, less the divisor.
  uint64_t divisor = 1;
  // The value that was compiled in. The cubin then has no such parameter.
  std::optional<int64_t> equals;
};

// One compiled form of a kernel.
struct Variant {
  std::filesystem::path file;
  size_t cubin = 0;  // An index into LinkedKernels::cubins.
  int capability = 0;
  bool runs_on_later_minors = false;
  std::vector<VariantArgument> arguments;
  client::LaunchInfo launch;
};

// All variants have the same arguments, and the most specialized comes first.
struct LinkedKernel {
  std::string name;
  std::vector<Variant> variants;
};

struct LinkedKernels {
  std::vector<std::string> cubins;
  std::vector<LinkedKernel> kernels;
};

bool IsIdentifier(const std::string& text);

// Each path is a result's cubin or JSON file, or a folder to search.
StatusOr<LinkedKernels> ReadVariants(const std::vector<std::string>& paths);

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_LINK_VARIANTS_H_
