#ifndef CUBIND_SERVER_CONFIG_SERVERS_CONFIG_H_
#define CUBIND_SERVER_CONFIG_SERVERS_CONFIG_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/config.pb.h"
#include "server/config/settings.h"

namespace cubind {

// Reads the settings for the servers that the daemon calls. Each comes from its
// variable, or else from its field, and an error names whichever it was.
class ServersReader {
 public:
  // A field's relative path starts from `folder`. The files that no worker may
  // see are added to `secrets`.
  ServersReader(const Invocation& invocation, std::filesystem::path folder,
                std::vector<std::filesystem::path>& secrets)
      : invocation_(invocation),
        folder_(std::move(folder)),
        secrets_(secrets) {}

  absl::StatusOr<std::optional<remote::Options>> ReadRemote(
      const v1::Remote& config);
  absl::StatusOr<std::optional<UpstreamOptions>> ReadUpstream(
      const v1::Upstream& config);

 private:
  struct Setting {
    // Puts the source in front of an error.
    absl::Status WithSource(const absl::Status& status) const;

    std::string source;
    std::string value;  // Empty if it is not set.
    std::filesystem::path folder;
  };

  // By default the variable is named after the field: "remote.key_file" gives
  // CUBIND_REMOTE_KEY_FILE.
  Setting Get(std::string_view field, std::string_view value,
              std::string variable = "") const;
  // Replaces the setting's value, a path, with that file's contents.
  absl::StatusOr<Setting> Open(Setting file, bool is_secret = true);

  absl::Status ReadSecrets(const v1::Remote& config, remote::Options& options);
  absl::Status ReadS3(const v1::Remote& config, remote::Options& options);
  absl::StatusOr<remote::TlsOptions> ReadTls(const std::string& prefix,
                                             const v1::TlsClient& config);

  const Invocation& invocation_;
  const std::filesystem::path folder_;
  std::vector<std::filesystem::path>& secrets_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_CONFIG_SERVERS_CONFIG_H_
