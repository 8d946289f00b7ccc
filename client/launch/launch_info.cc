#include "client/launch/launch_info.h"

#include "base/cubin.h"
#include "nlohmann/json.hpp"

namespace cubind::client {
namespace {

using Json = nlohmann::json;

constexpr uint32_t kThreadsPerWarp = 32;
constexpr uint32_t kDefaultWarps = 4;

Status BadKernel(const std::string& why) {
  return {CUBIND_ERROR_INVALID_ARGUMENT, why};
}

// Triton writes some switches as numbers, and some as null.
bool IsSet(const Json& object, const char* key) {
  const auto value = object.find(key);
  return value != object.end() && (*value == true || *value == 1);
}

// Triton numbers element types as the GPU does. The driver's enumeration has
// three of them in another order.
CUtensorMapDataType HostType(int device_type) {
  switch (device_type) {
    case 8:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ;
    case 9:
      return CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
    case 10:
      return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    default:
      return static_cast<CUtensorMapDataType>(device_type);
  }
}

StatusOr<std::vector<TensorMapFormat>> FormatsIn(const Json& metadata) {
  std::vector<TensorMapFormat> formats;
  const auto all = metadata.find("tensordesc_meta");
  if (all == metadata.end()) return formats;
  for (const Json& one : *all) {
    if (IsSet(one, "is_im2col")) {
      return Status(CUBIND_ERROR_UNSUPPORTED,
                    "the library has no im2col descriptors");
    }
    formats.push_back({HostType(one.at("elem_type")), one.at("swizzle"),
                       one.at("block_size"), IsSet(one, "fp4_padded")});
  }
  return formats;
}

// Code under __launch_bounds__(N) is nearly always written for N threads, and
// computes something else with fewer. So the bound is the block, unless the
// caller has asked for fewer warps.
Block DefaultBlock(const Json& metadata, const Cubin& cubin,
                   const std::string& name) {
  const uint32_t warps = metadata.at("num_warps");
  const Block block = {kThreadsPerWarp * warps, 1, 1};
  const auto& bounds = cubin.block_bounds;
  if (!bounds.contains(name)) return block;
  // The metadata has the warps that the first kernel requires, if it does.
  const auto first = bounds.find(metadata.value("name", name));
  const bool was_asked_for =
      warps != kDefaultWarps &&
      (first == bounds.end() || !first->second.is_required);
  const BlockBound& bound = bounds.at(name);
  return was_asked_for && !bound.is_required &&
                 ThreadsIn(block) < ThreadsIn(bound.extents)
             ? block
             : bound.extents;
}

StatusOr<LaunchInfo> InfoIn(const Json& metadata, std::string name,
                            Cubin cubin) {
  if (!metadata.contains("signatures")) {
    return BadKernel("the metadata has no `signatures`, so it is not cubind's");
  }
  if (name.empty()) name = metadata.at("name");
  const Json& signatures = metadata.at("signatures");
  if (!signatures.contains(name)) {
    std::string names;
    for (const auto& each : signatures.items()) names += ' ' + each.key();
    return BadKernel("there is no kernel '" + name + "', only:" + names);
  }
  LaunchInfo info = {
      .name = name,
      .arch = metadata.at("arch"),
      .cuda_version = cubin.cuda_version,
      .slots = cubin.parameter_counts[name],
      .block = DefaultBlock(metadata, cubin, name),
      .shared = metadata.at("shared"),
      .blocks_per_program = metadata.value("num_ctas", 1U),
      .is_cooperative = IsSet(metadata, "launch_cooperative_grid"),
      .is_dependent = IsSet(metadata, "launch_pdl")};
  if (cubin.block_bounds.contains(name))
    info.block_bound = cubin.block_bounds.at(name);
  for (const char* key : {"global_scratch_size", "profile_scratch_size"}) {
    if (metadata.contains(key)) info.scratch_bytes.push_back(metadata.at(key));
  }
  ASSIGN_OR_RETURN(const auto formats, FormatsIn(metadata));
  ASSIGN_OR_RETURN(info.signature,
                   Signature::Create(signatures.at(name), formats,
                                     info.slots - info.scratch_bytes.size()));
  return info;
}

}  // namespace

StatusOr<LaunchInfo> ReadLaunchInfo(const Kernel& kernel,
                                    const std::string& name) {
  const Cubin cubin = ReadCubin({kernel.binary.data(), kernel.binary.size()});
  if (cubin.defect != nullptr) {
    return BadKernel(std::string("the kernel's binary is ") + cubin.defect);
  }
  try {
    return InfoIn(Json::parse(kernel.metadata_json), name, cubin);
  } catch (const Json::exception& error) {
    return BadKernel(std::string("the kernel's metadata is malformed: ") +
                     error.what());
  }
}

}  // namespace cubind::client
