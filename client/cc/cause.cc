#include "client/cc/cause.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace cubind::cc {
namespace {

constexpr std::string_view kCausePayload = "cubind/cause";

const char* NameOf(Cause cause) {
  switch (cause) {
    case Cause::kNotOneUnit:
      return "not_one_unit";
    case Cause::kFlag:
      return "flag";
    case Cause::kVariable:
      return "variable";
    case Cause::kCompiler:
      return "compiler";
    case Cause::kFile:
      return "file";
    case Cause::kTimeMacro:
      return "time_macro";
    case Cause::kUnknownInput:
      return "unknown_input";
    case Cause::kPrecompiledHeader:
      return "precompiled_header";
    case Cause::kInputChanged:
      return "input_changed";
    case Cause::kCompilerFailed:
      return "compiler_failed";
    case Cause::kTooLarge:
      return "too_large";
    case Cause::kNested:
      return "nested";
  }
}

}  // namespace

absl::Status Refusal(Cause cause, std::string_view detail) {
  absl::Status status = absl::FailedPreconditionError(detail);
  status.SetPayload(kCausePayload, absl::Cord(NameOf(cause)));
  return status;
}

absl::Status NotUnderstood(std::string_view what, Cause cause) {
  return Refusal(cause, absl::StrCat(what, " is not understood"));
}

std::string CauseOf(const absl::Status& status) {
  if (const auto name = status.GetPayload(kCausePayload))
    return std::string(*name);
  return absl::IsUnavailable(status) ? "daemon" : "error";
}

bool HasCause(const absl::Status& status, Cause cause) {
  return CauseOf(status) == NameOf(cause);
}

}  // namespace cubind::cc
