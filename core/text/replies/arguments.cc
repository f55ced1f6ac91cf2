#include "core/text/replies/arguments.h"

#include <optional>
#include <utility>

#include "core/files/json_file.h"
#include "core/files/json_writer.h"
#include "core/text/replies/form.h"

namespace glyd {
namespace {

using schema::Notation;

// The first byte of each occurs nowhere else in it.
constexpr std::string_view kGemmaQuote = "<|\"|>";
constexpr std::string_view kEndOfXmlValue = "\n</parameter>";

// Nothing, unless `text` is the JSON of a value other than a string.
std::optional<JsonType> TypeOfJson(std::string_view text) {
  const size_t start = text.find_first_not_of(kWhiteSpace);
  if (start == text.npos || text.find('\0') != text.npos) return std::nullopt;
  const size_t lead = std::string_view("{[ntf-0123456789").find(text[start]);
  if (lead == text.npos || !ParseJson(text).ok()) return std::nullopt;
  constexpr JsonType kTypes[] = {kJsonObject, kJsonArray, kJsonNull, kJsonBoolean, kJsonBoolean};
  return lead < std::size(kTypes) ? kTypes[lead] : kJsonNumber;
}

// Some templates show the model its earlier values as Python prints them.
std::string_view FromPython(std::string_view text) {
  return text == "True" ? "true" : text == "False" ? "false" : text == "None" ? "null" : text;
}

}  // namespace

void ArgumentsReader::Take(char byte) {
  switch (notation_) {
    case Notation::kJson:
      return TakeJsonByte(byte);
    case Notation::kGemma:
      return TakeGemmaByte(byte);
    case Notation::kXml:
      return TakeXmlByte(byte);
  }
}

void ArgumentsReader::TakeJsonByte(char byte) {
  if (place_ == Place::kOutside) {
    if (byte == '"') place_ = Place::kString;
    return TakeStructure(byte);
  }
  Write({&byte, 1});
  place_ = place_ == Place::kEscape ? Place::kString
           : byte == '\\'           ? Place::kEscape
           : byte == '"'            ? Place::kOutside
                                    : Place::kString;
}

void ArgumentsReader::TakeStructure(char byte) {
  if (IsWhiteSpace(byte)) return;
  Write({&byte, 1});
  if (byte == '{' || byte == '[') brackets_ += byte;
  if ((byte == '}' || byte == ']') && !brackets_.empty()) brackets_.pop_back();
  if (brackets_.empty()) place_ = Place::kEnd;
}

void ArgumentsReader::TakeGemmaByte(char byte) {
  if (place_ == Place::kFirstKey) {
    place_ = byte == '}' ? Place::kOutside : Place::kKey;
    if (place_ == Place::kKey) Write("\"");
  }
  if (place_ == Place::kOutside && byte == kGemmaQuote[0]) place_ = Place::kOpening;

  if (place_ == Place::kKey) {
    if (byte != ':') return KeepRaw({&byte, 1});
    Write("\":");
    place_ = Place::kOutside;
  } else if (place_ == Place::kOpening || place_ == Place::kString) {
    if (!TakeUntil(kGemmaQuote, byte)) return;
    Write("\"");
    place_ = place_ == Place::kOpening ? Place::kString : Place::kOutside;
  } else {
    TakeStructure(byte);
    if (byte == '{' || (byte == ',' && brackets_.ends_with('{'))) place_ = Place::kFirstKey;
  }
}

void ArgumentsReader::TakeXmlByte(char byte) {
  if (place_ == Place::kOutside) {
    // The tags here are <parameter= and </function>.
    if (byte == '/') place_ = Place::kClosing;
    if (byte == '=') place_ = Place::kKey;
    waits_ = true;
  } else if (place_ == Place::kKey) {
    if (byte != '>') return KeepRaw({&byte, 1});
    StartXmlValue();
  } else if (place_ == Place::kOpening) {
    place_ = Place::kString;
    if (byte != '\n') TakeXmlByte(byte);
  } else if (place_ == Place::kString) {
    if (TakeUntil(kEndOfXmlValue, byte)) EndXmlValue();
  } else if (byte == '>') {
    Write(has_members_ ? "}" : "{}");
    place_ = Place::kEnd;
  }
}

void ArgumentsReader::StartXmlValue() {
  place_ = Place::kOpening;
  if (tool_ == nullptr) return;
  Write((std::exchange(has_members_, true) ? "," : "{") + QuoteJson(raw_) + ":");
  if (!types_by_key_) types_by_key_ = std::make_shared<ArgumentTypes>(tool_->Parameters());
  types_ = types_by_key_->Of(std::exchange(raw_, {}));
  waits_ = types_ != JsonTypes().set(kJsonString);
  if (!waits_) Write("\"");
}

void ArgumentsReader::EndXmlValue() {
  place_ = Place::kOutside;
  if (tool_ == nullptr) return;
  if (!waits_) return Write("\"");
  const std::string raw = std::exchange(raw_, {});
  const std::string_view value = types_[kJsonString] ? std::string_view(raw) : FromPython(raw);
  const std::optional<JsonType> type = TypeOfJson(value);
  if (!type || !types_[*type]) return Write(QuoteJson(raw));
  ArgumentsReader json(Notation::kJson, tool_);
  json.brackets_ = "[";  // so that a number does not end at its first digit
  for (const char byte : value) json.Take(byte);
  Write(json.json_);
}

bool ArgumentsReader::TakeUntil(std::string_view delimiter, char byte) {
  if (byte != delimiter[matched_]) KeepRaw(delimiter.substr(0, std::exchange(matched_, 0)));
  if (byte == delimiter[matched_]) {
    ++matched_;
  } else {
    KeepRaw({&byte, 1});
  }
  if (matched_ < delimiter.size()) return false;
  matched_ = 0;
  return true;
}

void ArgumentsReader::KeepRaw(std::string_view text) {
  if (tool_ == nullptr) return;
  if (waits_) {
    raw_ += text;
  } else {
    json_ += EscapeJson(text);
  }
}

void ArgumentsReader::Write(std::string_view json) {
  if (tool_ != nullptr) json_ += json;
}

}  // namespace glyd
