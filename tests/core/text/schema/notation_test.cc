// Arguments in XML and in Gemma's notation.
#include "tests/core/text/schema/expectations.h"

namespace glyd::schema {
namespace {

std::string Key(const std::string& key) { return "<parameter=" + key + ">\n"; }
std::string Parameter(const std::string& key, const std::string& value) {
  return Key(key) + value + "\n</parameter>\n";
}

absl::StatusOr<std::shared_ptr<const Grammar>> Call(const std::string& schema, Notation notation) {
  const std::vector<Part> parts = {Part::Schema(schema, "", notation),
                                   Part::Literal(notation == Notation::kXml ? "</function>" : "")};
  return CompileChoice({&parts, 1});
}

constexpr char kTrip[] =
    R"({"type": "object", "required": ["city"], "properties": {"city": {"type": "string"},
    "days": {"type": "integer", "maximum": 30}, "unit": {"enum": ["km", "mi"]},
    "stops": {"type": "array", "items": {"type": "object", "properties": {"at": {"type": "string", "format": "date"}}}}}})";

TEST(SchemaNotations, XmlHasRawStringsAndOtherwiseJson) {
  const std::string city = Parameter("city", "\"Os\\lo\"\n</para\n");
  ExpectTexts(Call(kTrip, Notation::kXml),
              {city + "</function>", Parameter("city", "") + "</function>",
               Parameter("city", "12") + "</function>",
               city + Parameter("days", "12") + Parameter("unit", "km") +
                   Parameter("stops", R"([{"at": "2031-05-01"}])") + "</function>"},
              {"</", "<parameter=d", Key("city") + "a\n</parameter>x", city + Key("days") + "31",
               city + Key("days") + "3 ", city + Key("unit") + "\"", city + Key("unit") + "k\n",
               city + Parameter("stops", "[]") + "<p", Key("city") + "\xff"});
}

TEST(SchemaNotations, XmlStringsKeepTheirBounds) {
  ExpectTexts(
      Call(R"({"additionalProperties": {"type": "string", "minLength": 2, "maxLength": 2}})",
           Notation::kXml),
      {"</function>", Parameter("a", "é\n") + Parameter("b c", "ab") + "</function>"},
      {Key("a") + "abc", Key("a") + "a\n<", Parameter("a", "ab") + "<parameter=a>",
       "<parameter=>"});
}

TEST(SchemaNotations, NoXmlStringCouldBeTakenForAnotherType) {
  ExpectTexts(
      Call(
          R"({"properties": {"a": {"type": ["string", "integer", "null"], "maximum": 5, "minLength": 3}}})",
          Notation::kXml),
      {Parameter("a", "5") + "</function>", Parameter("a", "123 Main St") + "</function>",
       Parameter("a", "null") + "</function>", Parameter("a", "true") + "</function>"},
      {Key("a") + "123\n</parameter>", Key("a") + " 1.5\n</parameter>"});
}

TEST(SchemaNotations, GemmaHasBareKeysAndMarkedStrings) {
  ExpectTexts(
      Call(kTrip, Notation::kGemma),
      {"{city:<|\"|>\"Os\\lo\"\n<|\"<|\"|>}",
       R"({city:<|"|><|"|>,days:3,unit:<|"|>km<|"|>,stops:[{at:<|"|>2031-05-01<|"|>},{}]})"},
      {"{}", "{\"", "{ ", "{city:\"", R"({city:<|"|>a<|"|>b)", R"({city:<|"|><|"|>,unit:<|"|>k<)"});
  ExpectTexts(Call(R"({"type": "object"})", Notation::kGemma),
              {"{}", "{a b:{c:[null,1.5]},d:true}"}, {"{:", "{a}", "{a:1,a:"});
}

TEST(SchemaNotations, WhatCannotBeSpelledIsRefused) {
  const auto unsatisfiable = Fails(errors::kBadArgument, "nothing satisfies");
  EXPECT_THAT(Call(R"({"type": "array"})", Notation::kXml), unsatisfiable);
  EXPECT_THAT(Call(R"({"const": {"a": "\n</parameter>"}})", Notation::kXml), unsatisfiable);
  EXPECT_THAT(Call(R"({"const": {"a:b": 1}})", Notation::kGemma), unsatisfiable);
}

}  // namespace
}  // namespace glyd::schema
