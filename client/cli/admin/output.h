// What the commands print and write.
#ifndef CUBIND_CLIENT_CLI_ADMIN_OUTPUT_H_
#define CUBIND_CLIENT_CLI_ADMIN_OUTPUT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/work_kind.h"
#include "client/cli/common/messages.h"
#include "proto/admin.pb.h"

namespace cubind::admin {

using cli::Count;
using cli::PrintError;

// Escapes control characters, so that a client cannot drive the terminal.
std::string Printable(std::string_view text);

// KIND_INVALID_IR gives "invalid ir", and ORIGIN_DISK "disk".
std::string InWords(std::string_view enumerator);

// "timed out" and so on. An error in C++ is a "compile error".
std::string InWords(v1::Failure::Kind kind, bool is_about_cpp);

inline bool IsBuild(const v1::Event& event) {
  return event.kind() == v1::WORK_KIND_BUILD;
}

// What a kind of work is called.
struct KindWords {
  std::string_view noun;        // "build"
  std::string_view plural;      // "builds"
  std::string_view participle;  // "built"
  std::string_view activity;    // "building"
};
KindWords WordsFor(WorkKind kind);

// The digits of a key that are shown to people.
inline std::string ShortKey(const std::string& key) {
  return key.substr(0, 12);
}

// Returns the name of the kernel or the unit, or "(unnamed)".
std::string ShownName(const std::string& name);
inline std::string NameOf(const v1::Event& event) {
  return ShownName(event.name());
}

// "memory", "compiled", "timed out" and so on.
std::string OutcomeOf(const v1::Event& event);

// These format the journal's times, which are in microseconds.
std::string LocalTime(int64_t since_1970);
std::string TimeSpan(uint64_t microseconds);

// Has `write` fill a new file, which replaces `path` only if that succeeds.
// "-", devices and pipes are written directly.
absl::Status WriteOutput(const std::string& path,
                         absl::FunctionRef<absl::Status(int fd)> write);

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_OUTPUT_H_
