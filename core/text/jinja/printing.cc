#include "core/text/jinja/printing.h"

#include <charconv>
#include <cmath>

#include "core/text/jinja/operators.h"

namespace glyd::jinja {
namespace {

// The fewest digits that read back the same.
std::string FloatRepr(double value) {
  if (std::isnan(value)) return "nan";
  const bool fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  char buffer[32];
  const std::string digits(buffer, std::to_chars(buffer, std::end(buffer), value, format).ptr);
  return fixed && digits.find('.') == kNowhere ? digits + ".0" : digits;
}

std::string HexEscape(char letter, uint32_t value, int digits) {
  std::string escape = {'\\', letter};
  while (digits-- > 0) escape += "0123456789abcdef"[(value >> (4 * digits)) & 15];
  return escape;
}

// Sets `escape` to a backslash and the letter in `letters` that stands where `c` does in `raw`.
bool LetterEscape(char32_t c, std::u32string_view raw, std::string_view letters,
                  std::string& escape) {
  const size_t at = raw.find(c);
  if (at != kNowhere) escape = {'\\', letters[at]};
  return at != kNowhere;
}

void PrintQuoted(const Text& text, Text& out) {
  const bool doubled = text.view().find('\'') != kNowhere && text.view().find('"') == kNowhere;
  out.Append(doubled ? "\"" : "'");
  out.AppendRewritten(text, [&](char32_t c, std::string& escape) {
    if (LetterEscape(c, doubled ? U"\\\n\r\t" : U"\\\n\r\t'", "\\nrt'", escape)) return true;
    if (IsPrintable(c)) return false;
    escape = c < 0x100     ? HexEscape('x', c, 2)
             : c < 0x10000 ? HexEscape('u', c, 4)
                           : HexEscape('U', c, 8);
    return true;
  });
  out.Append(doubled ? "\"" : "'");
}

void PrintSequence(const Value& value, Text& out) {
  const bool tuple = value.is(Kind::kTuple);
  out.Append(tuple ? "(" : "[");
  for (const Value& item : value) {
    if (&item != value.items().data()) out.Append(", ");
    PrintRepr(item, out);
  }
  out.Append(!tuple ? "]" : value.length() == 1 ? ",)" : ")");
}

void PrintDict(const Dict& dict, Text& out) {
  out.Append("{");
  std::string_view separator;
  for (const auto& [key, value] : dict) {
    out.Append(std::exchange(separator, ", "));
    PrintRepr(key, out);
    out.Append(": ");
    PrintRepr(value, out);
  }
  out.Append("}");
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, Text& out) : style_(style), out_(out) {}

  void Write(const Value& value, int level) {
    Budget::Descend();
    if (value.is(Kind::kString)) {
      WriteString(value.text());
    } else if (value.is(Kind::kList) || value.is(Kind::kTuple)) {
      WriteMembers(value, false, level);
    } else if (value.is(Kind::kDict)) {
      const Value pairs = Pairs(value.dict());
      WriteMembers(style_.sort_keys ? SortedBy(pairs, value.Elements(), false) : pairs, true,
                   level);
    } else {
      WriteScalar(value);
    }
  }

 private:
  void WriteMembers(const Value& members, bool keyed, int level) {
    out_.Append(keyed ? "{" : "[");
    for (const Value& member : members) {
      if (&member != members.items().data()) out_.Append(style_.item_separator);
      StartLine(level + 1);
      if (keyed) WriteKey(member.items()[0]);
      Write(keyed ? member.items()[1] : member, level + 1);
    }
    if (members.truthy()) StartLine(level);
    out_.Append(keyed ? "}" : "]");
  }

  void StartLine(int level) {
    if (!style_.indent) return;
    out_.Append("\n");
    out_.AppendRepeated(*style_.indent, level);
  }

  void WriteKey(const Value& key) {
    if (key.is(Kind::kString)) {
      WriteString(key.text());
    } else {
      out_.Append("\"");
      WriteScalar(key);
      out_.Append("\"");
    }
    out_.Append(style_.key_separator);
  }

  void WriteScalar(const Value& value) {
    if (value.is(Kind::kNone)) return out_.Append("null");
    if (value.is(Kind::kBool)) return out_.Append(value.truthy() ? "true" : "false");
    if (!value.is_number()) value.Expected("something that JSON can hold");
    if (std::isfinite(value.number())) return Print(value, out_);
    out_.Append(value.number() > 0 ? "Infinity" : value.number() < 0 ? "-Infinity" : "NaN");
  }

  void WriteString(const Text& text) {
    out_.Append("\"");
    out_.AppendRewritten(text, [&](char32_t c, std::string& escape) {
      if (c >= ' ' && c != '"' && c != '\\' && (c < 0x7f || !style_.ensure_ascii)) return false;
      if (LetterEscape(c, U"\"\\\n\r\t\b\f", "\"\\nrtbf", escape)) return true;
      escape = c < 0x10000 ? HexEscape('u', c, 4)
                           : HexEscape('u', 0xd800 + ((c - 0x10000) >> 10), 4) +
                                 HexEscape('u', 0xdc00 + (c & 0x3ff), 4);
      return true;
    });
    out_.Append("\"");
  }

  const JsonStyle& style_;
  Text& out_;
};

}  // namespace

void Print(const Value& value, Text& out) {
  if (value.is(Kind::kString)) {
    out.Append(value.text());
  } else if (!value.is(Kind::kUndefined)) {
    PrintRepr(value, out);
  }
}

void PrintRepr(const Value& value, Text& out) {
  Budget::Descend();
  switch (value.kind()) {
    case Kind::kUndefined:
      return out.Append("Undefined");
    case Kind::kNone:
      return out.Append("None");
    case Kind::kBool:
      return out.Append(value.truthy() ? "True" : "False");
    case Kind::kInt:
      return out.Append(std::to_string(value.integer()));
    case Kind::kFloat:
      return value.digits() ? out.Append(*value.digits()) : out.Append(FloatRepr(value.number()));
    case Kind::kString:
      return PrintQuoted(value.text(), out);
    case Kind::kList:
    case Kind::kTuple:
      return PrintSequence(value, out);
    case Kind::kDict:
      return PrintDict(value.dict(), out);
    default:  // Python prints its own internals for these, mostly an address.
      Fail(errors::kUnsupported, {"printing a ", value.type_name(), " is not supported"});
  }
}

Value ToString(const Value& value) {
  if (value.is(Kind::kString)) return value;
  Text text;
  Print(value, text);
  return Value::String(std::move(text));
}

Value EscapeHtml(const Value& value) {
  if (value.is_markup()) return value;
  static constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text escaped;
  escaped.AppendRewritten(ToString(value).text(), [](char32_t c, std::string& entity) {
    const size_t at = std::u32string_view(U"&<>'\"").find(c);
    if (at != kNowhere) entity = kEntities[at];
    return at != kNowhere;
  });
  return Value::String(std::move(escaped)).AsMarkup();
}

Value ToJson(const Value& value, const JsonStyle& style) {
  Text text;
  JsonWriter(style, text).Write(value, 0);
  return Value::String(std::move(text));
}

}  // namespace glyd::jinja
