// Finding a model's folder, and its settings for generation.
#include <cstdlib>
#include <map>

#include "core/checkpoint/generation_config.h"
#include "core/checkpoint/locate.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

using testing::ElementsAre;

absl::StatusOr<GenerationDefaults> ReadDefaults(const char* config, const char* generation) {
  const ScratchFolder folder;
  folder.Write("config.json", config);
  if (generation != nullptr) folder.Write("generation_config.json", generation);
  return ReadGenerationDefaults(folder.path());
}

TEST(GenerationDefaults, AreThoseThatTransformersApplies) {
  const char* sampling = R"({"do_sample": true, "temperature": 0.5, "top_k": 7})";
  const struct {
    const char* config;
    const char* generation;
    std::vector<float> expected;  // temperature, top_k, top_p, min_p, repetition_penalty
  } cases[] = {
      {"{}", nullptr, {0, 50, 1, 0, 1}},
      {sampling, nullptr, {0.5, 7, 1, 0, 1}},
      {sampling, R"({"top_p": 0.5})", {0, 50, 0.5, 0, 1}},
      {"{}", R"({"do_sample": true, "top_k": null})", {1, 50, 1, 0, 1}},
      {"{}", R"({"temperature": 0.3, "repetition_penalty": 1.25})", {0, 50, 1, 0, 1.25}},
      {"{}", "\xef\xbb\xbf{\"do_sample\": true,\r\n\"min_p\": 0.25}", {1, 50, 1, 0.25, 1}},
      {"{}", R"({"do_sample": true, "top_k": -1})", {1, 0, 1, 0, 1}},
  };
  for (const auto& one : cases) {
    ASSERT_OK_AND_ASSIGN(const GenerationDefaults got, ReadDefaults(one.config, one.generation));
    EXPECT_EQ((std::vector<float>{got.temperature, static_cast<float>(got.top_k), got.top_p,
                                  got.min_p, got.repetition_penalty}),
              one.expected);
  }
}

TEST(GenerationDefaults, GatherEndTokensFromBothFiles) {
  const char* config = R"({"eos_token_id": 9})";
  EXPECT_THAT(ReadDefaults(config, R"({"eos_token_id": [7, 0, 7]})").value().end_tokens,
              ElementsAre(0, 7, 9));
  EXPECT_THAT(ReadDefaults(config, nullptr).value().end_tokens, ElementsAre(9));
  EXPECT_THAT(ReadDefaults("{}", R"({"eos_token_id": -1})").value().end_tokens, ElementsAre());
}

TEST(GenerationDefaults, NameABadSetting) {
  const std::pair<const char*, std::string> cases[] = {
      {R"({"do_sample": true, "temperature": -1})", "temperature"},
      {R"({"top_p": 1.5})", "top_p"},
      {R"({"max_time": Infinity, "top_p": NaN})", "top_p"},
      {R"({"repetition_penalty": 0})", "repetition_penalty"},
      {R"({"eos_token_id": [1, "</s>"]})", "eos_token_id[1]"},
      {"{", "not valid JSON"},
  };
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(ReadDefaults("{}", text),
                Fails(errors::kDamaged, "generation_config.json: " + words));
  }
}

