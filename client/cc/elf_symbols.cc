#include "client/cc/elf_symbols.h"

#include <elf.h>

#include <cstdint>
#include <cstring>

namespace cubind::cc {
namespace {

// Reads one element of the table that starts at offset `table`.
template <typename T>
std::optional<T> Element(std::string_view bytes, uint64_t table,
                         uint64_t index) {
  if (table > bytes.size() || index >= (bytes.size() - table) / sizeof(T))
    return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + table + index * sizeof(T), sizeof(T));
  return value;
}

// `sections` is the offset of the table of sections.
std::optional<std::vector<GlobalSymbol>> GlobalsIn(std::string_view object,
                                                   uint64_t sections,
                                                   const Elf64_Shdr& symbols) {
  const auto strings = Element<Elf64_Shdr>(object, sections, symbols.sh_link);
  if (!strings) return std::nullopt;
  std::vector<GlobalSymbol> globals;
  // The local symbols come first, and `sh_info` counts them.
  for (uint64_t i = symbols.sh_info; i < symbols.sh_size / sizeof(Elf64_Sym);
       ++i) {
    const auto symbol = Element<Elf64_Sym>(object, symbols.sh_offset, i);
    if (!symbol || !Element<char>(object, strings->sh_offset, symbol->st_name))
      return std::nullopt;
    if (symbol->st_shndx == SHN_UNDEF) continue;
    const auto home =
        symbol->st_shndx < SHN_LORESERVE
            ? Element<Elf64_Shdr>(object, sections, symbol->st_shndx)
            : std::nullopt;
    // A link merges common symbols, which have no section, and groups.
    const bool is_strong = ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
                           home && (home->sh_flags & SHF_GROUP) == 0;
    const bool is_constant =
        home && (home->sh_flags & (SHF_WRITE | SHF_EXECINSTR)) == 0;
    const std::string_view rest =
        object.substr(strings->sh_offset + symbol->st_name);
    const std::string_view name = rest.substr(0, rest.find('\0'));
    // typeid compares types by their names, which are in the _ZTS symbols.
    const bool is_exposed =
        name.starts_with("_ZTS") ||
        (!is_constant && ELF64_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT);
    if (!is_constant || is_strong || is_exposed)
      globals.push_back({name, is_strong, is_exposed});
  }
  return globals;
}

}  // namespace

std::optional<std::vector<GlobalSymbol>> GlobalSymbols(
    std::string_view object) {
  const auto header = Element<Elf64_Ehdr>(object, 0, 0);
  if (!header || !object.starts_with(ELFMAG) ||
      header->e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  const auto section = [&](uint64_t index) {
    return Element<Elf64_Shdr>(object, header->e_shoff, index);
  };
  const auto first = section(0);
  if (!first) return std::nullopt;
  // A count that is too large for the header is in the first section.
  const uint64_t count =
      header->e_shnum != 0 ? header->e_shnum : first->sh_size;
  for (uint64_t i = 0; i < count; ++i) {
    const auto symbols = section(i);
    if (!symbols) break;
    if (symbols->sh_type == SHT_SYMTAB)
      return GlobalsIn(object, header->e_shoff, *symbols);
  }
  return std::nullopt;
}

}  // namespace cubind::cc
