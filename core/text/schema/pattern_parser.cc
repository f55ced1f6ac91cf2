// From a regular expression's text to its tree. Like a browser, it reads a brace or a bracket that
// opens nothing, and any escaped punctuation, as that character.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/text/schema/limits.h"
#include "core/text/schema/pattern.h"

namespace glyd::schema {
namespace {

using Node = Pattern::Node;

CodeSet Only(char32_t code) { return {{code, code}}; }
bool IsSingle(const CodeSet& set) { return set.size() == 1 && set[0].first == set[0].last; }

absl::Status Malformed(const char* reason) {
  return errors::BadArgument("is not a regular expression: ", reason);
}

absl::Status Uses(const std::string& feature) {
  return errors::Unsupported("uses ", feature, ", which is not supported");
}

class PatternParser {
 public:
  PatternParser(std::u32string_view text, Languages& languages)
      : rest_(text), languages_(languages) {}

  absl::StatusOr<Pattern> Parse() {
    GLYD_ASSIGN_OR_RETURN(pattern_.root, Choice(0));
    if (!rest_.empty()) return Malformed("a ) closes nothing");
    return std::move(pattern_);
  }

 private:
  bool Take(std::u32string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  char32_t TakeOne() {
    const char32_t code = rest_.front();
    rest_.remove_prefix(1);
    return code;
  }

  // The next character if it is ASCII, or else 0.
  char Peek() const {
    return rest_.empty() || rest_[0] > 0x7f ? '\0' : static_cast<char>(rest_[0]);
  }

  // Nothing unless there are at least `fewest` digits.
  std::optional<int> TakeNumber(int base, int fewest, int most) {
    constexpr int kPastAnyLimit = 1 << 26;
    int number = 0;
    int digits = 0;
    for (; digits < most && (base == 16 ? absl::ascii_isxdigit : absl::ascii_isdigit)(Peek());
         ++digits) {
      const int digit = static_cast<int>(TakeOne());
      number = std::min(number * base + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10),
                        kPastAnyLimit);
    }
    return digits >= fewest ? std::optional(number) : std::nullopt;
  }

  absl::StatusOr<Node> Choice(int depth) {
    if (depth > kMaxPatternDepth) {
      return errors::PastLimit("nests groups deeper than the limit of ", kMaxPatternDepth);
    }
    Node choice = {.kind = Pattern::Kind::kChoice};
    do {
      Node& sequence = choice.children.emplace_back();
      while (!rest_.empty() && Peek() != '|' && Peek() != ')') {
        GLYD_ASSIGN_OR_RETURN(sequence.children.emplace_back(), Term(depth));
      }
    } while (Take(U"|"));
    return choice;
  }

  absl::StatusOr<Node> Term(int depth) {
    if (Take(U"^")) return Node{.kind = Pattern::Kind::kStart};
    if (Take(U"$")) return Node{.kind = Pattern::Kind::kEnd};
    if (const bool is_boundary = Take(U"\\b"); is_boundary || Take(U"\\B")) {
      pattern_.has_boundaries = true;
      return Node{.kind = is_boundary ? Pattern::Kind::kBoundary : Pattern::Kind::kNoBoundary};
    }
    if (rest_.starts_with(U"{,")) return Uses("{,n}");
    if (Repeat()) return Malformed("a quantifier has nothing to repeat");
    GLYD_ASSIGN_OR_RETURN(Node atom, Take(U"(") ? Group(depth) : Characters());
    std::optional<Node> repeat = Repeat();
    if (!repeat) return atom;
    if (repeat->most != Pattern::kEndless && repeat->least > repeat->most) {
      return Malformed("a quantifier's numbers are out of order");
    }
    if (Peek() == '+') return Uses("a possessive quantifier");
    Take(U"?");  // a lazy quantifier matches the same strings
    repeat->children.push_back(std::move(atom));
    return *std::move(repeat);
  }

  std::optional<Node> Repeat() {
    const auto repeat = [](int least, int most) {
      return Node{.kind = Pattern::Kind::kRepeat, .least = least, .most = most};
    };
    if (Take(U"*")) return repeat(0, Pattern::kEndless);
    if (Take(U"+")) return repeat(1, Pattern::kEndless);
    if (Take(U"?")) return repeat(0, 1);
    const std::u32string_view before = rest_;
    if (const std::optional<int> least =
            Take(U"{") ? TakeNumber(10, 1, kAnyDigits) : std::nullopt) {
      const int most =
          Take(U",") ? TakeNumber(10, 1, kAnyDigits).value_or(Pattern::kEndless) : *least;
      if (Take(U"}")) return repeat(*least, most);
    }
    rest_ = before;
    return std::nullopt;
  }

  absl::StatusOr<Node> Group(int depth) {
    if (Take(U"?=") || Take(U"?!") || Take(U"?<=") || Take(U"?<!")) return Uses("look-around");
    if (Take(U"?P=")) return Uses("a back-reference");
    if (Take(U"?<") || Take(U"?P<")) {
      while (absl::ascii_isalnum(Peek()) || Peek() == '_' || Peek() == '$') TakeOne();
      if (!Take(U">")) return Malformed("a group's name does not end");
    } else if (Take(U"?") && !Take(U":")) {
      return Uses("a flag or a special group");
    }
    GLYD_ASSIGN_OR_RETURN(Node group, Choice(depth + 1));
    if (!Take(U")")) return Malformed("a ( is not closed");
    return group;
  }

