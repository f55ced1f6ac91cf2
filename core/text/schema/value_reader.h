// Reads one JSON value a byte at a time, and accepts a byte only if the value can still match.
//
// JSON's brackets mean the same in every branch of an anyOf, so one stack serves them all: each
// open value keeps the set of shapes that it may still have. When it ends, the shapes of its
// container that wanted none of those drop out. However ambiguous a schema is, nothing multiplies.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/text/schema/characters.h"
#include "core/text/schema/grammar.h"

namespace glyd::schema {

// An open array, object, string or number. It never changes once a cursor points to it.
struct Frame : std::enable_shared_from_this<Frame> {
  std::shared_ptr<const Frame> parent;
  Kind kind = Kind::kArray;
  int depth = 0;  // of arrays and objects; 0 for the holder of the whole value
  std::vector<ShapeId> shapes;

  // In an array, the index of the current item. In an object, the current key: its WordId, or a
  // negative hash where the schema never spells it.
  int64_t slot = 0;
  KeyClass key_class = KeyClass::kNone;
  std::shared_ptr<const std::vector<int64_t>> earlier_keys;  // sorted; null for none

  // What a string or a key may be:
  int64_t free_length = 0;                // anything up to this long,
  KeyClass free_class = KeyClass::kNone;  // or anything of this class,
  std::vector<uint64_t> words;            // or one of these: a bit for each in the dictionary

  NumberText number;
};

// Plain data, since a mask copies one for each of thousands of prefixes.
struct Cursor {
  enum class Expects : uint8_t {
    kValue,
    kValueOrClose,
    kKey,
    kKeyOrClose,
    kColon,
    kCommaOrClose,
    kRestOfKey,
    kRestOfString,
    kRestOfNumber,
    kRestOfLiteral,
    kEnd,
  };

  const Frame* frame = nullptr;
  Expects expects = Expects::kValue;
  uint8_t line_breaks = 0;  // in this run of white space
  uint16_t space = 0;
  const char* literal = nullptr;  // what is left of true, false or null

  struct Text {
    CharacterReader characters;
    KeyClass key_class = KeyClass::kNone;
    int32_t first_word = 0;  // the part of the dictionary that starts with the text
    int32_t end_word = 0;
    int64_t length = 0;
    uint64_t hash = 0;
  } text;
};

// Owns the frames that it makes: a cursor that outlives it must take a share of its own.
class ValueReader {
 public:
  explicit ValueReader(const Grammar& grammar) : grammar_(grammar) {}

  Cursor Start(ShapeId holder);

  // After false the cursor is of no more use, unless MayEnd held for it.
  bool Read(Cursor& cursor, uint8_t byte);

  // Whether the whole value is a number, and may end here.
  bool MayEnd(const Cursor& cursor) const;

  // How many characters may come next whatever they are; 0 anywhere but between two of a string's.
  static int64_t FreeCharacters(const Cursor& cursor);

  // Whether the cursor is in a string that may still be one of a list.
  static bool FollowsWord(const Cursor& cursor);

 private:
  using Expects = Cursor::Expects;
  using Shapes = std::vector<ShapeId>;

  Frame& Push(Cursor& cursor, Kind kind, Shapes shapes);
  Frame& Replace(Cursor& cursor, const Frame& old, Shapes shapes);
  template <class Test>
  Shapes Select(const Frame& frame, Test test) const;
  bool Fits(const Frame& container, RuleId rule) const;

  bool OpenValue(Cursor& cursor, uint8_t byte);
  bool EndValue(Cursor& cursor, const Frame& container, const Shapes& matched);
  bool ReadComma(Cursor& cursor);
  bool Close(Cursor& cursor, bool is_empty);
  bool ReadNumber(Cursor& cursor, uint8_t byte);

  void OpenString(Cursor& cursor, Shapes shapes);
  bool OpenKey(Cursor& cursor);
  void AllowWord(Frame& frame, WordId word) const;
  bool ReadText(Cursor& cursor, uint8_t byte);
  bool Narrow(const Frame& frame, Cursor::Text& text, CodePoints next) const;
  std::optional<WordId> WordOf(const Cursor::Text& text) const;
  bool EndString(Cursor& cursor);
  bool EndKey(Cursor& cursor);

  const Grammar& grammar_;
  std::vector<std::shared_ptr<Frame>> frames_;
};

}  // namespace glyd::schema
