#include <filesystem>

#include "base/file.h"
#include "base/sha256.h"
#include "gtest/gtest.h"

namespace cubind {
namespace {

// From FIPS 180-2.
constexpr std::string_view kDigestOfAbc =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

TEST(Sha256Test, MatchesTheStandardWholeAndInPieces) {
  EXPECT_EQ(ToHex(Sha256Of("abc")), kDigestOfAbc);
  EXPECT_EQ(Sha256().Update("a").Update("").Update("bc").Finish(),
            Sha256Of("abc"));
}

TEST(Sha256Test, ReadsOnlyTheHexThatItWrites) {
  EXPECT_EQ(DigestFromHex(kDigestOfAbc), Sha256Of("abc"));
  EXPECT_FALSE(DigestFromHex(kDigestOfAbc.substr(2)));
  EXPECT_FALSE(DigestFromHex(std::string(64, 'A')));
  EXPECT_FALSE(DigestFromHex(std::string(64, 'g')));
}

TEST(FileTest, ReadsAndHashesWhatWasWritten) {
  const auto path = std::filesystem::path(testing::TempDir()) / "written";
  for (const size_t size : {200'001, 0}) {
    const std::string bytes(size, '\0');
    ASSERT_TRUE(WriteFile(path, bytes).ok());
    EXPECT_TRUE(*ReadFile(path) == bytes);
    EXPECT_EQ(*Sha256OfFile(path), Sha256Of(bytes));
  }
}

TEST(FileTest, ErrorsNameThePathAndTheCause) {
  EXPECT_EQ(
      ReadFile("/no/such").status(),
      absl::NotFoundError("cannot open /no/such: No such file or directory"));
  EXPECT_EQ(ReadFile("/").status().message(), "/: read: Is a directory");
  EXPECT_EQ(WriteFile("/dev/full", "x").message(),
            "/dev/full: write: No space left on device");
}

}  // namespace
}  // namespace cubind
