#include "client/cli/admin/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/posix_file.h"
#include "base/status_macros.h"
#include "base/units.h"
#include "proto/events.h"

namespace cubind::admin {

namespace fs = std::filesystem;

std::string Printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    // U+0080 to U+009F are control characters too.
    const bool is_c1 = byte == 0xc2 && i + 1 < text.size() &&
                       static_cast<uint8_t>(text[i + 1]) < 0xa0;
    if (is_c1) {
      absl::StrAppendFormat(&shown, "\\u%04x", static_cast<uint8_t>(text[++i]));
    } else if (absl::ascii_iscntrl(byte)) {
      shown += byte == '\n' ? "\\n" : absl::StrFormat("\\x%02x", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string InWords(std::string_view enumerator) {
  std::string words =
      absl::AsciiStrToLower(enumerator.substr(enumerator.find('_') + 1));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string InWords(v1::Failure::Kind kind, bool is_about_cpp) {
  if (kind == v1::Failure::KIND_UNSPECIFIED) return "unanswered";
  if (kind == v1::Failure::KIND_INVALID_IR && is_about_cpp)
    return "compile error";
  return InWords(v1::Failure::Kind_Name(kind));
}

KindWords WordsFor(WorkKind kind) {
  switch (kind) {
    case WorkKind::kBuild:
      return {"build", "builds", "built", "building"};
    case WorkKind::kGraph:
    case WorkKind::kTrace:
      return {"graph", "graphs", "compiled", "compiling"};
    case WorkKind::kTuning:
      return {"tuning", "tunings", "timed", "tuning"};
    case WorkKind::kLauncher:
      return {"launcher", "launchers", "built", "building"};
    default:
      return {"kernel", "kernels", "compiled", "compiling"};
  }
}

std::string ShownName(const std::string& name) {
  return name.empty() ? "(unnamed)" : Printable(name);
}

std::string OutcomeOf(const v1::Event& event) {
  if (event.has_failure()) {
    return InWords(event.failure().kind(),
                   event.kind() != v1::WORK_KIND_UNSPECIFIED ||
                       event.input_kind() == v1::INPUT_KIND_CU);
  }
  if (event.origin() == v1::ORIGIN_COMPILED) {
    return std::string(WordsFor(WorkKindOf(event)).participle) +
           (event.not_stored().empty() ? "" : ", but not stored");
  }
  return InWords(v1::Origin_Name(event.origin()));
}

std::string LocalTime(int64_t since_1970) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixMicros(since_1970),
                          absl::LocalTimeZone());
}

std::string TimeSpan(uint64_t microseconds) {
  return FormatTime(absl::Microseconds(microseconds));
}

absl::Status WriteOutput(const std::string& path,
                         absl::FunctionRef<absl::Status(int fd)> write) {
  if (path == "-") return write(STDOUT_FILENO);
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    ASSIGN_OR_RETURN(const UniqueFd fd, OpenFile(path, O_WRONLY));
    return AtPath(path, write(fd.get()));
  }
  // If `path` is a symbolic link, the file that it leads to is replaced.
  StagedFile file(fs::exists(path, ignored) ? fs::canonical(path).native()
                                            : path);
  if (file.fd() < 0) return FileError("write", path);
  RETURN_IF_ERROR(AtPath(path, write(file.fd())));
  if (fsync(file.fd()) != 0 || !file.Close() || !file.Publish()) {
    return FileError("write", path);
  }
  return absl::OkStatus();
}

}  // namespace cubind::admin
