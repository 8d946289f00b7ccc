#include "server/request/options.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "nlohmann/json.hpp"
#include "server/failure.h"
#include "server/request/option_table.h"

namespace cubind {
namespace {

using Json = nlohmann::json;

bool NestsDeeperThan(const Json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::ranges::any_of(value, [&](const Json& element) {
           return NestsDeeperThan(element, levels - 1);
         });
}

// The parser skips a byte-order mark, and does not recurse.
absl::StatusOr<Json> ParseJson(std::string_view text, std::string_view what) {
  if (text.size() > kMaxJsonBytes) {
    return Fail(
        Failure::KIND_LIMIT_EXCEEDED,
        absl::StrCat(what, " has ", text.size(), " bytes; the limit is ",
                     kMaxJsonBytes >> 20, " MiB"));
  }
  Json value;
  try {
    value = Json::parse(text);
  } catch (const Json::exception& error) {
    // "[json.exception.parse_error.101] parse error at line 2, column 7: ..."
    const std::string_view detail = error.what();
    return Fail(Failure::KIND_INVALID_OPTION,
                absl::StrCat(what, " is not valid JSON: ",
                             detail.substr(detail.find(' ') + 1, 300)));
  }
  if (NestsDeeperThan(value, kMaxJsonNesting)) {
    return Fail(Failure::KIND_LIMIT_EXCEEDED,
                absl::StrCat(what, " nests deeper than the limit of ",
                             kMaxJsonNesting, " levels"));
  }
  return value;
}

template <typename Rows, typename Row>
std::string ListOf(const Rows& rows, std::string_view Row::* name) {
  return absl::StrJoin(rows, ", ", [&](std::string* out, const Row& row) {
    out->append(row.*name);
  });
}

// The metadata object, overlaid with the request's own options.
absl::StatusOr<Json> GivenOptions(const v1::CompileRequest& request) {
  Json given = Json::object();
  if (!request.metadata_json().empty()) {
    ASSIGN_OR_RETURN(given, ParseJson(request.metadata_json(), "the metadata"));
    if (!given.is_object()) {
      return Fail(Failure::KIND_INVALID_OPTION,
                  "the metadata is not a JSON object");
    }
  }
  for (const auto& [name, text] : request.options()) {
    if (std::ranges::count(OptionTable(), name, &OptionSpec::name) == 0) {
      return Fail(
          Failure::KIND_INVALID_OPTION,
          absl::StrCat("unknown option ", Quoted(name), "; the options are ",
                       ListOf(OptionTable(), &OptionSpec::name)));
    }
    ASSIGN_OR_RETURN(given[name], ParseJson(text, "the value of " + name));
  }
  return given;
}

// Triton writes "sm80" for sm_80, and from Hopper on "sm90" for sm_90a.
const Target* FindTritonTarget(std::string_view arch) {
  for (const Target& target : kTargets) {
    if (arch == absl::StrCat("sm", target.capability) &&
        target.arch.ends_with('a') == (target.capability >= 90)) {
      return &target;
    }
  }
  return nullptr;
}

absl::StatusOr<const Target*> ChooseTarget(std::string arch,
                                           const Json& given) {
  if (arch.empty() && !given.is_null()) {
    arch = given.is_string() ? given.get<std::string>() : given.dump();
  }
  if (const Target* target = FindTarget(arch)) return target;
  if (const Target* target = FindTritonTarget(arch)) return target;
  return Fail(
      Failure::KIND_INVALID_OPTION,
      absl::StrCat(
          arch.empty() ? "no arch is given" : "unknown arch " + Quoted(arch),
          "; the choices are ", ListOf(kTargets, &Target::arch)));
}

v1::CodeOptions ToCodeOptions(const Json& values) {
  const auto number = [&](std::string_view name) {
    return values.at(name).is_null() ? 0 : values.at(name).get<uint32_t>();
  };
  v1::CodeOptions code;
  code.set_num_warps(number("num_warps"));
  code.set_num_stages(number("num_stages"));
  code.set_maxnreg(number("maxnreg"));
  code.set_ptx_version(number("ptx_version"));
  code.set_enable_fp_fusion(values.at("enable_fp_fusion"));
  code.set_enable_reflect_ftz(values.at("enable_reflect_ftz"));
  code.set_debug(values.at("debug"));
  if (const Json& words = values.at("ptx_options"); !words.is_null()) {
    for (std::string_view word :
         absl::StrSplit(words.get<std::string>(), ' ')) {
      code.add_ptx_options(word);
    }
  }
  return code;
}

}  // namespace

absl::StatusOr<Options> ResolveOptions(const v1::CompileRequest& request) {
  ASSIGN_OR_RETURN(Json given, GivenOptions(request));
  ASSIGN_OR_RETURN(const Target* target,
                   ChooseTarget(request.arch(), given["arch"]));
  Json all;
  Json code_changing;
  for (const OptionSpec& spec : OptionTable()) {
    Json& value = given[spec.name];
    if (value.is_null()) {
      value = spec.default_value(*target);
    } else {
      RETURN_IF_ERROR(spec.check(spec, *target, value));
    }
    all[spec.name] = value;
    if (spec.option_class == OptionClass::kChangesCode) {
      code_changing[spec.name] = value;
    }
  }
  return Options{target, all.dump(), ToCodeOptions(code_changing)};
}

std::string KernelMetadata(const Options& options,
                           const v1::CompiledKernel& kernel) {
  Json metadata = Json::parse(options.json);
  metadata.update({
      {"name", kernel.name()},
      {"shared", kernel.shared()},
      {"n_regs", kernel.registers()},
      {"n_spills", kernel.spills()},
      {"target",
       {{"backend", "cuda"},
        {"arch", options.target->capability},
        {"warp_size", kWarpSize}}},
      // Triton's launcher reads these. A native kernel uses no such memory.
      {"tmem_size", 0},
      {"global_scratch_size", 0},
      {"global_scratch_align", 1},
      {"profile_scratch_size", 0},
      {"profile_scratch_align", 1},
  });
  return metadata.dump();
}

}  // namespace cubind
