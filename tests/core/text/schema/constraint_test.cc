// What a grammar accepts at the edges, and which schemas are refused.
#include "core/text/schema/constraint.h"

#include "absl/strings/str_cat.h"
#include "tests/support/testing.h"

namespace glyd::schema {
namespace {

using Code = absl::StatusCode;
using Texts = std::vector<std::string>;

// Each of `stopped` is accepted up to its last byte, which is the first with no way on.
void ExpectTexts(const absl::StatusOr<std::shared_ptr<const Grammar>>& grammar, const Texts& whole,
                 const Texts& stopped) {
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

void Expect(const std::string& schema, const Texts& whole, const Texts& stopped) {
  SCOPED_TRACE(schema.substr(0, 300));
  ExpectTexts(CompileSchema(schema), whole, stopped);
}

std::string Repeat(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

// `item` for each of 0 to `count` - 1, with @ as that number and % as the next.
std::string List(const std::string& item, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) {
    if (i > 0) list += ',';
    for (const char c : item)
      list += c == '@' ? std::to_string(i) : c == '%' ? std::to_string(i + 1) : std::string(1, c);
  }
  return list;
}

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

TEST(Constraint, ListedStringsMayBeEscaped) {
  Expect(R"({"enum": ["é", "🦙", "a/"]})", {R"("\u00E9")", R"("\ud83e\udd99")", R"("\u0061\/")"},
         {R"("\u01)", R"("\ud83f)", R"("\ud83e\udd98)", "\"\xc4", R"("é\)", R"("a")"});
}

TEST(Constraint, KeysNeverRepeat) {
  Expect(R"({"properties": {"a": {"type": "null"}}})", {R"({"x":1,"xy":{"x":2},"a":null})"},
         {R"({"x":1,"x")", R"({"x":1,"y":1,"\u0078")", R"({"a":null,"a")", R"({"\u0061":1)"});
  Expect(R"({"properties": {"a": {}, "b": {}}, "required": ["b"], "additionalProperties": false})",
         {R"({"b":1,"a":2})"}, {R"({"a":1,"a)", R"({"a":1})", R"({"a":1,"b":2,)", "{}"});
}

TEST(Constraint, MapsMayHaveNumbersAsKeys) {
  Expect(R"({"patternProperties": {"^-?\\d+$": {}}, "additionalProperties": false})",
         {R"({"1":1,"-20":2,"\u0033":3})"},
         {R"({"a)", R"({"")", R"({"-")", R"({"1-)", R"({"\u004)"});
}

TEST(Constraint, WhiteSpaceIsBounded) {
  Expect("true", {"\n\n  [" + Repeat(" ", 12) + "1\r\n]"},
         {Repeat(" ", 5), "[" + Repeat("\t", 13), "[\n \n\n", "1 ", "[] "});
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

TEST(SchemaRefusals, NameTheKeywordAndItsPlace) {
  for (const std::string keyword : {"pattern", "multipleOf", "uniqueItems", "not", "if", "contains",
                                    "patternProperties", "minProperties", "dependentRequired",
                                    "unevaluatedProperties", "$dynamicRef", "maxlength"}) {
    EXPECT_THAT(CompileSchema(R"({"properties": {"a/b": {"items": {")" + keyword + R"(": "x"}}}})"),
                Fails(Code::kUnimplemented, "#/properties/a~1b/items: the keyword \"" + keyword));
  }
  const std::vector<Part> call = {Part::Schema(R"({"uniqueItems": true})", "the tool f")};
  EXPECT_THAT(CompileChoice({&call, 1}),
              Fails(Code::kUnimplemented, "the tool f: the schema at #: "));
}

TEST(SchemaRefusals, SayWhatIsWrong) {
  const struct {
    const char* schema;
    Code code;
    const char* words;
  } cases[] = {
      {"", Code::kInvalidArgument, "not valid JSON at line 1"},
      {"[]", Code::kInvalidArgument, "must be an object"},
      {R"({"type": "int"})", Code::kInvalidArgument, "\"int\""},
      {R"({"required": true})", Code::kInvalidArgument, "\"required\" must be an array"},
      {R"({"minItems": -1})", Code::kInvalidArgument, "\"minItems\""},
      {R"({"exclusiveMinimum": true})", Code::kInvalidArgument, "must be a number"},
      {R"({"$ref": "#/$defs/a"})", Code::kInvalidArgument, "points to nothing"},
      {R"({"anyOf": [{"$ref": "#"}, true]})", Code::kInvalidArgument, "refers to itself"},
      {R"({"$ref": "other.json#/a"})", Code::kUnimplemented, "other.json"},
      {R"({"items": {"$id": "inner", "items": {"$ref": "#"}}})", Code::kUnimplemented, "$id"},
      {R"({"propertyNames": {"maxLength": 3}})", Code::kUnimplemented, "propertyNames"},
      {R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})", Code::kUnimplemented, "0 and 1"},
      {R"({"oneOf": [{"type": "integer"}, {"const": 1e50}]})", Code::kUnimplemented, "oneOf"},
      {R"({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]})", Code::kUnimplemented, "oneOf"},
      {R"({"const": 18446744073709551617})", Code::kFailedPrecondition, "64 bits"},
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
        R"({"type": "array", "items": false, "minItems": 1})",
        R"({"type": "object", "required": ["a"], "additionalProperties": false})"}) {
    EXPECT_THAT(CompileSchema(schema), Fails(Code::kInvalidArgument, "nothing satisfies"))
        << schema;
  }
  EXPECT_THAT(CompileSchema(R"({"type": "object", "required": ["a"],
                  "properties": {"a": {"type": "string", "minLength": 2, "maxLength": 1}}})"),
              Fails(Code::kInvalidArgument, "#/properties/a: nothing satisfies"));
  EXPECT_THAT(CompileSchema(R"({"type": "array", "minItems": 1, "items": {"$ref": "#"}})"),
              Fails(Code::kInvalidArgument, "without end"));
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
      {R"({"allOf": [)" + List(wide, 6) + "]}", "steps"},
  };
  for (const auto& [schema, words] : cases) {
    EXPECT_THAT(CompileSchema(schema), Fails(Code::kFailedPrecondition, words));
  }
}

}  // namespace
}  // namespace glyd::schema
