// Reads one value a byte at a time, and accepts a byte only if the value can still match.
// value_reader.cc has the notations' punctuation, and frames.cc what each mark does to the shapes.
//
// Brackets mean the same in every branch of an anyOf, so one stack serves them all: each open value
// keeps the set of shapes that it may still have. When it ends, the shapes of its container that
// wanted none of those drop out. However ambiguous a schema is, nothing multiplies.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/text/schema/grammar.h"
#include "core/text/schema/prospects.h"
#include "core/text/schema/text_reader.h"

namespace glyd::schema {

// An open array, object, string, key or number. It never changes once a cursor points to it.
struct Frame : std::enable_shared_from_this<Frame> {
  const Shape& shape(ShapeId id) const { return schema->shapes[id]; }

  const CompiledSchema* schema = nullptr;
  std::shared_ptr<const Frame> parent;
  Kind kind = Kind::kArray;
  int depth = 0;  // of arrays and objects; 0 for the holder of the whole value
  Shapes shapes;

  // In an array, the index of the current item. In an object, the current key.
  int64_t slot = 0;

  // An object's keys before the current one; an array's shapes that may come only once, and have.
  std::shared_ptr<const WrittenKeys> written;

  bool has_key = false;
  std::optional<std::u32string> key_text;
  std::vector<RuleId> values;  // for the current key, one for each shape

  Texts texts;
  std::vector<Prospects> prospects;  // of a key, one for each shape of its object

  NumberText number;
};

// A mask copies one for each of thousands of prefixes.
struct Cursor {
  enum class Expects : uint8_t {
    kValue,
    kValueOrClose,
    kKey,
    kKeyOrClose,
    kColon,
    kCommaOrClose,
    kRestOfText,
    kRestOfNumber,
    kParameterOrEnd,  // these three are XML's
    kParameterValue,
    kEndOfParameter,
    kEnd,
  };

  bool is_in_text() const { return expects == Expects::kRestOfText && literal == nullptr; }
  bool is_at_end() const { return expects == Expects::kEnd && literal == nullptr; }

  // False where neither OtherWay nor MayEnd need be asked.
  bool MayFork(uint8_t byte) const {
    if (literal != nullptr) return false;
    if (expects == Expects::kRestOfText)
      return frame->texts.is_raw() && byte == *frame->texts.end_mark;
    return expects == Expects::kParameterValue || expects == Expects::kParameterOrEnd ||
           (expects == Expects::kRestOfNumber && frame->depth == 0);
  }

  const Frame* frame = nullptr;
  const char* literal = nullptr;  // bytes that come before what it expects
  Expects expects = Expects::kValue;
  uint8_t line_breaks = 0;  // in this run of white space
  uint16_t space = 0;
  Text text = {};
};

// Owns the frames that it makes: a cursor that outlives it must take a share of its own.
class ValueReader {
 public:
  explicit ValueReader(Meter& meter) : meter_(meter) {}

  Cursor Start(const CompiledSchema& schema);

  // After false the cursor is of no more use.
  bool Read(Cursor& cursor, uint8_t byte);

  // Outside JSON, a byte may be read in two ways: as raw text or as the start of the marker that
  // ends it, and as the start of a string or of another value. This is a cursor for the second way,
  // which has yet to read the byte. Ask only where the cursor MayFork.
  std::optional<Cursor> OtherWay(const Cursor& cursor);

  // Whether the whole value, which has no closing mark, may end here.
  bool MayEnd(const Cursor& cursor);

 private:
  using Expects = Cursor::Expects;
  using Move = const Frame* (ValueReader::*)(const Frame&);

  bool ReadPunctuation(Cursor& cursor, uint8_t byte);
  bool ReadSpace(Cursor& cursor, uint8_t byte);
  bool ReadValue(Cursor& cursor, uint8_t byte);
  bool ReadKey(Cursor& cursor, uint8_t byte);
  bool ReadNumber(Cursor& cursor, uint8_t byte);
  bool EndText(Cursor& cursor);

  // These point the cursor at a frame, and are false if it is null.
  static bool EnterText(Cursor& cursor, const Frame* frame);
  static bool LeaveValue(Cursor& cursor, const Frame* container);

  // A mask makes the same move from one frame many times.
  const Frame* Once(Move move, const Frame& frame);

  // The moves. Each gives the next frame, or null if no shape is left.
  Frame* Open(const Frame& container, Kind kind);
  const Frame* OpenString(const Frame& container);
  const Frame* OpenKey(const Frame& object);
  const Frame* NextItem(const Frame& array);
  const Frame* EndKey(const Frame& key, const Text& text);
  const Frame* EndString(const Frame& string, const Text& text);
  const Frame* EndNumber(const Frame& number);
  const Frame* ExtendNumber(const Frame& number, uint8_t byte);
  const Frame* Close(const Frame& frame);
  const Frame* CloseEmptyArray(const Frame& array);
  const Frame* EndValue(const Frame& container, const Shapes& matched);

  Frame& NewFrame(const Frame& parent, Kind kind);
  Frame& Copy(const Frame& old, Shapes shapes);

  struct Made {
    Move move;
    const Frame* next;
  };

  Meter& meter_;
  std::vector<std::shared_ptr<Frame>> frames_;
  std::multimap<const Frame*, Made> made_;
};

}  // namespace glyd::schema
