#include "server/engines/request/job.h"

#include <map>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/common/testing.h"

namespace cubind {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class JobTest : public testing::Test {
 protected:
  JobTest() {
    request_.set_ir("module {}");
    request_.set_kind(v1::INPUT_KIND_TTIR);
    request_.set_arch("sm_90a");
  }

  absl::StatusOr<NormalizedRequest> Result() {
    return Normalize(request_, memo_);
  }

  absl::StatusOr<NormalizedRequest> With(const std::string& name,
                                         const std::string& value) {
    request_.clear_options();
    (*request_.mutable_options())[name] = value;
    return Result();
  }

  Digest Key(std::string_view toolchain = "") {
    return KeyOf(Result().value(), Sha256Of(toolchain));
  }

  void AddLibrary(std::string_view name, std::string_view content) {
    v1::Library& library = *request_.add_extern_libs();
    library.set_name(name);
    library.set_content(content);
  }

  v1::CompileRequest request_;
  OptionsMemo memo_;
};

TEST_F(JobTest, FillsInTritonsDefaults) {
  const v1::CodeOptions code = Result()->job.options();
  EXPECT_EQ(code.num_warps(), 4);
  EXPECT_EQ(code.num_stages(), 3);
  EXPECT_EQ(code.maxnreg(), 0);
  EXPECT_TRUE(code.enable_fp_fusion());
  EXPECT_TRUE(code.enable_reflect_ftz());
  EXPECT_FALSE(code.debug());
}

TEST_F(JobTest, OptionsOverrideTheMetadataWhoseOtherKeysAreIgnored) {
  request_.clear_arch();
  request_.set_metadata_json(
      "\xEF\xBB\xBF{\"num_warps\": 2,\r\n \"num_stages\": 1, \"arch\": "
      "\"sm90\","
      " \"name\": \"k\", \"extern_libs\": [[\"libdevice\", \"/a\"]], "
      "\"debug\": null}");
  const v1::Job job = With("num_warps", "8")->job;
  EXPECT_EQ(job.arch(), "sm_90a");
  EXPECT_EQ(job.options().num_warps(), 8);
  EXPECT_EQ(job.options().num_stages(), 1);
}

TEST_F(JobTest, OtherOptionsAreKeyedButDoNotReachTheWorker) {
  const Digest key = Key();
  const std::string job = Result()->job.SerializeAsString();
  for (const auto& [name, value] : {std::pair{"launch_pdl", "true"},
                                    std::pair{"sanitize_overflow", "false"}}) {
    EXPECT_EQ(With(name, value)->job.SerializeAsString(), job);
    EXPECT_THAT(KernelMetadata(*Result()->options, v1::INPUT_KIND_TTIR, {}),
                HasSubstr(absl::StrCat("\"", name, "\":", value)));
    EXPECT_NE(Key(), key);
  }
}

TEST_F(JobTest, RefusesBadValuesByName) {
  const struct {
    const char* name;
    std::string value;
    Failure::Kind kind;
  } cases[] = {
      {"num_warps", "3", Failure::KIND_INVALID_OPTION},
      {"num_warps", "0", Failure::KIND_INVALID_OPTION},
      {"num_warps", "-4", Failure::KIND_INVALID_OPTION},
      {"num_warps", "\"4\"", Failure::KIND_INVALID_OPTION},
      {"num_warps", "four", Failure::KIND_INVALID_OPTION},
      {"num_warps", "1e999", Failure::KIND_INVALID_OPTION},
      {"num_warps", "64", Failure::KIND_OUT_OF_RESOURCES},
      {"num_warps", "4294967296", Failure::KIND_OUT_OF_RESOURCES},
      {"num_wraps", "4", Failure::KIND_INVALID_OPTION},
      {"num_ctas", "0", Failure::KIND_INVALID_OPTION},
      {"num_ctas", "3", Failure::KIND_INVALID_OPTION},
      {"maxnreg", "256", Failure::KIND_INVALID_OPTION},
      {"ptx_version", "78", Failure::KIND_INVALID_OPTION},
      {"debug", "2", Failure::KIND_INVALID_OPTION},
      {"backend_name", "\"hip\"", Failure::KIND_UNSUPPORTED},
      {"ir_override", "\"k.ptx\"", Failure::KIND_UNSUPPORTED},
      {"instrumentation_mode", "\"consan\"", Failure::KIND_UNSUPPORTED},
      {"supported_fp8_dtypes", "[1]", Failure::KIND_INVALID_OPTION},
      {"extern_libs", std::string(100000, '[') + std::string(100000, ']'),
       Failure::KIND_LIMIT_EXCEEDED},
      {"debug", std::string(kMaxJsonBytes + 1, ' '),
       Failure::KIND_LIMIT_EXCEEDED},
  };
  for (const auto& [name, value, kind] : cases) {
    EXPECT_THAT(With(name, value), FailsAs(kind, name)) << value.substr(0, 20);
  }
}

TEST_F(JobTest, AllowsOnlyAssemblerFlagsThatTuneCode) {
  EXPECT_THAT(With("ptx_options", R"(" -O2  --maxrregcount 64 -dlcm=cg ")")
                  ->job.options()
                  .ptx_options(),
              ElementsAre("-O2", "--maxrregcount", "64", "-dlcm=cg"));
  for (const char* flags :
       {"-o out", "--options-file=f", "-arch=sm_80", "k.ptx", "--opt-level",
        "--opt-level -o", "-v=1", "-O=1,2"}) {
    EXPECT_THAT(With("ptx_options", absl::StrCat("\"", flags, "\"")),
                FailsAs(Failure::KIND_INVALID_OPTION, "ptx_options"))
        << flags;
  }
}

TEST_F(JobTest, AnAssemblersPathIsAbsolute) {
  request_.set_ptxas_path("ptxas");
  EXPECT_THAT(Result(), FailsAs(Failure::KIND_INVALID_OPTION, "absolute"));
  request_.set_ptxas_path("/bin/ptxas");
  EXPECT_TRUE(Result().ok());
}

TEST_F(JobTest, RefusesTwoLibrariesOfOneName) {
  for (const char* name : {"a", "b", "a"}) AddLibrary(name, "");
  EXPECT_THAT(Result(), FailsAs(Failure::KIND_INVALID_OPTION, "two libraries"));
}

// Each request means one of 2^10 things, and is spelled at random.
TEST_F(JobTest, KeysAreEqualExactlyWhenMeaningsAre) {
  std::mt19937 random(1);
  const auto coin = [&] { return random() % 2 == 1; };
  std::map<unsigned, Digest> keys;
  std::map<Digest, unsigned> meanings;
  for (int i = 0; i < 3000; ++i) {
    const unsigned meaning = random() % 1024;
    const auto bit = [&](int index) { return (meaning >> index & 1) == 1; };
    request_.Clear();
    request_.set_ir(absl::StrCat("constant ", bit(0), " loc(\"", random(),
                                 "\":1:", bit(1), ")", coin() ? "\r\n" : "\n"));
    request_.set_kind(bit(2) ? v1::INPUT_KIND_SOURCE : v1::INPUT_KIND_TTIR);
    request_.set_arch(bit(3) ? "sm_90" : coin() ? "sm90" : "sm_90a");
    const std::string warps = bit(4) ? "8" : coin() ? "4" : "null";
    if (coin()) {
      (*request_.mutable_options())["num_warps"] = warps;
    } else {
      request_.set_metadata_json(absl::StrCat("{\"hash\": ", random(),
                                              ", \"num_warps\": ", warps, "}"));
    }
    (*request_.mutable_options())["debug"] =
        bit(5) ? (coin() ? "true" : "1") : (coin() ? "false" : "0");
    request_.set_disable_line_info(bit(6));
    request_.set_disable_ptxas_opt(bit(7));
    // The same bytes, divided differently between name and content.
    AddLibrary(bit(8) ? "ab" : "a", bit(8) ? "c" : "bc");
    AddLibrary("z", "z");
    if (coin()) request_.mutable_extern_libs()->SwapElements(0, 1);
    if (coin()) request_.add_emit("ptx");
    request_.set_engine(coin() ? v1::ENGINE_AUTO : v1::ENGINE_NATIVE);
    request_.set_ptxas_path(absl::StrCat("/", random()));

    const Digest key = Key(bit(9) ? "new toolchain" : "old toolchain");
    ASSERT_EQ(keys.try_emplace(meaning, key).first->second, key) << i;
    ASSERT_EQ(meanings.try_emplace(key, meaning).first->second, meaning) << i;
  }
}

}  // namespace
}  // namespace cubind
