// Jinja's filters of strings, numbers and single values, and transformers' tojson.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/text/jinja/builtins.h"
#include "core/text/jinja/formatting.h"
#include "core/text/jinja/operators.h"
#include "core/text/jinja/printing.h"
#include "core/text/jinja/strings.h"

namespace glyd::jinja {
namespace {

Value Default(Self self, Args args) {
  const bool missing = self.is(Kind::kUndefined) || (args[1].truthy() && !self.truthy());
  return missing ? args[0].Or(Value::String("")) : self;
}

Value Length(Self self, Args) { return Value::Int(static_cast<int64_t>(self.length())); }

Value Escape(Self self, Args) { return EscapeHtml(self); }

template <Case wanted>
Value CaseFilter(Self self, Args) {
  return ChangeCase(ToString(self).text(), wanted);
}

Value Trim(Self self, Args args) {
  return Strip(ToString(self).text(), args[0], Ends::kBoth).AsMarkup(self.is_markup());
}

Value ReplaceFilter(Self self, Args args) {
  return Replace(ToString(self).text(), ToString(args[0]).view(), ToString(args[1]).text(),
                 args[2].given() ? args[2].integer() : -1);
}

Value Center(Self self, Args args) {
  return Pad(ToString(self), args[0].Or(Value::Int(80)).integer(), Text(" "), Ends::kBoth);
}

// A string as it is, or that many spaces.
Value Indentation(const Value& width) {
  return width.is(Kind::kString) ? width : Multiply(Value::String(" "), width);
}

Value Indent(Self self, Args args) {
  const Value indentation = Indentation(args[0].Or(Value::Int(4)));
  Text padded = self.text(), out;
  padded.Append("\n");
  bool first = true;
  for (const Value& line : SplitLines(padded, false)) {
    if (!first) out.Append("\n");
    if (first ? args[1].truthy() : line.truthy() || args[2].truthy())
      out.Append(indentation.text());
    out.Append(line.text());
    first = false;
  }
  return Value::String(std::move(out));
}

Value TruncateFilter(Self self, Args args) {
  const Value length = args[0].Or(Value::Int(255)), end = args[2].Or(Value::String("..."));
  const Value kept = Subtract(length, Length(end, {}));
  if (kept.integer() < 0) Reject("truncate()'s length is less than that of its ending");
  if (!Less(Add(length, args[3].given() ? args[3] : Value::Int(5)), Length(self, {}))) return self;
  const Value head = GetSlice(self, {}, kept, {});
  return Add(args[1].truthy() ? head : Split(head.text(), Value::String(" "), 1, true).items()[0],
             end);
}

Value WordCount(Self self, Args) {
  const Value string = ToString(self);
  Budget::Spend(string.text().size() / 4);
  int64_t words = 0;
  bool inside = false;
  for (size_t at = 0; at < string.text().size();) {
    const char32_t c = Next(string.view(), at);
    const bool was_inside = std::exchange(inside, c == '_' || IsLetterOrNumber(c));
    words += inside && !was_inside;
  }
  return Value::Int(words);
}

Value Format(Self self, Args args) {
  const bool named = args.keywords.size() > 0;
  return FormatWithPercent(ToString(self).text(), named
                                                      ? Value::Of(args.keywords)
                                                      : Value::List(args.positional, Kind::kTuple));
}

Value ToJsonFilter(Self self, Args args) {
  JsonStyle style{.ensure_ascii = args[0].truthy(), .sort_keys = args[3].truthy()};
  if (args[1].given()) style.indent = Indentation(args[1]).text();
  style.item_separator =
      args[2].given() ? GetItem(args[2], Value::Int(0)).text() : Text(style.indent ? "," : ", ");
  style.key_separator = args[2].given() ? GetItem(args[2], Value::Int(1)).text() : Text(": ");
  return ToJson(self, style);
}

// Whether the whole string is a number as Python writes them. `base` is for integers.
template <class Number, class... Base>
bool ParseNumber(const Value& string, Number& number, Base... base) {
  const Value trimmed = Strip(string.text(), {}, Ends::kBoth);
  const Value digits = Replace(trimmed.text(), "_", {}, -1);
  if (trimmed.view().starts_with('_') || trimmed.view().ends_with('_')) return false;
  const char* end = digits.view().data() + digits.text().size();
  const auto result =
      std::from_chars(digits.view().data() + digits.view().starts_with('+'), end, number, base...);
  return result.ec == std::errc() && result.ptr == end;
}

Value ToFloat(Self self, Args args) {
  if (self.is_number() || self.is(Kind::kUndefined)) return Value::Float(self.number());
  double number;
  const bool parsed = self.is(Kind::kString) && ParseNumber(self, number);
  return parsed ? Value::Float(number) : args[0].Or(Value::Float(0));
}

Value ToInt(Self self, Args args) {
  if (self.is_integer()) return Value::Int(self.integer());
  const int base =
      static_cast<int>(std::clamp<int64_t>(args[1].Or(Value::Int(10)).integer(), 2, 36));
  int64_t integer;
  if (self.is(Kind::kString)) {
    const std::string_view prefix = base == 16 ? "0x" : base == 8 ? "0o" : base == 2 ? "0b" : "";
    const Value digits =
        Value::String(self.text().Slice(self.view().starts_with(prefix) ? prefix.size() : 0));
    if (ParseNumber(digits, integer, base)) return Value::Int(integer);
  }
  const Value number = ToFloat(self, {{Value::Float(NAN)}});
  return std::isfinite(number.number()) ? Value::Int(Truncate(number)) : args[0].Or(Value::Int(0));
}

Value Round(Self self, Args args) {
  const Value precision = args[0].Or(Value::Int(0)), method = args[1].Or(Value::String("common"));
  const double scale = std::pow(10.0, precision.number()), number = self.number();
  if (method.view() == "ceil") return Value::Float(std::ceil(number * scale) / scale + 0.0);
  if (method.view() == "floor") return Value::Float(std::floor(number * scale) / scale + 0.0);
  if (method.view() != "common") Reject("round()'s method must be common, ceil or floor");
  if (precision.integer() < 0) {
    const Value rounded =
        Value::Float(std::nearbyint(number * scale) * std::pow(10.0, -precision.number()));
    return self.is_integer() ? Value::Int(Truncate(rounded)) : rounded;
  }
  if (self.is_integer()) return Value::Int(self.integer());
  // Through decimal digits, since scaling would round twice.
  const Text pattern("%." + std::to_string(precision.integer()) + "f");
  return ToFloat(FormatWithPercent(pattern, self), {{self}});
}

Value Abs(Self self, Args) {
  return self.is_integer() ? Multiply(self, Value::Int(self.integer() < 0 ? -1 : 1))
                           : Value::Float(std::abs(self.number()));
}

// Unlike a dot, it never looks for an item.
Value Attr(Self self, Args args) {
  if (!self.is(Kind::kDict)) return GetAttribute(self, ToString(args[0]));
  return FindMethod(self, args[0]).Or(Value::Undefined("there is no attribute", args[0]));
}

constexpr Builtin kFilters[] = {
    {"abs", "", Abs},
    {"attr", "name", Attr},
    {"capitalize", "", CaseFilter<Case::kCapitalized>},
    {"center", "width?", Center},
    {"count", "", Length},
    {"d", "default_value? boolean?", Default},
    {"default", "default_value? boolean?", Default},
    {"e", "", Escape},
    {"escape", "", Escape},
    {"float", "default?", ToFloat},
    {"forceescape", "", [](Self self, Args) { return EscapeHtml(self.AsMarkup(false)); }},
    {"format", "*", Format},
    {"indent", "width? first? blank?", Indent},
    {"int", "default? base?", ToInt},
    {"length", "", Length},
    {"lower", "", CaseFilter<Case::kLower>},
    {"replace", "old new count?", ReplaceFilter},
    {"round", "precision? method?", Round},
    {"safe", "", [](Self self, Args) { return ToString(self).AsMarkup(); }},
    {"string", "", [](Self self, Args) { return ToString(self); }},
    {"title", "", CaseFilter<Case::kJinjaTitle>},
    {"tojson", "ensure_ascii? indent? separators? sort_keys?", ToJsonFilter},
    {"trim", "chars?", Trim},
    {"truncate", "length? killwords? end? leeway?", TruncateFilter},
    {"upper", "", CaseFilter<Case::kUpper>},
    {"wordcount", "", WordCount},
};

}  // namespace

const Builtin* FindFilter(std::string_view name) {
  const Builtin* filter = FindBuiltin(kFilters, name);
  return filter ? filter : FindBuiltin(SequenceFilters(), name);
}

}  // namespace glyd::jinja
