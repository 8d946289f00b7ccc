#include "server/config/servers_config.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/on_off.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/units.h"
#include "server/config/settings_file.h"

namespace cubind {
namespace {

// These leave `setting` as it is if `text` is empty.
absl::Status SetDuration(std::string_view text, absl::Duration most,
                         absl::Duration& setting) {
  if (text.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(setting, ParseDuration(text));
  if (setting > absl::ZeroDuration() && setting <= most)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the value must be more than zero, and at most " +
      absl::FormatDuration(most));
}

absl::Status SetSwitch(std::string_view text, bool& setting) {
  if (text.empty()) return absl::OkStatus();
  const std::optional<bool> is_on = ParseOnOff(text);
  if (!is_on)
    return absl::InvalidArgumentError(Quoted(text) + " is not 1 or 0");
  setting = *is_on;
  return absl::OkStatus();
}

absl::Status SetSecret(std::string_view what, std::string_view text,
                       std::string& setting) {
  if (text.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(setting, ParseSecret(what, text));
  return absl::OkStatus();
}

}  // namespace

absl::Status ServersReader::Setting::WithSource(
    const absl::Status& status) const {
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat(source, ": ", status.message()));
}

ServersReader::Setting ServersReader::Get(std::string_view field,
                                          std::string_view value,
                                          std::string variable) const {
  if (variable.empty()) {
    variable = "CUBIND_" + absl::AsciiStrToUpper(field);
    std::ranges::replace(variable, '.', '_');
  }
  const auto found = invocation_.variables.find(variable);
  if (found != invocation_.variables.end()) return {variable, found->second};
  return {absl::StrCat(invocation_.config_file, ": ", field),
          std::string(value), folder_};
}

absl::StatusOr<ServersReader::Setting> ServersReader::Open(Setting file,
                                                           bool is_secret) {
  if (file.value.empty()) return file;
  const std::filesystem::path path = file.folder / file.value;
  // A daemon that a client starts does not keep the client's directory.
  if (path.is_relative()) {
    return file.WithSource(absl::InvalidArgumentError(
        Quoted(file.value) + " is not an absolute path"));
  }
  const absl::StatusOr<std::string> contents = ReadSettingsFile(path);
  RETURN_IF_ERROR(file.WithSource(contents.status()));
  if (StripBomAndNewlines(*contents).empty())
    return file.WithSource(
        absl::InvalidArgumentError(path.native() + " is empty"));
  if (is_secret) secrets_.push_back(path);
  file.value = *contents;
  return file;
}

absl::StatusOr<std::optional<remote::Options>> ServersReader::ReadRemote(
    const v1::Remote& config) {
  const Setting url = Get("remote.url", config.url(), "CUBIND_REMOTE");
  if (url.value.empty()) return std::nullopt;
  const auto endpoint = remote::Endpoint::Parse(url.value);
  RETURN_IF_ERROR(url.WithSource(endpoint.status()));
  remote::Options options = {*endpoint};
  if (!endpoint->password.empty() && !url.folder.empty()) {
    secrets_.emplace_back(std::filesystem::absolute(invocation_.config_file));
  }
  RETURN_IF_ERROR(ReadSecrets(config, options));
  ASSIGN_OR_RETURN(options.tls, ReadTls("remote.tls.", config.tls()));
  using Kind = remote::Endpoint::Kind;
  if (endpoint->kind != Kind::kValkey) {
    options.timeout = remote::kObjectStoreTimeout;
  }
  if (endpoint->kind == Kind::kS3) {
    RETURN_IF_ERROR(ReadS3(config, options));
  } else if (!endpoint->uses_tls &&
             !(options.tls.authorities + options.tls.key).empty()) {
    return url.WithSource(absl::InvalidArgumentError(
        "there are files for TLS, so the URL must start with rediss"));
  }

  options.is_read_only = config.read_only();
  const Setting read_only = Get("remote.read_only", "");
  RETURN_IF_ERROR(
      read_only.WithSource(SetSwitch(read_only.value, options.is_read_only)));
  options.prefetches = !config.has_prefetch() || config.prefetch();
  const Setting prefetch = Get("remote.prefetch", "");
  RETURN_IF_ERROR(
      prefetch.WithSource(SetSwitch(prefetch.value, options.prefetches)));
  const Setting timeout = Get("remote.timeout", config.timeout());
  RETURN_IF_ERROR(timeout.WithSource(
      SetDuration(timeout.value, absl::Hours(1), options.timeout)));
  const Setting lifetime =
      Get("remote.entry_lifetime", config.entry_lifetime());
  RETURN_IF_ERROR(lifetime.WithSource(SetDuration(
      lifetime.value, absl::InfiniteDuration(), options.entry_lifetime)));
  return options;
}

absl::Status ServersReader::ReadSecrets(const v1::Remote& config,
                                        remote::Options& options) {
  ASSIGN_OR_RETURN(const Setting password,
                   Open(Get("remote.password_file", config.password_file())));
  if (!password.value.empty())
    options.endpoint.password = StripBomAndNewlines(password.value);
  ASSIGN_OR_RETURN(const Setting sentinels,
                   Open(Get("remote.sentinel_password_file",
                            config.sentinel_password_file())));
  options.sentinel_password = StripBomAndNewlines(sentinels.value);
  Setting key = Get("remote.key", "");
  if (key.value.empty()) {
    ASSIGN_OR_RETURN(key, Open(Get("remote.key_file", config.key_file())));
  }
  return key.WithSource(SetSecret("a key", key.value, options.signing_key));
}

absl::Status ServersReader::ReadS3(const v1::Remote& config,
                                   remote::Options& options) {
  if (!options.tls.key.empty() || !options.tls.server_name.empty()) {
    return Get("remote.url", "", "CUBIND_REMOTE")
        .WithSource(absl::InvalidArgumentError(
            "of the settings for TLS, S3 takes only the authorities' file"));
  }
  const auto variable = [&](const char* name) { return Get("", "", name); };
  // The SDK reads neither of these variables itself.
  Setting file = Get("remote.tls.ca_file", config.tls().ca_file());
  for (const char* name : {"AWS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (file.value.empty()) file = variable(name);
  }
  if (!file.value.empty())
    options.s3.authorities_file = file.folder / file.value;

  for (const char* name : {"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
                           "AWS_WEB_IDENTITY_TOKEN_FILE",
                           "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"}) {
    if (const std::string path = variable(name).value; !path.empty()) {
      secrets_.push_back(std::filesystem::absolute(path));
    }
  }
  if (const std::string home = variable("HOME").value; !home.empty()) {
    secrets_.push_back(std::filesystem::absolute(home) / ".aws");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<UpstreamOptions>> ServersReader::ReadUpstream(
    const v1::Upstream& config) {
  const Setting given =
      Get("upstream.address", config.address(), "CUBIND_UPSTREAM");
  if (given.value.empty()) return std::nullopt;
  const auto address =
      remote::Address::Parse(absl::StripAsciiWhitespace(given.value));
  if (!address || address->host.empty() ||
      address->host.find('/') != std::string::npos) {
    return given.WithSource(
        absl::InvalidArgumentError(Quoted(given.value) + " is not HOST:PORT"));
  }
  UpstreamOptions options = {address->ToString()};
  ASSIGN_OR_RETURN(const Setting token,
                   Open(Get("upstream.token_file", config.token_file())));
  RETURN_IF_ERROR(
      token.WithSource(SetSecret("a token", token.value, options.token)));
  ASSIGN_OR_RETURN(options.tls, ReadTls("upstream.tls.", config.tls()));
  return options;
}

absl::StatusOr<remote::TlsOptions> ServersReader::ReadTls(
    const std::string& prefix, const v1::TlsClient& config) {
  ASSIGN_OR_RETURN(
      const Setting authorities,
      Open(Get(prefix + "ca_file", config.ca_file()), /*is_secret=*/false));
  ASSIGN_OR_RETURN(
      const Setting certificate,
      Open(Get(prefix + "certificate_file", config.certificate_file()),
           /*is_secret=*/false));
  ASSIGN_OR_RETURN(const Setting key,
                   Open(Get(prefix + "key_file", config.key_file())));
  if (!authorities.value.empty()) {
    RETURN_IF_ERROR(authorities.WithSource(
        CheckCertificate("the file", authorities.value)));
  }
  if (!certificate.value.empty() || !key.value.empty()) {
    const Setting& given = key.value.empty() ? certificate : key;
    RETURN_IF_ERROR(
        given.WithSource(CheckKeyPair(certificate.value, key.value)));
  }
  return remote::TlsOptions{
      authorities.value, certificate.value, key.value,
      Get(prefix + "server_name", config.server_name()).value};
}

}  // namespace cubind
