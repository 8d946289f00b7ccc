// How every command words its messages and errors.
#ifndef CUBIND_CLIENT_CLI_COMMON_MESSAGES_H_
#define CUBIND_CLIENT_CLI_COMMON_MESSAGES_H_

#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>

#include "client/library/support/status.h"
#include "cubind.h"

namespace cubind::cli {

using client::ErrnoStatus;
using client::Status;
using client::StatusOr;

// An error in the command line or the environment: exit status 2.
inline Status WrongUsage(std::string message) {
  return {CUBIND_ERROR_INVALID_ARGUMENT, std::move(message)};
}

// Prints "cubind: MESSAGE" on stderr. It makes one write, so that the lines of
// other threads and processes cannot split it.
inline void PrintError(std::string_view message) {
  std::cerr << "cubind: " + std::string(message) + '\n';
}

// Returns text such as "1 kernel" or "2 entries".
inline std::string Count(uint64_t count, std::string noun) {
  if (count != 1 && noun.ends_with('y')) noun.replace(noun.size() - 1, 1, "ie");
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMON_MESSAGES_H_
