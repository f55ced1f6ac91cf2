// Reading a tokenizer's files, and refusing them.
#include "tests/core/text/tokenizer/tiny_tokenizer.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using ::testing::ElementsAre;

TEST(LoadTokenizer, ReadsFilesAsEditorsSaveThem) {
  const ScratchFolder folder;
  folder.Write("tokenizer.json", "\xef\xbb\xbf\r\n" + TinyJson() + "\r\n");
  folder.Write("tokenizer_config.json",
               "\xef\xbb\xbf{\r\n\"eos_token\": \"<a>\", \"model_max_length\": 1e30}");
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(folder.path()));
  EXPECT_EQ(tokenizer->end_of_text(), kTag);
  EXPECT_TRUE(tokenizer->IsSpecial(kTag));
  EXPECT_FALSE(tokenizer->IsSpecial(kA));
  EXPECT_EQ(tokenizer->FindToken("ab"), kAb);
  EXPECT_EQ(tokenizer->FindToken("ba"), std::nullopt);
}

TEST(LoadTokenizer, NamesTheFileAtFault) {
  const ScratchFolder folder;
  EXPECT_THAT(Tokenizer::Load(folder.path()), Fails(errors::kNotFound, "tokenizer.json"));
  const std::filesystem::path path = folder.Write("tokenizer.json", TinyJson().substr(0, 100));
  EXPECT_THAT(Tokenizer::Load(folder.path()), Fails(errors::kDamaged, path.string()));
  std::filesystem::resize_file(path, (64 << 20) + 1);
  EXPECT_THAT(Tokenizer::Load(folder.path()), Fails(errors::kPastLimit, "limit"));
  folder.Write("tokenizer.json", TinyJson());
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    folder.Write(name, R"({"eos_token": 5})");
    EXPECT_THAT(Tokenizer::Load(folder.path()),
                Fails(errors::kDamaged, name + std::string(": eos_token")));
    folder.Write(name, "{}");
  }
}

TEST(LoadTokenizer, TakesAddedTokensFromTheConfig) {
  const std::string config = R"({
      "added_tokens_decoder": {"100": {"content": "<y>", "special": true},
                               "12": {"content": "<x>", "special": false, "lstrip": true},
                               "11": {"content": "<w>", "rstrip": true}},
      "eos_token": {"__type": "AddedToken", "content": "<y>"}, "pad_token": "<pad>",
      "additional_special_tokens": ["<z>"]})";
  ASSERT_OK_AND_ASSIGN(
      const auto tokenizer,
      Tokenizer::Parse(TinyJson(R"(, "added_tokens": [{"id": 11, "content": "<w>"}])"), config));
  ASSERT_OK_AND_ASSIGN(const auto ids, tokenizer->Encode("<w> a <x><y><pad><z>"));
  EXPECT_THAT(ids, ElementsAre(11, kA, 12, 13, 14, 15));
  EXPECT_EQ(tokenizer->Decode(ids, /*skip_special=*/true), "<w>a<x>");
  EXPECT_EQ(tokenizer->end_of_text(), 13);
  EXPECT_EQ(tokenizer->size(), 16);
}

TEST(LoadTokenizer, TakesTheEndFromTheSpecialTokensMap) {
  const ScratchFolder folder;
  folder.Write("tokenizer.json", TinyJson());
  ASSERT_OK_AND_ASSIGN(auto tokenizer, Tokenizer::Load(folder.path()));
  EXPECT_EQ(tokenizer->end_of_text(), std::nullopt);
  folder.Write("special_tokens_map.json", R"({"eos_token": {"content": "<end>"}})");
  ASSERT_OK_AND_ASSIGN(tokenizer, Tokenizer::Load(folder.path()));
  EXPECT_EQ(tokenizer->end_of_text(), kFirstAdded);
}

TEST(LoadTokenizer, MergesMayBePairs) {
  ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tiny("", R"(, "merges": [["<", "a"], ["a", "b"]])"));
  ASSERT_OK_AND_ASSIGN(const auto ids, tokenizer->Encode("<abab"));
  EXPECT_THAT(ids, ElementsAre(kLessA, kB, kAb));
}

