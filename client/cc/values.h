// The two kinds of value that builds store, and their keys.
//
// The value at a command's key is a manifest: a list of paths and pinned roots.
// Their states, as the asker finds them, give the next key. The value there is
// the result that was built from just those states, or else another manifest,
// from a build that found other states. So no value is ever replaced, and
// askers wait for each other only while they agree on all that is known.
#ifndef CUBIND_CLIENT_CC_VALUES_H_
#define CUBIND_CLIENT_CC_VALUES_H_

#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"
#include "client/cc/command.h"
#include "client/cc/file_states.h"
#include "client/cc/host_driver.h"
#include "client/cc/result.h"
#include "client/cc/roots.h"
#include "client/cc/words.h"

namespace cubind::cc {

// Its paths have placeholders for roots.
struct Manifest {
  Words paths;
  // The names of the shared libraries that the compiler's programs load.
  Words libraries;
  Words pins;
};

std::string Encode(const Manifest& manifest);
absl::StatusOr<std::string> Encode(const Result& result);
absl::StatusOr<std::variant<Manifest, Result>> Decode(std::string_view value);

// A flag as a key holds it.
Words KeyedWords(const Flag& flag, const Roots& roots);

absl::StatusOr<std::string> CommandKey(const Command& command,
                                       const HostDriver& host,
                                       const Roots& roots, FileStates& files);

// The key that follows from the manifest at `key`.
absl::StatusOr<std::string> NextKey(const std::string& key,
                                    const Manifest& manifest,
                                    const Roots& roots, FileStates& files);

// The key of one part of a large value.
std::string PartKey(std::string_view part);

// The key that follows from a value at `key` that has lost a part.
std::string KeyAfterLoss(const std::string& key);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_VALUES_H_
