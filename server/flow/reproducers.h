#ifndef CUBIND_SERVER_FLOW_REPRODUCERS_H_
#define CUBIND_SERVER_FLOW_REPRODUCERS_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "proto/service.pb.h"
#include "server/failure.h"
#include "server/flow/options.h"

namespace cubind {

// Keeps the latest requests that a tool failed on, each as a folder:
//
//   KEY/kernel.ttir, kernel.json, libraryN.bc   The inputs of `cubind compile`.
//   KEY/failure.txt                             What happened.
//   KEY/replay.sh                               Runs it, with an empty cache.
//
// The daemon's user runs the script, so no file that it reads or runs is of
// another's choosing. Thread-safe.
class Reproducers {
 public:
  // Those that the daemon may run for the request's caller. Either may be
  // empty.
  struct Programs {
    std::string python;
    std::string ptxas;
  };

  explicit Reproducers(const CoreOptions& options);

  // For a request that had a plan. Returns the script's path.
  absl::StatusOr<std::filesystem::path> Save(const std::string& key,
                                             const v1::CompileRequest& request,
                                             const Programs& programs,
                                             const Failure& failure);

 private:
  std::string Script(const v1::CompileRequest& request,
                     const Programs& programs) const;
  void MakeRoom() const;

  const std::filesystem::path directory_;
  const std::filesystem::path command_;
  Mutex mutex_;  // Of the directory.
};

}  // namespace cubind

#endif  // CUBIND_SERVER_FLOW_REPRODUCERS_H_
