// Over many schemas: whatever the masks allow is valid, and whatever is valid they allow.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/strings/str_format.h"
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
    const bool ends = text == "\"" || text == "}" || text == "]" || text == "," || text == "null";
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

// Returns how many of the documents were valid.
int Compare(const std::string& schema, const Matcher& start, int documents, std::mt19937& random) {
  const Reference reference(schema);
  int valid = 0;
  for (int i = 0; i < documents; ++i) {
    const std::string text = reference.RandomDocument(random);
    const bool is_valid = reference.IsValid(text);
    Matcher matcher = start;
    EXPECT_EQ(matcher.Advance(text) && matcher.IsComplete(), is_valid) << text;
    valid += is_valid;
  }
  return valid;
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
  for (const std::string& schema : StoredSchemas()) {
    SCOPED_TRACE(schema);
    ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(schema));
    EXPECT_GE(Compare(schema, Matcher(grammar), 30, random), 5);
  }
}

TEST(SchemaProperties, RandomSchemasAgreeWithTheValidator) {
  constexpr int kSchemas = 150;
  std::mt19937 random(3);
  int finished = 0;
  int valid = 0;
  for (int i = 0; i < kSchemas; ++i) {
    const std::string schema = RandomSchema(random);
    SCOPED_TRACE(schema);
    const auto grammar = CompileSchema(schema);
    if (grammar.ok()) {
      finished += Walk(schema, Matcher(*grammar), 2, random);
      valid += Compare(schema, Matcher(*grammar), 8, random);
    } else if (absl::IsUnimplemented(grammar.status())) {
      EXPECT_THAT(grammar, Fails(absl::StatusCode::kUnimplemented, "oneOf"));
    } else {
      EXPECT_THAT(grammar, Fails(absl::StatusCode::kInvalidArgument, "nothing satisfies"));
      const Reference reference(schema);
      for (int j = 0; j < 4; ++j) EXPECT_FALSE(reference.IsValid(reference.RandomDocument(random)));
    }
  }
  EXPECT_GT(finished, kSchemas / 2);
  EXPECT_GT(valid, 2 * kSchemas);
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
    Compare(schema, Matcher(grammar), 10, random);
  }
}

TEST(SchemaProperties, ValidDocumentsAreNeverMaskedWithQwensTokens) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(data / "tokenizers/qwen3"));
  std::vector<std::string> texts(tokenizer->size());
  for (int32_t id = 0; id < tokenizer->size(); ++id) {
    if (!tokenizer->IsSpecial(id)) texts[id] = tokenizer->TokenBytes(id);
  }
  Tokens tokens(std::move(texts));
  std::mt19937 random(4);
  int masks = 0;
  for (const std::string& schema : StoredSchemas()) {
    ASSERT_OK_AND_ASSIGN(const auto grammar, CompileSchema(schema));
    const Reference reference(schema);
    for (int i = 0; i < 6; ++i) {
      const std::string text = reference.RandomDocument(random);
      if (!reference.IsValid(text)) continue;
      SCOPED_TRACE(schema + text);
      ASSERT_OK_AND_ASSIGN(const std::vector<int32_t> ids, tokenizer->Encode(text));
      Matcher matcher(grammar);
      for (const int32_t id : ids) {
        ASSERT_TRUE(tokens.Mask(matcher) && tokens.Allows(id)) << tokens[id];
        if (++masks % 300 == 0) tokens.ExpectExactMask(matcher);
        ASSERT_TRUE(matcher.Advance(tokens[id]));
      }
      EXPECT_TRUE(matcher.IsComplete());
    }
  }
  EXPECT_GT(masks, 2000);
}

}  // namespace
}  // namespace glyd::schema
