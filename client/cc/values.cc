#include "client/cc/values.h"

#include <cstdint>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/compression.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/cc/arguments.h"
#include "client/cc/process.h"
#include "proto/build_values.h"

namespace cubind::cc {
namespace {

// Tells a result from a manifest.
constexpr std::string_view kResultPrefix = "cubind cc result\n";
constexpr int kQuickestCompression = 1;

// In each folder of its path, glibc's loader searched these until 2.37.
constexpr std::string_view kOldLoaderSubfolders =
    "tls x86_64 haswell xeon_phi avx512_1";

// Hashes parts as they come, since a manifest has thousands.
class KeyHasher {
 public:
  KeyHasher& Add(std::string_view part) {
    hash_.Update(absl::StrCat(part.size(), ":")).Update(part);
    return *this;
  }

  std::string Finish() {
    return absl::StrCat(kBuildKeyPrefix, "1 ", ToHex(hash_.Finish()));
  }

 private:
  Sha256 hash_;
};

std::string ContentOf(const FileState& state) {
  std::string content(1, static_cast<char>(state.kind));
  if (state.kind == FileState::Kind::kFile) content += AsBytes(state.digest);
  return content;
}

// Each environment has an LD_LIBRARY_PATH of its own. Only its folders that
// offer one of the compiler's libraries make a difference.
absl::StatusOr<Words> LibrariesOnPath(const Words& names, FileStates& files) {
  Words found;
  const std::string search_path = Variable("LD_LIBRARY_PATH");
  if (search_path.empty()) return found;
  Words places = SplitWords(kOldLoaderSubfolders);
  for (const std::string& name : names) {
    for (const char* level : {"2", "3", "4"})
      places.push_back(absl::StrCat("glibc-hwcaps/x86-64-v", level, "/", name));
  }
  Append(places, names);
  for (const std::string_view folder :
       absl::StrSplit(search_path, absl::ByAnyChar(":;"))) {
    // The loader expands $ORIGIN and the like.
    if (absl::StrContains(folder, '$')) found.emplace_back(folder);
    for (const std::string& name : places) {
      const std::string path =
          absl::StrCat(folder.empty() ? "." : folder, "/", name);
      ASSIGN_OR_RETURN(const FileState* state, files.StateOf(path));
      if (state->kind != FileState::Kind::kAbsent)
        Append(found, {state->real_path, ContentOf(*state)});
    }
  }
  return found;
}

}  // namespace

std::string Encode(const Manifest& manifest) {
  return Pack(
      {Pack(manifest.paths), Pack(manifest.libraries), Pack(manifest.pins)});
}

absl::StatusOr<std::string> Encode(const Result& result) {
  ASSIGN_OR_RETURN(std::string output,
                   Compress(result.output, kQuickestCompression));
  return absl::StrCat(kResultPrefix,
                      Pack({std::move(output), result.out, result.err,
                            Pack(result.prerequisites)}));
}

absl::StatusOr<std::variant<Manifest, Result>> Decode(std::string_view value) {
  const bool is_result = absl::ConsumePrefix(&value, kResultPrefix);
  ASSIGN_OR_RETURN(Words parts, Unpack(value));
  if (parts.size() != (is_result ? 4 : 3))
    return absl::DataLossError("a stored value is of no known kind");
  if (is_result) {
    Result result = {.out = std::move(parts[1]), .err = std::move(parts[2])};
    ASSIGN_OR_RETURN(result.output, Decompress(parts[0], kMaxOutputBytes));
    ASSIGN_OR_RETURN(result.prerequisites, Unpack(parts[3]));
    return result;
  }
  Manifest manifest;
  ASSIGN_OR_RETURN(manifest.paths, Unpack(parts[0]));
  ASSIGN_OR_RETURN(manifest.libraries, Unpack(parts[1]));
  ASSIGN_OR_RETURN(manifest.pins, Unpack(parts[2]));
  return manifest;
}

Words KeyedWords(const Flag& flag, const Roots& roots) {
  if (!NamesRoot(flag.role)) return flag.words;
  return {flag.name, roots.Abstract(flag.value)};
}

absl::StatusOr<std::string> CommandKey(const Command& command,
                                       const HostDriver& host,
                                       const Roots& roots, FileStates& files) {
  Words flags;
  for (const Flag& flag : command.flags)
    flags.push_back(Pack(KeyedWords(flag, roots)));
  const char* dependencies = command.dependency_file.empty() ? "none"
                             : command.lists_system_headers  ? "all"
                                                             : "user";
  ASSIGN_OR_RETURN(const FileState* source, files.StateOf(command.source));
  return KeyHasher()
      .Add(roots.Abstract(command.compiler))
      .Add(Pack(host.programs))
      .Add(Pack(host.description))
      .Add(Pack(flags))
      .Add(dependencies)
      .Add(Pack(RelevantVariables()))
      .Add(ContentOf(*source))
      .Finish();
}

absl::StatusOr<std::string> NextKey(const std::string& key,
                                    const Manifest& manifest,
                                    const Roots& roots, FileStates& files) {
  KeyHasher hasher;
  hasher.Add(key).Add(absl::StrCat(manifest.paths.size()));
  // A compiler can tell where a link leads, and which paths are one file.
  std::map<std::pair<uint64_t, uint64_t>, size_t> numbers;
  for (const std::string& stored : manifest.paths) {
    const std::string path = roots.Concrete(stored);
    ASSIGN_OR_RETURN(const FileState* state, files.StateOf(path));
    hasher.Add(stored).Add(ContentOf(*state));
    if (state->kind == FileState::Kind::kAbsent) continue;
    const std::pair inode(state->stamp.device, state->stamp.inode);
    hasher.Add(
        absl::StrCat(numbers.emplace(inode, numbers.size()).first->second, " ",
                     roots.DescribeTarget(path, state->real_path)));
  }
  ASSIGN_OR_RETURN(const Words libraries,
                   LibrariesOnPath(manifest.libraries, files));
  hasher.Add(Pack(manifest.libraries)).Add(Pack(libraries));
  for (const std::string& pin : manifest.pins)
    hasher.Add(pin).Add(roots.Concrete(pin));
  return hasher.Finish();
}

std::string PartKey(std::string_view part) {
  return KeyHasher().Add("part").Add(part).Finish();
}

std::string KeyAfterLoss(const std::string& key) {
  return KeyHasher().Add("lost").Add(key).Finish();
}

}  // namespace cubind::cc
