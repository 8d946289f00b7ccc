#include "compiler/languages/ptx_entries.h"

#include "llvm/ADT/StringExtras.h"

namespace cubind {
namespace {

// Gives names, numbers, directives and single marks.
class PtxLexer {
 public:
  explicit PtxLexer(llvm::StringRef text) : rest_(text) {}

  // Empty at the end.
  llvm::StringRef Next() {
    SkipBlanks();
    if (rest_.empty()) return {};
    const auto is_word = [](char c) {
      return llvm::isAlnum(c) || c == '_' || c == '$' || c == '%';
    };
    size_t size = 1;
    if (rest_.front() == '"') {
      size = std::min(rest_.find_first_of("\"\n", 1), rest_.size() - 1) + 1;
    } else if (rest_.front() == '.' || is_word(rest_.front())) {
      size += rest_.drop_front().take_while(is_word).size();
    }
    const llvm::StringRef token = rest_.take_front(size);
    rest_ = rest_.drop_front(size);
    return token;
  }

 private:
  void SkipBlanks() {
    while (true) {
      rest_ = rest_.ltrim();
      if (rest_.consume_front("//")) {
        rest_ = rest_.split('\n').second;
      } else if (rest_.consume_front("/*")) {
        rest_ = rest_.split("*/").second;
      } else {
        return;
      }
    }
  }

  llvm::StringRef rest_;
};

uint32_t NumberOr1(llvm::StringRef token) {
  uint32_t number = 1;
  token.rtrim('U').getAsInteger(0, number);
  return number;
}

// `words` are those of one parameter, such as ".param .align 4 .b8 s [ 20 ]".
std::string TypeOfParameter(llvm::ArrayRef<llvm::StringRef> words) {
  char family = 'b';
  uint32_t bits = 64;  // Of a texture or a sampler.
  uint32_t count = 0;
  for (const auto [index, word] : llvm::enumerate(words)) {
    if (word == ".ptr") return "*void";
    if (word == "[" && index + 1 < words.size()) {
      count = std::max(count, 1U) * NumberOr1(words[index + 1]);
    } else if (word.size() > 2 && word.front() == '.' &&
               !word.drop_front(2).getAsInteger(10, bits)) {
      family = word[1];
    }
  }
  if (count != 0 || bits > 64) {
    return "b8[" + std::to_string(std::max(count, 1U) * (bits / 8)) + "]";
  }
  // 64 bits may be a pointer.
  const char* name = family == 'f'                 ? "fp"
                     : family == 'b' || bits == 64 ? "b"
                                                   : "i";
  return name + std::to_string(bits);
}

// Returns false for a declaration.
bool ReadHead(PtxLexer& lexer, PtxEntry& entry) {
  entry.name = lexer.Next();
  llvm::SmallVector<llvm::StringRef> words;
  for (llvm::StringRef token; !(token = lexer.Next()).empty();) {
    if (token == "{") return true;
    if (token == ";" && !llvm::is_contained(words, ".pragma")) return false;
    if (token == ".param" || token == ";" ||
        (token.front() == '.' &&
         (words.empty() || words.front() != ".param"))) {
      words.clear();
    }
    if (token == "," || token == ")") {
      if (words.empty() || words.front() != ".param") continue;
      entry.types.push_back(TypeOfParameter(words));
      words.clear();
      continue;
    }
    words.push_back(token);
    if (words.front() == ".reqntid") {
      entry.threads = std::max(entry.threads, 1U) * NumberOr1(token);
    }
  }
  return false;
}

}  // namespace

std::vector<PtxEntry> PtxEntries(llvm::StringRef ptx) {
  std::vector<PtxEntry> entries;
  PtxLexer lexer(ptx);
  for (llvm::StringRef token; !(token = lexer.Next()).empty();) {
    if (PtxEntry entry; token == ".entry" && ReadHead(lexer, entry)) {
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

}  // namespace cubind
