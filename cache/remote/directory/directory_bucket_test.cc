#include "cache/remote/directory/directory_bucket.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/file.h"
#include "cache/remote/test_server.h"
#include "cache/testing/test_support.h"

namespace cubind::remote {
namespace {

class DirectoryBucketTest : public DirectoryTest {
 protected:
  using Outcome = Bucket::Outcome;

  static std::string NameOf(int key, const std::string& suffix = ".entry") {
    return "top/ab/" + ToHex(KeyOf(key)) + suffix;
  }

  absl::StatusOr<Outcome> Create(const std::string& name,
                                 std::string_view bytes = "bytes") {
    return bucket_.Put(name, bytes, {Bucket::Condition::Kind::kIsAbsent},
                       progress_);
  }

  bool Has(const std::string& name) { return exists(tier_ / name); }

  const Path tier_ = root_ / "tier";
  DirectoryBucket bucket_{DirectoryOptions(tier_), faulty_};
  Progress progress_;
};

TEST_F(DirectoryBucketTest, ALinkWhoseReplyWasLostCountsAsMade) {
  Path staged;
  faulty_.SetHook([&](Step step, const Path& path) {
    if (step == Step::kClose) staged = path;
    if (step != Step::kLink) return 0;
    EXPECT_EQ(link(staged.c_str(), (tier_ / NameOf(1)).c_str()), 0);
    return EEXIST;
  });
  EXPECT_EQ(Create(NameOf(1)).value(), Outcome::kStored);
  faulty_.Heal();
  EXPECT_EQ(Create(NameOf(1)).value(), Outcome::kConditionFailed);
}

TEST_F(DirectoryBucketTest, TheFirstStaysWithoutHardLinks) {
  faulty_.Fail(Step::kLink, EPERM);
  EXPECT_EQ(Create(NameOf(1), "first").value(), Outcome::kStored);
  EXPECT_EQ(Create(NameOf(1), "second").value(), Outcome::kConditionFailed);
  EXPECT_EQ(ReadFile(tier_ / NameOf(1)).value(), "first");
}

TEST_F(DirectoryBucketTest, AWriteThatFailsLeavesNothing) {
  for (const Step step : {Step::kWrite, Step::kClose}) {
    faulty_.Fail(step, ENOSPC);
    EXPECT_TRUE(absl::IsFailedPrecondition(Create(NameOf(1)).status()));
    EXPECT_TRUE(std::filesystem::is_empty(tier_ / "top/ab"));
  }
}

TEST_F(DirectoryBucketTest, AStaleHandleIsOpenedAgainAndAnIoErrorIsAnOutage) {
  ASSERT_TRUE(Create(NameOf(1)).ok());
  int error = ESTALE;
  faulty_.SetHook([&](Step step, const Path&) {
    return step == Step::kDescribe ? std::exchange(error, 0) : 0;
  });
  EXPECT_EQ(bucket_.Get(NameOf(1), 100, progress_).value()->bytes, "bytes");
  error = EIO;
  EXPECT_TRUE(
      absl::IsUnavailable(bucket_.Get(NameOf(1), 100, progress_).status()));
}

TEST_F(DirectoryBucketTest, RefusesAFifoAndAFileThatIsTooLarge) {
  ASSERT_TRUE(Create(NameOf(1)).ok());
  ASSERT_EQ(mkfifo((tier_ / NameOf(2)).c_str(), 0600), 0);
  for (const int key : {1, 2}) {
    EXPECT_TRUE(
        absl::IsDataLoss(bucket_.Get(NameOf(key), 4, progress_).status()));
  }
}

TEST_F(DirectoryBucketTest, ASweepDeletesOnlyWhatIsOursAndUnused) {
  const auto create_aged = [&](const std::string& name, int days) {
    EXPECT_TRUE(Create(name).ok());
    SetModified(tier_ / name, absl::Now() - days * absl::Hours(24));
    return name;
  };
  const std::string gone[] = {create_aged(NameOf(1), 31),
                              create_aged(NameOf(2, ".lease"), 2),
                              create_aged(NameOf(2, ".entry.1.tmp"), 2)};
  const std::string kept[] = {
      create_aged(NameOf(3), 29), create_aged(NameOf(4), 31),
      create_aged(NameOf(5, ".lease"), 0), create_aged("top/ab/notes", 99)};
  ASSERT_TRUE(bucket_.Touch(NameOf(4)).ok());
  // A writer whose clock is far ahead must not take every entry for old.
  bucket_.SweepNear(create_aged(NameOf(6), -1000));
  for (const std::string& name : gone) EXPECT_FALSE(Has(name)) << name;
  for (const std::string& name : kept) EXPECT_TRUE(Has(name)) << name;

  create_aged(NameOf(1), 31);
  bucket_.SweepNear(create_aged(NameOf(7), 0));
  EXPECT_TRUE(Has(NameOf(1))) << "the shard was swept just now";
  SetModified(tier_ / "top/ab/.swept", absl::Now() - absl::Hours(25));
  bucket_.SweepNear(NameOf(7));
  EXPECT_FALSE(Has(NameOf(1)));
}

}  // namespace
}  // namespace cubind::remote
