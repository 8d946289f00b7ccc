// What the commands print and write.
#ifndef CUBIND_ADMIN_OUTPUT_H_
#define CUBIND_ADMIN_OUTPUT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "proto/admin.pb.h"

namespace cubind::admin {

// "1 kernel", "2 entries".
std::string Count(uint64_t count, std::string_view noun);

// A client's text, with nothing in it that a terminal would act on.
std::string Printable(std::string_view text);

// KIND_INVALID_IR gives "invalid ir", and ORIGIN_DISK "disk".
std::string InWords(std::string_view enumerator);

// The kernel's name, or a stand-in.
std::string NameOf(const v1::Event& event);

// "memory", "compiled", "timed out" and so on.
std::string OutcomeOf(const v1::Event& event);

// For the journal's microseconds.
std::string LocalTime(int64_t since_1970);
std::string TimeSpan(uint64_t microseconds);

// Lets `write` fill a new file, which takes the place of `path` only if that
// succeeds. "-", devices and pipes are written directly.
absl::Status WriteOutput(const std::string& path,
                         absl::FunctionRef<absl::Status(int fd)> write);

}  // namespace cubind::admin

#endif  // CUBIND_ADMIN_OUTPUT_H_
