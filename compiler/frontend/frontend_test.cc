#include "compiler/frontend/frontend.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mlir/Support/DebugStringHelper.h"

namespace cubind {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// The stage's output, or else "LINE: MESSAGE".
std::string Read(llvm::StringRef text) {
  Frontend frontend;
  std::string error;
  const mlir::ScopedDiagnosticHandler handler(
      &frontend.context(), [&](mlir::Diagnostic& diagnostic) {
        auto at =
            diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
        error = std::to_string(at.getLine()) + ": " + diagnostic.str();
      });
  const auto module = frontend.Read(text, Locations::kText);
  return module ? mlir::debugString(*module) : error;
}

TEST(Frontend, InlinesAndFoldsCalls) {
  EXPECT_THAT(
      Read(R"(
    tt.func public @k(%p: !tt.ptr<i32>) {
      %c = arith.constant 21 : i32
      %x = tt.call @twice(%c) : (i32) -> i32
      tt.store %p, %x : !tt.ptr<i32>
      tt.return
    }
    tt.func private @twice(%x: i32) -> i32 {
      %y = arith.addi %x, %x : i32
      tt.return %y : i32
    ^unreachable:
      %z = ub.poison : i32
      tt.return %z : i32
    })"),
      AllOf(HasSubstr("tt.store %arg0, %c42_i32"), Not(HasSubstr("twice"))));
}

// Otherwise the analysis would know only what holds on both sides.
TEST(Frontend, LeavesNoTraceOfConstantBranchesOrPlainCalls) {
  EXPECT_THAT(Read(R"(
    tt.func public @k(%p: !tt.ptr<i32>, %x: i32) {
      %yes = arith.constant true
      cf.cond_br %yes, ^go_on, ^leave
    ^leave:
      tt.return
    ^go_on:
      scf.if %yes {
        tt.call @put(%p, %x) : (!tt.ptr<i32>, i32) -> ()
      }
      tt.return
    }
    tt.func private @put(%p: !tt.ptr<i32>, %x: i32) {
      tt.store %p, %x : !tt.ptr<i32>
      tt.return
    })"),
              AllOf(HasSubstr("tt.store"), Not(HasSubstr("cf."))));
}

TEST(Frontend, InlinesAnEarlyReturnInsideALoop) {
  EXPECT_THAT(
      Read(R"(
    tt.func public @k(%p: !tt.ptr<i32>, %n: i32, %skip: i1) {
      %c = arith.constant 1 : i32
      scf.for %i = %c to %n step %c : i32 {
        tt.call @put(%p, %i, %skip) : (!tt.ptr<i32>, i32, i1) -> ()
      }
      tt.return
    }
    tt.func private @put(%p: !tt.ptr<i32>, %x: i32, %skip: i1) {
      cf.cond_br %skip, ^early, ^late
    ^early:
      tt.return
    ^late:
      tt.store %p, %x : !tt.ptr<i32>
      tt.return
    })"),
      ContainsRegex("scf.for.*scf.execute_region.*cf.cond_br.*tt.store"));
}

TEST(Frontend, HoistsAndMergesArithmetic) {
  EXPECT_THAT(Read(R"(
    tt.func public @k(%p: !tt.ptr<i32>, %n: i32, %m: i32) {
      scf.for %i = %m to %n step %m : i32 {
        %a = arith.muli %n, %m : i32
        %b = arith.muli %n, %m : i32
        %c = arith.addi %a, %b : i32
        tt.store %p, %c : !tt.ptr<i32>
      }
      tt.return
    })"),
              ContainsRegex("arith.addi %0, %0.*scf.for"));
}

TEST(Frontend, KeepsVolatileLoads) {
  EXPECT_THAT(
      Read(R"(
    tt.func public @k(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>) {
      %a = tt.load %p {isVolatile = true} : !tt.ptr<i32>
      %b = tt.load %q : !tt.ptr<i32>
      tt.return
    })"),
      AllOf(HasSubstr("tt.load %arg0"), Not(HasSubstr("tt.load %arg1"))));
}

TEST(Frontend, RefusesRecursionAtTheCall) {
  EXPECT_EQ(
      Read("tt.func public @k() {\n tt.call @k() : () -> ()\n tt.return }"),
      "2: the native engine does not implement recursive calls");
}

TEST(Frontend, RefusesAnArrayOfIndexHoweverItIsSpelled) {
  for (const std::string array :
       {"array<index: 1>", "array<!alias: 1>", "array // c\r < index: 1>"}) {
    EXPECT_EQ(Read("!alias = index\n#a = " + array),
              "2: an array's elements must be integers or floats");
  }
}

TEST(Frontend, RefusesShapesThatDoNotFit) {
  const auto error = [](const std::string& op) {
    return Read(
        "tt.func public @k(%x: i32) {\n"
        "%t = tt.splat %x : i32 -> tensor<2x4xi32>\n%u = " +
        op + "\ntt.return }");
  };
  EXPECT_THAT(error("tt.broadcast %t : tensor<2x4xi32> -> tensor<4x4xi32>"),
              HasSubstr("3: 'tt.broadcast' op requires"));
  EXPECT_THAT(error("tt.reshape %t : tensor<2x4xi32> -> tensor<16xi32>"),
              HasSubstr("3: 'tt.reshape' op requires"));
  EXPECT_THAT(error("tt.trans %t {order = array<i32: 1, 1>} : tensor<2x4xi32> "
                    "-> tensor<4x4xi32>"),
              HasSubstr("names each axis once"));
  EXPECT_THAT(error("tt.expand_dims %t {axis = -1 : i32} : tensor<2x4xi32> -> "
                    "tensor<2x4x1xi32>"),
              HasSubstr("axis -1"));
  EXPECT_THAT(error("tt.splat %x : i32 -> tensor<3xi32>"),
              HasSubstr("not a power of two"));
}

}  // namespace
}  // namespace cubind
