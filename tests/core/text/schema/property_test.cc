// Over many schemas: whatever the masks allow is valid, and whatever is valid they allow.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/text/schema/constraint.h"
#include "core/text/tokenizer/tokenizer.h"
#include "tests/core/text/schema/reference.h"
#include "tests/support/testing.h"

namespace glyd::schema {
namespace {

std::vector<std::string> StoredSchemas() {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator("tests/data/schemas")) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  std::vector<std::string> schemas;
  for (const auto& file : files) schemas.push_back(ReadWholeFile(file));
  EXPECT_GE(schemas.size(), 30);
  return schemas;
}

class Tokens {
 public:
  explicit Tokens(std::vector<std::string> texts)
      : texts_(std::move(texts)),
        vocabulary_(std::vector<std::string_view>(texts_.begin(), texts_.end())),
        mask_(vocabulary_.mask_words()) {}

  int size() const { return static_cast<int>(texts_.size()); }
  const std::string& operator[](int token) const { return texts_[token]; }
  bool Mask(const Matcher& matcher) { return matcher.FillMask(vocabulary_, absl::MakeSpan(mask_)); }
  bool Allows(int token) const { return (mask_[token / 32] >> token % 32 & 1) != 0; }

  // Tries every token, with no index.
  void ExpectExactMask(const Matcher& matcher) const {
    for (int token = 0; token < size(); ++token) {
      ASSERT_EQ(Allows(token), !texts_[token].empty() && Matcher(matcher).Advance(texts_[token]))
          << testing::PrintToString(texts_[token]);
    }
  }

