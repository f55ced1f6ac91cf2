// What a grammar accepts at the edges, and which schemas are refused.
#include "core/text/schema/constraint.h"

#include "absl/strings/str_cat.h"
#include "tests/core/text/schema/expectations.h"

namespace glyd::schema {
namespace {

TEST(Constraint, IntegersStopAtTheFirstDigitThatCannotFit) {
  Expect(R"({"type": "integer", "minimum": 95, "exclusiveMaximum": 120})", {"95", "100", "119"},
         {"-", "0", "2", "94", "12", "950", "95.", "1e"});
  Expect(R"({"type": "integer", "maximum": 18446744073709551615, "minimum": -9223372036854775808})",
         {"18446744073709551615", "-9223372036854775808", "0"},
         {"18446744073709551616", "-9223372036854775809", "-0", "01"});
  Expect(R"({"type": "integer"})", {Repeat("9", 38)}, {Repeat("9", 39)});
  Expect(R"({"type": "integer", "maximum": 1e20})", {"1" + Repeat("0", 20)},
         {"1" + Repeat("0", 19) + "1"});
  Expect(R"({"type": "integer", "exclusiveMaximum": 1e20})", {Repeat("9", 19)}, {Repeat("9", 20)});
  // The bound is rounded up as it is read.
  Expect(R"({"type": "integer", "maximum": 99999999999999999999})", {}, {"1" + Repeat("0", 20)});
}

TEST(Constraint, NumbersStayWithinBoundsOnceRounded) {
  Expect(R"({"type": "number"})",
         {"-0.0", "0e0", "12.5E+3", "1e-400", "1.7976931348623157e308", "0." + Repeat("1", 40)},
         {"1e309", "1.8e308", "1e0000", ".", "1.e", "+", "0." + Repeat("1", 41),
          "0." + Repeat("0", 21)});
  Expect(R"({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1})",
         {"0.5", "1e-05", "5e-324", "0.9999999999999999", "9.5E-1"},
         {"-", "10", "1e0", "1e+", "0e", "0.99999999999999999", "1e-325"});
  Expect(R"({"type": "number", "minimum": 10, "maximum": 100})", {"10", "100.0", "1e2", "99.99"},
         {"101", "100.1", "0", "15e", "2e2"});
  Expect(R"({"enum": [2, 0.25]})", {"2", "0.25", "0.250", "2.5e-1"}, {"2.0", "0.24", "0.251"});
}

TEST(Constraint, LengthsCountCodePoints) {
  Expect(R"({"type": "string", "minLength": 2, "maxLength": 2})",
         {R"("é🦙")", R"("\ud83e\uDD99\n")", R"("\u0000\/")"},
         {R"("🦙")", R"("\ud83e\udd99")", R"("abc)", R"("ab\)", "\"ab\xc3"});
}

TEST(Constraint, StringsAreWellFormed) {
  Expect(R"({"type": "string"})", {"\"\x7f\xf4\x8f\xbf\xbf\xed\x9f\xbf\"", R"("\ud7ff\ue000")"},
         {"\"\n", "\"\x80", "\"\xc1", "\"\xe0\x9f", "\"\xed\xa0", "\"\xf0\x8f", "\"\xf4\x90",
          "\"\xf5", "\"\xc3\"", R"("\x)", R"("\u12g)", R"("\udc)", R"("\ud800")", R"("\ud800\n)",
          R"("\ud800\udb)"});
}

TEST(Constraint, ListedStringsHaveOneSpelling) {
  Expect(R"({"enum": ["é", "🦙", "a/", "\"\\\n\u001f"]})",
         {R"("é")", R"("🦙")", R"("a/")", R"("\"\\\n\u001f")"},
         {R"("\u)", R"("a\)", "\"\xc4", R"("é\)", R"("a")", R"("\"\\\u)", R"("\"\\\n\u001F)",
          R"("\"\\\n\u000)"});
  Expect(R"({"anyOf": [{"const": "abc"}, {"maxLength": 1}]})", {R"("\u0061")", R"("abc")"},
         {R"("\u0061b)"});
}

TEST(Constraint, MultiplesAreExactInDecimal) {
  Expect(R"({"type": "integer", "multipleOf": 7, "minimum": -20, "maximum": 100})",
         {"0", "-14", "7", "98"}, {"1e", "15", "10", "-2", "7.", "-0"});
  Expect(R"({"type": "number", "multipleOf": 0.01, "minimum": 0.07, "exclusiveMaximum": 20})",
         {"0.07", "19.99", "3", "3.0", "3.10"}, {"0.06", "20", "1.001", "1e", "-"});
  Expect(R"({"type": "number", "multipleOf": 2.5})", {"5", "-7.5", "10.0", "1000"}, {"1.", "2.4"});
  Expect(R"({"allOf": [{"multipleOf": 4}, {"multipleOf": 0.6}], "maximum": 30, "minimum": 1})",
         {"12", "24"}, {"4", "18"});
  Expect(R"({"enum": [1, 2, 4.5], "multipleOf": 1.5})", {"4.5"}, {"1", "2"});
}

TEST(Constraint, ListedItemsMayBeUnique) {
  Expect(R"({"items": {"enum": ["a", "ab", 1, 1.0, 12, null]}, "uniqueItems": true})",
         {R"(["ab",12,"a",null,1])", "[]"},
         {R"(["a","a")", R"(["ab","ab)", "[1,1]", "[1,12,1", "[null,n", "[1,1.",
          R"(["ab",12,"a",null,1,)"});
  Expect(R"({"items": {"type": "integer", "minimum": 1, "maximum": 3}, "uniqueItems": true})",
         {"[3,1,2]"}, {"[3,3"});
  Expect(
      R"({"anyOf": [{"items": {"type": "boolean"}, "uniqueItems": true}, {"items": {"const": true}}]})",
      {"[true,true]", "[false,true]"}, {"[true,true,f", "[false,f"});
  Expect(R"({"uniqueItems": true, "maxItems": 1})", {"[[]]"}, {"[1,"});
}

TEST(Constraint, UnknownKeywordsAreAnnotations) {
  Expect(R"({"type": "string", "maxlength": 1, "self": {"contains": 1}, "format": "colour"})",
         {R"("red")"}, {"1"});
}

TEST(Constraint, ReadsOlderDraftsAndOpenApi) {
  Expect(
      R"({"type": "integer", "minimum": 1, "exclusiveMinimum": true, "maximum": 5, "exclusiveMaximum": false})",
      {"2", "5"}, {"1", "6"});
  Expect(R"({"properties": {"a": {"type": "any", "required": true, "divisibleBy": 2}}})",
         {R"({"a":4})"}, {"{}", R"({"a":3})"});
  Expect(R"({"type": "string", "nullable": true})", {"null", R"("")"}, {"1"});
  Expect(R"({"nullable": true, "allOf": [{"type": "integer"}]})", {"null", "1"}, {"t"});
  Expect(R"({"type": "string", "nullable": false})", {}, {"n"});
}

TEST(Constraint, ReferencesFollowIdsAndAnchors) {
  Expect(
      R"({"$id": "http://example.com/a/root", "prefixItems": [{"$ref": "../b/inner"}, {"$ref": "#flag"},
             {"$ref": "http://example.com/a/root#/$defs/x"}],
             "$defs": {"x": {"type": "null"}, "y": {"$anchor": "flag", "type": "boolean"},
                       "z": {"$id": "/b/inner", "$ref": "#/$defs/x", "$defs": {"x": {"type": "integer"}}}}})",
      {"[1,true,null]"}, {"[n", "[1,1", "[1,true,1"});
  Expect(
      R"({"$schema": "http://json-schema.org/draft-04/schema#", "definitions": {"a": {"id": "#a", "type": "null"}},
             "items": {"id": "list", "items": {"$ref": "#/definitions/a"}}, "additionalProperties": {"$ref": "#a"}})",
      {"[[null]]", R"({"k":null})"}, {"[[1", R"({"k":1)"});
}

