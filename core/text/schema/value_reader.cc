#include "core/text/schema/value_reader.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/text/schema/limits.h"

namespace glyd::schema {
namespace {

bool IsSpace(uint8_t byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }

std::optional<Kind> KindStartedBy(uint8_t byte) {
  switch (byte) {
    case 'n':
      return Kind::kNull;
    case 't':
      return Kind::kTrue;
    case 'f':
      return Kind::kFalse;
    case '"':
      return Kind::kString;
    case '[':
      return Kind::kArray;
    case '{':
      return Kind::kObject;
    default:
      if (byte == '-' || (byte >= '0' && byte <= '9')) return Kind::kNumber;
      return std::nullopt;
  }
}

RuleId CurrentRule(const Frame& container, const Shape& shape) {
  return shape.kind == Kind::kArray ? shape.Item(container.slot)
                                    : shape.ValueOf(container.slot, container.key_class);
}

bool IsEarlierKey(const Frame& object, int64_t key) {
  return object.earlier_keys && Contains(*object.earlier_keys, key);
}

bool HasKey(const Frame& object, int64_t key) {
  return key == object.slot || IsEarlierKey(object, key);
}

bool Overlap(const std::vector<ShapeId>& a, const std::vector<ShapeId>& b) {
  if (a.size() > b.size()) return Overlap(b, a);
  return std::any_of(a.begin(), a.end(), [&](ShapeId id) { return Contains(b, id); });
}

bool AnyBitIn(const std::vector<uint64_t>& bits, int32_t first, int32_t end) {
  if (bits.empty()) return false;
  for (int32_t at = first; at < end; at += 64 - at % 64) {
    const uint64_t ahead = bits[at / 64] >> at % 64;
    if (ahead != 0) return at + std::countr_zero(ahead) < end;
  }
  return false;
}

// Two keys with one hash would pass for a repeat, so the second would be masked.
uint64_t Mix(uint64_t hash, char32_t character) {
  hash = (hash + character + 1) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace

Cursor ValueReader::Start(ShapeId holder) {
  Frame& frame = *frames_.emplace_back(std::make_shared<Frame>());
  frame.shapes = {holder};
  return {.frame = &frame};
}

bool ValueReader::Read(Cursor& cursor, uint8_t byte) {
  switch (cursor.expects) {
    case Expects::kRestOfKey:
    case Expects::kRestOfString:
      return ReadText(cursor, byte);
    case Expects::kRestOfNumber:
      return ReadNumber(cursor, byte);
    case Expects::kRestOfLiteral:
      if (byte != *cursor.literal++) return false;
      if (*cursor.literal != '\0') return true;
      cursor.expects = cursor.frame->depth == 0 ? Expects::kEnd : Expects::kCommaOrClose;
      return true;
    case Expects::kEnd:
      return false;
    default:
      break;
  }
  if (IsSpace(byte)) {
    return ++cursor.space <= MaxSpace(cursor.frame->depth) &&
           (byte != '\n' || ++cursor.line_breaks <= kMaxLineBreaks);
  }
  cursor.space = cursor.line_breaks = 0;
  const bool closes = byte == (cursor.frame->kind == Kind::kArray ? ']' : '}');
  switch (cursor.expects) {
    case Expects::kValueOrClose:
      return closes ? Close(cursor, /*is_empty=*/true) : OpenValue(cursor, byte);
    case Expects::kKeyOrClose:
      return closes ? Close(cursor, /*is_empty=*/true) : byte == '"' && OpenKey(cursor);
    case Expects::kCommaOrClose:
      return closes ? Close(cursor, /*is_empty=*/false) : byte == ',' && ReadComma(cursor);
    case Expects::kKey:
      return byte == '"' && OpenKey(cursor);
    case Expects::kColon:
      cursor.expects = Expects::kValue;
      return byte == ':';
    default:
      return OpenValue(cursor, byte);
  }
}

bool ValueReader::MayEnd(const Cursor& cursor) const {
  const Frame& frame = *cursor.frame;
  return cursor.expects == Expects::kRestOfNumber && frame.depth == 0 &&
         std::any_of(frame.shapes.begin(), frame.shapes.end(),
                     [&](ShapeId id) { return frame.number.Matches(grammar_.shapes[id].numbers); });
}

int64_t ValueReader::FreeCharacters(const Cursor& cursor) {
  if (cursor.frame->kind != Kind::kString || !cursor.text.characters.IsBetweenCharacters())
    return 0;
  return std::max<int64_t>(cursor.frame->free_length - cursor.text.length, 0);
}

bool ValueReader::FollowsWord(const Cursor& cursor) {
  return AnyBitIn(cursor.frame->words, cursor.text.first_word, cursor.text.end_word);
}

Frame& ValueReader::Push(Cursor& cursor, Kind kind, Shapes shapes) {
  Frame& frame = *frames_.emplace_back(std::make_shared<Frame>());
  frame.parent = cursor.frame->shared_from_this();
  frame.kind = kind;
  frame.depth = cursor.frame->depth + (kind >= Kind::kArray ? 1 : 0);
  frame.shapes = std::move(shapes);
  cursor.frame = &frame;
  return frame;
}

Frame& ValueReader::Replace(Cursor& cursor, const Frame& old, Shapes shapes) {
  Frame& frame = *frames_.emplace_back(std::make_shared<Frame>(old));
  frame.shapes = std::move(shapes);
  cursor.frame = &frame;
  return frame;
}

template <class Test>
ValueReader::Shapes ValueReader::Select(const Frame& frame, Test test) const {
  Shapes selected;
  for (const ShapeId id : frame.shapes) {
    if (test(grammar_.shapes[id])) selected.push_back(id);
  }
  return selected;
}

bool ValueReader::Fits(const Frame& container, RuleId rule) const {
  return grammar_.rules[rule].height <= kMaxDepth - container.depth;
}

bool ValueReader::OpenValue(Cursor& cursor, uint8_t byte) {
  const std::optional<Kind> kind = KindStartedBy(byte);
  if (!kind) return false;
  const Frame& container = *cursor.frame;
  std::vector<RuleId> rules;
  for (const ShapeId id : container.shapes)
    rules.push_back(CurrentRule(container, grammar_.shapes[id]));
  SortDistinct(rules);
  Shapes shapes;
  for (const RuleId rule : rules) {
    for (const ShapeId id : grammar_.rules[rule].shapes) {
      const Shape& shape = grammar_.shapes[id];
      if (shape.kind == *kind && shape.height <= kMaxDepth - container.depth) shapes.push_back(id);
    }
  }
  if (shapes.empty()) return false;
  SortDistinct(shapes);
  switch (*kind) {
    case Kind::kString:
      OpenString(cursor, std::move(shapes));
      return true;
    case Kind::kNumber:
      Push(cursor, *kind, std::move(shapes));
      cursor.expects = Expects::kRestOfNumber;
      return ReadNumber(cursor, byte);
    case Kind::kArray:
    case Kind::kObject:
      Push(cursor, *kind, std::move(shapes));
      cursor.expects = kind == Kind::kArray ? Expects::kValueOrClose : Expects::kKeyOrClose;
      return true;
    default:
      EndValue(cursor, container, shapes);
      cursor.expects = Expects::kRestOfLiteral;
      cursor.literal = kind == Kind::kNull ? "ull" : kind == Kind::kTrue ? "rue" : "alse";
      return true;
  }
}

bool ValueReader::EndValue(Cursor& cursor, const Frame& container, const Shapes& matched) {
  if (matched.empty()) return false;
  cursor.frame = &container;
  cursor.expects = container.depth == 0 ? Expects::kEnd : Expects::kCommaOrClose;
  if (container.shapes.size() == 1) return true;
  Shapes left = Select(container, [&](const Shape& shape) {
    return Overlap(grammar_.rules[CurrentRule(container, shape)].shapes, matched);
  });
  if (left.size() < container.shapes.size()) Replace(cursor, container, std::move(left));
  return true;
}

bool ValueReader::ReadComma(Cursor& cursor) {
  const Frame& old = *cursor.frame;
  Shapes shapes = Select(old, [&](const Shape& shape) {
    if (old.kind == Kind::kArray) return Fits(old, shape.Item(old.slot + 1));
    return Fits(old, shape.rest) ||
           std::any_of(shape.members.begin(), shape.members.end(), [&](const Member& member) {
             return Fits(old, member.value) && !HasKey(old, member.name);
           });
  });
  if (shapes.empty()) return false;
  Frame& frame = Replace(cursor, old, std::move(shapes));
  if (old.kind == Kind::kArray) {
    ++frame.slot;
    cursor.expects = Expects::kValue;
    return true;
  }
  auto keys = std::make_shared<std::vector<int64_t>>();
  if (old.earlier_keys) {
    keys->reserve(old.earlier_keys->size() + 1);
    *keys = *old.earlier_keys;
  }
  keys->insert(std::lower_bound(keys->begin(), keys->end(), old.slot), old.slot);
  frame.earlier_keys = std::move(keys);
  cursor.expects = Expects::kKey;
  return true;
}

bool ValueReader::Close(Cursor& cursor, bool is_empty) {
  const Frame& frame = *cursor.frame;
  return EndValue(cursor, *frame.parent, Select(frame, [&](const Shape& shape) {
                    if (frame.kind == Kind::kArray)
                      return shape.least <= (is_empty ? 0 : frame.slot + 1);
                    return std::all_of(
                        shape.members.begin(), shape.members.end(), [&](const Member& member) {
                          return !member.required || (!is_empty && HasKey(frame, member.name));
                        });
                  }));
}

bool ValueReader::ReadNumber(Cursor& cursor, uint8_t byte) {
  const Frame& old = *cursor.frame;
  if (old.depth > 0 && (IsSpace(byte) || byte == ',' || byte == ']' || byte == '}')) {
    const auto matches = [&](const Shape& shape) { return old.number.Matches(shape.numbers); };
    return EndValue(cursor, *old.parent, Select(old, matches)) && Read(cursor, byte);
  }
  NumberText number = old.number;
  if (!number.Append(static_cast<char>(byte))) return false;
  Shapes shapes = Select(old, [&](const Shape& shape) { return number.CanReach(shape.numbers); });
  if (shapes.empty()) return false;
  Replace(cursor, old, std::move(shapes)).number = std::move(number);
  return true;
}

void ValueReader::OpenString(Cursor& cursor, Shapes shapes) {
  Frame& frame = Push(cursor, Kind::kString, std::move(shapes));
  for (const ShapeId id : frame.shapes) {
    const Shape& shape = grammar_.shapes[id];
    if (shape.words) {
      for (const WordId word : *shape.words) AllowWord(frame, word);
    } else {
      frame.free_length = std::max(frame.free_length, shape.most);
    }
  }
  cursor.expects = Expects::kRestOfString;
  cursor.text = {.end_word =
                     frame.words.empty() ? 0 : static_cast<int32_t>(grammar_.dictionary.size())};
}

bool ValueReader::OpenKey(Cursor& cursor) {
  const Frame& object = *cursor.frame;
  Frame& key = Push(cursor, Kind::kString, {});
  for (const ShapeId id : object.shapes) {
    const Shape& shape = grammar_.shapes[id];
    if (Fits(object, shape.rest)) key.free_class = std::max(key.free_class, shape.other_keys);
  }
  cursor.expects = Expects::kRestOfKey;
  cursor.text = {.end_word = static_cast<int32_t>(grammar_.dictionary.size())};
  if (key.free_class == KeyClass::kText) {
    key.free_length = kNoBound;
    return true;
  }
  for (const ShapeId id : object.shapes) {
    for (const Member& member : grammar_.shapes[id].members) {
      if (Fits(object, member.value) && !IsEarlierKey(object, member.name))
        AllowWord(key, member.name);
    }
  }
  return key.free_class != KeyClass::kNone || !key.words.empty();
}

void ValueReader::AllowWord(Frame& frame, WordId word) const {
  if (frame.words.empty()) frame.words.resize(grammar_.dictionary.size() / 64 + 1);
  const int32_t place = grammar_.place_in_dictionary[word];
  frame.words[place / 64] |= uint64_t{1} << place % 64;
}

bool ValueReader::ReadText(Cursor& cursor, uint8_t byte) {
  Cursor::Text& text = cursor.text;
  switch (text.characters.Read(byte)) {
    case CharacterReader::Event::kInvalid:
      return false;
    case CharacterReader::Event::kQuote:
      return cursor.expects == Expects::kRestOfKey ? EndKey(cursor) : EndString(cursor);
    case CharacterReader::Event::kPartial:
      if (text.length < cursor.frame->free_length) return true;
      for (const CodePoints possible : text.characters.Possible()) {
        Cursor::Text trial = text;
        if (!possible.empty() && Narrow(*cursor.frame, trial, possible)) return true;
      }
      return false;
    case CharacterReader::Event::kCharacter:
      break;
  }
  const char32_t character = text.characters.character();
  if (!Narrow(*cursor.frame, text, {character, character})) return false;
  text.key_class = ClassAfter(text.key_class, text.length++, character);
  text.hash = Mix(text.hash, character);
  return true;
}

// Keeps the words that go on with one of `next`, and says whether the text may.
bool ValueReader::Narrow(const Frame& frame, Cursor::Text& text, CodePoints next) const {
  if (text.first_word < text.end_word) {
    const Grammar::Word* const words = grammar_.dictionary.data();
    const auto first_from = [&](char32_t character) {
      const auto is_before = [&](const Grammar::Word& word) {
        return std::ssize(word.text) == text.length || word.text[text.length] < character;
      };
      return static_cast<int32_t>(
          std::partition_point(words + text.first_word, words + text.end_word, is_before) - words);
    };
    text.first_word = first_from(next.first);
    text.end_word = first_from(next.last + 1);
  }
  if (text.length < frame.free_length) return true;
  for (const char32_t wanted : {U'0', U'-'}) {
    const char32_t nearest = std::clamp(wanted, next.first, next.last);
    if (ClassAfter(text.key_class, text.length, nearest) <= frame.free_class) return true;
  }
  return AnyBitIn(frame.words, text.first_word, text.end_word);
}

std::optional<WordId> ValueReader::WordOf(const Cursor::Text& text) const {
  if (text.first_word == text.end_word) return std::nullopt;
  const Grammar::Word& word = grammar_.dictionary[text.first_word];
  return std::ssize(word.text) == text.length ? std::optional(word.id) : std::nullopt;
}

bool ValueReader::EndString(Cursor& cursor) {
  const Frame& frame = *cursor.frame;
  const std::optional<WordId> word = WordOf(cursor.text);
  return EndValue(cursor, *frame.parent, Select(frame, [&](const Shape& shape) {
                    if (shape.words) return word && Contains(*shape.words, *word);
                    return cursor.text.length >= shape.least && cursor.text.length <= shape.most;
                  }));
}

bool ValueReader::EndKey(Cursor& cursor) {
  const Frame& object = *cursor.frame->parent;
  const std::optional<WordId> word = WordOf(cursor.text);
  const int64_t key = word ? *word : ~static_cast<int64_t>(cursor.text.hash >> 1);
  const KeyClass key_class = ClassAtEnd(cursor.text.key_class, cursor.text.length);
  if (IsEarlierKey(object, key)) return false;
  Shapes shapes = Select(
      object, [&](const Shape& shape) { return Fits(object, shape.ValueOf(key, key_class)); });
  if (shapes.empty()) return false;
  Frame& frame = Replace(cursor, object, std::move(shapes));
  frame.slot = key;
  frame.key_class = key_class;
  cursor.expects = Expects::kColon;
  return true;
}

}  // namespace glyd::schema
