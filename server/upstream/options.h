#ifndef CUBIND_SERVER_UPSTREAM_OPTIONS_H_
#define CUBIND_SERVER_UPSTREAM_OPTIONS_H_

#include <string>

#include "cache/remote/options.h"

namespace cubind {

struct UpstreamOptions {
  std::string address;
  std::string token;  // Empty for none.
  remote::TlsOptions tls;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_UPSTREAM_OPTIONS_H_
