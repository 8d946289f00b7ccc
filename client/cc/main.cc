// `cubind cc COMPILER ARGUMENT...`, which builds each unit once. It is a
// program of its own because it needs OpenSSL, which `cubind` does not link.
// docs/reference/builds.md has its rules.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "absl/status/statusor.h"
#include "base/posix_file.h"
#include "client/cc/build.h"
#include "client/cc/process.h"
#include "client/cc/reporter.h"
#include "client/cc/words.h"

namespace cubind::cc {
namespace {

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
  cubind::cc::Reporter reporter(words);
  const auto finished = cubind::cc::FindOrBuild(words, reporter);
  // Nothing is buffered, and a hit need not wait for libraries to clean up.
  if (finished.ok()) _exit(cubind::cc::EndLike(*finished));
  reporter.NoteUnchanged(finished.status());
  std::signal(SIGCHLD, inherited);
  execvp(argv[1], argv + 1);
  const int error = errno;
  std::fprintf(stderr, "cubind: cannot run %s: %s\n", argv[1],
               std::strerror(error));
  return error == ENOENT ? 127 : 126;  // As in a shell.
}
