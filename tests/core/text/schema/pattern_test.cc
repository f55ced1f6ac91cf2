// Strings under "pattern" and "format".
#include <arpa/inet.h>

#include <random>
#include <regex>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/civil_time.h"
#include "tests/core/text/schema/expectations.h"

namespace glyd::schema {
namespace {

std::string WithPattern(const std::string& pattern, const std::string& more = "") {
  return R"({"type": "string", )" + more + R"("pattern": ")" +
         absl::StrReplaceAll(pattern, {{"\\", "\\\\"}}) + "\"}";
}

std::string WithFormat(const std::string& format) { return R"({"format": ")" + format + "\"}"; }

bool Allows(const std::shared_ptr<const Grammar>& grammar, const std::string& string) {
  Matcher matcher(grammar);
  return matcher.Advance('"' + string + '"') && matcher.IsComplete();
}

void ExpectStrings(const std::string& schema, const Samples& good, const Samples& bad) {
  SCOPED_TRACE(schema);
  ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(schema));
  for (const std::string& string : good) EXPECT_TRUE(Allows(grammar, string)) << string;
  for (const std::string& string : bad) EXPECT_FALSE(Allows(grammar, string)) << string;
}

std::string RandomPattern(int depth, std::mt19937& random) {
  const char* const atoms[] = {"a", "b", ".", "[ab]", "[^a]", "\\w", "\\d", "\\S", "[1-a]", "\\-"};
  const char* const repeats[] = {"", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,}", "+?"};
  std::string pattern;
  for (int terms = 1 + random() % 3; terms > 0; --terms) {
    if (random() % 8 == 0) pattern += random() % 2 ? "\\b" : "\\B";
    const bool is_group = depth > 0 && random() % 3 == 0;
    pattern += is_group ? "(" + RandomPattern(depth - 1, random) + ")"
                        : atoms[random() % std::size(atoms)];
    pattern += repeats[random() % std::size(repeats)];
  }
  return random() % 4 == 0 ? pattern + "|" + RandomPattern(0, random) : pattern;
}

TEST(SchemaPatterns, AgreeWithTheStandardLibrary) {
  std::mt19937 random(1);
  int matches = 0;
  for (int i = 0; i < 200; ++i) {
    const std::string pattern = (i % 3 ? "^" : "") + RandomPattern(1, random) + (i % 4 ? "$" : "");
    const size_t least = random() % 3;
    const size_t most = least + random() % 6;
    const auto grammar = CompileSchema(WithPattern(
        pattern, absl::StrFormat(R"("minLength": %d, "maxLength": %d, )", least, most)));
    if (!grammar.ok()) {
      ASSERT_THAT(grammar, Fails(errors::kBadArgument, "nothing satisfies")) << pattern;
    }
    const std::regex reference(pattern);
    for (int j = 0; j < 30; ++j) {
      std::string string(1 + random() % 5, ' ');
      for (char& character : string) character = "aab1- "[random() % 6];
      const bool is_valid =
          string.size() >= least && string.size() <= most && std::regex_search(string, reference);
      ASSERT_EQ(grammar.ok() && Allows(*grammar, string), is_valid) << pattern << " on " << string;
      matches += is_valid;
    }
  }
  EXPECT_GT(matches, 500);
}

TEST(SchemaPatterns, StopAtTheFirstCharacterThatCannotFit) {
  Expect(WithPattern("^[A-Z]{3}$"), {R"("OSL")"}, {R"("o)", R"("OS")", R"("OSLO)", R"("\)"});
  Expect(WithPattern("^(ab|cdef|g{9})+$", R"("minLength": 5, "maxLength": 7, )"), {R"("abcdef")"},
         {R"("g)", R"("cdefc)", R"("abab")"});
  Expect(WithPattern("x", R"("maxLength": 2, )"), {R"("ax")", R"("xé")"}, {R"("ab)", "\"a\xc3"});
}

TEST(SchemaPatterns, ReadCodePointsAndEscapes) {
  ExpectStrings(WithPattern("^.$"), {"🦙", "\\\"", "\\t"}, {"\\n", "\u2028", "ab"});
  ExpectStrings(WithPattern(R"(^\ud83e\udd99\u{e9}\x41\cJ[\b]\/$)"), {R"(🦙éA\n\b/)"}, {});
  ExpectStrings(WithPattern(R"(^\p{Lu}\p{Letter}\P{L}$)"), {"É語1"}, {"é語1", "É11", "Éaa"});
  ExpectStrings(WithPattern(R"(^\d\w\s$)"), {"1_\u00a0"}, {"১_ ", "1é "});
  ExpectStrings(WithPattern(R"(^(?<n>[\w-.]+)a{x}][^]$)"), {"a-.a{x}]\\n"}, {"a/a{x}]a"});
}

TEST(SchemaPatterns, TakePydanticsForADecimal) {
  ExpectStrings(WithPattern(R"(^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$)"), {"-0.50", "7.", ".5"},
                {"", "+.", "1e5"});
}

TEST(SchemaPatterns, TakeZodsForAnEmailAddress) {
  const std::string pattern = WithPattern(R"(^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@)"
                                          R"(([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$)");
  for (const std::string& schema : {pattern, R"({"format": "email", )" + pattern.substr(1)}) {
    ExpectStrings(schema, {"a@b.cd", "o'b.c_d+e@1-f.g.hi", "a'.b@c.de"},
                  {".a@b.cd", "a..b@c.de", "a.@b.cd", "a'@b.cd", "a@b..cd", "a@b.c", "a@b.c1",
                   "a!@b.cd", "a@_b.cd"});
  }
}