TEST(Constraint, WhiteSpaceIsBounded) {
  Expect("true", {"\n\n  [" + Repeat(" ", 12) + "1\r\n]"},
         {Repeat(" ", 5), "[" + Repeat("\t", 13), "[\n \n\n", "1 ", "[] ", "[1 ,"});
  Expect(R"({"minItems": 2})", {"[1, 2 ]"}, {"[1 "});
}

TEST(Constraint, NothingIsOpenedThatCannotCloseWithinTheDepth) {
  Expect("true", {Repeat("[", 64) + Repeat("]", 64)}, {Repeat("[", 65)});
  Expect(R"({"type": "array", "items": {"anyOf": [{"$ref": "#"},
             {"type": "object", "required": ["a"], "properties": {"a": {"type": "array"}}}]}})",
         {Repeat("[", 62) + R"({"a":[]})" + Repeat("]", 62)}, {Repeat("[", 63) + "{"});
}

TEST(Constraint, AmbiguityDoesNotMultiply) {
  const std::string branches =
      List(R"({"type": "array", "items": {"$ref": "#"}, "maxItems": %})", 50);
  Expect(R"({"anyOf": [)" + branches + "]}", {Repeat("[", 60) + Repeat("]", 60)},
         {Repeat("[", 60) + "1"});
}

TEST(Constraint, ReadsASchemaAsWindowsSavesIt) {
  Expect("\xef\xbb\xbf{\r\n\"type\": \"null\"\r\n}", {"null"}, {"t"});
}

TEST(Constraint, ACopyGoesItsOwnWayAndAFailureChangesNothing) {
  ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(R"({"type": "integer", "maximum": 120})"));
  Matcher matcher(grammar);
  EXPECT_FALSE(matcher.IsComplete());
  ASSERT_TRUE(matcher.Advance("1"));
  Matcher copy = matcher;
  EXPECT_FALSE(matcher.Advance("21"));
  EXPECT_TRUE(matcher.Advance("2") && matcher.IsComplete() && matcher.CanContinue());
  EXPECT_TRUE(copy.Advance("19") && copy.IsComplete() && !copy.CanContinue());
}

