#include "compiler/assembler/cubin.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/status/status.h"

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

bool Holds(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

template <typename T>
std::optional<T> ReadAt(std::string_view bytes, uint64_t offset) {
  if (!Holds(bytes, offset, sizeof(T))) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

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

// Sections of the other types, such as shared memory, may have only a size.
bool OccupiesFile(const Elf64_Shdr& section) {
  return section.sh_type != SHT_NOBITS && section.sh_type <= kInfoSection;
}

}  // namespace

absl::StatusOr<ResourceUsage> InspectCubin(std::string_view image) {
  if (image.empty()) return absl::DataLossError("no output");
  if (!image.starts_with(std::string_view(ELFMAG).substr(0, image.size()))) {
    return absl::DataLossError("output that is not an ELF file");
  }
  const auto truncated = [] {
    return absl::DataLossError("a truncated ELF file");
  };
  const auto header = ReadAt<Elf64_Ehdr>(image, 0);
  if (!header ||
      !Holds(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr))) {
    return truncated();
  }
  if (header->e_machine != EM_CUDA) {
    return absl::DataLossError("an ELF file that is not for a GPU");
  }

  ResourceUsage usage;
  for (size_t i = 0; i < header->e_shnum; ++i) {
    const auto section =
        ReadAt<Elf64_Shdr>(image, header->e_shoff + i * sizeof(Elf64_Shdr));
    if (!section) return truncated();
    if (!OccupiesFile(*section)) continue;
    if (!Holds(image, section->sh_offset, section->sh_size)) return truncated();
    if (section->sh_type == kInfoSection) {
      ReadAttributes(image.substr(section->sh_offset, section->sh_size), usage);
    }
  }
  if (usage.registers == 0) {
    return absl::DataLossError("an ELF file without a kernel");
  }
  return usage;
}

}  // namespace cubind
