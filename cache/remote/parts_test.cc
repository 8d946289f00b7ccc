// The parts of the shared tier that need no server.
#include <random>
#include <string>

#include "cache/format/entry_format.h"
#include "cache/remote/circuit_breaker.h"
#include "cache/remote/endpoint.h"
#include "cache/remote/entry_signer.h"
#include "cache/remote/lease_wait_list.h"
#include "cache/remote/s3/module.h"
#include "cache/remote/store.h"
#include "cache/remote/valkey/router.h"
#include "cache/testing/test_support.h"

namespace cubind::remote {
namespace {

using absl::Milliseconds;
using absl::Seconds;

TEST(EndpointTest, ReadsEachFormOfUrl) {
  for (const auto& [url, plain] : std::map<std::string, std::string>{
           {"redis://cache", "redis://cache:6379"},
           {" VALKEY://cache:1/\r\n", "redis://cache:1"},
           {"valkeys://u:p@[::1]/2", "rediss://[::1]:6379/2"},
           {"S3://my.bucket", "s3://my.bucket"},
           {"s3://bucket//a b/c/\n", "s3://bucket/a b/c"},
           {"file:///mnt/a%20#b/", "file:///mnt/a%20#b"},
           {"redis://a:1, b:2", "redis://a:1,b:2"},
           {"rediss+sentinel://:p@a,b:5/main/1",
            "rediss+sentinel://a:26379,b:5/main/1"}}) {
    EXPECT_EQ(Endpoint::Parse(url).value().ToString(), plain);
  }
}

TEST(EndpointTest, TakesAPasswordEscapedOrAsPasted) {
  EXPECT_EQ(Endpoint::Parse("redis://me:a%40b%25@host")->password, "a@b%");
  EXPECT_EQ(Endpoint::Parse("redis://me:a@b/c#:?@host")->password, "a@b/c#:?");
  EXPECT_EQ(Endpoint::Parse("redis://me:x@host")->user, "me");
  EXPECT_EQ(Endpoint::Parse("redis://alone@host")->password, "alone");
}

TEST(EndpointTest, AnErrorKeepsThePasswordToItself) {
  for (const char* url :
       {"hush:6379", "http://:hush@h", "redis://:hush@", "redis://:hush@h:0",
        "redis://:hush@h:65536", "redis://:hush@h/x", "redis://:hush%@h",
        "redis://:hush%4@h", "redis://:hush@h?tls=1", "redis://:hush@h,",
        "redis://me:hush", "redis+sentinel://:hush@h", "s3://id:hush@b",
        "s3://b/p?secret=hush", "s3:///hush", "s3://b/../hush",
        "s3://b/a\nhush", "file://hush"}) {
    const absl::Status status = Endpoint::Parse(url).status();
    EXPECT_FALSE(status.ok()) << url;
    EXPECT_EQ(status.message().find("hush"), std::string::npos) << status;
  }
}

// The check value in the Cluster's specification.
TEST(RouterTest, SlotsAreTheClusters) {
  EXPECT_EQ(SlotOf("123456789"), 0x31C3);
}

TEST(EntrySignerTest, RefusesWhatIsAlteredUnsignedOrMisfiled) {
  const EntrySigner signer("ours");
  const std::string bytes = signer.Encode(KeyOf(1), EntryOf(1)).value();
  EXPECT_EQ(signer.Decode(KeyOf(1), bytes).value(), EntryOf(1));
  const auto is_refused = [&](int key, std::string_view other) {
    return absl::IsDataLoss(signer.Decode(KeyOf(key), other).status());
  };
  EXPECT_TRUE(is_refused(2, bytes));
  EXPECT_TRUE(is_refused(1, EncodeEntry(KeyOf(1), EntryOf(1)).value()));
  EXPECT_TRUE(is_refused(
      1, EntrySigner("theirs").Encode(KeyOf(1), EntryOf(1)).value()));
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string altered = bytes;
    altered[i] ^= 1;
    EXPECT_TRUE(is_refused(1, altered) && is_refused(1, bytes.substr(0, i)))
        << i;
  }
}

// The time that 100 compiles of 100 ms lose, with `calls` to the tier for each.
absl::Duration LossTo(absl::FunctionRef<absl::Duration()> round_trip,
                      int calls) {
  const absl::Duration timeout = Options().timeout;
  CircuitBreaker breaker(timeout, Milliseconds(2));
  absl::Duration now;
  absl::Duration lost;
  for (int compile = 0; compile < 100; ++compile, now += Milliseconds(100)) {
    for (int call = 0; call < calls && !breaker.is_open(); ++call) {
      const absl::Duration time = std::min(round_trip(), timeout);
      breaker.Charge(now, now + time, Milliseconds(2));
      now += time;
      lost += time;
    }
    breaker.NoteProbe(now - round_trip(), now);
  }
  return lost;
}

TEST(CircuitBreakerTest, NoSteadySlownessCostsAHundredCompilesTwoSeconds) {
  std::mt19937 random(1);
  for (absl::Duration usual = Milliseconds(0.1); usual < Seconds(10);
       usual *= 1.05) {
    const auto jittery = [&] {
      return usual * std::uniform_real_distribution(0.9, 1.1)(random);
    };
    // A kernel takes two calls, and a tenant's front end three more.
    for (const int calls : {2, 5})
      EXPECT_LT(LossTo(jittery, calls), Seconds(2)) << usual;
  }
}

TEST(CircuitBreakerTest, HitsPayForADistantTier) {
  CircuitBreaker breaker(Milliseconds(600), Milliseconds(2));
  for (int i = 0; i < 1000; ++i) {
    breaker.Charge(i * Milliseconds(30), (i + 1) * Milliseconds(30),
                   CircuitBreaker::kCreditForEntry);
  }
  EXPECT_FALSE(breaker.is_open());
}

TEST(CircuitBreakerTest, MissesOf50MillisecondsAreUsualForS3) {
  CircuitBreaker breaker(kObjectStoreTimeout / 2, kUsualS3RoundTrip);
  std::mt19937 random(1);
  absl::Duration now;
  for (int call = 0; call < 10'000; ++call) {
    const absl::Duration time =
        Milliseconds(call % 100 == 0 ? 300 : 50 + random() % 20);
    breaker.Charge(now, now + time, kUsualS3RoundTrip);
    now += time;
  }
  EXPECT_FALSE(breaker.is_open());
}

TEST(CircuitBreakerTest, CallsThatWaitTogetherAreChargedOnce) {
  CircuitBreaker breaker(Milliseconds(600), Milliseconds(2));
  for (int i = 0; i < 100; ++i) breaker.Charge({}, Milliseconds(400), {});
  EXPECT_FALSE(breaker.is_open());
  breaker.Charge(Milliseconds(300), Milliseconds(600), {});
  EXPECT_TRUE(breaker.is_open());
}

TEST(CircuitBreakerTest, TheFirstOfManySlowHitsDoesNotOpenIt) {
  constexpr absl::Duration kCredit = CircuitBreaker::kCreditForEntry;
  CircuitBreaker breaker(Milliseconds(500), Milliseconds(2));
  for (int wave = 0; wave < 10; ++wave) {
    for (int others = 31; others >= 0; --others) {
      breaker.Charge(wave * Milliseconds(900), (wave + 1) * Milliseconds(900),
                     kCredit, others * kCredit);
    }
  }
  EXPECT_FALSE(breaker.is_open());
}

TEST(CircuitBreakerTest, AServerThatRefusesProbesGetsTheLongPause) {
  CircuitBreaker breaker(Milliseconds(600), Milliseconds(2));
  breaker.Open({});
  breaker.NoteProbe(Seconds(29), Seconds(29), /*was_refused=*/true);
  EXPECT_TRUE(breaker.is_open());
  breaker.NoteProbe(Seconds(30), Seconds(30), /*was_refused=*/true);
  EXPECT_FALSE(breaker.is_open());
}

TEST(CircuitBreakerTest, EachRelapseMakesThePauseLonger) {
  CircuitBreaker breaker(Milliseconds(600), Milliseconds(2));
  int second = 0;
  for (const int pause : {1, 4, 16, 30, 30}) {
    const int opened = second;
    for (breaker.Open(Seconds(opened)); breaker.is_open();) {
      ++second;
      breaker.NoteProbe(Seconds(second), Seconds(second));
    }
    EXPECT_EQ(second - opened, pause);
  }
}

TEST(LeaseWaitListTest, LooksLessOftenAsTheWaitGrowsAndGivesUpInTheEnd) {
  LeaseWaitList watches(Seconds(20));
  int looks = 0;
  absl::Duration now;
  for (; watches.IsBackingOff(KeyOf(1), now) ||
         (++looks, watches.WaitFor(KeyOf(1), "a", now));
       now += Milliseconds(1)) {
    if (now == Seconds(1)) EXPECT_EQ(looks, 20);
  }
  EXPECT_GE(now, Seconds(20));
  EXPECT_LE(now, Seconds(21));
}

TEST(LeaseWaitListTest, DoesNotWaitForOneFailingHolderAfterAnother) {
  LeaseWaitList watches(absl::Hours(1));
  for (const char* lease : {"a", "a", "b", "c", "c"})
    EXPECT_TRUE(watches.WaitFor(KeyOf(1), lease, {}));
  EXPECT_FALSE(watches.WaitFor(KeyOf(1), "d", {}));
}

TEST(LeaseWaitListTest, CountsAHolderOnceAndALeaseThatCannotBeReadEachTime) {
  LeaseWaitList watches(absl::Hours(1));
  for (const char* lease : {"a", "b", "c"}) {
    EXPECT_TRUE(watches.WaitFor(KeyOf(1), kUnreadLease, {}));
    EXPECT_TRUE(watches.WaitFor(KeyOf(1), lease, {}));
    EXPECT_TRUE(watches.WaitFor(KeyOf(2), kUnreadLease, {}));
  }
  EXPECT_FALSE(watches.WaitFor(KeyOf(2), kUnreadLease, {}));
}

}  // namespace
}  // namespace cubind::remote
