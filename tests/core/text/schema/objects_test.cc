// Which keys are written, and in what order.
#include "tests/core/text/schema/expectations.h"

namespace glyd::schema {
namespace {

TEST(SchemaObjects, PropertiesComeInTheSchemasOrder) {
  Expect(
      R"({"properties": {"z": {}, "steps": {}, "b": {}, "answer": {}}, "required": ["answer", "steps"]})",
      {R"({"steps":1,"answer":2})", R"({"z":0,"steps":1,"b":1,"answer":2})"},
      {R"({"a)", R"({"b)", R"({"steps":1,"z)", R"({"steps":1})", R"({"steps":1,"answer":2,)",
       "{}"});
}

TEST(SchemaObjects, PartsAreOrderedAsTheyStand) {
  Expect(
      R"({"allOf": [{"properties": {"b": {}}}, {"properties": {"a": {}}}], "properties": {"c": {}},
             "anyOf": [{"properties": {"d": {}}}], "required": ["a", "b", "c", "d"]})",
      {R"({"b":1,"a":1,"c":1,"d":1})"}, {R"({"a)", R"({"c)"});
  Expect(R"({"properties": {"c": {}}, "allOf": [{"properties": {"b": {}}}]})", {R"({"c":1,"b":1})"},
         {R"({"b":1,)"});
}

TEST(SchemaObjects, UnlistedKeysComeOnlyIfAskedFor) {
  Expect(R"({"properties": {"a": {}}})", {R"({"a":{"any":1}})", "{}"}, {R"({"x)", R"({"ab)"});
  Expect(R"({"properties": {"a": {}}, "required": ["r"]})", {R"({"a":1,"r":1})"}, {R"({"x)"});
  Expect(R"({"properties": {"a": {}}, "minProperties": 2})", {R"({"a":1,"x":1})"}, {R"({"a":1})"});
  Expect(R"({"properties": {"a": {}}, "patternProperties": {"^x-": {}}})", {R"({"a":1,"x-y":1})"},
         {R"({"y)"});
  Expect(R"({"properties": {"a": {}}, "additionalProperties": true})", {R"({"a":1,"y":1,"x":1})"},
         {R"({"x":1,"a")"});
  for (const char* schema :
       {R"({"type": "object"})", R"({"properties": {}})", R"({"required": ["x", "y"]})"}) {
    Expect(schema, {R"({"y":1,"z":1,"x":1})"}, {});
  }
}

TEST(SchemaObjects, KeysHaveOneSpellingAndNeverRepeat) {
  Expect("true", {R"({"x":1,"xy":{"x":2},"é\n\"":null})"},
         {R"({"x":1,"x")", R"({"\u007)", R"({"\/)", R"({"\u000a)"});
  Expect(R"({"properties": {"sentiment": {}}})", {R"({"sentiment":1})"}, {R"({"s\)"});
}

TEST(SchemaObjects, AKeyMeetsEveryPatternThatItMatches) {
  Expect(R"({"properties": {"ab": {"minimum": 5}}, "additionalProperties": {"type": "null"},
             "patternProperties": {"^a": {"type": "integer"}, "b$": {"maximum": 7}}})",
         {R"({"ab":6,"axb":-1,"a":9,"b":"","c":null})"},
         {R"({"ab":8)", R"({"ab":4)", R"({"axb":")", R"({"axb":8)", R"({"c":1)"});
  Expect(R"({"patternProperties": {"^-?\\d+$": {}}, "additionalProperties": false})",
         {R"({"1":1,"-20":2})"}, {R"({"a)", R"({"")", R"({"-")", R"({"1-)"});
}

TEST(SchemaObjects, NoKeyIsBegunThatCouldOnlyRepeat) {
  Expect(R"({"propertyNames": {"pattern": "^(a[12]|[éê])$"}})", {R"({"a2":1,"é":1,"a1":1,"ê":1})"},
         {R"({"a1":1,"a1)", R"({"a1":1,"a2":1,"a)", "{\"é\":1,\"ê\":1,\"\xc3",
          R"({"a2":1,"é":1,"a1":1,"ê":1,)"});
  Expect(R"({"properties": {"ab": {}, "c": {}}, "patternProperties": {"^(ab|d)$": {}}})",
         {R"({"c":1,"d":1})"}, {R"({"c":1,"a)"});
  Expect(R"({"propertyNames": {"maxLength": 2}})", {R"({"ab":1,"":1})"},
         {R"({"abc)", R"({"ab":1,"ab)"});
}

TEST(SchemaObjects, CountsLeaveRoomForWhatMustCome) {
  const std::string abc = R"({"properties": {"a": {}, "b": {}, "c": {}}, )";
  Expect(abc + R"("minProperties": 2})", {R"({"a":1,"c":1})"}, {R"({"c)", R"({"a":1})"});
  Expect(abc + R"("maxProperties": 2, "required": ["c"]})", {R"({"b":1,"c":1})"}, {R"({"a":1,"b)"});
  Expect(R"({"minProperties": 1, "maxProperties": 1})", {R"({"x":1})"}, {"{}", R"({"x":1,)"});
}

TEST(SchemaObjects, AKeyBringsThoseThatItNeeds) {
  for (const std::string more : {"", R"("minProperties": 0, "maxProperties": 3, )"}) {
    Expect(
        "{" + more +
            R"("properties": {"a": {}, "b": {}, "c": {}}, "dependentRequired": {"b": ["c"], "c": ["a"]}})",
        {"{}", R"({"a":1})", R"({"a":1,"c":1})", R"({"a":1,"b":1,"c":1})"},
        {R"({"b)", R"({"c)", R"({"a":1,"b":1})"});
  }
  Expect(R"({"properties": {"a": {}}, "dependencies": {"a": ["unlisted"]}})",
         {R"({"a":1,"unlisted":1})"}, {R"({"a":1})"});
  Expect(R"({"dependentRequired": {)" + List(R"("a@": ["b@"])", 200) + "}}", {R"({"a7":1,"b7":1})"},
         {R"({"a7":1})"});
  Expect(R"({"dependentSchemas": {"a": {"maxProperties": 1}}})", {R"({"a":1})", R"({"b":1,"c":1})"},
         {R"({"a":1,)", R"({"b":1,"a")"});
}

}  // namespace
}  // namespace glyd::schema
