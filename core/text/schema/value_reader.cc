#include "core/text/schema/value_reader.h"

#include "core/text/schema/limits.h"
#include "core/text/schema/notations.h"

namespace glyd::schema {
namespace {

constexpr int kByteSteps = 8;

bool IsSpace(uint8_t byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

bool IsGemma(const Frame& frame) { return frame.schema->notation == Notation::kGemma; }

// Whether a container is the object that XML's parameters make.
bool IsXml(const Frame& frame) {
  return frame.schema->notation == Notation::kXml && frame.depth == 1;
}

}  // namespace

Cursor ValueReader::Start(const CompiledSchema& schema) {
  Frame& holder = *frames_.emplace_back(std::make_shared<Frame>());
  holder.schema = &schema;
  holder.shapes = {schema.holder};
  if (schema.notation != Notation::kXml) return {.frame = &holder};
  return {.frame = Open(holder, Kind::kObject), .expects = Expects::kParameterOrEnd};
}

bool ValueReader::Read(Cursor& cursor, uint8_t byte) {
  if (!meter_.Spend(kByteSteps)) return false;
  if (cursor.literal != nullptr) {
    if (byte != *cursor.literal) return false;
    if (*++cursor.literal == '\0') cursor.literal = nullptr;
    return true;
  }
  const Frame& frame = *cursor.frame;
  switch (cursor.expects) {
    case Expects::kRestOfText: {
      const Text::Event event = cursor.text.Read(*frame.schema, frame.texts, byte, meter_);
      return event == Text::Event::kTaken || (event == Text::Event::kQuote && EndText(cursor));
    }
    case Expects::kRestOfNumber:
      return ReadNumber(cursor, byte);
    case Expects::kParameterOrEnd:
      cursor.literal = kXmlKeyStart;
      return Read(cursor, byte) && EnterText(cursor, Once(&ValueReader::OpenKey, frame));
    case Expects::kParameterValue:
      return byte != '"' && ReadValue(cursor, byte);
    case Expects::kEndOfParameter:
      cursor.literal = kXmlValueEnd;
      cursor.expects = Expects::kParameterOrEnd;
      return Read(cursor, byte);
    case Expects::kEnd:
      return false;
    default:
      return IsSpace(byte) ? ReadSpace(cursor, byte) : ReadPunctuation(cursor, byte);
  }
}

std::optional<Cursor> ValueReader::OtherWay(const Cursor& cursor) {
  const Frame& frame = *cursor.frame;
  if (cursor.expects == Expects::kParameterValue) {
    Cursor string = cursor;
    if (EnterText(string, Once(&ValueReader::OpenString, frame))) return string;
  } else if (cursor.is_in_text() && cursor.text.characters().IsBetweenCharacters()) {
    Cursor ended = cursor;
    if (!EndText(ended)) return std::nullopt;
    if (frame.texts.is_key)
      ended.expects = IsGemma(frame) ? Expects::kValue : Expects::kParameterValue;
    if (ended.expects != Expects::kEndOfParameter) ended.literal = frame.texts.end_mark;
    return ended;
  }
  return std::nullopt;
}

bool ValueReader::MayEnd(const Cursor& cursor) {
  const Frame& frame = *cursor.frame;
  if (cursor.expects == Expects::kRestOfNumber)
    return frame.depth == 0 && Once(&ValueReader::EndNumber, frame);
  return cursor.expects == Expects::kParameterOrEnd && cursor.literal == nullptr &&
         Once(&ValueReader::Close, frame);
}

// After a value, white space leads only to the closing bracket. So a model that would stop too soon
// is not left to fill the line before the comma.
bool ValueReader::ReadSpace(Cursor& cursor, uint8_t byte) {
  const Frame& frame = *cursor.frame;
  return !IsGemma(frame) && ++cursor.space <= MaxSpace(frame.depth) &&
         (byte != '\n' || ++cursor.line_breaks <= kMaxLineBreaks) &&
         (cursor.expects != Expects::kCommaOrClose || Once(&ValueReader::Close, frame));
}

bool ValueReader::ReadPunctuation(Cursor& cursor, uint8_t byte) {
  const Frame& frame = *cursor.frame;
  const bool follows_space = cursor.space > 0;
  cursor.space = cursor.line_breaks = 0;
  const bool is_array = frame.kind == Kind::kArray;
  const bool closes = byte == (is_array ? ']' : '}');
  switch (cursor.expects) {
    case Expects::kValueOrClose:
      return closes ? LeaveValue(cursor, CloseEmptyArray(frame)) : ReadValue(cursor, byte);
    case Expects::kKeyOrClose:
      return closes ? LeaveValue(cursor, Close(frame)) : ReadKey(cursor, byte);
    case Expects::kCommaOrClose:
      if (closes) return LeaveValue(cursor, Once(&ValueReader::Close, frame));
      if (byte != ',' || follows_space) return false;
      cursor.expects = is_array ? Expects::kValue : Expects::kKey;
      if (!is_array) return Once(&ValueReader::OpenKey, frame) != nullptr;
      cursor.frame = Once(&ValueReader::NextItem, frame);
      return cursor.frame != nullptr;
    case Expects::kKey:
      return ReadKey(cursor, byte);
    case Expects::kColon:
      cursor.expects = Expects::kValue;
      return byte == ':';
    default:
      return ReadValue(cursor, byte);
  }
}

bool ValueReader::ReadKey(Cursor& cursor, uint8_t byte) {
  const Frame& object = *cursor.frame;
  if (!IsGemma(object) && byte != '"') return false;
  return EnterText(cursor, Once(&ValueReader::OpenKey, object)) &&
         (!IsGemma(object) || Read(cursor, byte));
}

bool ValueReader::ReadValue(Cursor& cursor, uint8_t byte) {
  const Frame& container = *cursor.frame;
  const auto word = [&](Kind kind, const char* rest) {
    const Frame* value = Open(container, kind);
    cursor.literal = rest;
    return value != nullptr && LeaveValue(cursor, EndValue(container, value->shapes));
  };
  const auto open = [&](Kind kind, Expects next) {
    cursor.expects = next;
    cursor.frame = Open(container, kind);
    return cursor.frame != nullptr;
  };
  if (byte == (IsGemma(container) ? kGemmaQuote[0] : '"')) {
    if (IsGemma(container)) cursor.literal = &kGemmaQuote[1];
    return EnterText(cursor, Once(&ValueReader::OpenString, container));
  }
  if (byte == 'n') return word(Kind::kNull, "ull");
  if (byte == 't') return word(Kind::kTrue, "rue");
  if (byte == 'f') return word(Kind::kFalse, "alse");
  if (byte == '[') return open(Kind::kArray, Expects::kValueOrClose);
  if (byte == '{') return open(Kind::kObject, Expects::kKeyOrClose);
  return (byte == '-' || (byte >= '0' && byte <= '9')) &&
         open(Kind::kNumber, Expects::kRestOfNumber) && ReadNumber(cursor, byte);
}

bool ValueReader::ReadNumber(Cursor& cursor, uint8_t byte) {
  const Frame& number = *cursor.frame;
  if (number.depth > 0 && (IsSpace(byte) || byte == ',' || byte == ']' || byte == '}')) {
    return LeaveValue(cursor, Once(&ValueReader::EndNumber, number)) && Read(cursor, byte);
  }
  cursor.frame = ExtendNumber(number, byte);
  return cursor.frame != nullptr;
}

bool ValueReader::EndText(Cursor& cursor) {
  const Frame& frame = *cursor.frame;
  if (!frame.texts.is_key) return LeaveValue(cursor, EndString(frame, cursor.text));
  cursor.frame = EndKey(frame, cursor.text);
  cursor.expects = Expects::kColon;
  return cursor.frame != nullptr;
}

bool ValueReader::EnterText(Cursor& cursor, const Frame* frame) {
  if (frame == nullptr) return false;
  cursor.frame = frame;
  cursor.expects = Expects::kRestOfText;
  cursor.text = Text(*frame->schema, frame->texts);
  return true;
}

bool ValueReader::LeaveValue(Cursor& cursor, const Frame* container) {
  if (container == nullptr) return false;
  cursor.frame = container;
  cursor.expects = container->depth == 0 ? Expects::kEnd
                   : IsXml(*container)   ? Expects::kEndOfParameter
                                         : Expects::kCommaOrClose;
  return true;
}

const Frame* ValueReader::Once(Move move, const Frame& frame) {
  for (auto [made, end] = made_.equal_range(&frame); made != end; ++made) {
    if (made->second.move == move) return made->second.next;
  }
  return made_.emplace(&frame, Made{move, (this->*move)(frame)})->second.next;
}

}  // namespace glyd::schema
