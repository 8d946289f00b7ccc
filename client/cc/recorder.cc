#include "client/cc/recorder.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "client/cc/arguments.h"
#include "client/cc/cause.h"
#include "client/cc/dependency_file.h"
#include "client/cc/elf_symbols.h"
#include "client/cc/link_inputs.h"

namespace cubind::cc {
namespace {

constexpr size_t kShortDigestDigits = 12;

// One absent folder stands for all the paths below it.
std::string OutermostAbsent(std::string path) {
  if (Exists(path)) return path;
  while (FolderOf(path) != path && !Exists(FolderOf(path)))
    path = FolderOf(path);
  return path;
}

std::string Normal(const std::string& path) {
  return std::filesystem::path(path).lexically_normal();
}

std::string Absolute(const std::string& path) {
  std::error_code error;
  return std::filesystem::weakly_canonical(
      Resolved(".") / std::filesystem::path(path), error);
}

std::string Short(const Digest& digest) {
  return ToHex(digest).substr(0, kShortDigestDigits);
}

// nvcc puts a hash of the source's path in the names of internal symbols.
bool HasInternalName(std::string_view text) {
  return absl::StrContains(text, "_GLOBAL__N_") ||
         absl::StrContains(text, "_INTERNAL_") ||
         absl::StrContains(text, "__nv_static_");
}

// nvcc makes what is in an anonymous namespace global within its library. So
// only the hash keeps it apart from that of a copy in another folder.
bool MayClashWithCopy(std::string_view object) {
  const auto globals = GlobalSymbols(object);
  if (!globals) return true;
  bool has_internal_name = false;
  for (const GlobalSymbol& symbol : *globals) {
    const bool is_internal = HasInternalName(symbol.name);
    // Then two copies cannot be linked together, whatever their hashes are.
    if (symbol.is_strong && !is_internal) return false;
    has_internal_name |= is_internal;
  }
  return has_internal_name;
}

// Some are not even private to their library, such as a template's instance for
// a value of an enum. Two libraries would then share its static variables.
bool ExposesInternalName(std::string_view object) {
  const auto globals = GlobalSymbols(object);
  return globals && std::ranges::any_of(*globals, [](const auto& symbol) {
           return symbol.is_exposed && HasInternalName(symbol.name);
         });
}

// A program can look up such a name in all of nvcc's outputs but objects. A
// fatbin's compression hides the names.
bool DependsOnHashOfPath(std::string_view mode, std::string_view output) {
  if (mode == "o") return MayClashWithCopy(output);
  return mode == "fatbin" || HasInternalName(output);
}

}  // namespace

Words Recorder::CompilerCommand(const HostDriver& host) {
  // The compiler gets the flags that were keyed, even if a response file has
  // changed since.
  Words words = {command_.compiler};
  Append(words, command_.arguments);
  // gcc can take other branches than `gcc -E`, as after `#pragma GCC target`.
  // Its own list of files shows whether it read one more.
  if (!command_.is_nvcc && !host.is_clang && command_.dependency_file.empty())
    Append(words, own_dependencies_.emplace().flags());
  return words;
}

absl::Status Recorder::FindInputs(const HostDriver& host) {
  host_description_ = host.description;
  // These are keyed as they are spelled, so a path in one does not move with
  // its root.
  roots_.PinThoseIn(Pack(host.description) + Pack(RelevantVariables()));
  ASSIGN_OR_RETURN(const Toolchain tools,
                   FindToolchain(command_, host, roots_));
  ASSIGN_OR_RETURN(const Preprocessed unit,
                   Preprocess(command_, tools, roots_));
  ASSIGN_OR_RETURN(const Lookups lookups, FindLookups(command_, unit, roots_));
  for (const std::string& path : unit.files) {
    RETURN_IF_ERROR(AddInput(path));
    if (!Exists(path)) return Refusal(Cause::kInputChanged, path + " is gone");
    read_.insert(Normal(path));
  }
  RETURN_IF_ERROR(AddTools(tools));
  // A compiler can warn of a folder that is missing.
  for (const std::string& path : unit.search_folders)
    RETURN_IF_ERROR(AddInput(path));
  for (const std::string& path : lookups.included)
    RETURN_IF_ERROR(AddInput(OutermostAbsent(path)));
  if (command_.mode == "so") {
    ASSIGN_OR_RETURN(const Words paths, FindLinkInputs(command_, host, roots_));
    for (const std::string& path : paths)
      RETURN_IF_ERROR(AddInput(OutermostAbsent(path)));
  }
  RETURN_IF_ERROR(AddPrecompiledHeaders(lookups, host, tools, unit));
  return AddTestedPaths(lookups, tools, unit);
}

absl::Status Recorder::AddInput(const std::string& path) {
  inputs_.insert(roots_.Abstract(path));
  return files_.StateOf(path).status();
}

absl::Status Recorder::AddTools(const Toolchain& tools) {
  libraries_ = tools.libraries;
  for (const std::string& path : tools.files) {
    roots_.PinUnlessNvccsOwn(path);
    RETURN_IF_ERROR(AddInput(path));
  }
  return absl::OkStatus();
}

// gcc takes a precompiled header in place of the text if it fits the flags. So
// both are inputs. clang's also depend on the times of their headers.
absl::Status Recorder::AddPrecompiledHeaders(const Lookups& lookups,
                                             const HostDriver& host,
                                             const Toolchain& tools,
                                             const Preprocessed& unit) {
  bool has_any = false;
  for (const std::string& path : lookups.precompiled) {
    // CMake has the header include itself. gcc empties the old output first.
    if (command_.mode == "gch" && Absolute(path) == Absolute(command_.output))
      continue;
    RETURN_IF_ERROR(AddInput(OutermostAbsent(path)));
    if (!Exists(path)) continue;
    has_any = true;
    ASSIGN_OR_RETURN(const FileState* state, files_.StateOf(path));
    if (host.is_clang || command_.is_nvcc ||
        state->kind != FileState::Kind::kFile) {
      return Refusal(Cause::kPrecompiledHeader,
                     path + " is a precompiled header");
    }
  }
  if (!has_any) return absl::OkStatus();
  // One that is older than its text has other macros, and so the rest of the
  // unit may include other files.
  ASSIGN_OR_RETURN(const Preprocessed rest,
                   PreprocessAfterPrecompiledHeader(command_, tools, roots_));
  if (std::ranges::includes(unit.files, rest.files) &&
      std::ranges::includes(unit.includes, rest.includes) &&
      std::ranges::includes(unit.next_includes, rest.next_includes)) {
    return absl::OkStatus();
  }
  return Refusal(Cause::kPrecompiledHeader,
                 "a precompiled header differs from its text");
}

// A file that __has_include saw may have been removed since, which leaves no
// trace but the time of its folder.
absl::Status Recorder::AddTestedPaths(const Lookups& lookups,
                                      const Toolchain& tools,
                                      const Preprocessed& unit) {
  bool is_in_doubt = false;
  for (const std::string& tested : lookups.tested) {
    const std::string path = OutermostAbsent(tested);
    RETURN_IF_ERROR(AddInput(path));
    is_in_doubt |= !Exists(path) && HasChangedSince(FolderOf(path), start_);
  }
  if (!is_in_doubt) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Preprocessed again,
                   Preprocess(command_, tools, roots_));
  if (again == unit) return absl::OkStatus();
  return Refusal(Cause::kInputChanged, "a header moved during the build");
}

