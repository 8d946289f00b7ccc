#ifndef CUBIND_CACHE_REMOTE_ENDPOINT_H_
#define CUBIND_CACHE_REMOTE_ENDPOINT_H_

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace cubind::remote {

struct Address {
  // "HOST:PORT" or "[IPV6]:PORT". An empty `default_port` makes the port
  // required. The host may come out empty.
  static std::optional<Address> Parse(std::string_view text,
                                      std::string_view default_port = "");

  std::string ToString() const;

  auto operator<=>(const Address&) const = default;

  std::string host;
  std::string port;
};

// Where a shared tier is. proto/config.proto has the URL's forms.
struct Endpoint {
  enum class Kind { kValkey, kS3, kDirectory };

  // An error does not repeat the URL, which may hold a password.
  static absl::StatusOr<Endpoint> Parse(std::string_view url);

  // As a URL without the user and the password.
  std::string ToString() const;

  // One server, some nodes of a cluster, or the Sentinels of `master_name`.
  std::vector<Address> addresses;
  std::string master_name;
  bool uses_tls = false;
  std::string user;
  std::string password;
  int database = 0;

  // The members above are for Valkey, and those below for the other kinds.
  Kind kind = Kind::kValkey;
  std::string bucket;
  // A directory's absolute path, or a prefix without a slash at either end.
  std::string path;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_ENDPOINT_H_