  absl::StatusOr<Node> Characters() {
    CodeSet set;
    if (Take(U".")) {
      set = Complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}});
    } else {
      GLYD_ASSIGN_OR_RETURN(set, Take(U"[") ? Class() : Character());
    }
    const auto [entry, is_new] = indexes_.try_emplace(set, pattern_.sets.size());
    if (is_new) pattern_.sets.push_back(std::move(set));
    return Node{.kind = Pattern::Kind::kSet, .set = entry->second};
  }

  absl::StatusOr<CodeSet> Class() {
    const bool is_negated = Take(U"^");
    std::vector<CodePoints> ranges;
    while (!Take(U"]")) {
      if (rest_.empty()) return Malformed("a [ is not closed");
      if (StartsPosixClass()) return Uses("a POSIX class");
      GLYD_ASSIGN_OR_RETURN(const CodeSet first, Character());
      ranges.insert(ranges.end(), first.begin(), first.end());
      if (rest_.size() < 2 || rest_[1] == ']' || !Take(U"-")) continue;
      GLYD_ASSIGN_OR_RETURN(const CodeSet last, Character());
      if (IsSingle(first) && IsSingle(last)) {
        if (first[0].first > last[0].first) return Malformed("a range is out of order");
        ranges.back().last = last[0].first;
      } else {
        ranges.push_back({'-', '-'});
        ranges.insert(ranges.end(), last.begin(), last.end());
      }
    }
    const CodeSet set = Joined(std::move(ranges));
    return is_negated ? Complement(set) : set;
  }

  bool StartsPosixClass() const {
    if (!rest_.starts_with(U"[:")) return false;
    const size_t end = rest_.find_first_not_of(U"abcdefghijklmnopqrstuvwxyz", 2);
    return end > 2 && end != rest_.npos && rest_.substr(end).starts_with(U":]");
  }

  absl::StatusOr<CodeSet> Character() {
    if (!Take(U"\\")) return Only(TakeOne());
    if (rest_.empty()) return Malformed("it ends in a backslash");
    const char letter = Peek();
    const char32_t code = TakeOne();
    if (!absl::ascii_isalnum(letter)) return Only(code);
    if (const size_t which = std::string_view("bfnrtv").find(letter); which != std::string::npos) {
      return Only(U"\b\f\n\r\t\v"[which]);
    }
    if (letter == '0' && !absl::ascii_isdigit(Peek())) return Only(0);
    if (letter == 'c' && absl::ascii_isalpha(Peek())) return Only(TakeOne() % 32);
    if (letter == 'x' || letter == 'u') return Hexadecimal(letter);
    if (letter == '0') return Uses("an octal escape");
    if (letter == 'k' || absl::ascii_isdigit(letter)) return Uses("a back-reference");
    GLYD_ASSIGN_OR_RETURN(const CodeSet set, NamedSet(letter));
    constexpr int64_t kStepsForRange = 32;  // so that the steps bound memory too
    if (!languages_.Spend(kStepsForRange * std::ssize(set))) return languages_.Check();
    return absl::ascii_isupper(letter) ? Complement(set) : set;
  }

  absl::StatusOr<CodeSet> Hexadecimal(char letter) {
    const int digits = letter == 'x' ? 2 : 4;
    const bool has_braces = letter == 'u' && Take(U"{");
    std::optional<int> code =
        has_braces ? TakeNumber(16, 1, kAnyDigits) : TakeNumber(16, digits, digits);
    if (!code || (has_braces && !Take(U"}")) || *code > static_cast<int>(kLastCodePoint)) {
      return Malformed("an escape has no valid code");
    }
    const std::u32string_view before = rest_;
    if (*code >> 10 == 0xd800 >> 10 && Take(U"\\u")) {
      const int low = TakeNumber(16, 4, 4).value_or(0);
      if (low >> 10 == 0xdc00 >> 10) return Only(0x10000 + ((*code & 0x3ff) << 10) + (low & 0x3ff));
    }
    rest_ = before;
    return Only(*code);
  }

  absl::StatusOr<CodeSet> NamedSet(char letter) {
    const char lower = absl::ascii_tolower(letter);
    if (lower == 'd') return CodeSet{{'0', '9'}};
    if (lower == 'w') return WordCharacters();
    if (lower == 's') return WhiteSpace();
    if (lower != 'p' || !Take(U"{")) return Uses(std::string("the escape \\") + letter);
    if (!Take(U"General_Category=")) Take(U"gc=");
    std::string name;
    while (absl::ascii_isalnum(Peek()) || Peek() == '_' || Peek() == '=')
      name += static_cast<char>(TakeOne());
    if (!Take(U"}")) return Malformed("a property's name does not end");
    if (std::optional<CodeSet> set = GeneralCategory(name)) return *std::move(set);
    return Uses("the Unicode property " + name);
  }

  static constexpr int kAnyDigits = 1 << 30;

  std::u32string_view rest_;
  Languages& languages_;
  Pattern pattern_;
  std::map<CodeSet, int> indexes_;
};

}  // namespace

absl::StatusOr<Pattern> ParsePattern(std::string_view utf8, Languages& languages) {
  const std::u32string text = Decoded(utf8);
  return PatternParser(text, languages).Parse();
}

}  // namespace glyd::schema
