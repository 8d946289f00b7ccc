// Asks the driver of gcc or clang which programs it would run, and how.
#ifndef CUBIND_CLIENT_CC_HOST_DRIVER_H_
#define CUBIND_CLIENT_CC_HOST_DRIVER_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/words.h"

namespace cubind::cc {

struct HostDriver {
  // The commands that it would run for an empty source. They show what
  // -march=native, a specs file or a configuration file stands for.
  Words description;
  Words programs;
  bool is_clang = false;
  // Only for a shared object. The linker is among `programs` too.
  std::string linker;
  Words linker_plugins;
};

// Cheap enough for every hit, since it runs only the driver.
absl::StatusOr<HostDriver> DescribeHostDriver(const Command& command,
                                              const std::string& search_path);

// Builds an empty source with the command's flags, and writes no file. It has
// none of the folders that the command names.
Words EmptyUnitCommand(const Command& command);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_HOST_DRIVER_H_
