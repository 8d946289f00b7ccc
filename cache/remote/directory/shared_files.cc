#include "cache/remote/directory/shared_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

#include "base/file.h"
#include "base/status_macros.h"

namespace cubind::remote {
namespace {

constexpr mode_t kFileBits = 0666;
// Without the sticky bit, which would keep users from ending others' leases.
constexpr mode_t kFolderBits = S_ISGID | 0777;

// Errors are ignored, since some file systems have no owners or modes.
void ShareLike(const struct stat& root, const File& file, mode_t bits) {
  struct stat info;
  if (fstat(file.fd.get(), &info) != 0) return;
  if (info.st_gid != root.st_gid) {
    std::ignore = fchown(file.fd.get(), static_cast<uid_t>(-1), root.st_gid);
  }
  const mode_t mode = root.st_mode & bits;
  // A service under systemd's RestrictSUIDSGID may not set the group's bit.
  if ((info.st_mode & ALLPERMS) != mode && fchmod(file.fd.get(), mode) != 0) {
    fchmod(file.fd.get(), mode & ACCESSPERMS);
  }
}

absl::Status MakeFolderLike(const struct stat& root, FileSystem& files,
                            const std::filesystem::path& path) {
  if (mkdir(path.c_str(), root.st_mode & ACCESSPERMS) != 0) {
    return errno == EEXIST ? absl::OkStatus() : FileError("create", path);
  }
  ASSIGN_OR_RETURN(const File folder,
                   files.Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  ShareLike(root, folder, kFolderBits);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<File> CreateSharedFile(FileSystem& files,
                                      const std::filesystem::path& path) {
  const std::filesystem::path shard = path.parent_path();
  const std::filesystem::path top = shard.parent_path();
  const std::filesystem::path root = top.parent_path();
  struct stat info;
  if (stat(root.c_str(), &info) != 0) {
    RETURN_IF_ERROR(files.MakeDirectories(root));
    if (stat(root.c_str(), &info) != 0) return FileError("examine", root);
  }
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL;
  absl::StatusOr<File> file = files.Open(path, kFlags);
  if (absl::IsNotFound(file.status())) {
    RETURN_IF_ERROR(MakeFolderLike(info, files, top));
    RETURN_IF_ERROR(MakeFolderLike(info, files, shard));
    file = files.Open(path, kFlags);
  }
  if (file.ok()) ShareLike(info, *file, kFileBits);
  return file;
}

}  // namespace cubind::remote
