#include "base/cubin.h"

#include <elf.h>

#include <algorithm>
#include <array>

#include "base/elf.h"

namespace cubind {
namespace {

// A section of this type is a list of attributes; `cuobjdump -elf` prints them.
constexpr Elf64_Word kInfoSection = SHT_LOPROC;
constexpr uint8_t kSizedFormat = 4;         // EIFMT_SVAL: a payload follows.
constexpr uint8_t kMaxThreads = 0x05;       // EIATTR_MAX_THREADS
constexpr uint8_t kRequiredThreads = 0x10;  // EIATTR_REQNTID
constexpr uint8_t kStackSize = 0x12;        // EIATTR_MIN_STACK_SIZE
constexpr uint8_t kRegisterCount = 0x2f;    // EIATTR_REGCOUNT
constexpr uint8_t kApiVersion = 0x37;  // EIATTR_CUDA_API_VERSION: 130 is 13.0.
// EIATTR_KPARAM_INFO, and its form for kernels with over 4 KiB of parameters.
constexpr uint8_t kParameter = 0x17;
constexpr uint8_t kLargeParameter = 0x45;
constexpr std::string_view kKernelPrefix = ".nv.info.";
constexpr uint32_t kUnboundedStack = UINT32_MAX;

struct AttributeHeader {
  uint8_t format;
  uint8_t name;
  uint16_t size;
};

struct FunctionAttribute {
  uint32_t symbol;
  uint32_t value;
};

// A kernel's numbers include those of its callees, so they are the largest.
void ReadAttributes(const Elf::Section& section, Cubin& cubin) {
  uint64_t offset = 0;
  size_t parameters = 0;
  while (const auto header = ReadAt<AttributeHeader>(section.bytes, offset)) {
    offset += sizeof(AttributeHeader);
    if (header->format != kSizedFormat) continue;
    const auto payload = ReadAt<FunctionAttribute>(section.bytes, offset)
                             .value_or(FunctionAttribute());
    if (header->name == kRegisterCount) {
      cubin.registers = std::max(cubin.registers, payload.value);
    } else if (header->name == kStackSize && payload.value != kUnboundedStack) {
      cubin.local_bytes = std::max(cubin.local_bytes, payload.value);
    } else if (header->name == kApiVersion) {
      const int tenths = ReadAt<uint16_t>(section.bytes, offset).value_or(0);
      cubin.cuda_version = tenths / 10 * 1000 + tenths % 10 * 10;
    } else if (header->name == kMaxThreads ||
               header->name == kRequiredThreads) {
      const auto extents =
          ReadAt<std::array<uint32_t, 3>>(section.bytes, offset);
      if (extents && section.name.starts_with(kKernelPrefix)) {
        cubin.block_bounds.emplace(
            section.name.substr(kKernelPrefix.size()),
            BlockBound{*extents, header->name == kRequiredThreads});
      }
    }
    parameters += header->name == kParameter || header->name == kLargeParameter;
    offset += header->size;
  }
  if (parameters > 0 && section.name.starts_with(kKernelPrefix)) {
    cubin.parameter_counts.emplace(section.name.substr(kKernelPrefix.size()),
                                   parameters);
  }
}

}  // namespace

Cubin ReadCubin(std::string_view image) {
  const Elf elf = ReadElf(image);
  if (elf.defect != nullptr) return {elf.defect};
  if (elf.machine != EM_CUDA) return {"an ELF file that is not for a GPU"};
  Cubin cubin;
  for (const Elf::Section& section : elf.sections) {
    if (section.type == kInfoSection) ReadAttributes(section, cubin);
  }
  if (cubin.registers == 0) return {"an ELF file without a kernel"};
  return cubin;
}

}  // namespace cubind
