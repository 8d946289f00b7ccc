#include "client/library/calls/recording.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/posix_file.h"
#include "client/library/discovery/settings.h"
#include "client/library/support/paths.h"
#include "proto/ir_value.h"

namespace cubind::client {
namespace {

// Starts the checksum, which is Protobuf field 2047: its tag, its length of 24,
// and a marker of 8 bytes. 16 hexadecimal digits follow.
constexpr std::string_view kChecksumStart =
    "\xfa\x7f\x18"
    "checksum";
constexpr size_t kChecksumFieldBytes = kChecksumStart.size() + 16;

std::string ChecksumField(std::string_view key, std::string_view message) {
  return std::string(kChecksumStart) +
         ShortHash(std::string(key) + ShortHash(message));
}

// Whether the file is there, and `is_intact` holds for its contents. Another
// user's file that cannot be read is left alone.
template <typename Predicate>
bool IsRecorded(const std::string& path, Predicate is_intact) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return errno == EACCES;
  struct stat info;
  if (fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode) ||
      static_cast<size_t>(info.st_size) > kMaxRecordedFileBytes) {
    return false;
  }
  const std::optional<std::string> contents =
      ReadUpTo(file.get(), info.st_size);
  return contents && is_intact(*contents);
}

Status Publish(const std::string& path, std::string_view bytes) {
  std::error_code ignored;  // Creating the file fails too.
  std::filesystem::create_directories(Parent(path), ignored);
  StagedFile file(path);
  if (file.fd() >= 0 && WriteFully(file.fd(), bytes) && file.Close() &&
      file.Publish())
    return {};
  return ErrnoStatus(CUBIND_ERROR_NOT_RECORDED, "cannot record " + path);
}

}  // namespace

std::string ValueFileStem(std::string_view key, std::string_view value) {
  return ShortHash(key) + ShortHash(value);
}

std::optional<RecordedRequest> OpenRequestFile(std::string_view key,
                                               std::string_view contents) {
  const size_t field_size = std::min(kChecksumFieldBytes, contents.size());
  const std::string_view head = contents.substr(0, field_size);
  const std::string_view tail = contents.substr(contents.size() - field_size);
  if (!head.starts_with(kChecksumStart) && !tail.starts_with(kChecksumStart)) {
    return RecordedRequest{contents};
  }
  if (contents.size() < 2 * kChecksumFieldBytes) return std::nullopt;
  const std::string_view message =
      contents.substr(field_size, contents.size() - 2 * field_size);
  if (head != tail || head != ChecksumField(key, message)) return std::nullopt;
  return RecordedRequest{message, /*has_checksum=*/true};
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
  // Different requests may have the same key, so any intact file is kept.
  const auto is_intact = [&](std::string_view contents) {
    const auto recorded = OpenRequestFile(kernel.key, contents);
    return recorded && recorded->has_checksum;
  };
  if (IsRecorded(path, is_intact)) return {};

  CompileRequest whole = request;
  if (!whole.ir_key.empty()) whole.ir = IrOfValue(value);
  whole.ir_key.clear();
  whole.emit.clear();
  whole.cached_only = false;
  whole.job = {};
  whole.caller_reports = false;
  whole.reports.clear();
  whole.tool_folders.clear();  // The machine that replays it has its own.
  ASSIGN_OR_RETURN(const std::string bytes, EncodeCompileRequest(whole));
  const std::string checksum = ChecksumField(kernel.key, bytes);
  return Publish(path, checksum + bytes + checksum);
}

Status RecordValue(const std::string& folder, std::string_view key,
                   std::string_view value) {
  if (folder.empty()) return {};
  const std::string path =
      folder + '/' + ValueFileStem(key, value) + kValueExtension;
  ASSIGN_OR_RETURN(const std::string bytes, EncodeStoreRequest(key, value));
  const auto is_intact = [&](std::string_view contents) {
    return contents == bytes;
  };
  return IsRecorded(path, is_intact) ? Status() : Publish(path, bytes);
}

}  // namespace cubind::client
