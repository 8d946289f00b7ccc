#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/posix_file.h"
#include "base/status_macros.h"

namespace cubind {

absl::Status FileError(std::string_view action,
                       const std::filesystem::path& path) {
  const int error = errno;
  return absl::ErrnoToStatus(
      error, absl::StrCat("cannot ", action, " ", path.native()));
}

absl::Status AtPath(const std::filesystem::path& path,
                    const absl::Status& status) {
  if (status.ok()) return status;
  return absl::Status(status.code(),
                      absl::StrCat(path.native(), ": ", status.message()));
}

absl::StatusOr<UniqueFd> OpenFile(const std::filesystem::path& path,
                                  int flags) {
  UniqueFd fd(TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666)));
  if (!fd) return FileError("open", path);
  return fd;
}

absl::Status ReadChunks(int fd,
                        absl::FunctionRef<void(std::string_view)> consume) {
  while (const std::optional<std::string> chunk = ReadUpTo(fd, 64 << 10)) {
    if (chunk->empty()) return absl::OkStatus();
    consume(*chunk);
  }
  return absl::ErrnoToStatus(errno, "read");
}

absl::StatusOr<std::string> ReadAll(int fd) {
  if (std::optional<std::string> bytes = ReadUpTo(fd)) return *std::move(bytes);
  return absl::ErrnoToStatus(errno, "read");
}

absl::Status WriteAll(int fd, std::string_view bytes) {
  if (WriteFully(fd, bytes)) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "write");
}

absl::Status CloseWrittenFile(UniqueFd fd, const std::filesystem::path& path) {
  return close(fd.release()) == 0 ? absl::OkStatus() : FileError("write", path);
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const UniqueFd fd, OpenFile(path, O_RDONLY));
  absl::StatusOr<std::string> bytes = ReadAll(fd.get());
  if (!bytes.ok()) return AtPath(path, bytes.status());
  return bytes;
}

absl::StatusOr<std::string> ReadFileStart(const std::filesystem::path& path,
                                          size_t limit, int flags) {
  ASSIGN_OR_RETURN(const UniqueFd fd, OpenFile(path, O_RDONLY | flags));
  std::optional<std::string> bytes = ReadUpTo(fd.get(), limit);
  if (!bytes) return FileError("read", path);
  return *std::move(bytes);
}

absl::Status WriteFile(const std::filesystem::path& path,
                       std::string_view bytes) {
  ASSIGN_OR_RETURN(UniqueFd fd, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(AtPath(path, WriteAll(fd.get(), bytes)));
  return CloseWrittenFile(std::move(fd), path);
}

}  // namespace cubind
