#include "core/text/jinja/formatting.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/text/jinja/operators.h"
#include "core/text/jinja/printing.h"
#include "core/text/jinja/strings.h"
#include "core/text/jinja/time_fields.h"

namespace glyd::jinja {
namespace {

constexpr int kMaxPrecision = 100;

// How to write one value.
struct Field {
  Text fill{" "};
  char align = 0;  // one of <>^=, or none
  char sign = 0;   // what a positive number starts with
  bool zeros = false;
  int64_t width = 0;
  int64_t precision = -1;
  char type = 0;
};

// A position in a pattern.
struct Reader {
  std::string_view text;
  size_t at = 0;

  bool done() const { return at >= text.size(); }

  // The next character if it is one of `choices`, or 0.
  char Take(std::string_view choices) {
    return !done() && choices.find(text[at]) != kNowhere ? text[at++] : '\0';
  }

  int64_t TakeNumber() {
    int64_t number = 0;
    while (const char digit = Take("0123456789")) {
      number = std::min<int64_t>(number * 10 + (digit - '0'), INT32_MAX);
    }
    return number;
  }

  void TakeSizes(Field& field) {
    field.width = TakeNumber();
    if (Take(".")) field.precision = TakeNumber();
  }
};

[[noreturn]] void UnsupportedFormat(std::string_view pattern) {
  Fail(errors::kUnsupported, {"the format '", pattern, "' is not supported"});
}

// The number without its sign.
std::string Magnitude(const Value& value, const Field& field) {
  char buffer[320 + kMaxPrecision];
  if (field.type == 'd' || field.type == 'x' || field.type == 'o' || field.type == 'b') {
    const int base = field.type == 'd' ? 10 : field.type == 'x' ? 16 : field.type == 'o' ? 8 : 2;
    const auto bits = static_cast<uint64_t>(value.integer());
    const uint64_t magnitude = value.integer() < 0 ? 0 - bits : bits;
    return {buffer, std::to_chars(buffer, std::end(buffer), magnitude, base).ptr};
  }
  if (field.precision > kMaxPrecision) Reject("the precision is too large");
  const auto format = field.type == 'f'   ? std::chars_format::fixed
                      : field.type == 'e' ? std::chars_format::scientific
                                          : std::chars_format::general;
  const int precision = field.precision < 0 ? 6 : static_cast<int>(field.precision);
  return {buffer,
          std::to_chars(buffer, std::end(buffer), std::abs(value.number()), format, precision).ptr};
}

void PrintField(Value value, const Field& field, Text& out) {
  const bool numeric = field.type != 's';
  std::string sign;
  if (numeric) {
    if (const char mark = std::signbit(value.number()) ? '-' : field.sign) sign += mark;
    value = field.type ? Value::String(Magnitude(value, field))
                       : ToString(sign == "-" ? Negate(value) : value);
  } else {
    value = ToString(value);
    if (field.precision >= 0) value = GetSlice(value, {}, Value::Int(field.precision), {});
  }
  const char align = field.align ? field.align : !numeric ? '<' : field.zeros ? '=' : '>';
  const int64_t spare = field.width - static_cast<int64_t>(sign.size() + value.length());
  const int64_t before = align == '<' ? 0 : align == '^' ? spare / 2 : spare;
  const Text fill = field.zeros ? Text("0") : field.fill;
  if (align == '=') out.Append(sign);
  out.AppendRepeated(fill, before);
  if (align != '=') out.Append(sign);
  out.Append(value.text());
  out.AppendRepeated(fill, spare - before);
}

Value Repr(const Value& value) {
  Text text;
  PrintRepr(value, text);
  return Value::String(std::move(text));
}

// Reads what follows "%" or "%(name)".
void PrintPercentField(Reader& reader, Value value, Text& out) {
  Field field;
  while (const char flag = reader.Take("-+ 0")) {
    if (flag == '-') field.align = '<';
    if (flag == '0') field.zeros = true;
    if (flag == '+' || flag == ' ') field.sign = std::max(field.sign, flag);
  }
  reader.TakeSizes(field);
  field.type = reader.Take("srdixofeg");
  if (!field.type) UnsupportedFormat(reader.text);
  if (field.type == 'r') {
    value = Repr(value);
    field.type = 's';
  }
  if (field.type == 'i') field.type = 'd';
  if (field.type == 'd') value = Value::Int(Truncate(value));
  if (field.type == 's' || field.align) field.zeros = false;
  if (field.type == 's' && !field.align) field.align = '>';
  PrintField(value, field, out);
}

// `spec` is what follows the colon in "{name:spec}".
void PrintBraceField(const Text& spec, const Value& value, Text& out) {
  Field field;
  Reader reader{spec.view(), Advance(spec.view(), 0, 1)};
  if ((field.align = reader.Take("<>^="))) {
    field.fill = spec.Slice(0, reader.at - 1);
  } else {
    reader.at = 0;
    field.align = reader.Take("<>^=");
  }
  field.sign = reader.Take("+ ");
  field.zeros = reader.Take("0");
  reader.TakeSizes(field);
  field.type = reader.Take("sdxobfeg");
  if (!field.type && (!value.is_number() || spec.size() == 0)) field.type = 's';
  if (!reader.done() || (!field.type && field.precision >= 0)) UnsupportedFormat(spec.view());
  PrintField(value, field, out);
}

// The argument that "", "0", "name" or "name.attribute" means.
Value BraceArgument(const Value& name, const Arguments& arguments, size_t& automatic) {
  const Value path = Split(name.text(), Value::String("."), -1, false);
  const std::string_view head = path.items()[0].view();
  Reader reader{head};
  const size_t index = head.empty() ? automatic++ : static_cast<size_t>(reader.TakeNumber());
  const Value* argument = !reader.done()                        ? arguments.keywords.Find(head)
                          : index < arguments.positional.size() ? &arguments[index]
                                                                : nullptr;
  if (!argument) Reject("format() has no argument for {", name.view(), "}");
  Value value = *argument;
  for (size_t i = 1; i < path.length(); ++i) value = GetAttribute(value, path.items()[i]);
  return value;
}

}  // namespace

Value FormatWithPercent(const Text& pattern, const Value& values) {
  Budget::Spend(pattern.size());
  const Value list = values.is(Kind::kTuple) ? values : Value::List({values});
  size_t used = 0;
  Text out;
  for (Reader reader{pattern.view()};;) {
    const size_t mark = reader.text.find('%', reader.at);
    out.Append(pattern, reader.at, mark);
    if (mark == kNowhere) break;
    reader.at = mark + 1;
    if (reader.Take("%")) {
      out.Append(pattern, mark, mark + 1);
    } else if (reader.Take("(")) {
      const size_t close = reader.text.find(')', reader.at);
      const std::string_view name = reader.text.substr(reader.at, close - reader.at);
      const Value* value = values.dict().Find(name);
      if (!value || close == kNowhere) Reject("the format has no value for '", name, "'");
      reader.at = close + 1;
      PrintPercentField(reader, *value, out);
    } else {
      if (used == list.length()) Reject("the format has too few values");
      PrintPercentField(reader, list.items()[used++], out);
    }
  }
  if (used < list.length() && !values.is(Kind::kDict)) Reject("the format has too many values");
  return Value::String(std::move(out));
}

Value FormatWithBraces(const Text& pattern, const Arguments& arguments) {
  Budget::Spend(pattern.size());
  size_t automatic = 0;
  Text out;
  for (Reader reader{pattern.view()};;) {
    const size_t mark = reader.text.find_first_of("{}", reader.at);
    out.Append(pattern, reader.at, mark);
    if (mark == kNowhere) break;
    reader.at = mark + 1;
    if (reader.Take(reader.text.substr(mark, 1))) {
      out.Append(pattern, mark, mark + 1);
      continue;
    }
    const size_t close = reader.text.find('}', reader.at);
    if (reader.text[mark] == '}' || close == kNowhere) Reject("the format has an unmatched brace");
    const size_t name_end = reader.text.find_first_of("!:}", reader.at);
    Value value =
        BraceArgument(Value::String(pattern.Slice(reader.at, name_end)), arguments, automatic);
    reader.at = name_end;
    if (reader.Take("!")) value = reader.Take("rs") == 'r' ? Repr(value) : ToString(value);
    if (!reader.Take(":") && reader.at != close) UnsupportedFormat(reader.text);
    PrintBraceField(pattern.Slice(reader.at, close), value, out);
    reader.at = close + 1;
  }
  return Value::String(std::move(out));
}

Value FormatTime(const Text& pattern, const std::tm& time) {
  Budget::Spend(pattern.size() * 16);
  Text out;
  for (Reader reader{pattern.view()};;) {
    const size_t mark = reader.text.find('%', reader.at);
    out.Append(pattern, reader.at, mark);
    if (mark == kNowhere) break;
    reader.at = mark + 1;
    if (reader.Take("zZ")) continue;  // Python's datetime.now() has no zone.
    const bool unpadded = reader.Take("-");
    const std::optional<std::string> field =
        reader.at < reader.text.size() ? TimeField(reader.text[reader.at++], time) : std::nullopt;
    if (!field) UnsupportedFormat(reader.text);
    const std::string& part = *field;
    const size_t start = unpadded ? std::min(part.find_first_not_of("0 "), part.size() - 1) : 0;
    out.Append(part.substr(start), pattern.AuthorAt(mark));
  }
  return Value::String(std::move(out));
}

}  // namespace glyd::jinja
