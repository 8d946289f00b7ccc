#ifndef CUBIND_CLIENT_CLI_TALLY_H_
#define CUBIND_CLIENT_CLI_TALLY_H_

#include <filesystem>
#include <string>

namespace cubind::cli {

// A temporary folder in which a job's processes say what they did. Each appends
// lines "KIND NAME MICROSECONDS" to the file "events". KIND is "compiled",
// "hit" or "graph", and the time is what the event saved.
class Tally {
 public:
  Tally();
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally();

  // Empty if there is no place for it.
  const std::filesystem::path& folder() const { return folder_; }

  // Such as "66 kernels, 462 hits, 57.3 s of compile time saved".
  std::string Summary() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_TALLY_H_
