#include "client/launch/descriptor.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cubind::client {
namespace {

struct ElementType {
  std::string_view name;
  int bits;
  CUtensorMapDataType copied_as;
};

constexpr ElementType kElementTypes[] = {
    {"i1", 1, CU_TENSOR_MAP_DATA_TYPE_UINT8},
    {"i8", 8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
    {"u8", 8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
    {"fp8e4nv", 8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
    {"fp8e5", 8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
    {"i16", 16, CU_TENSOR_MAP_DATA_TYPE_UINT16},
    {"u16", 16, CU_TENSOR_MAP_DATA_TYPE_UINT16},
    {"i32", 32, CU_TENSOR_MAP_DATA_TYPE_INT32},
    {"u32", 32, CU_TENSOR_MAP_DATA_TYPE_UINT32},
    {"i64", 64, CU_TENSOR_MAP_DATA_TYPE_INT64},
    {"u64", 64, CU_TENSOR_MAP_DATA_TYPE_UINT64},
    {"fp16", 16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16},
    {"bf16", 16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16},
    {"fp32", 32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32},
    {"fp64", 64, CU_TENSOR_MAP_DATA_TYPE_FLOAT64}};

// cuTensorMapEncodeTiled's limits. Triton passes the extents as 32-bit
// integers.
constexpr int64_t kTmaAlignment = 16;
constexpr int64_t kMaxExtent = INT32_MAX;
constexpr int64_t kStrideLimit = int64_t{1} << 40;
constexpr int64_t kMaxBox = 256;

const ElementType* FindElement(std::string_view name) {
  const auto* type = std::ranges::find(kElementTypes, name, &ElementType::name);
  return type == std::end(kElementTypes) ? nullptr : type;
}

Status BadDescriptor(const std::string& why) {
  return {CUBIND_ERROR_INVALID_ARGUMENT, "a descriptor's " + why};
}

Status CheckAxis(const Descriptor& tensor, size_t axis, int64_t bytes) {
  const auto entry = [&](const char* name, const std::vector<int64_t>& values) {
    return name + ("[" + std::to_string(axis)) + "] is " +
           std::to_string(values[axis]) + ", but must ";
  };
  const int64_t stride = tensor.strides[axis];
  const int64_t block = tensor.block[axis];
  if (tensor.shape[axis] < 1 || tensor.shape[axis] > kMaxExtent) {
    return BadDescriptor(entry("shape", tensor.shape) +
                         "be from 1 to 2^31 - 1");
  }
  if (block < 1 || block > kMaxExtent ||
      !std::has_single_bit<uint64_t>(block)) {
    return BadDescriptor(entry("block", tensor.block) + "be a power of two");
  }
  if (axis + 1 < tensor.shape.size()) {
    if (stride >= 0 && stride < kStrideLimit / bytes &&
        stride * bytes % kTmaAlignment == 0) {
      return {};
    }
    return BadDescriptor(
        entry("strides", tensor.strides) +
        "come to a multiple of 16 bytes, from 0 to below 2^40");
  }
  if (stride != 1) {
    return BadDescriptor(entry("strides", tensor.strides) +
                         "be 1: the last dimension is contiguous");
  }
  if (block * bytes >= kTmaAlignment) return {};
  return BadDescriptor(entry("block", tensor.block) +
                       "come to at least 16 bytes");
}

// For a tensor that is small and not dense, drivers set a bit that makes
// Blackwell fault now and then. NVIDIA's release notes for driver 595.71.05 say
// to clear it. The layout is Blackwell's, so this goes by the device. Triton
// goes by the driver, up to CUDA 13.1, but later ones are reported to fault
// too.
void WorkAroundSmallTensorFault(const Driver& driver, const Descriptor& tensor,
                                CUtensorMap& map) {
  constexpr double kSmallBytes = 128 << 10;
  constexpr uint64_t kBit85 = uint64_t{1} << 21;  // In the second word.
  double last = 0;  // The largest tensors would overflow an integer.
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    last += static_cast<double>(tensor.shape[axis] - 1) *
            static_cast<double>(tensor.strides[axis]);
  }
  if (last * BitsOf(tensor.element) / 8 + 1 >= kSmallBytes) return;
  const int major =
      driver.Attribute(driver.Device(-1).value_or(0),
                       CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  if (major >= 10 && major <= 12) map.opaque[1] &= ~kBit85;
}

}  // namespace

int BitsOf(std::string_view element) {
  const ElementType* type = FindElement(element);
  return type != nullptr ? type->bits : 0;
}

StatusOr<Descriptor> Descriptor::Create(const void* base, std::string element,
                                        Extents shape, Extents strides,
                                        Extents block) {
  if (shape.empty() || shape.size() > kMaxRank) {
    return BadDescriptor("rank is " + std::to_string(shape.size()) +
                         ", but must be from 1 to 5");
  }
  const int bytes = BitsOf(element) / 8;
  if (bytes == 0) {
    return BadDescriptor(
        "element is '" + element +
        "', but must be a type such as fp16, bf16, fp8e4nv, i32 or u8");
  }
  if (base == nullptr ||
      reinterpret_cast<uintptr_t>(base) % kTmaAlignment != 0) {
    return BadDescriptor("base must be an address that is aligned to 16 bytes");
  }
  Descriptor tensor = {base,
                       std::move(element),
                       {shape.begin(), shape.end()},
                       {strides.begin(), strides.end()},
                       {block.begin(), block.end()}};
  tensor.type = "tensordesc<" + tensor.element;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    RETURN_IF_ERROR(CheckAxis(tensor, axis, bytes));
    tensor.type += (axis == 0 ? '[' : ',') + std::to_string(block[axis]);
  }
  tensor.type += "]>";
  return tensor;
}

StatusOr<TensorMapFormat> Descriptor::PlainFormat(
    uint32_t swizzle_bytes) const {
  // In the order of CUtensorMapSwizzle.
  constexpr uint32_t kSwizzles[] = {0, 32, 64, 128};
  const auto* swizzle = std::ranges::find(kSwizzles, swizzle_bytes);
  if (swizzle == std::end(kSwizzles)) {
    return BadDescriptor("swizzle must be 0, 32, 64 or 128 bytes");
  }
  if (std::ranges::max(block) > kMaxBox) {
    return BadDescriptor("block may have no extent above 256 in a tensor map");
  }
  if (swizzle_bytes != 0 &&
      block.back() * BitsOf(element) / 8 > swizzle_bytes) {
    return BadDescriptor(
        "block may have no rows that are longer than its swizzle");
  }
  return TensorMapFormat{FindElement(element)->copied_as,
                         static_cast<CUtensorMapSwizzle>(swizzle - kSwizzles),
                         {block.begin(), block.end()}};
}

Status Descriptor::Encode(const Driver& driver, const TensorMapFormat& format,
                          CUtensorMap& map) const {
  // The driver counts from the innermost axis, whose stride it leaves out.
  const size_t rank = shape.size();
  cuuint64_t extents[kMaxRank] = {};
  cuuint64_t byte_strides[kMaxRank + 1] = {};
  cuuint32_t box[kMaxRank] = {};
  const cuuint32_t steps[kMaxRank] = {1, 1, 1, 1, 1};
  const int bytes = BitsOf(element) / 8;
  for (size_t i = 0; i < rank; ++i) {
    extents[i] = shape[rank - 1 - i];
    byte_strides[i] = strides[rank - 1 - i] * bytes;
    box[i] = format.box[rank - 1 - i];
  }
  if (format.pads_fp4) extents[0] *= 2;
  RETURN_IF_ERROR(driver.Check(
      driver.TensorMapEncodeTiled(
          &map, format.type, rank, const_cast<void*>(base), extents,
          byte_strides + 1, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
          format.swizzle, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
          pads_with_nan ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                        : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
      "encoding a tensor map"));
  WorkAroundSmallTensorFault(driver, *this, map);
  return {};
}

}  // namespace cubind::client
