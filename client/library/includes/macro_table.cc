#include "client/library/includes/macro_table.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>

namespace cubind::client {
namespace {

// Pasting makes new tokens, so these own their text.
using Phrase = std::vector<std::string>;
using Arguments = std::map<std::string_view, Phrase>;  // By parameter.

// A macro may refer to itself, or double its argument.
constexpr size_t kMaxPhrases = 2000;
constexpr size_t kMaxPhraseBytes = 1024;

std::string Joined(const Phrase& phrase) {
  std::string text;
  for (const std::string& token : phrase) text += token;
  return text;
}

// Reads the arguments of a call whose '(' is at `next`, and moves past them.
std::optional<Arguments> TakeArguments(const Tokens& parameters,
                                       const Phrase& phrase, size_t& next) {
  if (next == phrase.size() || phrase[next] != "(") return std::nullopt;
  Arguments arguments;
  for (const std::string_view parameter : parameters) arguments[parameter];
  size_t index = 0;
  for (int depth = 1; ++next < phrase.size();) {
    const std::string& token = phrase[next];
    depth += (token == "(") - (token == ")");
    if (depth == 0) {
      ++next;
      return arguments;
    }
    if (parameters.empty()) break;
    // The last parameter takes the rest, which is right for a variadic macro.
    if (token == "," && depth == 1 && index + 1 < parameters.size()) {
      ++index;
    } else {
      arguments[parameters[index]].push_back(token);
    }
  }
  return std::nullopt;
}

// Appends a macro's body, from `start` on, with its arguments filled in.
void Substitute(const Tokens& definition, size_t start,
                const Arguments& arguments, Phrase& out) {
  bool can_paste = false;
  for (size_t i = start; i < definition.size(); ++i) {
    if (definition[i] == "#" || definition[i] == "##") continue;
    const auto argument = arguments.find(definition[i]);
    Phrase piece = argument != arguments.end()
                       ? argument->second
                       : Phrase{std::string(definition[i])};
    if (definition[i - 1] == "#") piece = {'"' + Joined(piece) + '"'};
    can_paste &= definition[i - 1] == "##";
    for (size_t j = 0; j < piece.size(); ++j) {
      if (j > 0 || !can_paste) out.emplace_back();
      out.back() += piece[j];
    }
    can_paste |= !piece.empty();
  }
}

// Replaces the macro at `index`. Nothing if it needs arguments and has none.
std::optional<Phrase> ExpandAt(const Phrase& phrase, size_t index,
                               const Tokens& definition) {
  size_t body = 1;
  size_t next = index + 1;
  std::optional<Arguments> arguments = Arguments();
  // A '(' starts parameters only if it touches the name.
  if (definition.size() > 1 && definition[1] == "(" &&
      definition[1].data() == definition[0].data() + definition[0].size()) {
    Tokens parameters;
    for (body = 2; body < definition.size(); ++body) {
      const std::string_view token = definition[body];
      if (token == ")") break;
      const std::string_view before = definition[body - 1];
      if (before == "(" || before == ",")
        parameters.push_back(token == "." ? "__VA_ARGS__" : token);
    }
    ++body;
    arguments = TakeArguments(parameters, phrase, next);
    if (!arguments) return std::nullopt;
  }
  Phrase result(phrase.begin(), phrase.begin() + index);
  Substitute(definition, body, *arguments, result);
  result.insert(result.end(), phrase.begin() + next, phrase.end());
  return result;
}

bool IsHeaderName(const Phrase& phrase) {
  if (phrase.size() == 1) {
    const std::string& token = phrase.front();
    return token.size() > 2 && token.starts_with('"') && token.ends_with('"');
  }
  return phrase.size() > 2 && phrase.front() == "<" && phrase.back() == ">";
}

}  // namespace

void MacroTable::Add(const Tokens& definition) {
  macros_[definition.front()].push_back(&definition);
}

// Each step expands any one macro by any one of its definitions. The order that
// the preprocessor follows is then among those that are tried.
std::set<std::string> MacroTable::HeaderNames(const Tokens& operand) const {
  std::set<std::string> names;
  std::set<Phrase> seen = {Phrase(operand.begin(), operand.end())};
  std::vector<const Phrase*> queue = {&*seen.begin()};
  for (size_t done = 0; done < std::min(queue.size(), kMaxPhrases); ++done) {
    const Phrase& phrase = *queue[done];
    if (IsHeaderName(phrase)) names.insert(Joined(phrase));
    for (size_t i = 0; i < phrase.size() && queue.size() < kMaxPhrases; ++i) {
      const auto macro = macros_.find(phrase[i]);
      if (macro == macros_.end()) continue;
      for (const Tokens* definition : macro->second) {
        std::optional<Phrase> next = ExpandAt(phrase, i, *definition);
        if (!next || Joined(*next).size() > kMaxPhraseBytes) continue;
        const auto [entry, is_new] = seen.insert(*std::move(next));
        if (is_new) queue.push_back(&*entry);
      }
    }
  }
  return names;
}

}  // namespace cubind::client
