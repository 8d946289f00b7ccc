// Finds the files that make up a compiler, and how it preprocesses a unit.
#ifndef CUBIND_CLIENT_CC_TOOLCHAIN_H_
#define CUBIND_CLIENT_CC_TOOLCHAIN_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/host_driver.h"
#include "client/cc/process.h"
#include "client/cc/roots.h"
#include "client/cc/words.h"

namespace cubind::cc {

struct Toolchain {
  // The programs, their libraries and their data, and the places where another
  // program would be found first.
  Words files;
  std::set<std::string> libraries;  // The names that the loader looks for.
  // Each preprocesses the unit to its standard output, once more arguments are
  // added. nvcc has one for the host, and one for each target.
  std::vector<Words> preprocessors;
  Variables variables;  // For those.
};

// Also pins the roots that the programs name.
absl::StatusOr<Toolchain> FindToolchain(const Command& command,
                                        const HostDriver& host, Roots& roots);

// For running `Command::arguments`, which already has the flags of variables.
Variables WithoutFlagVariables();

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_TOOLCHAIN_H_
