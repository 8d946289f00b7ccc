#include "server/failure.h"

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "utf8_validity.h"

namespace cubind {
namespace {

constexpr std::string_view kPayloadUrl = "cubind.v1.Failure";

}  // namespace

absl::Status Fail(const Failure& failure) {
  absl::Status status = absl::AbortedError(failure.cause().message());
  status.SetPayload(kPayloadUrl, failure.SerializeAsCord());
  return status;
}

Failure MakeFailure(Failure::Kind kind, std::string_view message,
                    uint32_t line) {
  Failure failure;
  failure.set_kind(kind);
  failure.mutable_cause()->set_message(AsUtf8(message));
  failure.mutable_cause()->set_line(line);
  return failure;
}

absl::Status Fail(Failure::Kind kind, std::string_view message, uint32_t line) {
  return Fail(MakeFailure(kind, message, line));
}

std::optional<Failure> FailureOf(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kPayloadUrl);
  Failure failure;
  if (!payload || !failure.ParseFromString(*payload)) return std::nullopt;
  return failure;
}

bool WasFatal(const Failure& failure) {
  return failure.kind() == Failure::KIND_WORKER_CRASHED ||
         failure.signal() != 0;
}

std::string AsUtf8(std::string_view text) {
  std::string result;
  while (true) {
    const size_t valid = utf8_range::SpanStructurallyValid(text);
    result.append(text.substr(0, valid));
    if (valid == text.size()) return result;
    result.push_back('?');
    text.remove_prefix(valid + 1);
  }
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMaxBytes = 300;
  return absl::StrCat(
      "\"", absl::Utf8SafeCHexEscape(AsUtf8(text.substr(0, kMaxBytes))),
      text.size() > kMaxBytes ? "...\"" : "\"");
}

std::string ShellQuoted(std::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

}  // namespace cubind
