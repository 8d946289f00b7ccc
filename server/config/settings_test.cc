#include "server/config/settings.h"

#include <string>

#include "base/units.h"
#include "server/common/testing.h"

namespace cubind {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kGiB = uint64_t{1} << 30;

class SettingsTest : public testing::Test {
 protected:
  absl::StatusOr<Settings> Resolve(std::string_view config) {
    invocation_.config_file = folder_.Write("config", config);
    return ResolveSettings(invocation_, resources_);
  }

  std::string Error(std::string_view config) {
    return std::string(Resolve(config).status().message());
  }

  TestFolder folder_;
  Invocation invocation_ = {.cache_dir = "/cache", .state_dir = "/state"};
  Resources resources_ = {.cpus = 16, .memory_bytes = 64 * kGiB};
};

TEST_F(SettingsTest, SizesThePoolByCpusAndMemory) {
  EXPECT_EQ(Resolve("")->workers, 16);
  EXPECT_EQ(Resolve("")->worker.memory_limit, 8 * kGiB);
  resources_.memory_bytes = 4 * kGiB;
  EXPECT_EQ(Resolve("")->workers, 4);
  EXPECT_EQ(Resolve("")->worker.memory_limit, 2 * kGiB);
  resources_.memory_bytes = kGiB / 2;
  EXPECT_EQ(Resolve("")->workers, 1);
}

TEST_F(SettingsTest, TheWorkersBudgetFitsTheDaemonsMemory) {
  EXPECT_EQ(Resolve("")->worker.memory_budget, 48 * kGiB);
  EXPECT_EQ(Resolve("worker_memory_budget: '3G'")->workers, 4);
  EXPECT_EQ(Resolve("worker_memory_budget: '3G' workers: 9")->workers, 9);
  EXPECT_THAT(Error("worker_memory_budget: '64G'"),
              HasSubstr("leaves nothing of the 65536 MiB"));
  for (const std::string bad : {"0", "0%", "100%", "nan%", "%", "half"}) {
    EXPECT_THAT(Error("worker_memory_budget: '" + bad + "'"),
                HasSubstr("worker_memory_budget: "));
  }
  invocation_.variables["CUBIND_WORKER_MEMORY_BUDGET"] = "12.5 %";
  EXPECT_EQ(Resolve("worker_memory_budget: '3G'")->worker.memory_budget,
            8 * kGiB);
}

TEST_F(SettingsTest, AnyLineEndEndsAComment) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    EXPECT_EQ(Resolve("# Seven." + end + "workers: 7" + end)->workers, 7);
    EXPECT_THAT(Error("# Seven." + end + "seven"), HasSubstr("config:2:"));
  }
}

TEST_F(SettingsTest, NoFileIsReadWithoutEnd) {
  folder_.Write("text", "text");
  for (const char* config :
       {"grant {token_file: '/dev/zero'}",
        "tls {certificate_file: '/dev/zero' key_file: 'text'}",
        "tls {certificate_file: 'text' key_file: '/dev/zero'}",
        "remote {url: 'redis://a' key_file: '/dev/zero'}",
        "remote {url: 'redis://a' password_file: '/dev/zero'}",
        "remote {url: 'rediss://a' tls {ca_file: '/dev/zero'}}",
        "upstream {address: 'a:1' token_file: '/dev/zero'}"}) {
    EXPECT_THAT(Error(config), HasSubstr("/dev/zero: the file is larger"));
  }
  invocation_.config_file = "/dev/zero";
  EXPECT_THAT(ResolveSettings(invocation_, resources_).status().message(),
              HasSubstr("larger than 16 MiB"));
}

