#include "core/files/json_writer.h"

#include <cmath>

#include "core/files/json_field.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

TEST(JsonObject, WritesMembersInTheOrderAdded) {
  JsonObject object = JsonObject().Text("z", "é").Int("a", -1).Bool("b", true);
  object.Float("f", 0.1).Float("nan", NAN).Ints("list", std::vector{1, 2});
  object.Object("o", JsonObject::FromText(R"({"x":1})").Add("y", "[]")).Objects("os", {{}, {}});
  EXPECT_EQ(object.str(), R"({"z":"é","a":-1,"b":true,"f":0.1,"nan":null,"list":[1,2],)"
                          R"("o":{"x":1,"y":[]},"os":[{},{}]})");
}

TEST(JsonObject, SpellsAsAPackedManifestDoes) {
  JsonObject object({.spaces = true, .short_escapes = false});
  EXPECT_EQ(object.Text("a", "\"\\\n").Ints("b", std::vector{1, 2}).str(),
            R"({"a": "\u0022\u005c\u000a", "b": [1,2]})");
}

TEST(JsonObject, EveryAsciiByteReadsBackInKeysAndValues) {
  std::string text;
  for (int byte = 0; byte < 128; ++byte) text += static_cast<char>(byte);
  for (const bool short_escapes : {false, true}) {
    const std::string json = JsonObject({.short_escapes = short_escapes}).Text(text, text).str();
    ASSERT_OK_AND_ASSIGN(const JsonField read, JsonField::Parse(json, "f"));
    EXPECT_EQ(read[text].String(), text);
  }
}

TEST(QuoteJson, ReplacesWhatIsNotUtf8WhereEscapingKeepsIt) {
  EXPECT_EQ(QuoteJson("a\xff\xe2\x82\"\xc3"), "\"a\uFFFD\uFFFD\\\"\uFFFD\"");
  EXPECT_EQ(EscapeJson("\xc3") + EscapeJson("\xa9"), "é");
}

}  // namespace
}  // namespace glyd
