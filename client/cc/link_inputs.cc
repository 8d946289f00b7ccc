#include "client/cc/link_inputs.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/cause.h"
#include "client/cc/file_states.h"
#include "client/cc/process.h"

namespace cubind::cc {
namespace {

absl::StatusOr<Finished> LinkEmptyUnit(const Command& command) {
  Words words = EmptyUnitCommand(command);
  for (const std::string& folder : command.library_folders)
    words.push_back("-L" + folder);
  // -pedantic warns of an empty unit. With -v, gcc's collect2 says which linker
  // it runs.
  Append(words, {"-w", "-Wl,-v,--verbose"});
  return Ask(words);
}

bool RanLinkerOf(const HostDriver& host, const Finished& link) {
  if (!link.out.starts_with("GNU ld ")) return false;
  if (host.is_clang) return true;
  const Words lines = absl::StrSplit(link.err, '\n');
  return std::ranges::any_of(lines, [&](const std::string& line) {
    return Resolved(line.substr(0, line.find(' '))) == Resolved(host.linker);
  });
}

absl::Status CheckLinkedFile(const std::string& path, Roots& roots) {
  constexpr size_t kTypeOffset = offsetof(Elf64_Ehdr, e_type);
  ASSIGN_OR_RETURN(std::string text, ReadFileStart(path, kTypeOffset + 1));
  const bool is_elf = text.starts_with(ELFMAG);
  if (is_elf && text.back() == ET_DYN) return absl::OkStatus();
  // A thin archive only names its members, and the log does not list them.
  if (text.starts_with("!<thin>\n"))
    return Refusal(Cause::kUnknownInput, path + " is a thin archive");
  ASSIGN_OR_RETURN(text, ReadFile(path));
  // The linker would run the compiler again, for the members that it needs.
  if (absl::StrContains(text, ".gnu.lto_"))
    return Refusal(Cause::kUnknownInput, path + " was built with -flto");
  const bool is_script = !is_elf && !text.starts_with("!<arch>\n");
  if (is_script) roots.PinThoseIn(text);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Words> FindLinkInputs(const Command& command,
                                     const HostDriver& host, Roots& roots) {
  ASSIGN_OR_RETURN(const Finished link, LinkEmptyUnit(command));
  if (!RanLinkerOf(host, link))
    return Refusal(Cause::kCompiler, "the linker is not GNU's ld");
  // ld looks for the libraries that others need only under certain flags, and
  // then it depends on the unit which it looks for.
  if (absl::StrContains(link.out, " needed by "))
    return Refusal(Cause::kUnknownInput, "the linker follows dependencies");
  Words paths = host.linker_plugins;
  for (std::string_view line : absl::StrSplit(link.out, '\n')) {
    const bool is_attempt = absl::ConsumePrefix(&line, "attempt to open ");
    if ((is_attempt && absl::ConsumeSuffix(&line, " failed")) ||
        absl::ConsumePrefix(&line, "cannot find script file ")) {
      paths.emplace_back(line);
    } else if ((is_attempt && absl::ConsumeSuffix(&line, " succeeded")) ||
               absl::ConsumePrefix(&line, "opened script file ")) {
      const std::string path(line);
      // The driver has removed the empty unit's object.
      if (path.ends_with(".o") && !Exists(path)) continue;
      RETURN_IF_ERROR(CheckLinkedFile(path, roots));
      paths.push_back(path);
    }
  }
  return paths;
}

}  // namespace cubind::cc
