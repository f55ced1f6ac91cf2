#include "core/text/jinja/lexer.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/base/utf8.h"
#include "core/text/jinja/text.h"

namespace glyd::jinja {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> Run() && {
    if (const size_t valid = ValidUtf8Prefix(source_); valid < source_.size()) {
      at_ = valid;
      Malformed("the text is not UTF-8");
    }
    for (size_t tag; (tag = FindTag()) != kNowhere;) {
      const char kind = source_[tag + 1];
      TakeDataAndOpening(tag);
      if (kind == '#') {
        SkipComment();
      } else if (kind == '{' || !TakeRawBlock()) {
        TakeTag(kind == '{');
      }
    }
    Emit(Token::kData, source_.substr(at_));
    Emit(Token::kEnd, "");
    return std::move(tokens_);
  }

 private:
  char Peek(size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }

  bool Take(std::string_view text) {
    if (!source_.substr(at_).starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  int Line() {
    for (; counted_ < at_; ++counted_) line_ += source_[counted_] == '\n';
    return line_;
  }

  [[noreturn]] void Malformed(std::string_view problem, std::string_view detail = "") {
    Budget::AtLine(Line());
    Fail(errors::kDamaged, {problem, detail});
  }

  void Emit(Token::Type type, std::string_view text) {
    if (type != Token::kData || !text.empty()) tokens_.push_back({type, Line(), std::string(text)});
  }

  size_t FindTag() const {
    for (size_t at = at_; (at = source_.find('{', at)) < source_.size() - 1 && at != kNowhere;
         ++at) {
      if (std::string_view("{%#").find(source_[at + 1]) != kNowhere) return at;
    }
    return kNowhere;
  }

  // Where a tag's contents start: after its opening and any sign.
  size_t AfterOpening(size_t tag) const {
    const std::string_view sign = source_.substr(tag + 2, 1);
    return tag + 2 + (sign == "-" || sign == "+");
  }

  // Takes the text before `tag`, less the white space that the tag strips, and the tag's opening.
  void TakeDataAndOpening(size_t tag) {
    std::string_view data = source_.substr(at_, tag - at_);
    const char last = source_[AfterOpening(tag) - 1];
    const size_t blank = SkipSpaceBack(data, data.size());
    if (last == '-') {
      data = data.substr(0, blank);
    } else if (last == '%' || last == '#') {
      const size_t line = data.rfind('\n') + 1;
      const bool starts_line = line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && blank <= line) data = data.substr(0, line);
    }
    Emit(Token::kData, data);
    at_ = AfterOpening(tag);
  }

  // Takes `closing` ("}}", "%}" or "#}") with any sign, and the white space that it strips.
  bool TakeClosing(std::string_view closing, bool trims_newline) {
    const char sign = Peek() == '-' || (Peek() == '+' && trims_newline) ? Peek() : '\0';
    if (source_.substr(at_ + (sign != 0), 2) != closing) return false;
    at_ += 2 + (sign != 0);
    if (sign == '-') at_ = SkipSpace(source_, at_);
    if (!sign && trims_newline) Take("\n");
    return true;
  }

  void SkipComment() {
    const size_t end = source_.find("#}", at_);
    if (end == kNowhere) Malformed("a comment is not closed");
    at_ = end - (end > at_ && (source_[end - 1] == '-' || source_[end - 1] == '+'));
    TakeClosing("#}", true);
  }

  // Takes the rest of a block tag if it is just `word`.
  bool TakeWordTag(std::string_view word, bool trims_newline) {
    const size_t start = std::exchange(at_, SkipSpace(source_, at_));
    if (Take(word)) {
      at_ = SkipSpace(source_, at_);
      if (TakeClosing("%}", trims_newline)) return true;
    }
    at_ = start;
    return false;
  }

  bool TakeRawBlock() {
    if (!TakeWordTag("raw", false)) return false;
    const size_t start = at_;
    for (size_t tag = start; (tag = source_.find("{%", tag)) != kNowhere; ++tag) {
      at_ = AfterOpening(tag);
      if (!TakeWordTag("endraw", true)) continue;
      const size_t end = std::exchange(at_, start);
      TakeDataAndOpening(tag);
      at_ = end;
      return true;
    }
    at_ = start;
    Malformed("a raw block is not closed");
  }

  void TakeTag(bool prints) {
    Emit(Token::kSymbol, prints ? "{{" : "{%");
    const std::string_view closing = prints ? "}}" : "%}";
    for (int brackets = 0;;) {
      at_ = SkipSpace(source_, at_);
      if (at_ == source_.size()) Malformed("a tag is not closed with ", closing);
      const int line = Line();
      if (brackets == 0 && TakeClosing(closing, !prints)) {
        return tokens_.push_back({Token::kSymbol, line, std::string(closing)});
      }
      const char c = Peek();
      if (c == '"' || c == '\'') {
        TakeString();
      } else if (absl::ascii_isdigit(c)) {
        TakeNumber();
      } else if (!TakeName()) {
        TakeSymbol();
        brackets += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
        if (brackets < 0) Malformed("unexpected ", tokens_.back().text);
      }
    }
  }

  bool TakeName() {
    const size_t start = at_;
    for (size_t next = at_; next < source_.size(); at_ = next) {
      const char32_t c = Next(source_, next);
      if (c != '_' && !IsLetterOrNumber(c)) break;
    }
    if (at_ > start) Emit(Token::kName, source_.substr(start, at_ - start));
    return at_ > start;
  }

  void TakeSymbol() {
    for (std::string_view symbol : {"//", "**", "==", "!=", "<=", ">="}) {
      if (Take(symbol)) return Emit(Token::kSymbol, symbol);
    }
    const std::string_view symbol = source_.substr(at_, Advance(source_, at_, 1) - at_);
    if (std::string_view("+-*/%~[](){}<>=.:|,").find(symbol) == kNowhere)
      Malformed("unexpected ", symbol);
    Emit(Token::kSymbol, symbol);
    ++at_;
  }

  void TakeDigits(std::string& digits, bool hexadecimal = false) {
    const auto is_digit = hexadecimal ? absl::ascii_isxdigit : absl::ascii_isdigit;
    for (; is_digit(Peek()) || (Peek() == '_' && is_digit(Peek(1))); ++at_) {
      if (Peek() != '_') digits += Peek();
    }
  }

  // Takes the `length` characters that lead to a fraction or an exponent, if digits follow them.
  bool TakeFloatPart(size_t length, std::string& digits) {
    if (!absl::ascii_isdigit(Peek(length))) return false;
    digits += source_.substr(at_, length);
    at_ += length;
    TakeDigits(digits);
    return true;
  }

  void TakeNumber() {
    std::string digits;
    const char letter = absl::ascii_tolower(Peek(1));
    if (Peek() == '0' && (letter == 'x' || letter == 'o' || letter == 'b')) {
      digits = {'0', letter};
      at_ += 2;
      TakeDigits(digits, letter == 'x');
      return Emit(Token::kInteger, digits);
    }
    const bool subscript = source_[at_ - 1] == '.';  // as in items.0.1
    TakeDigits(digits);
    bool fractional = !subscript && Peek() == '.' && TakeFloatPart(1, digits);
    if (!subscript && absl::ascii_tolower(Peek()) == 'e') {
      fractional |= TakeFloatPart(Peek(1) == '+' || Peek(1) == '-' ? 2 : 1, digits);
    }
    Emit(fractional ? Token::kFloat : Token::kInteger, digits);
  }

  void TakeString() {
    const int line = Line();
    const char quote = source_[at_++];
    std::string text;
    while (Peek() != quote) {
      if (at_ == source_.size()) {
        Budget::AtLine(line);
        Fail(errors::kDamaged, {"a string is not closed"});
      }
      const char c = source_[at_++];
      text += c == '\\' ? TakeEscape() : std::string(1, c);
    }
    ++at_;
    tokens_.push_back({Token::kString, line, std::move(text)});
  }

  // What follows a backslash. An unknown escape keeps its backslash.
  std::string TakeEscape() {
    if (Take("\n")) return "";
    if (const size_t known = std::string_view("\\'\"abfnrtv").find(Peek()); known != kNowhere) {
      ++at_;
      return {"\\'\"\a\b\f\n\r\t\v"[known]};
    }
    if (Peek() == 'N') Malformed("named characters are not supported in strings");
    const bool octal = Peek() >= '0' && Peek() <= '7';
    const size_t length = octal ? 3 : Take("x") ? 2 : Take("u") ? 4 : Take("U") ? 8 : 0;
    if (length == 0) return "\\";
    const std::string_view digits = source_.substr(at_, length);
    uint32_t c = 0;
    const auto result =
        std::from_chars(digits.data(), digits.data() + digits.size(), c, octal ? 8 : 16);
    const size_t used = result.ptr - digits.data();
    if ((!octal && used < length) || c > 0x10ffff || (c >= 0xd800 && c < 0xe000)) {
      Malformed("a string has an escape that is not a character");
    }
    at_ += used;
    return Encode(c);
  }

  std::string_view source_;
  size_t at_ = 0;
  size_t counted_ = 0;  // the offset that `line_` is the line of
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Tokenize(std::string_view source) {
  std::string text =
      absl::StrReplaceAll({source.data(), source.size()}, {{"\r\n", "\n"}, {"\r", "\n"}});
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).Run();
}

}  // namespace glyd::jinja
