// Agreement with the tokenizers library, as tests/reference/record_tokenizers.py recorded it.
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/text/tokenizer/tokenizer.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using Record = nlohmann::json;

Record Recorded(const std::string& name) {
  return Record::parse(ReadWholeFile("tests/data/tokenizers/" + name));
}

// FNV-1a.
uint32_t Digest(std::string_view text) {
  uint32_t value = 0x811c9dc5;
  for (const uint8_t byte : text) value = (value ^ byte) * 0x01000193;
  return value;
}

// The ids, both ways; their text; and the text of every other id backwards, which is seldom UTF-8.
absl::StatusOr<std::string> Report(const Tokenizer& tokenizer, const std::string& text) {
  GLYD_ASSIGN_OR_RETURN(const std::vector<int32_t> ids, tokenizer.Encode(text));
  GLYD_ASSIGN_OR_RETURN(const std::vector<int32_t> plain,
                        tokenizer.Encode(text, {.parse_special = false, .add_special = true}));
  std::vector<int32_t> jumbled;
  for (auto i = std::ssize(ids) - 1; i >= 0; i -= 2) jumbled.push_back(ids[i]);
  return absl::StrCat(absl::StrJoin(ids, " "), "\n", absl::StrJoin(plain, " "), "\n",
                      tokenizer.Decode(ids, false), "\n", tokenizer.Decode(jumbled, true));
}

void ExpectAsRecorded(const std::string& tokenizer_json, const Record& record,
                      const Record& texts) {
  SCOPED_TRACE(record["name"].get<std::string>());
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Parse(tokenizer_json));
  ASSERT_EQ(record["digests"].size(), texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    ASSERT_OK_AND_ASSIGN(const std::string report, Report(*tokenizer, texts[i]));
    EXPECT_EQ(Digest(report), record["digests"][i].get<uint32_t>())
        << "text " << i << ": " << texts[i].dump(-1, ' ', true) << "\n"
        << report;
  }
}

TEST(TokenizerReference, EveryComponent) {
  const Record texts = Recorded("texts.json");
  Record base;
  int variants = 0;
  for (const Record& record : Recorded("variants.json")) {
    if (record.contains("base")) {
      base = record["base"];
      continue;
    }
    Record model = base["model"];
    model.update(record["patch"].value("model", Record::object()));
    Record variant = base;
    variant.update(record["patch"]);
    variant["model"] = std::move(model);
    ExpectAsRecorded(variant.dump(), record, texts);
    ++variants;
  }
  EXPECT_GT(variants, 50);
}

TEST(TokenizerReference, PublishedTokenizers) {
  TEST_DATA_OR_SKIP(data);
  const Record texts = Recorded("texts.json");
  const Record published = Recorded("published.json");
  ASSERT_FALSE(published.empty());
  for (const Record& record : published) {
    const std::filesystem::path folder = data / "tokenizers" / record["name"].get<std::string>();
    ExpectAsRecorded(ReadWholeFile(folder / "tokenizer.json"), record, texts);
  }
}

TEST(TokenizerReference, QwenVectors) {
  TEST_DATA_OR_SKIP(data);
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(data / "tokenizers/qwen3"));
  const std::vector<std::string> inputs = absl::StrSplit(
      ReadWholeFile(data / "vectors/ggml-vocab-qwen2.gguf.inp"), "\n__ggml_vocab_test__\n");
  const std::vector<std::string> outputs =
      absl::StrSplit(ReadWholeFile(data / "vectors/ggml-vocab-qwen2.gguf.out"), '\n');
  constexpr size_t kCases = 46;
  ASSERT_GE(std::min(inputs.size(), outputs.size()), kCases);
  for (size_t i = 0; i < kCases; ++i) {
    ASSERT_OK_AND_ASSIGN(const std::vector<int32_t> ids, tokenizer->Encode(inputs[i]));
    EXPECT_EQ(absl::StrJoin(ids, " "), absl::StripAsciiWhitespace(outputs[i])) << inputs[i];
    EXPECT_EQ(tokenizer->Decode(ids, false), inputs[i]);
  }
}

}  // namespace
}  // namespace glyd
