#include "client/library/discovery/settings.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "base/on_off.h"
#include "client/library/support/paths.h"
#include "client/library/support/threads.h"

namespace cubind::client {
namespace {

// An automounter may need a moment, however short the ping timeout is.
constexpr Milliseconds kShortestPathTimeout{3000};

// This ignores TMPDIR and XDG_RUNTIME_DIR, because they differ between one
// user's jobs on a node, and are removed when the job or the login ends.
StatusOr<std::string> UserDirectory() {
  ASSIGN_OR_RETURN(const std::string base,
                   RealPath(Variable("CUBIND_RUNTIME_DIR", "/tmp")));
  return base + "/cubind-" + std::to_string(geteuid());
}

std::string DefaultCacheDirectory(const std::string& xdg,
                                  const std::string& home,
                                  const std::string& user_dir) {
  // The XDG specification says to ignore a relative path.
  if (xdg.starts_with('/') && IsWritableOrCreatable(xdg + "/cubind")) {
    return xdg + "/cubind";
  }
  if (home.starts_with('/') && access(home.c_str(), F_OK) == 0 &&
      IsWritableOrCreatable(home + "/.cache/cubind")) {
    return home + "/.cache/cubind";
  }
  return user_dir + "/cache";
}

// The cache may be on a network file system that has stalled, where even
// resolving its path blocks. A job must not hang for that.
StatusOr<std::string> CacheDirectory(const Config& config,
                                     const std::string& user_dir,
                                     Milliseconds timeout) {
  const std::string named = config.cache_dir.empty()
                                ? Variable("CUBIND_CACHE_DIR")
                                : config.cache_dir;
  const auto resolve = [named, user_dir, xdg = Variable("XDG_CACHE_HOME"),
                        home = Variable("HOME")] {
    return RealPath(named.empty() ? DefaultCacheDirectory(xdg, home, user_dir)
                                  : named);
  };
  if (auto path =
          RunWithTimeout(resolve, std::max(timeout, kShortestPathTimeout)))
    return *std::move(path);
  RETURN_IF_ERROR(Deadline::CheckThisThread());
  return Status(CUBIND_ERROR_FROZEN,
                "the file system of " +
                    (named.empty() ? "the default cache" : named) +
                    " does not answer");
}

StatusOr<bool> IsStrict() {
  if (ForbidsBuilds()) return true;
  const std::string text = Variable("CUBIND_STRICT", "0");
  if (const std::optional<bool> is_on = ParseOnOff(text)) return *is_on;
  return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                "CUBIND_STRICT must be 1, 0 or all, not '" + text + "'");
}

StatusOr<std::optional<uid_t>> TrustedServer() {
  const std::string text = Variable("CUBIND_DAEMON_UID");
  if (text.empty()) return std::optional<uid_t>();
  uid_t uid = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, uid) !=
      std::from_chars_result{end, std::errc()}) {
    return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                  "CUBIND_DAEMON_UID must be a number, not '" + text + "'");
  }
  return std::optional(uid);
}

StatusOr<std::string> Token(const Config& config) {
  std::string token =
      config.token.empty() ? Variable("CUBIND_TOKEN") : config.token;
  const std::string file = Variable("CUBIND_TOKEN_FILE");
  if (token.empty()) {
    if (file.empty()) return token;
    if (eaccess(file.c_str(), R_OK) != 0) {
      return ErrnoStatus(CUBIND_ERROR_INVALID_ARGUMENT,
                         "cannot read CUBIND_TOKEN_FILE, " + file);
    }
    token = ReadExcerpt(file);
  }
  if (token.starts_with("\xEF\xBB\xBF")) token.erase(0, 3);
  constexpr char kBlanks[] = " \t\r\n";
  token.erase(0, token.find_first_not_of(kBlanks));
  token.erase(token.find_last_not_of(kBlanks) + 1);
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!token.empty() && std::ranges::all_of(token, is_visible)) return token;
  return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                "the token must be one word of ASCII characters");
}

StatusOr<std::optional<uint32_t>> NamedDriverVersion() {
  const std::string text = Variable("CUBIND_DRIVER_VERSION");
  if (text.empty()) return std::optional<uint32_t>();
  unsigned major = 0;
  unsigned minor = 0;
  int used = 0;
  std::sscanf(text.c_str(), " %2u%n.%1u %n", &major, &used, &minor, &used);
  if (major >= 10 && major < 100 && text[used] == '\0') {
    return std::optional(1000 * major + 10 * minor);
  }
  return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                "CUBIND_DRIVER_VERSION is '" + text +
                    "', but must be a CUDA release such as 12.4");
}

}  // namespace

std::string Variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

// FNV-1a, which is enough to tell one user's caches apart. Every release must
// agree on it to find the same daemon.
std::string ShortHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  char name[17];
  std::snprintf(name, sizeof name, "%016" PRIx64, hash);
  return name;
}

StatusOr<Milliseconds> PingTimeout(const Config& config) {
  if (config.ping_timeout) return *config.ping_timeout;
  const std::string text = Variable("CUBIND_PING_TIMEOUT_MS");
  if (text.empty()) return Settings().ping_timeout;
  uint32_t ms = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, ms).ptr != end || ms == 0) {
    return Status(CUBIND_ERROR_INVALID_ARGUMENT,
                  "CUBIND_PING_TIMEOUT_MS must be a positive integer, not '" +
                      text + "'");
  }
  return Milliseconds(ms);
}

bool ForbidsBuilds() {
  std::string word;
  for (const unsigned char letter : Variable("CUBIND_STRICT")) {
    if (!std::isspace(letter)) word += static_cast<char>(letter);
  }
  return strcasecmp(word.c_str(), "all") == 0;
}

StatusOr<std::string> RecordDirectory(const std::string& named) {
  if (named.empty()) return named;
  ASSIGN_OR_RETURN(const std::string path, RealPath(named));
  if (IsWritableOrCreatable(path)) return path;
  return ErrnoStatus(CUBIND_ERROR_INVALID_ARGUMENT,
                     "cannot record in the folder " + path);
}

StatusOr<Settings> ResolveSettings(const Config& config) {
  Settings settings;
  ASSIGN_OR_RETURN(settings.ping_timeout, PingTimeout(config));
  ASSIGN_OR_RETURN(settings.is_strict, IsStrict());
  settings.may_compile_directly =
      config.may_compile_directly && !settings.is_strict;
  ASSIGN_OR_RETURN(settings.driver_version, NamedDriverVersion());
  ASSIGN_OR_RETURN(settings.record_dir,
                   RecordDirectory(Variable("CUBIND_RECORD")));
  settings.fresh_run = Variable("CUBIND_FRESH_RUN");
  settings.early_for = Variable("CUBIND_EARLY_FOR");
  settings.job = LabelOfThisJob();
  ASSIGN_OR_RETURN(const std::string user_dir, UserDirectory());
  ASSIGN_OR_RETURN(settings.cache_dir,
                   CacheDirectory(config, user_dir, settings.ping_timeout));
  settings.state_dir = user_dir + '/' + ShortHash(settings.cache_dir);

  std::string address = config.address;
  if (address.empty() && config.cache_dir.empty()) {
    address = Variable("CUBIND_ADDRESS");
  }
  settings.named_address = !address.empty();
  if (address.empty()) address = "unix:" + settings.state_dir + "/daemon.sock";
  ASSIGN_OR_RETURN(settings.address, Address::Parse(address));
  if (settings.named_address) {
    ASSIGN_OR_RETURN(settings.address.server, TrustedServer());
    ASSIGN_OR_RETURN(settings.token, Token(config));
  }
  return settings;
}

}  // namespace cubind::client
