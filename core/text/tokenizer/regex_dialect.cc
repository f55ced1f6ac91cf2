// tokenizer.json's patterns are written for Oniguruma, and Glyd runs them on PCRE2.
#include <algorithm>
#include <charconv>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/text/tokenizer/regex.h"
#include "core/text/tokenizer/unicode.h"

namespace glyd {
namespace {

constexpr char kCallout[] = "(?C)";

// A repetition that falls short of its least count fails before the callout that would count it.
constexpr int kMaxLeastCount = 256;

// The members of Oniguruma's classes. PCRE2's `\s` also has U+180E, and its `\w` lacks marks.
constexpr char kSpace[] = R"(\t-\r\x{85}\p{Z})";
constexpr char kWord[] = R"(\x{24b6}-\x{24e9}\x{1f130}-\x{1f149}\x{1f150}-\x{1f169})"
                         R"(\x{1f170}-\x{1f189}\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc})";
constexpr char kWordOutsideBrackets[] = R"(\xb2\xb3\xb9\xbc-\xbe)";

absl::Status Unsupported(std::string_view construct) {
  return errors::Unsupported("`", construct, "` is not supported");
}

class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  absl::StatusOr<std::string> Run() && {
    while (!rest_.empty()) {
      const std::string_view count = Count();
      if (!count.empty()) {
        GLYD_RETURN_IF_ERROR(CountedRepetition(count));
      } else if (std::string_view("*+?").find(rest_[0]) != std::string_view::npos) {
        std::string repetition = Take();
        if (rest_.starts_with('?') || rest_.starts_with('+')) repetition += Take();
        Repeat(repetition);
      } else {
        GLYD_RETURN_IF_ERROR(Atom());
      }
    }
    if (!groups_.empty()) out_.append(CloseOptions(), ')');
    return std::move(out_);
  }

 private:
  struct Group {
    size_t start;  // in `out_`
    bool option;   // `(?i)`, which Oniguruma takes for a group that ends with the one around it
  };

  bool Skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string Take(size_t characters = 1) {
    std::string taken;
    for (; characters > 0 && !rest_.empty(); --characters) {
      const size_t size = FirstCharacter(rest_).size;
      taken += rest_.substr(0, size);
      rest_.remove_prefix(size);
    }
    return taken;
  }

  std::string TakeUpTo(char end) {
    std::string taken;
    while (!rest_.empty() && !Skip({&end, 1})) taken += Take();
    return taken;
  }

  // What is between the braces, if `{1}`, `{1,}`, `{,2}` or `{1,2}` comes next.
  std::string_view Count() const {
    if (rest_[0] != '{') return {};
    const size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (end == std::string_view::npos || rest_[end] != '}') return {};
    const std::string_view count = rest_.substr(1, end - 1);
    return count == "," || std::count(count.begin(), count.end(), ',') > 1 ? "" : count;
  }

  // In Oniguruma, `x{1,3}+` is `(?:x{1,3})+` and `x{2}?` is `(?:x{2})?`.
  absl::Status CountedRepetition(std::string_view count) {
    std::string repetition = Take(count.size() + 2);
    int least = 0;
    std::from_chars(count.data(), count.data() + count.size(), least);
    if (least > kMaxLeastCount) return Unsupported(repetition);
    if (count.starts_with(',')) repetition.insert(1, "0");
    if (count.find(',') != std::string_view::npos && Skip("?")) repetition += '?';
    Repeat(repetition);
    return absl::OkStatus();
  }

  void Repeat(const std::string& repetition) {
    if (repeated_) out_.insert(atom_, "(?:") += ')';
    absl::StrAppend(&out_, repetition, kCallout);
    repeated_ = true;
  }

  absl::Status Atom() {
    atom_ = out_.size();
    repeated_ = false;
    if (Skip("\\")) return Escape(/*in_brackets=*/false);
    if (Skip("[")) return Brackets();
    if (Skip("(")) return OpenGroup();
    if (Skip(")")) {
      out_.append(CloseOptions(), ')');
      out_ += ')';
      if (groups_.empty()) return absl::OkStatus();
      atom_ = groups_.back().start;
      groups_.pop_back();
    } else if (Skip("|")) {
      absl::StrAppend(&out_, "|", kCallout);
    } else {
      out_ += rest_[0] == '{' ? "\\" + Take() : Take();
    }
    return absl::OkStatus();
  }

