#include "cache/remote/endpoint.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"

namespace cubind::remote {
namespace {

constexpr auto npos = std::string_view::npos;
// S3 allows 1,024 bytes for the prefix and an object's name together.
constexpr size_t kMaxPrefixBytes = 900;

absl::Status Invalid(std::string_view why) {
  return absl::InvalidArgumentError(why);
}

absl::StatusOr<std::string> PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t at; (at = text.find('%')) != npos; text.remove_prefix(at + 3)) {
    std::string byte;
    if (!absl::HexStringToBytes(text.substr(at + 1, 2), &byte) ||
        byte.empty()) {
      return Invalid("write a % in the URL's user or password as %25");
    }
    absl::StrAppend(&decoded, text.substr(0, at), byte);
  }
  return decoded.append(text);
}

absl::Status ParseUser(std::string_view text, Endpoint& endpoint) {
  // A lone word is the password, as it is for valkey-cli.
  if (const size_t colon = text.find(':'); colon != npos) {
    ASSIGN_OR_RETURN(endpoint.user, PercentDecoded(text.substr(0, colon)));
    text.remove_prefix(colon + 1);
  }
  ASSIGN_OR_RETURN(endpoint.password, PercentDecoded(text));
  return absl::OkStatus();
}

absl::Status ParsePath(std::string_view path, bool has_sentinels,
                       Endpoint& endpoint) {
  std::vector<std::string> steps = absl::StrSplit(path, '/', absl::SkipEmpty());
  if (has_sentinels) {
    if (steps.empty()) return Invalid("the URL must end in /MASTER_NAME");
    endpoint.master_name = steps.front();
    steps.erase(steps.begin());
  }
  if (steps.empty() ||
      (steps.size() == 1 && absl::SimpleAtoi(steps[0], &endpoint.database) &&
       endpoint.database >= 0)) {
    return absl::OkStatus();
  }
  return Invalid("the URL may end only in a database's number");
}

// `text` is "BUCKET" or "BUCKET/PREFIX".
absl::StatusOr<Endpoint> ParseS3(std::string_view text) {
  const std::string_view bucket = text.substr(0, text.find('/'));
  const auto fits_a_bucket = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (bucket.empty() || !absl::ascii_isalnum(bucket.front()) ||
      !std::ranges::all_of(bucket, fits_a_bucket)) {
    return Invalid(
        "the URL must be s3://BUCKET/PREFIX; the server goes in "
        "AWS_ENDPOINT_URL, and credentials in AWS's variables or files");
  }
  if (text.find_first_of("?#") != npos) {
    return Invalid(
        "the URL takes no query; the AWS_ variables have the options");
  }
  const std::vector<std::string_view> steps =
      absl::StrSplit(text.substr(bucket.size()), '/', absl::SkipEmpty());
  // HTTP's clients and proxies would resolve such steps, and leave the prefix.
  const auto is_dots = [](auto step) { return step == "." || step == ".."; };
  if (std::ranges::any_of(steps, is_dots) ||
      std::ranges::any_of(text, absl::ascii_iscntrl)) {
    return Invalid("the prefix may have no . or .., and no control character");
  }
  if (text.size() - bucket.size() > kMaxPrefixBytes) {
    return Invalid(absl::StrCat("the prefix may have at most ", kMaxPrefixBytes,
                                " bytes"));
  }
  return Endpoint{.kind = Endpoint::Kind::kS3,
                  .bucket = std::string(bucket),
                  .path = absl::StrJoin(steps, "/")};
}

absl::StatusOr<Endpoint> ParseDirectory(std::string_view path) {
  if (!path.starts_with('/')) {
    return Invalid("the path must be absolute, as in file:///mnt/cubind");
  }
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return Endpoint{.kind = Endpoint::Kind::kDirectory,
                  .path = std::string(path)};
}

}  // namespace

std::optional<Address> Address::Parse(std::string_view text,
                                      std::string_view default_port) {
  std::string_view port = default_port;
  if (const size_t colon = text.rfind(':');
      colon != npos && !text.ends_with(']')) {
    port = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  const std::string_view host =
      absl::StripSuffix(absl::StripPrefix(text, "["), "]");
  uint32_t number = 0;
  if (!absl::SimpleAtoi(port, &number) || number == 0 || number > UINT16_MAX ||
      !std::ranges::all_of(host, absl::ascii_isgraph)) {
    return std::nullopt;
  }
  return Address{std::string(host), absl::StrCat(number)};
}

std::string Address::ToString() const {
  return host.find(':') == npos ? absl::StrCat(host, ":", port)
                                : absl::StrCat("[", host, "]:", port);
}

absl::StatusOr<Endpoint> Endpoint::Parse(std::string_view url) {
  url = absl::StripAsciiWhitespace(url);
  const size_t scheme_end = url.find("://");
  const std::string lower = absl::AsciiStrToLower(url.substr(0, scheme_end));
  std::string_view scheme = lower;
  if (scheme_end != npos && (scheme == "s3" || scheme == "file")) {
    url.remove_prefix(scheme_end + 3);
    return scheme == "s3" ? ParseS3(url) : ParseDirectory(url);
  }
  const bool has_sentinels = absl::ConsumeSuffix(&scheme, "+sentinel");
  Endpoint endpoint = {.uses_tls = scheme == "rediss" || scheme == "valkeys"};
  if (scheme_end == npos ||
      !(endpoint.uses_tls || scheme == "redis" || scheme == "valkey")) {
    return Invalid(
        "the URL must start with redis://, rediss://, redis+sentinel://, "
        "s3:// or file://");
  }
  url.remove_prefix(scheme_end + 3);
  // The last '@' counts, since people paste passwords without escaping them.
  if (const size_t at = url.rfind('@'); at != npos) {
    RETURN_IF_ERROR(ParseUser(url.substr(0, at), endpoint));
    url.remove_prefix(at + 1);
  }
  if (url.find_first_of("?#") != npos) {
    return Invalid("the URL takes no query; the configuration has the options");
  }
  const std::string_view hosts = url.substr(0, url.find('/'));
  for (const std::string_view host : absl::StrSplit(hosts, ',')) {
    const std::optional<Address> address = Address::Parse(
        absl::StripAsciiWhitespace(host), has_sentinels ? "26379" : "6379");
    if (!address || address->host.empty()) {
      return Invalid("each host of the URL must be HOST or HOST:PORT");
    }
    endpoint.addresses.push_back(*address);
  }
  RETURN_IF_ERROR(ParsePath(url.substr(hosts.size()), has_sentinels, endpoint));
  return endpoint;
}

std::string Endpoint::ToString() const {
  if (kind == Kind::kDirectory) return "file://" + path;
  if (kind == Kind::kS3) {
    return absl::StrCat("s3://", bucket, path.empty() ? "" : "/", path);
  }
  const auto format = [](std::string* out, const Address& address) {
    *out += address.ToString();
  };
  return absl::StrCat(uses_tls ? "rediss" : "redis",
                      master_name.empty() ? "" : "+sentinel", "://",
                      absl::StrJoin(addresses, ",", format),
                      master_name.empty() ? "" : "/", master_name,
                      database == 0 ? "" : absl::StrCat("/", database));
}

}  // namespace cubind::remote
