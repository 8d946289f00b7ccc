#include "client/cli/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <list>
#include <random>
#include <system_error>

#include "base/unique_fd.h"

namespace cubind::cli {
namespace {

Status CannotWrite(const fs::path& path, int error = errno) {
  return ErrnoStatus(CUBIND_ERROR_INTERNAL, path.string(), error);
}

// A file under a temporary name, which is removed unless it is published.
class PendingFile {
 public:
  // The name is short, since the target's may be as long as names can be.
  explicit PendingFile(const fs::path& target)
      : target_(target),
        temporary_(target.parent_path() /
                   (".cubind-" + std::to_string(getpid()) + "-" +
                    std::to_string(std::random_device()()))) {}
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() {
    if (exists_) unlink(temporary_.c_str());
  }

  Status Write(std::string_view content) {
    std::error_code error;
    if (fs::is_directory(target_, error)) return CannotWrite(target_, EISDIR);
    fs::create_directories(target_.parent_path(), error);
    if (error) return CannotWrite(target_.parent_path(), error.value());
    FILE* file = std::fopen(temporary_.c_str(), "wxe");
    if (file == nullptr) return CannotWrite(target_);
    exists_ = true;
    const size_t written = std::fwrite(content.data(), 1, content.size(), file);
    if (std::fclose(file) != 0 || written != content.size()) {
      return CannotWrite(target_);
    }
    return {};
  }

  Status Publish() {
    if (rename(temporary_.c_str(), target_.c_str()) != 0)
      return CannotWrite(target_);
    exists_ = false;
    return {};
  }

 private:
  fs::path target_;
  fs::path temporary_;
  bool exists_ = false;
};

}  // namespace

StatusOr<std::string> ReadInput(const fs::path& path, size_t most_mib) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string content;
  char buffer[1 << 16];
  while (file.valid()) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(read(file.get(), buffer, sizeof buffer));
    if (size == 0) return content;
    if (size < 0) break;
    if (content.size() + size > most_mib << 20) {
      return Status(CUBIND_ERROR_LIMIT_EXCEEDED,
                    "the file is larger than the limit of " +
                        std::to_string(most_mib) + " MiB");
    }
    content.append(buffer, size);
  }
  return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                std::generic_category().message(errno));
}

Status WriteTogether(const std::vector<OutputFile>& files) {
  std::list<PendingFile> pending;
  for (const OutputFile& file : files) {
    RETURN_IF_ERROR(pending.emplace_back(file.path).Write(file.content));
  }
  for (PendingFile& file : pending) RETURN_IF_ERROR(file.Publish());
  return {};
}

}  // namespace cubind::cli