TEST(Constraint, AMaskIsOverwrittenToItsEnd) {
  ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(R"({"type": "boolean"})"));
  const Vocabulary vocabulary(
      std::vector<std::string_view>{"tr", "", "null", "false", "tr", "true,"});
  std::vector<uint32_t> mask(2, ~0U);
  Matcher matcher(grammar);
  EXPECT_TRUE(matcher.FillMask(vocabulary, absl::MakeSpan(mask)));
  EXPECT_THAT(mask, testing::ElementsAre(0b11001, 0));
  ASSERT_TRUE(matcher.Advance("tr"));
  EXPECT_FALSE(matcher.FillMask(vocabulary, absl::MakeSpan(mask)));
}

TEST(Constraint, AMaskStopsSoonAfterItsMeterRunsOut) {
  std::vector<std::string> words;
  for (int i = 0; i < 20'000; ++i) words.push_back(std::to_string(i));
  const Vocabulary vocabulary(std::vector<std::string_view>(words.begin(), words.end()));
  const auto overdraft = [&](int patterns, int64_t steps) {
    std::string schema = R"({"anyOf": [false)";
    for (int i = 0; i < patterns; ++i) {
      schema += R"(, {"type": "string", "pattern": "^[0-9]{0,5}x)" + std::to_string(i) + "$\"}";
    }
    Meter meter;
    Matcher matcher(CompileSchema(schema + "]}").value(), &meter);
    EXPECT_TRUE(matcher.Advance("\"1"));
    std::vector<uint32_t> mask(vocabulary.mask_words());
    meter = Meter(steps);
    matcher.FillMask(vocabulary, absl::MakeSpan(mask));
    return -meter.left();
  };
  EXPECT_LT(overdraft(2, 1'000'000), 0);
  EXPECT_THAT(overdraft(900, 1'000'000), testing::AllOf(testing::Gt(0), testing::Lt(10'000)));
}

TEST(Constraint, AChoiceJoinsLiteralsAndSchemasWithTheirOwnRoots) {
  const std::string list = R"({"type": "array", "items": {"$ref": "#"}})";
  const std::vector<std::vector<Part>> calls = {
      {Part::Literal("get("), Part::Schema(list), Part::Literal(")")},
      {Part::Literal("get_n("), Part::Schema(R"({"type": "integer"})"), Part::Literal(""),
       Part::Literal(","), Part::Schema(list)},
      {Part::Literal("get")}};
  ExpectTexts(CompileChoice(calls), {"get([[],[]])", "get_n(12, [[]]", "get"},
              {"get(1", "get_n([", "get_n(-,", "get([]) ", "get([1"});
}

TEST(Constraint, EachSchemaOfAChoiceHasTheLimitsToItself) {
  // Each takes over half of the bytes, and of the steps for automata.
  const Part large =
      Part::Schema(R"({"pattern": "^a*$", "minLength": 3000000})" + std::string(600'000, ' '));
  const std::vector<std::vector<Part>> both = {{large}, {large}};
  ExpectTexts(CompileChoice(both), {"1"}, {"\"b"});
}

TEST(SchemaRefusals, NameTheKeywordAndItsPlace) {
  for (const std::string keyword :
       {"contains", "unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"}) {
    EXPECT_THAT(CompileSchema(R"({"properties": {"a/b": {"items": {")" + keyword + R"(": "x"}}}})"),
                Fails(errors::kUnsupported, "#/properties/a~1b/items: the keyword \"" + keyword));
  }
  const std::vector<Part> call = {Part::Schema(R"({"uniqueItems": true})", "the tool f")};
  EXPECT_THAT(CompileChoice({&call, 1}),
              Fails(errors::kUnsupported, "the tool f: the schema at #: "));
}

TEST(SchemaRefusals, SayWhatIsWrong) {
  const struct {
    const char* schema;
    errors::Code code;
    const char* words;
  } cases[] = {
      {"", errors::kBadArgument, "not valid JSON at line 1"},
      {"[]", errors::kBadArgument, "must be an object"},
      {R"({"type": "int"})", errors::kBadArgument, "\"int\""},
      {R"({"required": "a"})", errors::kBadArgument, "\"required\" must be an array"},
      {R"({"minItems": -1})", errors::kBadArgument, "\"minItems\""},
      {R"({"exclusiveMinimum": "1"})", errors::kBadArgument, "must be a number"},
      {R"({"$ref": "#/$defs/a"})", errors::kBadArgument, "points to nothing"},
      {R"({"anyOf": [{"$ref": "#"}, true]})", errors::kBadArgument, "refers to itself"},
      {R"({"$ref": "other.json#/a"})", errors::kUnsupported, "other.json"},
      {R"({"multipleOf": 0})", errors::kBadArgument, "above 0"},
      {R"({"multipleOf": 1e-30})", errors::kPastLimit, "multipleOf"},
      {R"({"uniqueItems": true, "items": {"type": "string"}})", errors::kUnsupported,
       "uniqueItems"},
      {R"({"type": "array", "not": {"uniqueItems": true}})", errors::kUnsupported, "\"not\""},
      {R"({"const": 18446744073709551617})", errors::kPastLimit, "64 bits"},
  };
  for (const auto& [schema, code, words] : cases) {
    EXPECT_THAT(CompileSchema(schema), Fails(code, words)) << schema;
  }
}

TEST(SchemaRefusals, FindWhatNothingSatisfies) {
  for (const char* schema :
       {"false", R"({"enum": []})", R"({"type": "string", "enum": [1]})",
        R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})",
        R"({"type": "number", "exclusiveMinimum": 1, "maximum": 1})",
        R"({"enum": ["abc"], "maxLength": 2})",
        R"({"type": "string", "pattern": "^(ab)+$", "minLength": 3, "maxLength": 3})",
        R"({"type": "integer", "multipleOf": 10, "minimum": 1, "maximum": 9})",
        R"({"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": true, "minItems": 3})",
        R"({"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "minProperties": 3})",
        R"({"type": "array", "items": false, "minItems": 1})",
        R"({"type": "object", "required": ["a"], "additionalProperties": false})"}) {
    EXPECT_THAT(CompileSchema(schema), Fails(errors::kBadArgument, "nothing satisfies")) << schema;
  }
  EXPECT_THAT(CompileSchema(R"({"type": "object", "required": ["a"],
                  "properties": {"a": {"type": "string", "minLength": 2, "maxLength": 1}}})"),
              Fails(errors::kBadArgument, "#/properties/a: nothing satisfies"));
  EXPECT_THAT(CompileSchema(R"({"type": "array", "minItems": 1, "items": {"$ref": "#"}})"),
              Fails(errors::kBadArgument, "without end"));
}

TEST(SchemaRefusals, StateTheLimits) {
  const auto chain = [](const std::string& link, int length) {
    return absl::StrCat(R"({"$ref": "#/$defs/0", "$defs": {)", List(link, length), ",\"", length,
                        "\": true}}");
  };
  const std::string nest =
      R"("@": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/%"}})";
  Expect(chain(nest, 64), {Repeat("[", 64) + "1" + Repeat("]", 64)}, {});
  Expect(R"({"enum": [)" + List("@", 1000) + "]}", {"999"}, {"1000"});
  Expect(R"({"enum": [)" + List("\"@\"", 5000) + "]}", {"\"4999\""}, {"\"5000"});

  const std::string doubling =
      List(R"({"anyOf": [{"required": ["a@"]}, {"required": ["b@"]}]})", 40);
  const std::string wide = R"({"enum": [)" + List("@", 1000) + "]}";
  const std::pair<std::string, const char*> cases[] = {
      {"true" + std::string(1 << 20, ' '), "limit of 1048576"},
      {Repeat(R"({"items":)", 200) + "true" + Repeat("}", 200), "limit of 128"},
      {chain(nest, 65), "limit of 64 levels"},
      {chain(R"("@": {"$ref": "#/$defs/%"})", 2000), "references and choices"},
      {R"({"enum": [)" + List("@", 1001) + "]}", "limit of 1000"},
      {R"({"allOf": [)" + doubling + "]}", "limit of 1000"},
      {R"({"allOf": [)" + List(wide, 20) + "]}", "steps"},
  };
  for (const auto& [schema, words] : cases) {
    EXPECT_THAT(CompileSchema(schema), Fails(errors::kPastLimit, words));
  }
}

}  // namespace
}  // namespace glyd::schema
