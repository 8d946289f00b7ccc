#include "server/engines/request/triton_request.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/engines/request/common_checks.h"
#include "server/engines/request/knobs.h"
#include "server/engines/request/ptx_options.h"

namespace cubind {
namespace {

using Json = nlohmann::json;

// "layout" is the native engine's, which ENGINE_AUTO may choose.
constexpr std::string_view kTritonStages[] = {"ttir",   "glir",   "ttgir",
                                              "layout", "llir",   "ptx",
                                              "cubin",  "amdgcn", "hsaco"};

// Metadata describes the target that it was made for, which may be another.
constexpr const char* kOptionsOfTheTarget[] = {"arch", "backend_name",
                                               "warp_size"};

absl::Status ParseArch(const std::string& arch, TritonConfig& config) {
  constexpr size_t kMaxAmdNameBytes = 32;
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '-';
  };
  if (arch.starts_with("gfx") && arch.size() <= kMaxAmdNameBytes &&
      std::ranges::all_of(arch, is_plain)) {
    config.backend = "hip";
    config.arch = arch;
    return absl::OkStatus();
  }
  // Triton takes only a capability, and from 90 on compiles for its "a" target.
  std::string_view digits =
      absl::StripPrefix(absl::StripPrefix(arch, "sm"), "_");
  if (digits.ends_with('a') || digits.ends_with('f')) digits.remove_suffix(1);
  uint32_t capability = 0;
  if (arch.starts_with("sm") && absl::SimpleAtoi(digits, &capability) &&
      capability >= 50 && capability < 1000) {
    config.backend = "cuda";
    config.arch = absl::StrCat(capability);
    return absl::OkStatus();
  }
  return Fail(
      Failure::KIND_INVALID_OPTION,
      (arch.empty() ? "no arch is given" : "unknown arch " + Quoted(arch)) +
          "; give one such as sm_90a or gfx942");
}

bool IsSet(const Json& options, std::string_view name) {
  const auto value = options.find(name);
  return value != options.end() && !value->is_null() && *value != "";
}

}  // namespace

std::string TritonConfig::Encode() const {
  return Json::array({backend, arch, knobs}).dump();
}

absl::StatusOr<TritonRequest> NormalizeForTriton(
    const v1::CompileRequest& request, const Identity& identity) {
  RETURN_IF_ERROR(CheckKind(request.kind(), IsTritonIr(request.kind()),
                            "the Triton engine reads source, ttir and ttgir"));
  RETURN_IF_ERROR(CheckStages(request, kTritonStages));
  RETURN_IF_ERROR(CheckIsAbsolute("ptxas_path", request.ptxas_path()));
  RETURN_IF_ERROR(CheckLibraries(request));
  if (!v1::Language_IsValid(request.language())) {
    return Fail(Failure::KIND_UNSUPPORTED, "the language is unknown");
  }

  TritonRequest normalized;
  ASSIGN_OR_RETURN(normalized.options, GivenOptions(request));
  const Json& arch = normalized.options["arch"];
  RETURN_IF_ERROR(ParseArch(request.arch().empty() && arch.is_string()
                                ? arch.get<std::string>()
                                : request.arch(),
                            normalized.config));

  auto& knobs = normalized.config.knobs;
  for (const auto& [name, value] : request.knobs()) {
    ASSIGN_OR_RETURN(knobs[name], NormalizeKnob(name, value, identity));
  }
  if (request.disable_line_info()) knobs[kDisableLineInfoKnob] = "1";
  if (request.disable_ptxas_opt()) knobs[kDisablePtxasOptKnob] = "1";

  v1::TritonJob& job = normalized.job;
  ASSIGN_OR_RETURN(*job.mutable_ir(), NormalizedIrOf(request));
  job.set_kind(request.kind());
  job.set_language(request.language());
  *job.mutable_extern_libs() = request.extern_libs();
  return normalized;
}

absl::Status FillInDefaults(const v1::CompileRequest& request,
                            std::string_view defaults,
                            TritonRequest& normalized) {
  Json options = Json::parse(defaults, nullptr, /*allow_exceptions=*/false);
  if (!options.is_object()) {
    return Fail(Failure::KIND_INTERNAL, "the worker did not list its options");
  }
  std::vector<std::string_view> names;
  for (auto& [name, value] : options.get_ref<Json::object_t&>()) {
    names.push_back(name);
    const Json& given = normalized.options[name];
    if (!given.is_null() &&
        std::ranges::count(kOptionsOfTheTarget, name) == 0) {
      value = given;
    }
  }
  RETURN_IF_ERROR(CheckOptionNames(request, names));
  normalized.options = std::move(options);
  return absl::OkStatus();
}

absl::Status CompleteOptions(const Identity& identity,
                             TritonRequest& normalized) {
  Json& options = normalized.options;
  options.erase("extern_libs");
  for (const char* name : {"ir_override", "instrumentation_mode"}) {
    if (IsSet(options, name)) {
      return Fail(Failure::KIND_UNSUPPORTED,
                  absl::StrCat(name,
                               " must be unset: it works only in the "
                               "process that set it up"));
    }
  }
  // Some of the assembler's flags name files.
  if (IsSet(options, "ptx_options")) {
    const Json& words = options["ptx_options"];
    const std::string text =
        words.is_string() ? words.get<std::string>() : words.dump();
    RETURN_IF_ERROR(identity.is_owner ? CheckNoOptionsFile(text)
                                      : ParsePtxOptions(text).status());
  }
  normalized.job.set_options_json(options.dump());
  return absl::OkStatus();
}

}  // namespace cubind
