// Learns what a build read, and turns what it made into values.
#ifndef CUBIND_CLIENT_CC_RECORDER_H_
#define CUBIND_CLIENT_CC_RECORDER_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cc/command.h"
#include "client/cc/dependency_file.h"
#include "client/cc/digest_cache.h"
#include "client/cc/file_states.h"
#include "client/cc/host_driver.h"
#include "client/cc/lookups.h"
#include "client/cc/preprocess.h"
#include "client/cc/process.h"
#include "client/cc/roots.h"
#include "client/cc/toolchain.h"
#include "client/cc/values.h"

namespace cubind::cc {

struct KeyedValue {
  std::string key;
  std::string value;
};

// Make it just before the compiler starts. Its arguments must outlive it.
class Recorder {
 public:
  Recorder(const Command& command, const DigestCache& digests)
      : command_(command), roots_(command), files_(digests) {}

  // What to run as the compiler.
  Words CompilerCommand(const HostDriver& host);

  // Runs the preprocessor, so call it while the compiler runs. After a failure,
  // the result cannot be stored.
  absl::Status FindInputs(const HostDriver& host);

  // The values to store, in this order. `key` is the one that was missing.
  absl::StatusOr<std::vector<KeyedValue>> Finish(const std::string& key,
                                                 const Finished& compiler);

  // What FindInputs found, for people to compare with another build's: each
  // flag, variable and file by name, with its value or a short digest.
  std::map<std::string, std::string> DescribeInputs();

 private:
  absl::Status AddInput(const std::string& path);
  absl::Status AddTools(const Toolchain& tools);
  absl::Status AddPrecompiledHeaders(const Lookups& lookups,
                                     const HostDriver& host,
                                     const Toolchain& tools,
                                     const Preprocessed& unit);
  absl::Status AddTestedPaths(const Lookups& lookups, const Toolchain& tools,
                              const Preprocessed& unit);
  Words PathsToCheck();
  absl::StatusOr<Result> ReadResult(const Finished& compiler) const;
  absl::StatusOr<Words> ReadCheckedPrerequisites(const std::string& path) const;
  void PinRootsOfOutput(const Result& result);

  const Command& command_;
  const absl::Time start_ = NextFileTime();
  Roots roots_;
  FileStates files_;
  std::set<std::string> inputs_;  // With placeholders.
  std::set<std::string> read_;    // By the preprocessor.
  std::set<std::string> libraries_;
  Words host_description_;
  std::optional<TemporaryDependencyFile> own_dependencies_;
};

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_RECORDER_H_
