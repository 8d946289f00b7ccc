// Runs a fuzz target on each file of the folder $INPUTS, as a test.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "base/file.h"
#include "gtest/gtest.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace cubind {
namespace {

TEST(Fuzzer, SurvivesTheInputsThatWereKept) {
  const char* folder = std::getenv("INPUTS");
  ASSERT_NE(folder, nullptr);
  ASSERT_FALSE(std::filesystem::is_empty(folder));
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::cerr << file.path() << '\n';  // A target fails by aborting.
    const std::string input = ReadFile(file.path()).value();
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()),
                           input.size());
  }
}

}  // namespace
}  // namespace cubind
