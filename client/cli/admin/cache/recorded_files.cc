#include "client/cli/admin/cache/recorded_files.h"

#include <algorithm>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "client/library/calls/recording.h"

namespace cubind::admin {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<fs::path>> RecordedFiles(
    const std::vector<std::string>& recordings) {
  std::vector<fs::path> files;
  for (const std::string& folder : recordings) {
    const size_t before = files.size();
    std::error_code error;
    for (const fs::directory_entry& each :
         fs::directory_iterator(folder, error)) {
      const fs::path extension = each.path().extension();
      // Archives from macOS have a "._NAME" file beside each real one.
      if ((extension == client::kRequestExtension ||
           extension == client::kValueExtension) &&
          !each.path().filename().native().starts_with('.')) {
        files.push_back(each);
      }
    }
    if (files.size() == before) {
      return absl::InvalidArgumentError(
          absl::StrCat(folder, " is no recording from `cubind run --record`: ",
                       error ? error.message() : "it has no requests"));
    }
  }
  std::ranges::sort(files);
  return files;
}

std::string KeyHashOf(const fs::path& value_file) {
  const std::string stem = value_file.stem();
  return stem.substr(0, stem.size() / 2);
}

std::string ValueHashOf(const fs::path& value_file) {
  const std::string stem = value_file.stem();
  return stem.substr(stem.size() / 2);
}

}  // namespace cubind::admin