// Runs with a home folder of its own, and no variable that names a cache.
class Locate : public testing::Test {
 protected:
  Locate() {
    for (const char* name :
         {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME", "HOME"}) {
      saved_[name] = FolderFromEnvironment(name);
      unsetenv(name);
    }
    setenv("HOME", home_.path().c_str(), 1);
  }

  ~Locate() override {
    for (const auto& [name, value] : saved_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  std::filesystem::path Download(const std::string& cache) const {
    const std::string repository = cache + "/models--owner--name-1.5B";
    home_.Write(repository + "/refs/main", "beef\n");
    home_.Write(repository + "/snapshots/0123/config.json", "{}");
    return home_.Write(repository + "/snapshots/beef/config.json", "{}").parent_path();
  }

  ScratchFolder home_;
  std::map<std::string, std::optional<std::filesystem::path>> saved_;
};

TEST_F(Locate, EachVariableOverridesThoseBefore) {
  const struct {
    const char* variable;
    std::string value;
    const char* cache;
  } places[] = {
      {"HF_HOME", "", ".cache/huggingface/hub"},
      {"XDG_CACHE_HOME", home_.path() / "xdg", "xdg/huggingface/hub"},
      {"HF_HOME", "~/hf", "hf/hub"},
      {"HUGGINGFACE_HUB_CACHE", "$HOME/old", "old"},
      {"HUGGINGFACE_HUB_CACHE", "${HOME}/$GLYD_UNSET$", "$GLYD_UNSET$"},
      {"HF_HUB_CACHE", home_.path() / "模型 é", "模型 é"},
  };
  for (const auto& place : places) {
    setenv(place.variable, place.value.c_str(), 1);
    EXPECT_THAT(LocateModel("owner/name-1.5B"),
                Fails(errors::kNotFound, "`hf download owner/name-1.5B`"));
    const std::filesystem::path snapshot = Download(place.cache);
    EXPECT_EQ(LocateModel("owner/name-1.5B").value(), snapshot);
    std::filesystem::remove_all(snapshot);
    EXPECT_THAT(LocateModel("owner/name-1.5B"), Fails(errors::kNotFound, place.cache));
    Download(place.cache);
  }
}

TEST_F(Locate, ListsTheCacheAndSuggestsANameFromIt) {
  EXPECT_THAT(ListCachedModels(), testing::IsEmpty());
  const std::string cache = ".cache/huggingface/hub";
  Download(cache);
  for (const char* file : {"models--a--Name-1.5b/snapshots/1/f", "datasets--a--b/snapshots/1/f",
                           "models--a--failed/refs/main", "models--a--\n/snapshots/1/f"}) {
    home_.Write(cache + "/" + file, "");
  }
  EXPECT_THAT(ListCachedModels(), testing::ElementsAre("a/Name-1.5b", "owner/name-1.5B"));
  for (const char* name : {"name-1.5B", "other/NAME-1.5B"}) {
    EXPECT_THAT(LocateModel(name),
                Fails(errors::kNotFound, "did you mean a/Name-1.5b or owner/name-1.5B?"));
  }
  EXPECT_THAT(LocateModel("name"), testing::Not(Fails(errors::kNotFound, "did you mean")));
}

TEST_F(Locate, TakesAPinnedDownloadUnlessThereAreSeveral) {
  const std::string snapshots = ".cache/huggingface/hub/models--owner--name/snapshots/";
  const auto first = home_.Write(snapshots + "0123/config.json", "{}").parent_path();
  EXPECT_EQ(LocateModel("owner/name").value(), first);
  const auto second = home_.Write(snapshots + "beef/config.json", "{}").parent_path();
  EXPECT_THAT(LocateModel("owner/name"),
              Fails(errors::kNotFound, first.string() + ", " + second.string()));
}

TEST_F(Locate, TakesAFolderAndExplainsAnythingElse) {
  for (const char* name : {"tests/data", "tests/data/", "tests/data//"}) {
    EXPECT_EQ(LocateModel(name).value().string(), "tests/data");
  }
  EXPECT_EQ(LocateModel("/").value(), "/");
  EXPECT_THAT(LocateModel(home_.Write("a.gguf", "").string()), Fails(errors::kUnsupported, "GGUF"));
  EXPECT_THAT(LocateModel(home_.Write("model.safetensors", "").string()),
              Fails(errors::kBadArgument, "give the folder"));
  for (const char* name : {"missing", "./missing", "../missing", "a/b/c", "a/"}) {
    EXPECT_THAT(LocateModel(name), Fails(errors::kNotFound, "no such folder")) << name;
  }
  EXPECT_THAT(LocateModel(""), Fails(errors::kBadArgument, "owner/name"));
}

}  // namespace
}  // namespace glyd
