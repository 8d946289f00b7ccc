#include "server/engines/request/option_table.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "nlohmann/json.hpp"
#include "server/common/failure.h"
#include "server/engines/request/ptx_options.h"

namespace cubind {
namespace {

using Json = nlohmann::json;
using enum OptionClass;

std::string Brief(const Json& value) {
  constexpr size_t kMaxBytes = 100;
  const std::string text = value.dump();
  return text.size() <= kMaxBytes ? text : text.substr(0, kMaxBytes) + "...";
}

absl::Status Require(bool holds, const OptionSpec& spec, const Json& value,
                     std::string_view what) {
  if (holds) return absl::OkStatus();
  return Fail(
      Failure::KIND_INVALID_OPTION,
      absl::StrCat(spec.name, " must be ", what, ", not ", Brief(value)));
}

bool IsInRange(const Json& value, uint64_t min, uint64_t max) {
  return value.is_number_unsigned() && min <= value.get<uint64_t>() &&
         value.get<uint64_t>() <= max;
}

template <uint64_t kMin, uint64_t kMax = INT32_MAX>
absl::Status Integer(const OptionSpec& spec, const Target&, Json& value) {
  return Require(IsInRange(value, kMin, kMax), spec, value,
                 absl::StrCat("an integer from ", kMin, " to ", kMax));
}

absl::Status Boolean(const OptionSpec& spec, const Target&, Json& value) {
  // Python programs pass 0 and 1 too, and Triton writes them out as they came.
  if (IsInRange(value, 0, 1)) value = (value == 1);
  return Require(value.is_boolean(), spec, value, "true or false");
}

absl::Status String(const OptionSpec& spec, const Target&, Json& value) {
  return Require(value.is_string(), spec, value, "a string");
}

absl::Status Strings(const OptionSpec& spec, const Target&, Json& value) {
  return Require(
      value.is_array() && std::ranges::all_of(value, &Json::is_string), spec,
      value, "a list of strings");
}

// Valid values pass `kCheck`, but only the default is implemented.
template <auto kCheck>
absl::Status OnlyDefault(const OptionSpec& spec, const Target& target,
                         Json& value) {
  RETURN_IF_ERROR(kCheck(spec, target, value));
  const Json supported = spec.default_value(target);
  if (value == "" && supported.is_null()) value = nullptr;
  if (value == supported) return absl::OkStatus();
  return Fail(
      Failure::KIND_UNSUPPORTED,
      absl::StrCat(spec.name, "=", Brief(value), " is not supported; only ",
                   supported.dump(), " is"));
}

absl::Status NumWarps(const OptionSpec& spec, const Target& target,
                      Json& value) {
  RETURN_IF_ERROR(Require(
      value.is_number_unsigned() && std::has_single_bit(value.get<uint64_t>()),
      spec, value, "a power of two"));
  if (IsInRange(value, 1, kMaxWarps)) return absl::OkStatus();
  return Fail(
      Failure::KIND_OUT_OF_RESOURCES,
      absl::StrCat("num_warps=", value.dump(), " is too many: a block on ",
                   target.arch, " has at most ", kMaxWarps, " warps (",
                   kMaxWarps * kWarpSize, " threads)"));
}

absl::Status NumCtas(const OptionSpec& spec, const Target& target,
                     Json& value) {
  if (target.capability < kFirstWithClusters) {
    return Require(IsInRange(value, 1, 1), spec, value,
                   absl::StrCat("1 on ", target.arch));
  }
  return Require(IsInRange(value, 1, kMaxBlocksInCluster) &&
                     std::has_single_bit(value.get<uint64_t>()),
                 spec, value,
                 absl::StrCat("a power of two up to ", kMaxBlocksInCluster));
}

absl::Status PtxVersion(const OptionSpec& spec, const Target& target,
                        Json& value) {
  // PTX went from 6.5 to 7.0, from 7.8 to 8.0 and from 8.8 to 9.0.
  const bool skipped = IsInRange(value, 66, 69) || value == 79 || value == 89;
  return Require(IsInRange(value, target.min_ptx_version, 99) && !skipped, spec,
                 value,
                 absl::StrCat("a PTX version of at least ",
                              target.min_ptx_version, " for ", target.arch));
}

absl::Status PtxOptions(const OptionSpec& spec, const Target& target,
                        Json& value) {
  RETURN_IF_ERROR(String(spec, target, value));
  ASSIGN_OR_RETURN(const auto words, ParsePtxOptions(value.get<std::string>()));
  value = words.empty() ? Json() : Json(absl::StrJoin(words, " "));
  return absl::OkStatus();
}

// Libraries' contents are sent in another field, so their paths are ignored.
absl::Status ExternLibs(const OptionSpec& spec, const Target&, Json& value) {
  RETURN_IF_ERROR(Require(value.is_structured(), spec, value,
                          "an object or a list of pairs"));
  value = nullptr;
  return absl::OkStatus();
}

// The target is already chosen, possibly by the request's `arch`, which
// overrides this option.
absl::Status Arch(const OptionSpec&, const Target& target, Json& value) {
  value = target.arch;
  return absl::OkStatus();
}

Json Fp8Types(const Target& target) {
  return target.capability >= 89 ? Json::array({"fp8e4b15", "fp8e4nv", "fp8e5"})
                                 : Json::array({"fp8e4b15", "fp8e5"});
}

Json DeprecatedFp8Types(const Target& target) {
  return target.capability >= 90 ? Json::array({"fp8e4b15"}) : Json::array();
}

Json DotPrecisions(const Target&) {
  return Json::array({"tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"});
}

Json ImpreciseAccumulations(const Target& target) {
  return target.capability == 90 ? 1U << 30 : 0U;
}

template <auto kValue>
Json Is(const Target&) {
  return kValue;
}

// `backend_name` is first so that another vendor's metadata is refused as such.
constexpr OptionSpec kOptions[] = {
    {"backend_name", kChangesCode, [](const Target&) { return Json("cuda"); },
     OnlyDefault<String>},
    {"arch", kChangesCode, [](const Target& t) { return Json(t.arch); }, Arch},
    {"num_warps", kChangesCode, Is<4U>, NumWarps},
    {"num_stages", kChangesCode, Is<3U>, Integer<0>},
    {"maxnreg", kChangesCode, Is<nullptr>, Integer<1, 255>},
    {"ptx_version", kChangesCode, Is<nullptr>, PtxVersion},
    {"ptx_options", kChangesCode, Is<nullptr>, PtxOptions},
    {"enable_fp_fusion", kChangesCode, Is<true>, Boolean},
    {"enable_reflect_ftz", kChangesCode, Is<true>, Boolean},
    {"enable_wgmma", kChangesCode, Is<true>, Boolean},
    {"enable_tma", kChangesCode, Is<true>, Boolean},
    {"debug", kChangesCode, Is<false>, Boolean},
    {"extern_libs", kChangesCode, Is<nullptr>, ExternLibs},
    {"num_ctas", kChangesCode, Is<1U>, NumCtas},
    {"warp_size", kChangesCode, Is<32U>, OnlyDefault<Integer<1>>},
    {"ir_override", kChangesCode, Is<nullptr>, OnlyDefault<String>},
    {"instrumentation_mode", kChangesCode,
     [](const Target&) { return Json(""); }, OnlyDefault<String>},

    {"launch_cooperative_grid", kPassedThrough, Is<false>, Boolean},
    {"launch_pdl", kPassedThrough, Is<false>, Boolean},

    {"sanitize_overflow", kFrontEndOnly, Is<true>, Boolean},
    {"supported_fp8_dtypes", kFrontEndOnly, Fp8Types, Strings},
    {"deprecated_fp8_dot_operand_dtypes", kFrontEndOnly, DeprecatedFp8Types,
     Strings},
    {"default_dot_input_precision", kFrontEndOnly,
     [](const Target&) { return Json("tf32"); }, String},
    {"allowed_dot_input_precisions", kFrontEndOnly, DotPrecisions, Strings},
    {"max_num_imprecise_acc_default", kFrontEndOnly, ImpreciseAccumulations,
     Integer<0>},
};

}  // namespace

std::span<const OptionSpec> OptionTable() { return kOptions; }

}  // namespace cubind