TEST(SchemaPatterns, AreRefusedWithTheCause) {
  const struct {
    std::string pattern;
    errors::Code code;
    const char* words;
  } cases[] = {
      {"a(?=b)", errors::kUnsupported, "#: \"pattern\" uses look-around"},
      {"(?<!b)a", errors::kUnsupported, "look-around"},
      {"(a)\\1", errors::kUnsupported, "back-reference"},
      {"(?i)a", errors::kUnsupported, "flag"},
      {"\\Aa\\z", errors::kUnsupported, "\\A"},
      {"[[:alpha:]]", errors::kUnsupported, "POSIX"},
      {"\\p{Script=Han}", errors::kUnsupported, "Script=Han"},
      {"(a", errors::kBadArgument, "not closed"},
      {"*a", errors::kBadArgument, "nothing to repeat"},
      {"[z-a]", errors::kBadArgument, "out of order"},
      {"a[ab]{30}$", errors::kPastLimit, "limit of 20000"},
      {"((a{999}){999}){999}", errors::kPastLimit, "steps"},
      {Repeat("(", 5000), errors::kPastLimit, "limit of 64"},
  };
  for (const auto& [pattern, code, words] : cases) {
    EXPECT_THAT(CompileSchema(WithPattern(pattern)), Fails(code, words)) << pattern;
  }
}

TEST(SchemaFormats, DatesAreInTheCalendar) {
  ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(WithFormat("date")));
  for (const int year : {0, 1, 4, 100, 400, 1900, 2000, 2024, 2031, 9996}) {
    for (int month = 0; month <= 13; ++month) {
      for (const int day : {0, 1, 28, 29, 30, 31, 32}) {
        const absl::CivilDay civil(year, month, day);
        const std::string date = absl::StrFormat("%04d-%02d-%02d", year, month, day);
        EXPECT_EQ(Allows(grammar, date), year > 0 && civil.month() == month && civil.day() == day)
            << date;
      }
    }
  }
}

TEST(SchemaFormats, AddressesAgreeWithTheSystem) {
  ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(WithFormat("ipv6")));
  const char* const pieces[] = {"0:", "1:", "fFf:", "abcd:", "9:", "e:", "12345:", ":"};
  const char* const ends[] = {"1", ":", "", "1.2.3.4", "1.2.3.256", "1.2.3.04"};
  std::mt19937 random(2);
  int valid = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string address = i % 5 == 0 ? "::" : "";
    for (int left = random() % 9; left > 0; --left) address += pieces[random() % std::size(pieces)];
    address += ends[random() % std::size(ends)];
    in6_addr parsed;
    const bool is_valid = inet_pton(AF_INET6, address.c_str(), &parsed) == 1;
    ASSERT_EQ(Allows(grammar, address), is_valid) << address;
    valid += is_valid;
  }
  EXPECT_GT(valid, 200);
}

TEST(SchemaFormats, AllowOnlyValidStrings) {
  ExpectStrings(WithFormat("time"), {"23:59:59.5+01:00"}, {"24:00:00Z", "10:00:00", "10:00:60Z"});
  ExpectStrings(WithFormat("date-time"), {"2031-05-01T10:00:00Z"},
                {"2031-05-01 10:00:00Z", "2031-05-01"});
  ExpectStrings(WithFormat("duration"), {"P1Y2M3DT4H5M6S", "P2W", "PT1M"},
                {"P", "P1YT", "P1Y2W", "PT1H2S"});
  ExpectStrings(WithFormat("email"), {"a.b+c@d-e.org"},
                {"a..b@c.org", "a@b", "a b@c.org", Repeat("a", 65) + "@b.org"});
  ExpectStrings(WithFormat("uuid"), {"123e4567-E89B-12d3-a456-426614174000"},
                {"123e4567e89b12d3a456426614174000"});
  ExpectStrings(WithFormat("uri"), {"https://u@[::1]:80/a%20b?c#d", "urn:a:b"},
                {"/a", "http://a b", "a:%2"});
  ExpectStrings(WithFormat("hostname"), {"a", Repeat("a", 63) + ".b"},
                {"a-", "a.", Repeat("a", 64), Repeat("a.", 127) + "a", "xn--a"});
  ExpectStrings(WithFormat("uri-template"), {"file:///{+path}/é{?a.b,c:3,d*}", ""},
                {"/{", "/{a}}", "/{}", "a b"});
  ExpectStrings(WithFormat("ipv4"), {"255.0.10.1"}, {"256.0.0.1", "01.0.0.1", "1.2.3"});
  ExpectStrings(WithPattern("^19", R"("format": "date", )"), {"1999-01-01"}, {"2000-01-01", "19"});
}

TEST(SchemaFormats, IntegersFitTheirTypes) {
  Expect(R"({"type": "integer", "format": "uint8"})", {"0", "255"}, {"-", "256"});
  Expect(R"({"type": "integer", "format": "int32"})", {"-2147483648"}, {"2147483648"});
  Expect(R"({"type": "integer", "format": "uint"})", {"18446744073709551615"},
         {"18446744073709551616"});
  Expect(R"({"type": "string", "format": "int64"})", {R"("x")"}, {});
}

}  // namespace
}  // namespace glyd::schema