TEST_F(SettingsTest, FlagsAndTheEnvironmentOverrideTheFile) {
  constexpr char kConfig[] =
      "\xEF\xBB\xBF# Café\r\nworkers: 3\r\ncache_size: '1G'\r\nexit_when_idle: "
      "'5s'";
  EXPECT_EQ(Resolve(kConfig)->workers, 3);
  EXPECT_EQ(Resolve(kConfig)->cache.max_bytes, kGiB);
  EXPECT_EQ(Resolve(kConfig)->exit_when_idle, absl::Seconds(5));
  invocation_.workers = 5;
  invocation_.variables["CUBIND_CACHE_SIZE"] = "2G";
  invocation_.exit_when_idle = "0";
  EXPECT_EQ(Resolve(kConfig)->workers, 5);
  EXPECT_EQ(Resolve(kConfig)->cache.max_bytes, 2 * kGiB);
  EXPECT_EQ(Resolve(kConfig)->exit_when_idle, absl::InfiniteDuration());
}

TEST_F(SettingsTest, ErrorsNameThePlace) {
  EXPECT_THAT(Error("\nwrokers: 3"),
              testing::ContainsRegex("config:2:.*wrokers"));
  EXPECT_THAT(Error("workers:\u00a07"), HasSubstr("1:9: a character that is"));
  EXPECT_THAT(Error("workers: 0"), HasSubstr("config: workers: 0 is not"));
  EXPECT_THAT(Error("compile_time_limit: '30'"),
              HasSubstr("compile_time_limit: \"30\" is not a duration"));
  EXPECT_THAT(Error("lease_timeout: '0'"), HasSubstr("more than zero"));
  EXPECT_THAT(Error("log_level: 'loud'"), HasSubstr("log_level"));
  EXPECT_THAT(Error({"\xFF\xFEw\0", 4}), HasSubstr("UTF-16"));
  invocation_.variables["CUBIND_CACHE_SIZE"] = "lots";
  EXPECT_THAT(Error(""), HasSubstr("CUBIND_CACHE_SIZE"));
}

TEST_F(SettingsTest, ABadGrantOrKeySaysWhatIsWrong) {
  folder_.Write("short", "secret\n");
  for (const auto& [config, message] : std::map<std::string, std::string>{
           {"grant {}", "grant 1: give a user"},
           {"grant {user: '*'} grant {user: 'no one'}", "grant 2: there is no"},
           {"grant {group: 'no one'}", "there is no group"},
           {"grant {user: '5' role: 'admin'}", "compile or administer"},
           {"grant {token_file: 'short'}", "short: a token is one word"},
           {"grant {token_file: 'absent'}", "absent: No such file"},
           {"grant {certificate: 'a'}", "needs tls.client_ca_file"},
           {"tls {}", "tls: give a certificate_file"},
           {"tls {certificate_file: 'short' key_file: 'short'}", "no PEM"},
           {"sandbox {mode: 'yes'}", "on, off or required"},
           {"sandbox {readable: 'here'}", "not an absolute path"},
           {"cache_entries: 0", "more than zero"}}) {
    EXPECT_THAT(Error(config), HasSubstr(message));
  }
}

TEST_F(SettingsTest, ATokenIsReadAsEditorsSaveItAndIsHiddenFromWorkers) {
  const std::string file =
      folder_.Write("t", "\xEF\xBB\xBFsixteen-letters!\r\n");
  const Settings settings = Resolve("grant {token_file: 't'}").value();
  EXPECT_TRUE(settings.access.OfCall({}, "sixteen-letters!", {}).ok());
  EXPECT_THAT(settings.worker.sandbox.hidden,
              testing::ElementsAre("/cache", "/state", file));
}

