// Any text is either refused with an error, or gives a valid module that can be
// printed.
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "compiler/frontend/frontend.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Support/DebugStringHelper.h"

namespace cubind {
namespace {

// A context is slow to make, and never frees a type or a location.
Frontend& RecentFrontend() {
  constexpr int kUses = 1000;
  static std::unique_ptr<Frontend> frontend;
  static int uses = 0;
  if (uses++ % kUses == 0) frontend = std::make_unique<Frontend>();
  return *frontend;
}

constexpr std::string_view kNumbers[] = {
    "0",  "1",          "-1",          "2",          "3",
    "64", "2147483647", "-2147483648", "4294967296", "4611686018427387904"};
constexpr std::string_view kTypes[] = {"i0",
                                       "i1",
                                       "i7",
                                       "i64",
                                       "i128",
                                       "ui32",
                                       "index",
                                       "f16",
                                       "f80",
                                       "f8E5M2",
                                       "none",
                                       "?",
                                       "tensor<i32>",
                                       "tensor<*xf32>",
                                       "vector<4xf32>",
                                       "!tt.ptr<i1>",
                                       "!tt.ptr<tensor<4xf32>>",
                                       "!tt.ptr<!tt.ptr<f32>, 3>",
                                       "tensor<4xi1>"};

// Names, and the pieces of a shape such as 4x2xf32.
std::vector<std::string_view> Words(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0, end; start < text.size(); start = end) {
    const bool is_number = absl::ascii_isdigit(text[start]);
    const auto continues = [&](char c) {
      return is_number ? absl::ascii_isdigit(c)
                       : absl::ascii_isalnum(c) || c == '_' || c == '.';
    };
    end = start + 1;
    if (text[start] == 'x' || !(continues(text[start]) || text[start] == '%')) {
      continue;
    }
    while (end < text.size() && continues(text[end])) ++end;
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

// Puts a word of the same sort in the place of one, or of all its copies.
std::string ReplaceWord(std::string_view text, std::minstd_rand& random) {
  const auto any_of = [&](const auto& all) {
    return all[random() % std::size(all)];
  };
  const std::vector<std::string_view> words = Words(text);
  if (words.empty()) return std::string(text);
  const std::string_view old = any_of(words);
  std::string_view fresh =
      absl::ascii_isdigit(old[0]) ? any_of(kNumbers) : any_of(kTypes);
  for (int tries = old[0] == '%' || random() % 2 ? 20 : 0; tries > 0; --tries) {
    if (const std::string_view word = any_of(words); word[0] == old[0]) {
      fresh = word;
    }
  }
  const bool everywhere = random() % 2;
  std::string result;
  const char* copied = text.begin();
  for (const std::string_view word : words) {
    if (everywhere ? word != old : word.data() != old.data()) continue;
    result.append(copied, word.begin()).append(fresh);
    copied = word.end();
  }
  return result.append(copied, text.end());
}

}  // namespace

// Weak, since the test of the kept inputs is linked without libFuzzer.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size,
                                                 size_t max_size);

// Changed bytes seldom get past the parser, and so miss the verifiers.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  char* text = reinterpret_cast<char*>(data);
  return ReplaceWord({text, size}, random).copy(text, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Frontend& frontend = RecentFrontend();
  bool refused = false;
  const mlir::ScopedDiagnosticHandler handler(
      &frontend.context(), [&](mlir::Diagnostic&) { refused = true; });
  const auto module = frontend.Read({reinterpret_cast<const char*>(data), size},
                                    Locations::kSource);
  if (module) {
    CHECK(succeeded(mlir::verify(*module)));
    CHECK(!mlir::debugString(*module).empty());
  } else {
    CHECK(refused);
  }
  return 0;
}

}  // namespace cubind