 private:
  std::vector<std::string> texts_;
  Vocabulary vocabulary_;
  std::vector<uint32_t> mask_;
};

// Every byte; tokens that straddle values, escapes and characters; and last the schema's keys.
Tokens AwkwardTokens(const std::vector<std::string>& names) {
  std::vector<std::string> texts = {"",
                                    "a",
                                    "ab",
                                    "inter",
                                    "national",
                                    "net\"",
                                    "\",",
                                    "\":",
                                    "\":\"",
                                    "\"}",
                                    "\"]",
                                    "\",\"",
                                    "a\"",
                                    "{\"",
                                    "[[",
                                    "[]",
                                    "{}",
                                    "}}",
                                    "]]",
                                    "},",
                                    "],[",
                                    ", ",
                                    ": ",
                                    "\n  ",
                                    "    ",
                                    "\r\n",
                                    "null",
                                    "true",
                                    "false,",
                                    "12",
                                    "00",
                                    "999",
                                    ".5",
                                    "e-",
                                    "E+30",
                                    "0}",
                                    "1]",
                                    "\\n",
                                    "\\\"",
                                    "\\\\",
                                    "\\u",
                                    "\\u00",
                                    "\\ud83e",
                                    "\\udd99",
                                    "d8",
                                    "dc",
                                    "é",
                                    "日本",
                                    "🦙",
                                    "\xf0\x9f",
                                    "\xa6\x99",
                                    "\x99\"",
                                    "a\xe8",
                                    "\xed\xa0",
                                    "\xc0\x80",
                                    "a\n",
                                    "abcdefgh",
                                    "\n</parameter>\n",
                                    "\n</",
                                    ">\n",
                                    "<|\"|>",
                                    "a<|",
                                    "\":null,\"a\":",
                                    std::string(200, 'x')};
  for (int byte = 0; byte < 256; ++byte) texts.emplace_back(1, static_cast<char>(byte));
  for (const std::string& name : names) texts.push_back('"' + name + "\":");
  return Tokens(std::move(texts));
}

// Leans towards the tokens that lead to an end, more as `haste` grows.
int Choose(const Tokens& tokens, int haste, std::mt19937& random) {
  std::vector<int> weights(tokens.size());
  for (int token = 0; token < tokens.size(); ++token) {
    if (!tokens.Allows(token)) continue;
    const std::string& text = tokens[token];
    const bool is_key =
        text.size() > 3 && text[0] == '"' && text.ends_with("\":") && text[1] != ':';
    const bool ends = text == "\"" || text == "}" || text == "]" || text == "," || text == "null" ||
                      text == "\n</parameter>\n" || text == "<|\"|>";
    weights[token] = is_key ? 30 * haste * haste : ends ? haste * haste : text.size() > 1 ? 4 : 1;
  }
  int left = static_cast<int>(random() % std::accumulate(weights.begin(), weights.end(), 0));
  int token = 0;
  while ((left -= weights[token]) >= 0) ++token;
  return token;
}

// Returns how many of the walks came to an end.
int Walk(const std::string& schema, const Matcher& start, int walks, std::mt19937& random) {
  const Reference reference(schema);
  Tokens tokens = AwkwardTokens(reference.RequiredNames());
  int finished = 0;
  for (int walk = 0; walk < walks; ++walk) {
    Matcher matcher = start;
    std::string text;
    for (int step = 0; step < 300; ++step) {
      const bool has_token = tokens.Mask(matcher);
      if (random() % 8 == 0) tokens.ExpectExactMask(matcher);
      EXPECT_EQ(has_token, matcher.CanContinue()) << "a dead end after " << text;
      if (matcher.IsComplete()) {
        EXPECT_TRUE(reference.IsValid(text)) << text;
      }
      if (!has_token) break;
      const std::string& token = tokens[Choose(tokens, 3 + step, random)];
      EXPECT_TRUE(matcher.Advance(token));
      text += token;
    }
    finished += matcher.IsComplete();
  }
  return finished;
}

struct Tally {
  int valid = 0;
  std::vector<std::string> missed;  // valid, and refused in every order
};

void Compare(const std::string& schema, const Matcher& start, int documents, std::mt19937& random,
             Tally& tally) {
  const Reference reference(schema);
  for (int i = 0; i < documents; ++i) {
    const std::string text = reference.RandomDocument(random);
    Matcher matcher = start;
    const bool is_accepted = matcher.Advance(text) && matcher.IsComplete();
    if (reference.IsValid(text)) {
      ++tally.valid;
      if (!is_accepted && !AcceptsInSomeOrder(start, text))
        tally.missed.push_back(schema + " " + text);
    } else {
      EXPECT_FALSE(is_accepted) << text;
    }
  }
}

Tally TryRandomSchemas(int schemas, bool has_exclusions, std::mt19937& random) {
  Tally tally;
  int finished = 0;
  for (int i = 0; i < schemas; ++i) {
    const std::string written = RandomSchema(has_exclusions, random);
    const std::string schema = Opened(written);
    SCOPED_TRACE(written);
    if (const auto grammar = CompileSchema(written); grammar.ok())
      finished += Walk(written, Matcher(*grammar), 1, random);
    const auto grammar = CompileSchema(schema);
    if (grammar.ok()) {
      finished += Walk(schema, Matcher(*grammar), 1, random);
      Compare(schema, Matcher(*grammar), 8, random, tally);
    } else if (grammar.status().code() == errors::kBadArgument) {
      EXPECT_THAT(grammar, Fails(errors::kBadArgument, "nothing satisfies"));
      const Reference reference(schema);
      for (int j = 0; j < 4; ++j) {
        const std::string text = reference.RandomDocument(random);
        if (reference.IsValid(text)) tally.missed.push_back(schema + " " + text);
      }
    }
  }
  EXPECT_GT(finished, schemas / 2);
  EXPECT_GT(tally.valid, 2 * schemas);
  return tally;
}

TEST(SchemaProperties, WalksUnderTheMaskEndInValidDocuments) {
  std::mt19937 random(1);
  for (const std::string& schema : StoredSchemas()) {
    SCOPED_TRACE(schema);
    ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(schema));
    EXPECT_GE(Walk(schema, Matcher(grammar), 10, random), 3);
  }
}

TEST(SchemaProperties, DocumentsAreAcceptedExactlyIfValid) {
  std::mt19937 random(2);
  for (const std::string& stored : StoredSchemas()) {
    if (stored.find("^-?(?:0|") != std::string::npos)
      continue;  // numbers are not written in quotes
    const std::string schema = Opened(stored);
    SCOPED_TRACE(schema);
    ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(schema));
    Tally tally;
    Compare(schema, Matcher(grammar), 30, random, tally);
    EXPECT_GE(tally.valid, 5);
    EXPECT_THAT(tally.missed, testing::IsEmpty());
  }
}

TEST(SchemaProperties, RandomSchemasAgreeWithTheValidator) {
  std::mt19937 random(3);
  EXPECT_THAT(TryRandomSchemas(150, /*has_exclusions=*/false, random).missed, testing::IsEmpty());
}

TEST(SchemaProperties, RandomExclusionsAllowNothingInvalidAndMissLittle) {
  std::mt19937 random(6);
  const Tally tally = TryRandomSchemas(150, /*has_exclusions=*/true, random);
  EXPECT_LT(std::ssize(tally.missed), tally.valid / 20) << absl::StrJoin(tally.missed, "\n");
}

