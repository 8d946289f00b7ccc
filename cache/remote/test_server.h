#ifndef CUBIND_CACHE_REMOTE_TEST_SERVER_H_
#define CUBIND_CACHE_REMOTE_TEST_SERVER_H_

#include <sys/types.h>

#include <filesystem>

#include "cache/remote/options.h"

namespace cubind::remote {

// A valkey-server on loopback, for as long as this lives.
class TestServer {
 public:
  TestServer();
  ~TestServer();

  // With a timeout that no busy machine reaches.
  Options options() const;

 private:
  bool TryToStart();

  Address address_;
  pid_t pid_ = 0;
};

// For a tier in that directory, with a timeout that no busy machine reaches.
inline Options DirectoryOptions(const std::filesystem::path& path) {
  return {.endpoint = {.kind = Endpoint::Kind::kDirectory, .path = path},
          .timeout = absl::Minutes(1)};
}

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_TEST_SERVER_H_
