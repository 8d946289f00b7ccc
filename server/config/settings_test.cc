#include "server/config/settings.h"

#include <string>

#include "base/units.h"
#include "server/testing.h"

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