TEST(SchemaProperties, OtherNotationsHaveExactMasksAndNoDeadEnd) {
  std::mt19937 random(7);
  Tokens tokens = AwkwardTokens({});
  int finished = 0;
  for (int i = 0; i < 60; ++i) {
    const std::string schema = R"({"type": "object", "required": ["a"], "properties": {"a": )" +
                               RandomSchema(i % 3 == 0, random) + "}}";
    SCOPED_TRACE(schema);
    const std::vector<Part> parts = {
        Part::Schema(schema, "", i % 2 ? Notation::kXml : Notation::kGemma),
        Part::Literal("</function>")};
    const auto grammar = CompileChoice({&parts, 1});
    if (!grammar.ok()) continue;
    Matcher matcher(*grammar);
    std::string text;
    for (int step = 0; step < 150 && !matcher.IsComplete(); ++step) {
      ASSERT_TRUE(tokens.Mask(matcher)) << "a dead end after " << text;
      if (random() % 8 == 0) tokens.ExpectExactMask(matcher);
      const std::string& token = tokens[Choose(tokens, 3 + step, random)];
      ASSERT_TRUE(matcher.Advance(token));
      text += token;
    }
    finished += matcher.IsComplete();
  }
  EXPECT_GT(finished, 30);
}

TEST(SchemaProperties, NarrowRangesOfNumbersHaveNoDeadEnd) {
  constexpr int kRanges = 100;
  std::mt19937 random(5);
  for (int i = 0; i < kRanges; ++i) {
    const int scale = i % 4 == 0 ? static_cast<int>(random() % 580) - 290 : i % 9 - 6;
    const double least = (static_cast<int>(random() % 2000) - 1000) * std::pow(10.0, scale);
    const double width = std::pow(10.0, scale + 3 - static_cast<int>(random() % 15));
    const std::string schema = absl::StrFormat(
        R"({"type": "number", "%s": %.16e, "%s": %.16e})", i % 2 ? "minimum" : "exclusiveMinimum",
        least, i % 3 ? "maximum" : "exclusiveMaximum", least + width);
    SCOPED_TRACE(schema);
    ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(schema));
    EXPECT_EQ(Walk(schema, Matcher(grammar), 2, random), 2);
    Tally tally;
    Compare(schema, Matcher(grammar), 10, random, tally);
    EXPECT_THAT(tally.missed, testing::IsEmpty());
  }
}

// A real vocabulary has enough tokens for the shortcuts that a mask takes inside strings.
TEST(SchemaProperties, MasksOverQwensTokensAreExact) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(data / "tokenizers/qwen3"));
  std::vector<std::string> texts(tokenizer->size());
  for (int32_t id = 0; id < tokenizer->size(); ++id) {
    if (!tokenizer->IsSpecial(id)) texts[id] = tokenizer->TokenBytes(id);
  }
  Tokens tokens(std::move(texts));
  const struct {
    const char* schema;
    const char* text;
    Notation notation = Notation::kJson;
  } cases[] = {
      {R"({"type": "string"})", R"("a)"},
      {R"({"pattern": "^[a-z]+$"})", ""},
      {R"({"pattern": "^\\S{2,7}$"})", R"("a)"},
      {R"({"pattern": "^\\p{L}+ x", "maxLength": 9})", R"("é)"},
      {R"({"anyOf": [{"maxLength": 3}, {"const": "international"}, {"format": "uri"}]})", R"("in)"},
      {R"({"pattern": "x"})", R"("a)"},
      {R"({"type": "object"})", "<parameter=a>\nb", Notation::kXml},
      {R"({"type": "object"})", "<parameter=a>\nb\n", Notation::kXml},
      {R"({"type": "object"})", "<parameter=a>\nb\n</", Notation::kXml},
      {R"({"format": "email"})", R"("a@b)"},
      {R"({"propertyNames": {"pattern": "^[a-z]{1,4}$"}})", R"({"the":1,"them":1,")"},
      {R"({"additionalProperties": {"maxLength": 9}})", "<parameter=a>\n", Notation::kXml},
      {R"({"type": "object"})", R"({a:<|"|>b)", Notation::kGemma},
  };
  for (const auto& [schema, text, notation] : cases) {
    SCOPED_TRACE(schema);
    const std::vector<Part> parts = {Part::Schema(schema, "", notation)};
    ASSERT_OK_AND_ASSIGN(const auto grammar, CompileChoice({&parts, 1}));
    Matcher matcher(grammar);
    ASSERT_TRUE(matcher.Advance(text) && tokens.Mask(matcher));
    tokens.ExpectExactMask(matcher);
  }
}

}  // namespace
}  // namespace glyd::schema