TEST(LoadTokenizer, RefusesByName) {
  constexpr errors::Code kUnsupported = errors::kUnsupported;
  constexpr errors::Code kDamaged = errors::kDamaged;
  constexpr errors::Code kPastLimit = errors::kPastLimit;
  std::string many_steps = R"({"type": "NFC"})";
  for (int i = 0; i < 32; ++i) {
    many_steps = absl::StrCat(R"({"type": "Sequence", "normalizers": [)", many_steps, "]}");
  }
  const struct {
    std::string json;
    errors::Code code;
    const char* words;
  } cases[] = {
      {TinyJson("", R"(, "type": "Unigram")"), kUnsupported, "\"Unigram\""},
      {TinyJson("", R"(, "dropout": 0.1)"), kUnsupported, "dropout"},
      {TinyJson("", R"(, "end_of_word_suffix": "</w>")"), kUnsupported, "end_of_word_suffix"},
      {TinyJson(R"(, "normalizer": {"type": "Precompiled"})"), kUnsupported, "\"Precompiled\""},
      {TinyJson(R"(, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "New"}]})"),
       kUnsupported, "pre_tokenizer \"New\""},
      {TinyJson(R"(, "post_processor": {"type": "New"})"), kUnsupported, "post_processor \"New\""},
      {TinyJson(R"(, "decoder": {"type": "WordPiece"})"), kUnsupported, "decoder \"WordPiece\""},
      {TinyJson(R"(, "decoder": {"type": "Replace", "pattern": {"Regex": "a"}, "content": ""})"),
       kUnsupported, "Regex"},
      {TinyJson(R"(, "pre_tokenizer": {"type": "Punctuation", "behavior": "New"})"), kUnsupported,
       "behavior \"New\""},
      {TinyJson(SplitAt("[a&&b]")), kUnsupported, "&&"},
      {TinyJson(SplitAt(R"((a)\\1)")), kUnsupported, "\\1"},
      {TinyJson(SplitAt("(?m)a")), kUnsupported, "(?m"},
      {TinyJson(SplitAt("(a")), kUnsupported, "parenthesis"},
      {"[]", kDamaged, "not a JSON object"},
      {"{}", kDamaged, "model"},
      {TinyJson("", R"(, "vocab": {"a": -1})"), kDamaged, "whole number"},
      {TinyJson("", R"(, "vocab": {"a": 0, "b": 0}, "merges": [])"), kDamaged, "two tokens"},
      {TinyJson("", R"(, "merges": ["b a"])"), kDamaged, "\"ba\""},
      {TinyJson("", R"(, "merges": ["ab"])"), kDamaged, "merges"},
      {TinyJson(R"(, "added_tokens": [{"content": "x", "special": 1}])"), kDamaged, "special"},
      {TinyJson(
           R"(, "post_processor": {"type": "BertProcessing", "cls": ["", 0], "sep": ["", 11]})"),
       kDamaged, "id 11"},
      {TinyJson(", \"x\": " + std::string(100000, '[')), kDamaged, "nested"},
      {TinyJson("", R"(, "vocab": {"a": 2000000000})"), kPastLimit, "as an id"},
      {TinyJson(", \"normalizer\": " + many_steps), kPastLimit, "33 components"},
      {TinyJson(SplitAt(std::string(20000, 'a'))), kPastLimit, "bytes in a pattern"},
      {TinyJson(R"(, "added_tokens": [{"content": ")" + std::string(513, 'a') + "\"}]"), kPastLimit,
       "bytes in a token"},
      {TinyJson(R"(, "decoder": {"type": "Replace", "pattern": {"String": "a"},
                                 "content": "aaaaaaaaaaaaaaaaa"})"),
       kPastLimit, "times as much"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT(Tokenizer::Parse(test.json), Fails(test.code, test.words));
    EXPECT_THAT(Tokenizer::Parse(test.json), Fails(test.code, "tokenizer.json"));
  }
}

}  // namespace
}  // namespace glyd
