#include "server/engines/request/options.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "nlohmann/json.hpp"
#include "server/common/failure.h"
#include "server/engines/request/common_checks.h"
#include "server/engines/request/option_table.h"

namespace cubind {
namespace {

using Json = nlohmann::json;

template <typename Rows, typename Row>
std::vector<std::string_view> Column(const Rows& rows,
                                     std::string_view Row::* name) {
  std::vector<std::string_view> names;
  for (const Row& row : rows) names.push_back(row.*name);
  return names;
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
          "; the choices are ",
          absl::StrJoin(Column(kTargets, &Target::arch), ", ")));
}

v1::CodeOptions ToCodeOptions(const Json& values) {
  const auto number = [&](std::string_view name) {
    return values.at(name).is_null() ? 0 : values.at(name).get<uint32_t>();
  };
  v1::CodeOptions code;
  code.set_num_warps(number("num_warps"));
  code.set_num_ctas(number("num_ctas"));
  code.set_num_stages(number("num_stages"));
  code.set_maxnreg(number("maxnreg"));
  code.set_ptx_version(number("ptx_version"));
  code.set_enable_fp_fusion(values.at("enable_fp_fusion"));
  code.set_enable_reflect_ftz(values.at("enable_reflect_ftz"));
  code.set_enable_wgmma(values.at("enable_wgmma"));
  code.set_enable_tma(values.at("enable_tma"));
  code.set_debug(values.at("debug"));
  if (const Json& words = values.at("ptx_options"); !words.is_null()) {
    for (std::string_view word :
         absl::StrSplit(words.get<std::string>(), ' ')) {
      code.add_ptx_options(word);
    }
  }
  return code;
}

absl::StatusOr<uint32_t> SharedBytes(const Json& given, const Target& target) {
  if (given.is_null()) return 0;
  if (!given.is_number_unsigned()) {
    return Fail(Failure::KIND_INVALID_OPTION,
                "shared must be a number of bytes");
  }
  if (given <= target.max_shared_bytes) return given.get<uint32_t>();
  return Fail(Failure::KIND_OUT_OF_RESOURCES,
              absl::StrCat("shared=", given.dump(), " is too much: a block on ",
                           target.arch, " has at most ",
                           target.max_shared_bytes, " bytes of shared memory"));
}

constexpr size_t kMaxBytes = size_t{4} << 20;

// Everything that ResolveOptions reads, unambiguously.
std::string MemoKey(const v1::CompileRequest& request) {
  std::vector<std::pair<std::string_view, std::string_view>> options(
      request.options().begin(), request.options().end());
  std::ranges::sort(options);
  options.emplace_back(request.arch(), request.metadata_json());
  std::string key;
  for (const auto& [first, second] : options) {
    absl::StrAppend(&key, first.size(), ":", first, second.size(), ":", second);
  }
  return key;
}

}  // namespace

absl::StatusOr<Options> ResolveOptions(const v1::CompileRequest& request) {
  RETURN_IF_ERROR(
      CheckOptionNames(request, Column(OptionTable(), &OptionSpec::name)));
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
  return Options{target, all.dump(), ToCodeOptions(code_changing),
                 SharedBytes(given["shared"], *target)};
}

std::string KernelMetadata(const Options& options, v1::InputKind kind,
                           const v1::CompiledKernel& kernel) {
  Json metadata = Json::parse(options.json);
  metadata.update({
      {"engine", "native"},
      {"name", kernel.name()},
      {"shared", kernel.shared()},
      {"n_regs", kernel.registers()},
      {"n_spills", kernel.spills()},
      {"target",
       {{"backend", "cuda"},
        {"arch", options.target->capability},
        {"warp_size", kWarpSize}}},
  });
  for (const v1::Signature& signature : kernel.signatures()) {
    metadata["signatures"][signature.kernel()] = std::vector<std::string>(
        signature.types().begin(), signature.types().end());
  }
  if (kernel.threads() != 0) {
    metadata["num_warps"] = (kernel.threads() + kWarpSize - 1) / kWarpSize;
  }
  if (!IsTritonIr(kind)) return metadata.dump();
  // Triton's launcher reads these. Scratch memory holds only tensor maps.
  const uint32_t scratch_bytes = kernel.global_scratch_bytes();
  metadata.update({
      {"tmem_size", 0},
      {"global_scratch_size", scratch_bytes},
      {"global_scratch_align", scratch_bytes > 0 ? kTensorMapBytes : 1},
      {"profile_scratch_size", 0},
      {"profile_scratch_align", 1},
  });
  for (const v1::TensorMap& map : kernel.tensor_maps()) {
    metadata["tensordesc_meta"].push_back({
        {"elem_type", map.element_type()},
        {"elem_size", map.element_bytes()},
        {"swizzle", map.swizzle_mode()},
        {"block_size", std::vector(map.box().begin(), map.box().end())},
        {"fp4_padded", false},
    });
  }
  return metadata.dump();
}

absl::StatusOr<std::shared_ptr<const Options>> OptionsMemo::Resolve(
    const v1::CompileRequest& request) {
  std::string key = MemoKey(request);
  {
    MutexLock lock(mutex_);
    if (auto it = resolved_.find(key); it != resolved_.end()) {
      return it->second;
    }
  }
  ASSIGN_OR_RETURN(Options options, ResolveOptions(request));
  const size_t bytes = key.size() + options.json.size() + sizeof(Options);
  auto resolved = std::make_shared<const Options>(std::move(options));
  if (bytes > kMaxBytes / 16) return resolved;

  MutexLock lock(mutex_);
  // Clearing the memo costs one parse for each kernel, too little to justify an
  // LRU list.
  if (bytes_ + bytes > kMaxBytes) {
    resolved_.clear();
    bytes_ = 0;
  }
  if (resolved_.try_emplace(std::move(key), resolved).second) bytes_ += bytes;
  return resolved;
}

}  // namespace cubind