absl::StatusOr<std::vector<KeyedValue>> Recorder::Finish(
    const std::string& key, const Finished& compiler) {
  // A failure may be the machine's, such as a full disk.
  if (compiler.wait_status != 0)
    return Refusal(Cause::kCompilerFailed, "the compiler failed");
  const absl::StatusOr<Result> result = ReadResult(compiler);
  if (!result.ok()) {
    // A change during the build would be the better explanation.
    RETURN_IF_ERROR(files_.CheckUnchangedSince(start_));
    return result.status();
  }
  PinRootsOfOutput(*result);
  const Manifest manifest = {
      PathsToCheck(), {libraries_.begin(), libraries_.end()}, roots_.pins()};
  std::vector<KeyedValue> values(1);
  ASSIGN_OR_RETURN(values[0].key, NextKey(key, manifest, roots_, files_));
  RETURN_IF_ERROR(files_.CheckUnchangedSince(start_));
  ASSIGN_OR_RETURN(values[0].value, Encode(*result));
  // The manifest wakes the waiters, so it comes last.
  values.push_back({key, Encode(manifest)});
  return values;
}

// gcc lists a system header by its real path, and finds it by another. A hit
// checks where the other leads, so it need not look at the real one too.
Words Recorder::PathsToCheck() {
  std::set<std::string> paths = inputs_;
  for (const std::string& stored : inputs_) {
    const std::string path = roots_.Concrete(stored);
    const auto state = files_.StateOf(path);
    if (state.ok() && (*state)->kind == FileState::Kind::kFile)
      paths.erase(roots_.DescribeTarget(path, (*state)->real_path));
  }
  return {paths.begin(), paths.end()};
}

