#include "client/cc/build.h"

#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "client/cc/dependency_file.h"
#include "client/cc/file_states.h"
#include "client/cc/lookups.h"
#include "client/cc/preprocess.h"
#include "client/cc/roots.h"
#include "client/cc/values.h"

namespace cubind::cc {
namespace {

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

// Learns a build's inputs while the compiler runs, and stores its result.
class Recorder {
 public:
  Recorder(const Command& command, client::Client& client)
      : command_(command), client_(client), roots_(command), files_(client) {}

  absl::Status FindInputs(const HostDriver& host) {
    ASSIGN_OR_RETURN(const Toolchain tools, FindToolchain(command_, host));
    ASSIGN_OR_RETURN(const Preprocessed unit,
                     Preprocess(command_, tools, roots_));
    ASSIGN_OR_RETURN(const Lookups lookups,
                     FindLookups(command_, unit, roots_));
    for (const std::string& path : unit.files) {
      RETURN_IF_ERROR(AddInput(path));
      if (!Exists(path)) return absl::AbortedError(path + " is gone");
      read_.insert(Normal(path));
    }
    for (const std::string& path : tools.files) {
      roots_.PinRootOf(path);
      RETURN_IF_ERROR(AddInput(path));
    }
    // A compiler can warn of a folder that is missing.
    for (const std::string& path : unit.search_folders)
      RETURN_IF_ERROR(AddInput(path));
    for (const std::string& path : lookups.included)
      RETURN_IF_ERROR(AddInput(OutermostAbsent(path)));
    for (const std::string& path : lookups.precompiled) {
      RETURN_IF_ERROR(AddInput(OutermostAbsent(path)));
      if (Exists(path))
        return absl::UnimplementedError(path + " is a precompiled header");
    }
    // A file that __has_include saw may have been removed since, which leaves
    // no trace but the time of its folder.
    bool is_in_doubt = false;
    for (const std::string& tested : lookups.tested) {
      const std::string path = OutermostAbsent(tested);
      RETURN_IF_ERROR(AddInput(path));
      is_in_doubt |= !Exists(path) && HasChangedSince(FolderOf(path), start_);
    }
    if (!is_in_doubt) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Preprocessed again,
                     Preprocess(command_, tools, roots_));
    return again == unit
               ? absl::OkStatus()
               : absl::AbortedError("a header moved during the build");
  }

  absl::Status Store(const std::string& key, const Finished& compiler) {
    // A failure may be the machine's, such as a full disk.
    if (compiler.wait_status != 0)
      return absl::UnknownError("the compiler failed");
    ASSIGN_OR_RETURN(const Result result, ReadResult(compiler));
    RETURN_IF_ERROR(files_.CheckUnchangedSince(start_));
    PinRootsOfOutput(result.output);
    const Manifest manifest = {{inputs_.begin(), inputs_.end()}, roots_.pins()};
    ASSIGN_OR_RETURN(const std::string result_key,
                     NextKey(key, manifest, roots_, files_));
    // The manifest wakes the waiters, so it comes last.
    RETURN_IF_ERROR(Put(result_key, Encode(result)));
    return Put(key, Encode(manifest));
  }

 private:
  absl::Status AddInput(const std::string& path) {
    inputs_.insert(roots_.Abstract(path));
    return files_.StateOf(path).status();
  }

  absl::StatusOr<Result> ReadResult(const Finished& compiler) const {
    if (absl::StrContains(compiler.out + compiler.err, '\1'))
      return absl::UnimplementedError("the diagnostics are not text");
    Result result = {.out = roots_.AbstractAll(compiler.out),
                     .err = roots_.AbstractAll(compiler.err)};
    ASSIGN_OR_RETURN(result.output, ReadFile(command_.output));
    if (command_.dependency_file.empty()) return result;
    ASSIGN_OR_RETURN(const std::string text,
                     ReadFile(command_.dependency_file));
    ASSIGN_OR_RETURN(result.prerequisites, ParsePrerequisites(text));
    for (std::string& path : result.prerequisites) {
      if (!read_.contains(Normal(path)))
        return absl::AbortedError("only the compiler read " + path);
      path = roots_.Abstract(path);
    }
    return result;
  }

  void PinRootsOfOutput(const std::string& output) {
    // clang names a lambda by its file, for one.
    roots_.PinThoseIn(output);
    if (command_.records_paths) {
      roots_.PinAll();
      roots_.PinWorkingDirectory();
    }
    // nvcc puts a hash of the source's path in the names of internal symbols.
    // They are private to an object, but a program can look them up in the
    // other outputs. A fatbin's compression hides them.
    if (command_.is_nvcc && command_.mode != "o" &&
        (command_.mode == "fatbin" ||
         absl::StrContains(output, "_GLOBAL__N_") ||
         absl::StrContains(output, "_INTERNAL_") ||
         absl::StrContains(output, "__nv_static_"))) {
      roots_.PinRootOf(command_.source);
      if (!command_.source.starts_with('/')) roots_.PinWorkingDirectory();
    }
  }

  absl::Status Put(const std::string& key, const std::string& value) {
    const auto stored = client_.Store(key, value);
    return stored.ok() ? absl::OkStatus()
                       : absl::UnavailableError(stored.status().message());
  }

  const Command& command_;
  client::Client& client_;
  const absl::Time start_ = NextFileTime();
  Roots roots_;
  FileStates files_;
  std::set<std::string> inputs_;
  std::set<std::string> read_;
};

}  // namespace

absl::StatusOr<Built> BuildAndStore(const Command& command,
                                    const HostDriver& host,
                                    client::Client& client,
                                    const std::string& key,
                                    client::Claim claim) {
  std::optional<client::Claim> held(std::move(claim));
  Recorder recorder(command, client);
  // The compiler gets the flags that were keyed, even if a response file has
  // changed since.
  Words words = {command.compiler};
  Append(words, command.arguments);
  ASSIGN_OR_RETURN(Child child, Child::Start(words, WithoutFlagVariables()));
  Built built = {.stored = recorder.FindInputs(host)};
  // Nobody should wait for a result that will not be stored.
  if (!built.stored.ok()) held.reset();
  ASSIGN_OR_RETURN(built.compiler, child.Wait());
  if (built.stored.ok()) built.stored = recorder.Store(key, built.compiler);
  return built;
}

}  // namespace cubind::cc
