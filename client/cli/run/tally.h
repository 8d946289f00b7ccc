#ifndef CUBIND_CLIENT_CLI_RUN_TALLY_H_
#define CUBIND_CLIENT_CLI_RUN_TALLY_H_

#include <filesystem>
#include <string>
#include <vector>

namespace cubind::cli {

// A temporary folder in which a job's processes say what they did. Each appends
// lines "KIND NUMBER TEXT" to the file "events". The number is 0 for these:
//
//   KIND        TEXT       What happened
//   unshared    the cause  A graph was neither fetched nor published.
//   unrecorded  the cause  The front end ran, since its inputs cannot be keyed.
//   verified    its name   Under --verify, a hit equalled the fresh result.
//   differs     what does  Under --verify, a hit did not.
//   unstored    the cause  A build's result was not stored.
//   unchanged   the cause  `cubind cc` ran a compile command unchanged.
//   allowed     its unit   Under --strict, a build ran.
//   forbidden   the error  Under --strict=all, a build did not.
//
// A line of the kind "work" is a WorkReport. Its numbers are the duration,
// kind, outcome, start, front end, serial cost and parallel cost, a hash of the
// key, the process's id, and a hash of the rank.
class Tally {
 public:
  struct Summary {
    // The last is such as "66 kernels, 462 hits, 57.3 s of compile time saved".
    std::vector<std::string> lines;
    // A hit differed under --verify, or --strict=all forbade a build. A job may
    // have ignored the second, as Inductor's probes of the CPU do.
    bool has_failure = false;
  };

  Tally();
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally();

  // Empty if no temporary folder could be created.
  const std::filesystem::path& folder() const { return folder_; }

  Summary Summarize(bool was_verified) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_RUN_TALLY_H_
