#include "server/config/access_config.h"

#include <grp.h>
#include <openssl/pem.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "server/failure.h"

namespace cubind {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 4096;

absl::Status Invalid(std::string_view why) {
  return absl::InvalidArgumentError(why);
}

absl::StatusOr<std::string> UserSubject(const std::string& user) {
  if (user == "*") return subject::kEveryUser;
  if (uid_t uid; absl::SimpleAtoi(user, &uid)) return subject::User(uid);
  const passwd* found = getpwnam(user.c_str());
  if (found == nullptr) return Invalid("there is no user " + Quoted(user));
  return subject::User(found->pw_uid);
}

absl::StatusOr<std::string> GroupSubject(const std::string& name) {
  if (gid_t gid; absl::SimpleAtoi(name, &gid)) return subject::Group(gid);
  const group* found = getgrnam(name.c_str());
  if (found == nullptr) return Invalid("there is no group " + Quoted(name));
  return subject::Group(found->gr_gid);
}

absl::StatusOr<std::string> TokenSubject(const fs::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  const std::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (token.size() >= kMinTokenBytes && token.size() <= kMaxTokenBytes &&
      std::ranges::all_of(token, absl::ascii_isgraph)) {
    return subject::Token(token);
  }
  return AtPath(
      file, Invalid(absl::StrCat("a token is one word of ", kMinTokenBytes,
                                 " to ", kMaxTokenBytes, " ASCII characters")));
}

absl::StatusOr<std::string> SubjectOf(const v1::Grant& grant,
                                      const v1::Tls& tls,
                                      const fs::path& folder) {
  if (grant.has_user()) return UserSubject(grant.user());
  if (grant.has_group()) return GroupSubject(grant.group());
  if (grant.has_token_file()) return TokenSubject(folder / grant.token_file());
  if (grant.anonymous()) return subject::kAnonymous;
  if (grant.certificate().empty()) {
    return Invalid("give a user, group, token_file, certificate or anonymous");
  }
  if (tls.client_ca_file().empty()) {
    return Invalid("a certificate needs tls.client_ca_file");
  }
  return subject::Certificate(grant.certificate());
}

absl::StatusOr<Grant> ReadGrant(const v1::Grant& given, const v1::Tls& tls,
                                const fs::path& folder) {
  Grant grant = {.tenant = given.tenant()};
  ASSIGN_OR_RETURN(grant.subject, SubjectOf(given, tls, folder));
  if (!given.has_role()) return grant;
  const auto* name = std::ranges::find(kRoleNames, given.role());
  if (name == std::end(kRoleNames)) {
    return Invalid(Quoted(given.role()) +
                   " is not none, read, compile or administer");
  }
  grant.role = static_cast<Role>(name - kRoleNames);
  return grant;
}

// Null unless the text has such an object, with no passphrase.
template <auto kRead, auto kFree>
auto ParsePem(std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  char no_passphrase[] = "";  // Or OpenSSL asks the terminal.
  auto* object = kRead(input.get(), nullptr, nullptr, no_passphrase);
  return std::shared_ptr<std::remove_pointer_t<decltype(object)>>(object,
                                                                  kFree);
}

// gRPC would say only that it cannot start.
absl::Status Check(const TlsKeys& keys, bool has_client_ca) {
  const auto parse_certificate = ParsePem<PEM_read_bio_X509, X509_free>;
  const auto certificate = parse_certificate(keys.certificate);
  const auto key = ParsePem<PEM_read_bio_PrivateKey, EVP_PKEY_free>(keys.key);
  if (!certificate) return Invalid("certificate_file has no PEM certificate");
  if (!key) return Invalid("key_file has no PEM key without a passphrase");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return Invalid("key_file is not the key of certificate_file");
  }
  if (has_client_ca && !parse_certificate(keys.client_ca)) {
    return Invalid("client_ca_file has no PEM certificate");
  }
  return absl::OkStatus();
}

absl::StatusOr<TlsKeys> ReadKeys(const v1::Tls& tls, const fs::path& folder) {
  if (tls.certificate_file().empty() || tls.key_file().empty()) {
    return Invalid("give a certificate_file and a key_file");
  }
  TlsKeys keys;
  ASSIGN_OR_RETURN(keys.certificate, ReadFile(folder / tls.certificate_file()));
  ASSIGN_OR_RETURN(keys.key, ReadFile(folder / tls.key_file()));
  const bool has_client_ca = !tls.client_ca_file().empty();
  if (has_client_ca) {
    ASSIGN_OR_RETURN(keys.client_ca, ReadFile(folder / tls.client_ca_file()));
  }
  RETURN_IF_ERROR(Check(keys, has_client_ca));
  return keys;
}

}  // namespace

absl::StatusOr<AccessPolicy> ReadAccessPolicy(const v1::Config& config,
                                              const fs::path& folder,
                                              std::vector<fs::path>& secrets) {
  AccessPolicy policy = {
      .owner = geteuid(),
      .allows_open_network =
          config.listen_beyond_loopback_without_authentication()};
  for (const v1::Grant& given : config.grant()) {
    const absl::StatusOr<Grant> grant = ReadGrant(given, config.tls(), folder);
    if (!grant.ok()) {
      return Invalid(absl::StrCat("grant ", policy.grants.size() + 1, ": ",
                                  grant.status().message()));
    }
    policy.grants.push_back(*grant);
    if (given.has_token_file()) secrets.push_back(folder / given.token_file());
  }
  if (!config.has_tls()) return policy;

  const absl::StatusOr<TlsKeys> keys = ReadKeys(config.tls(), folder);
  if (!keys.ok())
    return Invalid(absl::StrCat("tls: ", keys.status().message()));
  if (policy.grants.empty() && !policy.allows_open_network) {
    return Invalid("tls: nobody could connect; add a grant");
  }
  policy.tls = *keys;
  secrets.push_back(folder / config.tls().key_file());
  return policy;
}

}  // namespace cubind
