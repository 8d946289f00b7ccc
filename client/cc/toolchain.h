// Asks a compiler's driver which programs it would run, and how.
#ifndef CUBIND_CLIENT_CC_TOOLCHAIN_H_
#define CUBIND_CLIENT_CC_TOOLCHAIN_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/process.h"
#include "client/cc/words.h"

namespace cubind::cc {

struct HostDriver {
  // The commands that it would run for an empty source. They show what
  // -march=native, a specs file or a configuration file stands for.
  Words description;
  Words programs;
};

// Cheap enough for every hit, since it runs only the driver.
absl::StatusOr<HostDriver> DescribeHostDriver(const Command& command,
                                              const std::string& search_path);

struct Toolchain {
  // The programs, their libraries and their data, and the places where another
  // program would be found first.
  Words files;
  // Each preprocesses the unit to its standard output, once more arguments are
  // added. nvcc has one for the host, and one for each target.
  std::vector<Words> preprocessors;
  Variables variables;  // For those.
};

absl::StatusOr<Toolchain> FindToolchain(const Command& command,
                                        const HostDriver& host);

// For running `Command::arguments`, which already has the flags of variables.
Variables WithoutFlagVariables();

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_TOOLCHAIN_H_
