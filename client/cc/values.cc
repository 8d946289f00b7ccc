#include "client/cc/values.h"

#include <filesystem>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/cc/process.h"
#include "proto/build_values.h"

namespace cubind::cc {
namespace {

std::string KeyOf(const Words& parts) {
  return absl::StrCat(kBuildKeyPrefix, "1 ", ToHex(Sha256Of(Pack(parts))));
}

}  // namespace

std::string Encode(const Manifest& manifest) {
  return Pack({Pack(manifest.paths), Pack(manifest.pins)});
}

std::string Encode(const Result& result) {
  return absl::StrCat(kBuildResultPrefix,
                      Pack({result.output, result.out, result.err,
                            Pack(result.prerequisites)}));
}

absl::StatusOr<std::variant<Manifest, Result>> Decode(std::string_view value) {
  const bool is_result = absl::ConsumePrefix(&value, kBuildResultPrefix);
  ASSIGN_OR_RETURN(Words parts, Unpack(value));
  if (parts.size() != (is_result ? 4 : 2))
    return absl::DataLossError("a stored value is of no known kind");
  ASSIGN_OR_RETURN(Words last, Unpack(parts.back()));
  if (is_result) {
    return Result{std::move(parts[0]), std::move(parts[1]), std::move(parts[2]),
                  std::move(last)};
  }
  ASSIGN_OR_RETURN(Words paths, Unpack(parts[0]));
  return Manifest{std::move(paths), std::move(last)};
}

absl::StatusOr<std::string> CommandKey(const Command& command,
                                       const HostDriver& host,
                                       const Roots& roots, FileStates& files) {
  Words flags;
  for (const Flag& flag : command.flags) {
    const bool is_path =
        flag.role == Role::kSource || flag.role == Role::kIncludeFolder;
    flags.push_back(Pack(is_path ? Words{flag.name, roots.Abstract(flag.value)}
                                 : flag.words));
  }
  const char* dependencies = command.dependency_file.empty() ? "none"
                             : command.lists_system_headers  ? "all"
                                                             : "user";
  ASSIGN_OR_RETURN(const std::string source, files.StateOf(command.source));
  return KeyOf({command.compiler, Pack(host.programs), Pack(host.description),
                Pack(flags), dependencies, Pack(RelevantVariables()), source});
}

absl::StatusOr<std::string> NextKey(const std::string& key,
                                    const Manifest& manifest,
                                    const Roots& roots, FileStates& files) {
  Words parts = {key, Encode(manifest)};
  // A compiler can tell where a link leads, and which paths are one file.
  std::map<std::string, size_t> numbers;
  for (const std::string& stored : manifest.paths) {
    const std::string path = roots.Concrete(stored);
    ASSIGN_OR_RETURN(parts.emplace_back(), files.StateOf(path));
    if (parts.back() == "none") continue;
    const std::string real = Resolved(path);
    parts.push_back(
        absl::StrCat(numbers.emplace(real, parts.size()).first->second));
    std::error_code error;
    if (real !=
        std::filesystem::absolute(path, error).lexically_normal().native())
      parts.push_back(roots.Abstract(real));
  }
  for (const std::string& pin : manifest.pins)
    parts.push_back(roots.Concrete(pin));
  return KeyOf(parts);
}

}  // namespace cubind::cc
