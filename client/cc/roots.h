// Lets checkouts in different folders share a result.
#ifndef CUBIND_CLIENT_CC_ROOTS_H_
#define CUBIND_CLIENT_CC_ROOTS_H_

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/cc/command.h"
#include "client/cc/words.h"

namespace cubind::cc {

// The roots of a command are the outermost of the absolute folders that it
// names for its source, its headers, its libraries and nvcc's toolkit. Keys and
// values hold a placeholder for each. A root that the output may depend on is
// *pinned*: it is then an input of the build, as a header is. The working
// directory can be pinned too.
class Roots {
 public:
  explicit Roots(const Command& command);

  // Replace a root at the start of a path with its placeholder, and back.
  std::string Abstract(const std::string& path) const;
  // The same for every path in a text.
  std::string AbstractAll(std::string_view text) const;
  std::string Concrete(std::string_view text) const;
  // For people: each placeholder becomes the last name of its folder.
  std::string Shorten(std::string_view text) const;

  // Describes where a path leads, without what differs between checkouts.
  // `real` is the path without links. Empty if the path says it all.
  std::string DescribeTarget(const std::string& path,
                             const std::string& real) const;

  bool IsUnderRoot(const std::string& path) const {
    return IndexOf(path) < folders_.size();
  }

  // A root is pinned because the output depends on its name, or because the
  // build finds an input by that very name. Only the first can be waived.
  enum Reason { kForInput, kForOutput };

  void PinRootOf(const std::string& path, Reason reason = kForInput);
  // For a path that the compiler chose. nvcc finds its toolkit from its own
  // place, so those paths move with their root. Others need not.
  void PinUnlessNvccsOwn(const std::string& path);
  // For a file that could have had any name, if the code looks it up by this.
  void PinNameOf(const std::string& path);
  void PinThoseIn(std::string_view text, Reason reason = kForInput);
  void PinWorkingDirectory(Reason reason = kForInput);
  void PinAll(Reason reason = kForInput);

  // The placeholders of what is pinned, which `Concrete` turns into folders.
  Words pins() const { return {pins_.begin(), pins_.end()}; }

 private:
  static constexpr char kWorkingDirectory[] = "\1.\1";

  size_t IndexOf(const std::string& path) const;
  // The temporary file whose name has a placeholder in `path`, or their count.
  size_t IndexOfName(const std::string& path) const;
  // Each placeholder, with the folder or the "/stem" that it stands for.
  std::vector<std::pair<std::string, std::string>> Meanings() const;

  Words folders_;
  Words temporary_files_;    // Empty unless the source is temporary.
  std::string nvcc_folder_;  // Empty for other compilers.
  std::string working_directory_;
  // If set, each temporary file's stem has a placeholder too.
  bool allows_any_paths_;
  std::set<std::string> pins_;
};

// Whether `path` is `folder` or is below it, going by their spelling.
bool IsWithin(std::string_view path, std::string_view folder);

// "." for a path without a slash.
std::string FolderOf(const std::string& path);

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_ROOTS_H_
