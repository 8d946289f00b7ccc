#include "cache/remote/test_server.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/exec_array.h"
#include "base/file.h"
#include "gtest/gtest.h"

namespace cubind::remote {

TestServer::TestServer() {
  for (int tries = 0; !TryToStart(); ++tries) CHECK_LT(tries, 20);
}

TestServer::~TestServer() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

// It cannot choose a port itself, so one that is taken costs another try.
bool TestServer::TryToStart() {
  absl::BitGen random;
  address_ = {"127.0.0.1", std::to_string(absl::Uniform(random, 10000, 32000))};
  const std::string log = testing::TempDir() + "/valkey-" + address_.port;
  std::remove(log.c_str());
  const std::vector<std::string> command = {"external/conda/bin/valkey-server",
                                            "--bind",
                                            address_.host,
                                            "--port",
                                            address_.port,
                                            "--save",
                                            "",
                                            "--logfile",
                                            log};
  CHECK_EQ(posix_spawn(&pid_, command[0].c_str(), nullptr, nullptr,
                       ExecArray(command).data(), environ),
           0);
  while (waitpid(pid_, nullptr, WNOHANG) == 0) {
    if (absl::StrContains(ReadFile(log).value_or(""), "Ready to accept"))
      return true;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return false;
}

Options TestServer::options() const {
  return {.endpoint = {{address_}}, .timeout = absl::Minutes(1)};
}

}  // namespace cubind::remote
