#include "compiler/assembler/cubin.h"

#include <elf.h>

#include <algorithm>

#include "absl/status/status.h"
#include "base/elf.h"
#include "base/status_macros.h"

namespace cubind {
namespace {

// A section of this type is a list of attributes; `cuobjdump -elf` prints them.
constexpr Elf64_Word kInfoSection = SHT_LOPROC;
constexpr uint8_t kSizedFormat = 4;       // EIFMT_SVAL: a payload follows.
constexpr uint8_t kStackSize = 0x12;      // EIATTR_MIN_STACK_SIZE
constexpr uint8_t kRegisterCount = 0x2f;  // EIATTR_REGCOUNT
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

// The kernel's numbers include those of its callees, so they are the largest.
void ReadAttributes(std::string_view section, ResourceUsage& usage) {
  uint64_t offset = 0;
  while (const auto header = ReadAt<AttributeHeader>(section, offset)) {
    offset += sizeof(AttributeHeader);
    if (header->format != kSizedFormat) continue;
    const auto payload = ReadAt<FunctionAttribute>(section, offset);
    offset += header->size;
    if (!payload) continue;
    if (header->name == kRegisterCount) {
      usage.registers = std::max(usage.registers, payload->value);
    } else if (header->name == kStackSize &&
               payload->value != kUnboundedStack) {
      usage.local_bytes = std::max(usage.local_bytes, payload->value);
    }
  }
}

}  // namespace

absl::StatusOr<ResourceUsage> InspectCubin(std::string_view image) {
  ASSIGN_OR_RETURN(const Elf elf, ReadElf(image));
  if (elf.machine != EM_CUDA) {
    return absl::DataLossError("an ELF file that is not for a GPU");
  }
  ResourceUsage usage;
  for (const Elf::Section& section : elf.sections) {
    if (section.type == kInfoSection) ReadAttributes(section.bytes, usage);
  }
  if (usage.registers == 0) {
    return absl::DataLossError("an ELF file without a kernel");
  }
  return usage;
}

}  // namespace cubind
