#include "server/engines/request/ir_text.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/limits.h"
#include "server/common/testing.h"
#include "server/engines/request/kernel_name.h"

namespace cubind {
namespace {

using namespace std::string_literals;

std::string Normalized(const std::string& ir) {
  return NormalizeIr(ir, SourcePaths::kReplace).value();
}

TEST(NormalizeIr, ReplacesFileNamesInEveryFormOfLocation) {
  EXPECT_EQ(Normalized(R"(#loc = loc("/a b/é.py":17:0))"),
            R"(#loc = loc("file0":17:0))");
  EXPECT_EQ(Normalized(R"(loc(callsite("x"("b":1:2) at "a":3:4 to :9)))"),
            R"(loc(callsite("x"("file0":1:2) at "file1":3:4 to :9)))");
  EXPECT_EQ(Normalized(R"(loc (fused<"t" : i8>["a" : 1:2, "b":1, "a":5:6]))"),
            R"(loc (fused<"t" : i8>["file0" : 1:2, "file1":1, "file0":5:6]))");
  EXPECT_EQ(Normalized(R"(loc("a\"):1\\":1:2))"), R"(loc("file0":1:2))");
}

TEST(NormalizeIr, KeepsWhatOnlyLooksLikeALocation) {
  for (const char* ir : {
           R"ir(tt.assert %0, "at loc(\"a.py\":1:2)" : i1)ir",
           R"(// loc("a.py":1:2))",
           R"(memref.alloc("a.py":1:2) @loc("a.py":1:2) %loc("a.py":1:2))",
           R"(loc(unknown) "a.py":1:2)",
           R"(loc("name"(#loc3)))",
           R"(loc("never closed:1:2)",
       }) {
    EXPECT_EQ(Normalized(ir), ir);
  }
}

TEST(NormalizeIr, KeepsFileNamesOnRequest) {
  EXPECT_EQ(
      NormalizeIr("\xEF\xBB\xBFloc(\"a\":1:2)\r\n", SourcePaths::kKeep).value(),
      "loc(\"a\":1:2)\n");
}

TEST(NormalizeIr, SaysWhyInputIsNotText) {
  const auto normalize = [](const std::string& ir) {
    return NormalizeIr(ir, SourcePaths::kReplace);
  };
  for (const std::string& utf16 :
       {"\xFF\xFEm\0o\0"s, "\xFE\xFF\0m\0o"s, "m\0o\0d\0"s, "\0m\0o\0d"s}) {
    EXPECT_THAT(normalize(utf16), FailsAs(Failure::KIND_INVALID_IR, "UTF-16"));
  }
  EXPECT_THAT(normalize("ML\xEFR\x0D"),
              FailsAs(Failure::KIND_INVALID_IR, "bytecode"));
  EXPECT_THAT(normalize("module\0"s),
              FailsAs(Failure::KIND_INVALID_IR, "zero byte"));
  EXPECT_EQ(FailureOf(normalize("a\nb\n\"caf\xE9\"").status())->cause().line(),
            3);
  EXPECT_EQ(Normalized("loc(\"caf\xE9.py\":1:2)"), "loc(\"file0\":1:2)");
}

TEST(NormalizeIr, TakesTheLimitAndNoMore) {
  std::string ir(kMaxIrBytes, ' ');
  EXPECT_EQ(Normalized(ir).size(), kMaxIrBytes);
  ir += ' ';
  EXPECT_THAT(NormalizeIr(ir, SourcePaths::kReplace).status().message(),
              testing::HasSubstr("the limit is 64 MiB"));
}

std::string RandomText(std::mt19937& random,
                       const std::vector<std::string_view>& pieces, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += pieces[random() % pieces.size()];
  return text;
}

// The generator knows where the file names are, so it knows the right answer.
TEST(NormalizeIr, RandomProgramsLoseTheirFileNamesAndNothingElse) {
  const std::vector<std::string_view> code = {
      "\n",
      " %0 = f(%a, (%b)) ",
      R"ir( "loc(\"a\":1:2)" )ir",
      R"( "a":1:2 )",
      " // loc(\"a\":1:2) \" (\n",
      " a / b ",
      R"( loc("n"(#loc)) )",
      R"( loc("$A":1:2) )",
      R"( loc(callsite("n"("$B":3:4) at "$A":5:6)) )"};
  const std::vector<std::string_view> name = {"a", "/",    "//",   " ",
                                              "é", "\\\"", "\\\\", "(",
                                              ")", "loc(", ":1",   "file1"};
  for (int seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const std::string program =
        R"(loc("$A":1:0))" + RandomText(random, code, 30);
    const std::string a = RandomText(random, name, 6);
    const std::string saved = absl::StrCat(
        random() % 2 ? "\xEF\xBB\xBF" : "",
        absl::StrReplaceAll(program, {{"$A", a},
                                      {"$B", a + RandomText(random, name, 1)},
                                      {"\n", random() % 2 ? "\r\n" : "\n"}}));
    ASSERT_EQ(Normalized(saved),
              absl::StrReplaceAll(program, {{"$A", "file0"}, {"$B", "file1"}}))
        << "seed " << seed;
  }
}

TEST(NormalizeIr, RandomNoiseKeepsItsLinesAndIsAFixedPoint) {
  const std::vector<std::string_view> noise = {
      "loc(", "(", ")", "\"", "\\", ":1", "\n", "\r\n", "/", "a", " "};
  for (int seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const std::string ir = RandomText(random, noise, 40);
    const std::string once = Normalized(ir);
    ASSERT_EQ(std::ranges::count(once, '\n'), std::ranges::count(ir, '\n'))
        << ir;
    ASSERT_EQ(Normalized(once), once) << ir;
  }
}

TEST(KernelNameTest, SkipsWhatElseHasBracketsInCuda) {
  for (const char* source : {
           "__global__ void add(float* x) { f(x); }",
           "__global__ void __launch_bounds__(256, (2)) add(float* x) {",
           "__global__ __cluster_dims__(2, 1, 1) BOUNDS(8) void\nadd (int) {",
           "__global__ void __launch_bounds__(1)add(int) __attribute__((x));",
           "template <> __global__ void add<half, 2>(void (*f)(int)) {",
           "// A __global__ function (f).\n__global__ void add() noexcept(1) {",
       }) {
    EXPECT_EQ(KernelName(source, v1::INPUT_KIND_CU), "add") << source;
  }
  EXPECT_EQ(KernelName("// __global__", v1::INPUT_KIND_CU), "");
}

TEST(KernelNameTest, FindsItInEachFormOfIr) {
  EXPECT_EQ(KernelName("tt.func private @helper() tt.func public @add(%x"),
            "add");
  EXPECT_EQ(KernelName("module { tt.func @plain () {"), "plain");
  EXPECT_EQ(KernelName("tt.func public @\"two words\"("), "two words");
  EXPECT_EQ(
      KernelName(
          "\"tt.func\"() <{function_type = () -> (), sym_name = \"generic\"}>"),
      "generic");
  EXPECT_EQ(KernelName("tt.func"), "");
}

}  // namespace
}  // namespace cubind
