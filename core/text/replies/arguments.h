// Follows a call's arguments byte by byte, in any notation, and rewrites them as JSON.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "core/text/replies/argument_types.h"
#include "core/text/replies/tools.h"
#include "core/text/schema/constraint.h"

namespace glyd {

// In Notation::kXml, this is the last of the arguments' text.
inline constexpr std::string_view kEndOfXmlArguments = "</function>";

// It checks nothing: text that is not in the notation gives text that is not JSON. Numbers keep
// their digits, and white space between values is left out.
class ArgumentsReader {
 public:
  // Without a tool it only finds the end, and is cheap to copy.
  explicit ArgumentsReader(schema::Notation notation, const Tool* tool = nullptr)
      : notation_(notation), tool_(tool) {}

  void Take(char byte);
  bool done() const { return place_ == Place::kEnd; }

  // The JSON that has been settled since the last call.
  std::string TakeJson() { return std::exchange(json_, {}); }

 private:
  enum class Place { kOutside, kFirstKey, kKey, kOpening, kString, kEscape, kClosing, kEnd };

  void TakeJsonByte(char byte);
  void TakeGemmaByte(char byte);
  void TakeXmlByte(char byte);
  // A byte of JSON outside its strings.
  void TakeStructure(char byte);
  // Gives true at the end of `delimiter`, and keeps the bytes that are not part of it.
  bool TakeUntil(std::string_view delimiter, char byte);
  void KeepRaw(std::string_view text);
  void StartXmlValue();
  void EndXmlValue();
  void Write(std::string_view json);

  schema::Notation notation_;
  const Tool* tool_;
  Place place_ = Place::kOutside;
  std::string brackets_;  // the open ones
  size_t matched_ = 0;    // bytes of a delimiter
  bool has_members_ = false;
  std::shared_ptr<ArgumentTypes> types_by_key_;
  JsonTypes types_;     // of an XML value
  bool waits_ = false;  // for the whole of `raw_`: an XML key, or a value that has yet to be typed
  std::string raw_;
  std::string json_;
};

}  // namespace glyd
