// The keywords that rule values out: not, oneOf and if.
#include "tests/core/text/schema/expectations.h"

namespace glyd::schema {
namespace {

TEST(SchemaExclusions, NotLeavesTheRest) {
  Expect(R"({"not": {"type": ["string", "null"]}})", {"1", "[]"}, {"\"", "n"});
  Expect(R"({"type": "string", "not": {"enum": ["a", "ab"]}})", {R"("")", R"("abc")"},
         {R"("a")", R"("ab")"});
  Expect(R"({"type": "string", "not": {"pattern": "x"}})", {R"("abc")"}, {R"("abx)"});
  Expect(R"({"items": {"not": {"const": 1}}})", {"[0,10,1.5]"}, {"[1]", "[1.0]", "[1e0]"});
  Expect(R"({"not": {"required": ["a", "b"]}})", {R"({"a":1})", R"({"b":1})"},
         {R"({"a":1,"b")", "1"});
  Expect(R"({"not": {"not": {"type": "number", "minimum": 3}}})", {"3"}, {"t", "-"});
}

TEST(SchemaExclusions, OneOfAllowsNoValueThatMatchesTwoBranches) {
  Expect(R"({"items": {"oneOf": [{"type": "integer"}, {"type": "number"}]}})", {"[1.5]"},
         {"[1]", "[1.0]", "[1e"});
  Expect(R"({"items": {"oneOf": [{"multipleOf": 3}, {"multipleOf": 5}]}})", {"[9,10]"},
         {"[15]", "[2]", "[t"});
  Expect(R"({"oneOf": [{"type": "integer"}, {"const": 1e50}]})", {"7"}, {"1e"});
  Expect(
      R"({"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
      {R"({"a":1})", R"({"b":1})"}, {"{}", R"({"a":1,)"});
  Expect(R"({"oneOf": [{"items": {"type": "null"}}, {"items": {"type": "boolean"}}]})",
         {"[null]", "[true]"}, {"[]"});
  Expect(
      R"({"oneOf": [{"additionalProperties": {"type": "null"}}, {"additionalProperties": {"type": "boolean"}}]})",
      {R"({"a":null})", R"({"a":true})"}, {"{}"});
  Expect(R"({"type": "string", "oneOf": [{"format": "date"}, {"format": "date-time"}]})",
         {R"("2031-05-01")", R"("2031-05-01T10:00:00Z")"}, {R"("M)"});
}

// A valid string that is never written still counts as a match of the other branch.
TEST(SchemaExclusions, WhatIsNeverWrittenIsStillRuledOut) {
  Expect(R"({"type": "string", "not": {"format": "time"}})", {R"("noon")"}, {R"("23:59:60Z")"});
  Expect(R"({"required": ["b"], "not": {"properties": {"a": {"type": "null"}}}})",
         {R"({"a":1,"b":1})"}, {R"({"b":1})"});
}

TEST(SchemaExclusions, IfChoosesBetweenThenAndElse) {
  Expect(
      R"({"properties": {"kind": {"enum": ["a", "b"]}, "size": {"type": "integer"}}, "required": ["kind"],
             "if": {"properties": {"kind": {"const": "a"}}},
             "then": {"required": ["size"]}, "else": {"properties": {"size": {"maximum": 5}}}})",
      {R"({"kind":"a","size":9})", R"({"kind":"b"})"},
      {R"({"kind":"a"})", R"({"kind":"b","size":9)"});
}

TEST(SchemaExclusions, ManyTagsDoNotMultiply) {
  const std::string conditions = List(
      R"({"if": {"properties": {"kind": {"const": "@"}}}, "then": {"required": ["key @"]}})", 30);
  Expect(R"({"properties": {"kind": {"type": "string"}}, "required": ["kind"], "allOf": [)" +
             conditions + "]}",
         {R"({"kind":"7","key 7":1})", R"({"kind":"x"})"}, {R"({"kind":"7"})"});
  const std::string branches = List(
      R"({"type": "object", "required": ["of", "op"], "properties": {"of": {"items": {"$ref": "#"}}, "op": {"const": @}}})",
      200);
  Expect(R"({"oneOf": [)" + branches + "]}", {R"({"of":[{"of":[],"op":7}],"op":199})"},
         {R"({"of":[],"op":200)"});
}

TEST(SchemaExclusions, ATagMayBeRequiredElsewhere) {
  const std::string branches =
      List(R"({"properties": {"body": {"properties": {"x@": {}, "y": {"maximum": @}},
      "additionalProperties": false}, "tag": {"const": @}}})",
           40);
  Expect(R"({"type": "object", "required": ["tag"], "allOf": [{"oneOf": [)" + branches + "]}]}",
         {R"({"body":{"y":0},"tag":39})", R"({"tag":0})"}, {R"({"body":{"x7":0},"tag":8)"});
}

}  // namespace
}  // namespace glyd::schema
