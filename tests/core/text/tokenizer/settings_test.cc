// Agreement with transformers, as tests/reference/record_tokenizer_settings.py recorded it.
#include <nlohmann/json.hpp>

#include "tests/core/text/tokenizer/tiny_tokenizer.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

// The base's text, with filler in its vocabulary if the case states a size.
std::string TokenizerOfCase(nlohmann::json base, const nlohmann::json& recorded) {
  base["pre_tokenizer"] = recorded.value("pre_tokenizer", base["pre_tokenizer"]);
  std::string filler;
  const size_t size = recorded.value("size", 0);
  for (size_t id = base["model"]["vocab"].size(); id < size; ++id) {
    absl::StrAppend(&filler, "\"#", id, "\":", id, ",");
  }
  const std::string start = "\"vocab\":{";
  std::string text = base.dump();
  return text.insert(text.find(start) + start.size(), filler);
}

TEST(TokenizerSettings, GiveTransformersIdsAndText) {
  const auto variants = nlohmann::json::parse(ReadWholeFile("tests/data/tokenizers/variants.json"));
  std::vector<nlohmann::json> bases;
  for (const nlohmann::json& entry : variants) {
    if (entry.contains("base")) bases.push_back(entry["base"]);
  }
  const auto cases = nlohmann::json::parse(ReadWholeFile("tests/data/tokenizers/settings.json"));
  const std::vector<std::string> texts = cases[0];
  ASSERT_GT(cases.size(), 30);
  for (size_t number = 1; number < cases.size(); ++number) {
    const nlohmann::json& recorded = cases[number];
    SCOPED_TRACE(recorded["files"].dump());
    const ScratchFolder folder;
    folder.Write("tokenizer.json", TokenizerOfCase(bases.at(recorded["base"]), recorded));
    for (const auto& file : recorded["files"].items())
      folder.Write(file.key(), file.value().dump());
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, Tokenizer::Load(folder.path()));
    for (size_t i = 0; i < texts.size(); ++i) {
      ASSERT_OK_AND_ASSIGN(const auto ids, tokenizer->Encode(texts[i], {.add_special = true}));
      EXPECT_EQ(ids, recorded["ids"][i].get<std::vector<int32_t>>()) << texts[i];
      EXPECT_EQ(tokenizer->Decode(ids, true), recorded["decoded"][i].get<std::string>());
    }
  }
}

TEST(TokenizerSettings, ThatAreNotFollowedAreRefusedByName) {
  const std::pair<const char*, std::string> cases[] = {
      {R"({"split_special_tokens": true})", "split_special_tokens"},
      {R"({"fast_tokenizer_files": ["tokenizer.4.0.json"]})", "fast_tokenizer_files"},
      {R"({"tokenizer_class": "GPTNeoXTokenizer", "add_prefix_space": true})", "add_prefix_space"},
  };
  for (const auto& [config, key] : cases) {
    EXPECT_THAT(Tokenizer::Parse(TinyJson(), config),
                Fails(errors::kUnsupported, "tokenizer_config.json: \"" + key));
  }
  EXPECT_OK(Tokenizer::Parse(TinyJson(), R"({"split_special_tokens": false,
      "model_max_length": Infinity, "tokenizer_class": "Other", "add_prefix_space": false})"));
}

}  // namespace
}  // namespace glyd
