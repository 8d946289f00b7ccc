#include "client/cc/link_inputs.h"

#include <algorithm>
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
  // With -v, gcc's collect2 says which linker it runs.
  words.emplace_back("-Wl,-v,--verbose");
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
  ASSIGN_OR_RETURN(const std::string start, ReadFileStart(path, 8));
  // A thin archive only names its members, and the log does not list them.
  if (start == "!<thin>\n")
    return Refusal(Cause::kUnknownInput, path + " is a thin archive");
  if (start == "!<arch>\n" || start.starts_with("\177ELF"))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string script, ReadFile(path));
  roots.PinThoseIn(script);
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
