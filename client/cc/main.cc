// `cubind cc COMPILER ARGUMENT...`, which builds each unit once. It is a
// program of its own because it needs OpenSSL, which `cubind` does not link.
// docs/reference/builds.md has its rules.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/posix_file.h"
#include "base/status_macros.h"
#include "client/cc/build.h"
#include "client/cc/command.h"
#include "client/cc/digest_cache.h"
#include "client/cc/file_states.h"
#include "client/cc/host_driver.h"
#include "client/cc/process.h"
#include "client/cc/result.h"
#include "client/cc/roots.h"
#include "client/cc/values.h"
#include "client/library/calls/client.h"
#include "client/library/discovery/settings.h"

namespace cubind::cc {
namespace {

// A path of manifests grows only when a unit's list of inputs changes.
constexpr int kMaxManifests = 32;

// The standard streams are the compiler's, so causes go to a file.
void Log(const Words& words, std::string_view outcome,
         const absl::Status& cause = absl::OkStatus()) {
  const std::string path = Variable("CUBIND_CC_LOG");
  if (path.empty()) return;
  if (const auto log = OpenFile(path, O_WRONLY | O_CREAT | O_APPEND);
      log.ok()) {
    WriteFully(log->get(), absl::StrCat(outcome, "\t", cause.message(), "\t",
                                        absl::StrJoin(words, " "), "\n"));
  }
}

// After a failure, the command is still to be run.
absl::StatusOr<Finished> FindOrBuild(const Words& words) {
  ASSIGN_OR_RETURN(const Command command, ParseCommand(words));
  ASSIGN_OR_RETURN(const HostDriver host,
                   DescribeHostDriver(command, SearchPathOf(command)));
  auto settings = client::ResolveSettings({});
  if (!settings.ok())
    return absl::InvalidArgumentError(settings.status().message());
  const DigestCache digests(FolderOf(settings->state_dir));
  client::Client client(*std::move(settings));
  const Roots roots(command);
  FileStates files(digests);
  ASSIGN_OR_RETURN(std::string key, CommandKey(command, host, roots, files));
  for (int i = 0; i < kMaxManifests; ++i) {
    auto answer = client.FindOrClaim(key);
    if (!answer.ok()) return absl::UnavailableError(answer.status().message());
    if (auto* claim = std::get_if<client::Claim>(&*answer)) {
      ASSIGN_OR_RETURN(Built built,
                       BuildAndStore(command, host, digests, client, key,
                                     std::move(*claim)));
      Log(words, built.stored.ok() ? "stored" : "built", built.stored);
      return std::move(built.compiler);
    }
    ASSIGN_OR_RETURN(auto value, Decode(std::get<std::string>(*answer)));
    if (auto* result = std::get_if<Result>(&value)) {
      ASSIGN_OR_RETURN(Finished hit,
                       Deliver(std::move(*result), command, roots));
      Log(words, "hit");
      return hit;
    }
    ASSIGN_OR_RETURN(key,
                     NextKey(key, std::get<Manifest>(value), roots, files));
  }
  return absl::ResourceExhaustedError("the unit has too many manifests");
}

int EndLike(const Finished& compiler) {
  WriteFully(STDOUT_FILENO, compiler.out);
  WriteFully(STDERR_FILENO, compiler.err);
  if (WIFEXITED(compiler.wait_status)) return WEXITSTATUS(compiler.wait_status);
  const int signal = WTERMSIG(compiler.wait_status);
  const rlimit no_core = {};  // Our core would overwrite the compiler's.
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  return 128 + signal;
}

}  // namespace
}  // namespace cubind::cc

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("cubind: a compiler is required; see `cubind help cc`\n",
               stderr);
    return 2;
  }
  const cubind::cc::Words words(argv + 1, argv + argc);
  // If SIGCHLD were ignored, the compiler's status would be lost.
  const auto inherited = std::signal(SIGCHLD, SIG_DFL);
  const auto finished = cubind::cc::FindOrBuild(words);
  if (finished.ok()) return cubind::cc::EndLike(*finished);
  cubind::cc::Log(words, "unchanged", finished.status());
  std::signal(SIGCHLD, inherited);
  execvp(argv[1], argv + 1);
  const int error = errno;
  std::fprintf(stderr, "cubind: cannot run %s: %s\n", argv[1],
               std::strerror(error));
  return error == ENOENT ? 127 : 126;  // As in a shell.
}