TEST_F(SettingsTest, TheSharedTierComesFromVariablesOverFields) {
  EXPECT_FALSE(Resolve("remote {read_only: true}")->remote);
  const std::string key =
      folder_.Write("key", "\xEF\xBB\xBFsixteen-letters!\r\n");
  const std::string password = folder_.Write("password", "two words \n");
  constexpr char kConfig[] =
      "remote {url: 'redis://a' key_file: 'key' read_only: true "
      "entry_lifetime: '1.5d'}";
  EXPECT_TRUE(Resolve(kConfig)->remote->is_read_only);
  invocation_.variables = {{"CUBIND_REMOTE", "redis://:old@b"},
                           {"CUBIND_REMOTE_PASSWORD_FILE", password},
                           {"CUBIND_REMOTE_READ_ONLY", "0"}};
  const Settings settings = Resolve(kConfig).value();
  EXPECT_EQ(settings.remote->endpoint.ToString(), "redis://b:6379");
  EXPECT_EQ(settings.remote->endpoint.password, "two words ");
  EXPECT_EQ(settings.remote->signing_key, "sixteen-letters!");
  EXPECT_EQ(settings.remote->entry_lifetime, absl::Hours(36));
  EXPECT_FALSE(settings.remote->is_read_only);
  EXPECT_THAT(settings.worker.sandbox.hidden,
              testing::IsSupersetOf({key, password}));
}

TEST_F(SettingsTest, S3HasALongerTimeoutAndHidesItsCredentialsFromWorkers) {
  invocation_.variables = {{"HOME", "/home/a"},
                           {"AWS_WEB_IDENTITY_TOKEN_FILE", "/token"},
                           {"SSL_CERT_FILE", "/all.pem"},
                           {"AWS_CA_BUNDLE", "/aws.pem"}};
  const Settings settings = Resolve("remote {url: 's3://b/p'}").value();
  EXPECT_EQ(settings.remote->timeout, absl::Seconds(1));
  EXPECT_EQ(settings.remote->s3.authorities_file, "/aws.pem");
  EXPECT_THAT(settings.worker.sandbox.hidden,
              testing::IsSupersetOf({"/home/a/.aws", "/token"}));
  EXPECT_THAT(Error("remote {url: 's3://b' tls {server_name: 'a'}}"),
              HasSubstr("S3 takes only"));
}

TEST_F(SettingsTest, ABadSettingForAServerIsNamed) {
  const std::string empty = folder_.Write("empty", "\n");
  const std::string text = folder_.Write("text", "no PEM");
  for (const auto& [name, value, message] :
       std::vector<std::array<std::string, 3>>{
           {"CUBIND_REMOTE", "host:6379", "must start with redis://"},
           {"CUBIND_REMOTE_KEY", "short", "a key is one word"},
           {"CUBIND_REMOTE_KEY_FILE", empty, "is empty"},
           {"CUBIND_REMOTE_KEY_FILE", "key", "not an absolute path"},
           {"CUBIND_REMOTE_READ_ONLY", "maybe", "not 1 or 0"},
           {"CUBIND_REMOTE_TIMEOUT", "0", "more than zero"},
           {"CUBIND_REMOTE_TLS_CA_FILE", text, "no PEM certificate"},
           {"CUBIND_UPSTREAM", "https://host:1", "not HOST:PORT"},
           {"CUBIND_SEED_DIRS", "/a:b", "not an absolute path"},
           {"CUBIND_LOG_FORMAT", "xml", "not text or json"}}) {
    invocation_.variables = {{name, value}};
    EXPECT_THAT(
        Error("remote {url: 'rediss://a'}"),
        testing::AllOf(testing::StartsWith(name + ": "), HasSubstr(message)));
  }
}

TEST(ParseSize, ReadsWhatPeopleType) {
  EXPECT_EQ(ParseSize("4096").value(), 4096);
  EXPECT_EQ(ParseSize("500MB").value(), 500'000'000);
  EXPECT_EQ(ParseSize("1.5 GiB").value(), 3 * kGiB / 2);
  EXPECT_EQ(ParseSize(" 10g\r").value(), 10 * kGiB);
  EXPECT_EQ(ParseSize("2Gi").value(), 2 * kGiB);
  for (const char* bad : {"", "G", "-1G", "1X", "1,5G", "inf", "1e30", "1G2"}) {
    EXPECT_FALSE(ParseSize(bad).ok()) << bad;
  }
}

}  // namespace
}  // namespace cubind
