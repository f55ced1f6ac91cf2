// Says what a grammar accepts, and at which byte it stops.
#pragma once

#include <string>
#include <vector>

#include "core/text/schema/constraint.h"
#include "tests/support/testing.h"

namespace glyd::schema {

using Samples = std::vector<std::string>;

// Each of `stopped` is accepted up to its last byte, which is the first with no way on.
inline void ExpectTexts(const absl::StatusOr<std::shared_ptr<const Grammar>>& grammar,
                        const Samples& whole, const Samples& stopped) {
  ASSERT_OK(grammar);
  for (const std::string& text : whole) {
    Matcher matcher(*grammar);
    EXPECT_TRUE(matcher.Advance(text) && matcher.IsComplete()) << text;
  }
  for (const std::string& text : stopped) {
    Matcher matcher(*grammar);
    EXPECT_TRUE(matcher.Advance(text.substr(0, text.size() - 1))) << text;
    EXPECT_FALSE(matcher.Advance(text.substr(text.size() - 1))) << text;
  }
}

inline void Expect(const std::string& schema, const Samples& whole, const Samples& stopped) {
  SCOPED_TRACE(schema.substr(0, 300));
  ExpectTexts(CompileSchema(schema), whole, stopped);
}

inline std::string Repeat(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

// `item` for each of 0 to `count` - 1, with @ as that number and % as the next.
inline std::string List(const std::string& item, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) {
    if (i > 0) list += ',';
    for (const char c : item)
      list += c == '@' ? std::to_string(i) : c == '%' ? std::to_string(i + 1) : std::string(1, c);
  }
  return list;
}

}  // namespace glyd::schema
