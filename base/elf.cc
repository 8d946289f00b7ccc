#include "base/elf.h"

#include <elf.h>

namespace cubind {
namespace {

// A GPU's other types, such as shared memory, may have only a size.
bool OccupiesFile(const Elf64_Shdr& section) {
  return section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS &&
         section.sh_type <= SHT_LOPROC;
}

absl::Status Truncated() { return absl::DataLossError("a truncated ELF file"); }

}  // namespace

absl::StatusOr<Elf> ReadElf(std::string_view image) {
  if (image.empty()) return absl::DataLossError("no output");
  if (!image.starts_with(std::string_view(ELFMAG).substr(0, image.size()))) {
    return absl::DataLossError("output that is not an ELF file");
  }
  const auto header = ReadAt<Elf64_Ehdr>(image, 0);
  if (!header ||
      !Holds(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr))) {
    return Truncated();
  }
  Elf elf = {.machine = header->e_machine};
  for (size_t i = 0; i < header->e_shnum; ++i) {
    const auto section =
        ReadAt<Elf64_Shdr>(image, header->e_shoff + i * sizeof(Elf64_Shdr));
    if (!section) return Truncated();
    if (!OccupiesFile(*section)) continue;
    if (!Holds(image, section->sh_offset, section->sh_size)) return Truncated();
    elf.sections.push_back(
        {section->sh_type, image.substr(section->sh_offset, section->sh_size)});
  }
  // The table comes last, and is zeros if the file was sized but not filled.
  if (elf.sections.empty()) return Truncated();
  return elf;
}

}  // namespace cubind