  size_t CloseOptions() {
    size_t count = 0;
    for (; !groups_.empty() && groups_.back().option; groups_.pop_back()) ++count;
    return count;
  }

  absl::Status OpenGroup() {
    constexpr std::string_view kSame[] = {"?:", "?=", "?!", "?<=", "?<!", "?>", "?i:", "?-i:"};
    const bool option = rest_.starts_with("?i)");
    groups_.push_back({out_.size(), option});
    for (const std::string_view opening : kSame) {
      if (Skip(opening)) {
        (out_ += '(') += opening;
        return absl::OkStatus();
      }
    }
    if (rest_.starts_with('*') || (rest_.starts_with('?') && !option)) {
      return Unsupported("(" + Take(2));
    }
    out_ += Skip("?i)") ? "(?i:" : "(?:";
    return absl::OkStatus();
  }

  // Oniguruma's brackets nest, which is a union.
  absl::Status Brackets() {
    out_ += Skip("^") ? "[^" : "[";
    bool first = true;
    for (int depth = 1; depth > 0 && !rest_.empty();) {
      if (rest_.starts_with("[^") || rest_.starts_with("[:") || rest_.starts_with("&&")) {
        return Unsupported("[..." + Take(2));
      }
      if (Skip("[")) {
        ++depth;
        first = true;
        continue;
      }
      if (!first && Skip("]")) {
        if (--depth == 0) out_ += ']';
      } else if (Skip("\\")) {
        GLYD_RETURN_IF_ERROR(Escape(/*in_brackets=*/true));
      } else {
        const bool range = rest_[0] == '-' && !first && !rest_.starts_with("-]");
        if (absl::ascii_ispunct(rest_[0]) && !range) out_ += '\\';
        out_ += Take();
      }
      first = false;
    }
    return absl::OkStatus();
  }

  absl::Status Escape(bool in_brackets) {
    const std::string name = Take();
    const auto add_class = [&](const std::string& members) {
      out_ += in_brackets ? members : "[" + members + "]";
    };
    const std::string word = absl::StrCat(in_brackets ? "" : kWordOutsideBrackets, kWord);
    if (name == "s") {
      add_class(kSpace);
    } else if (name == "S") {
      add_class(R"(\x{180e}\S)");
    } else if (name == "h") {
      add_class("0-9A-Fa-f");
    } else if (name == "w") {
      add_class(word);
    } else if (name == "W" && !in_brackets) {
      add_class("^" + word);
    } else if (name == "b" && !in_brackets) {
      absl::StrAppend(&out_, "(?(?<=[", word, "])(?![", word, "])|(?=[", word, "]))");
    } else if (name == "v") {
      out_ += R"(\x0b)";
    } else if (name == "u") {
      absl::StrAppend(&out_, "\\x{", Take(4), "}");
    } else if (name == "x") {
      // Without braces, Oniguruma means one byte of UTF-8.
      if (!rest_.empty() && rest_[0] > '7' && rest_[0] != '{') return Unsupported("\\x" + Take(2));
      absl::StrAppend(&out_, "\\x{", Skip("{") ? TakeUpTo('}') : Take(2), "}");
    } else if ((name == "p" || name == "P") && Skip("{")) {
      absl::StrAppend(&out_, "\\", name, Skip("^") ? "{^" : "{");
      const std::string property = TakeUpTo('}');
      // PCRE2 adds to a script the characters that it shares with others, unless told not to.
      const bool category = property.size() <= 2 && property != "Yi";
      absl::StrAppend(&out_, category ? "" : "sc:", property, "}");
    } else if (name.empty() || !absl::ascii_isalnum(name[0]) ||
               std::string_view("dDtnrfaeAzZ").find(name) != std::string_view::npos) {
      absl::StrAppend(&out_, "\\", name);
    } else {
      return Unsupported("\\" + name);
    }
    return absl::OkStatus();
  }

  std::string_view rest_;
  std::string out_;
  std::vector<Group> groups_;
  size_t atom_ = 0;        // where in `out_` the thing that a repetition would repeat starts
  bool repeated_ = false;  // and whether it is a repetition itself
};

}  // namespace

absl::StatusOr<std::string> TranslateRegex(std::string_view pattern) {
  return Translator(pattern).Run();
}

}  // namespace glyd