absl::StatusOr<Result> Recorder::ReadResult(const Finished& compiler) const {
  if (absl::StrContains(compiler.out + compiler.err, '\1'))
    return Refusal(Cause::kFile, "the diagnostics are not text");
  // The output's name is in no key.
  if (command_.mode == "so" && absl::StrContains(compiler.err, command_.output))
    return Refusal(Cause::kFile, "the linker's warning names the output");
  if (!HasChangedSince(command_.output, start_))
    return Refusal(Cause::kCompilerFailed, "the compiler wrote no output");
  Result result = {.out = roots_.AbstractAll(compiler.out),
                   .err = roots_.AbstractAll(compiler.err)};
  ASSIGN_OR_RETURN(result.output, ReadOutput(command_.output));
  if (own_dependencies_)
    RETURN_IF_ERROR(
        ReadCheckedPrerequisites(own_dependencies_->path()).status());
  if (!command_.dependency_file.empty()) {
    ASSIGN_OR_RETURN(result.prerequisites,
                     ReadCheckedPrerequisites(command_.dependency_file));
  }
  return result;
}

absl::StatusOr<Words> Recorder::ReadCheckedPrerequisites(
    const std::string& path) const {
  ASSIGN_OR_RETURN(Words files, ReadPrerequisites(path));
  for (std::string& file : files) {
    if (!read_.contains(Normal(file)))
      return Refusal(Cause::kUnknownInput, "only the compiler read " + file);
    file = roots_.Abstract(file);
  }
  return files;
}

void Recorder::PinRootsOfOutput(const Result& result) {
  const std::string& output = result.output;
  // clang names a lambda by its file, for one.
  roots_.PinThoseIn(output, Roots::kForOutput);
  // These have placeholders for all but odd mentions, as in "-L/folder".
  roots_.PinThoseIn(result.out + result.err, Roots::kForOutput);
  if (command_.records_paths) {
    roots_.PinAll(Roots::kForOutput);
    roots_.PinWorkingDirectory(Roots::kForOutput);
  }
  if (!command_.is_nvcc) return;
  const auto pin_source = [&](Roots::Reason reason) {
    roots_.PinRootOf(command_.source, reason);
    if (!command_.source.starts_with('/')) roots_.PinWorkingDirectory(reason);
  };
  if (command_.mode == "o" && ExposesInternalName(output)) {
    // This changes what a program computes, so a temporary source is no excuse.
    pin_source(Roots::kForInput);
    roots_.PinNameOf(command_.source);
  } else if (DependsOnHashOfPath(command_.mode, output)) {
    pin_source(Roots::kForOutput);
  }
}

std::map<std::string, std::string> Recorder::DescribeInputs() {
  std::map<std::string, std::string> inputs;
  for (const Flag& flag : command_.flags) {
    if (flag.role == Role::kSource) continue;
    const std::string spelled = absl::StrJoin(KeyedWords(flag, roots_), " ");
    inputs["flag " + roots_.Shorten(spelled)] = "given";
  }
  for (const std::string& variable : RelevantVariables()) {
    const size_t equals = variable.find('=');
    inputs["variable " + variable.substr(0, equals)] =
        variable.substr(equals + 1);
  }
  inputs["steps of the host compiler"] =
      Short(Sha256Of(Pack(host_description_)));
  for (const std::string& path : inputs_) {
    const auto state = files_.StateOf(roots_.Concrete(path));
    if (state.ok() && (*state)->kind == FileState::Kind::kFile)
      inputs["file " + Normal(roots_.Shorten(path))] = Short((*state)->digest);
  }
  for (const std::string& pin : roots_.pins())
    inputs["folder " + roots_.Shorten(pin)] = roots_.Concrete(pin);
  return inputs;
}

}  // namespace cubind::cc
