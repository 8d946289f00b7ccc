#include "client/recording.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/unique_fd.h"
#include "client/paths.h"
#include "client/settings.h"

namespace cubind::client {
namespace {

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void MakeFolders(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno != ENOENT) return;
  MakeFolders(Parent(path));
  mkdir(path.c_str(), 0777);
}

bool WriteAndClose(UniqueFd file, std::string_view bytes) {
  while (file && !bytes.empty()) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(write(file.get(), bytes.data(), bytes.size()));
    if (size < 0) return false;
    bytes.remove_prefix(size);
  }
  return file && close(file.release()) == 0;
}

Status Publish(const std::string& path, std::string_view bytes) {
  MakeFolders(Parent(path));
  // Process ids repeat across machines.
  char random[8] = {};
  TEMP_FAILURE_RETRY(getrandom(random, sizeof random, 0));
  const std::string staged = path + '.' + ShortName({random, sizeof random});
  UniqueFd file(
      open(staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (WriteAndClose(std::move(file), bytes) &&
      rename(staged.c_str(), path.c_str()) == 0) {
    return {};
  }
  const int error = errno;
  unlink(staged.c_str());
  return ErrnoStatus(CUBIND_ERROR_NOT_RECORDED, "cannot record " + path, error);
}

}  // namespace

std::string ValueFileStem(std::string_view key, std::string_view value) {
  return ShortName(key) + ShortName(value);
}

Status RecordKernel(const std::string& folder, const CompileRequest& request,
                    const Kernel& kernel) {
  if (folder.empty()) return {};
  if (kernel.key.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return {CUBIND_ERROR_INCOMPATIBLE, "the daemon's key is not hexadecimal"};
  }
  const std::string_view value = kernel.ir_value;
  if (!request.ir_key.empty())
    RETURN_IF_ERROR(RecordValue(folder, request.ir_key, value));
  const std::string path = folder + '/' + kernel.key + kRequestExtension;
  if (Exists(path)) return {};

  CompileRequest whole = request;
  if (!whole.ir_key.empty()) whole.ir = value.substr(value.rfind('\0') + 1);
  whole.ir_key.clear();
  whole.emit.clear();
  whole.cached_only = false;
  whole.tool_folders.clear();  // The machine that replays it has its own.
  ASSIGN_OR_RETURN(const std::string bytes, EncodeCompileRequest(whole));
  return Publish(path, bytes);
}

Status RecordValue(const std::string& folder, std::string_view key,
                   std::string_view value) {
  if (folder.empty()) return {};
  const std::string path =
      folder + '/' + ValueFileStem(key, value) + kValueExtension;
  if (Exists(path)) return {};
  ASSIGN_OR_RETURN(const std::string bytes, EncodeStoreRequest(key, value));
  return Publish(path, bytes);
}

}  // namespace cubind::client
