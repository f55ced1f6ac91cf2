// `glyd pull` and `glyd list`, with a cache of their own and a stand-in for `hf`.
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/support/reference_logits.h"
#include "tests/support/testing.h"
#include "tests/tools/command.h"

namespace glyd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::HasSubstr;

class Downloads : public testing::Test {
 protected:
  Downloads() {
    Set("HUB", hub_);
    Set("HF_HUB_CACHE", cache_);
    Set("PATH", fs::absolute("tests/tools/stand_in").string() + ":" + std::getenv("PATH"));
  }

  ~Downloads() override {
    for (const auto& [name, value] : saved_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }

  void Set(const char* name, const std::string& value) {
    saved_.emplace(name, FolderFromEnvironment(name));
    setenv(name, value.c_str(), 1);
  }

  fs::path Publish(const std::string& name, const fs::path& model = kChatModel) const {
    fs::create_directories(hub_ / name);
    fs::copy(model, hub_ / name, fs::copy_options::recursive);
    return hub_ / name;
  }

  const ScratchFolder scratch_;
  const fs::path hub_ = scratch_.path() / "hub";
  const fs::path cache_ = scratch_.path() / "模型 cache";
  std::map<std::string, std::optional<fs::path>> saved_;
};

TEST_F(Downloads, PullFetchesOnlyWhatALoadReads) {
  Publish("a/chat");
  for (const char* other : {"pytorch_model.bin", "consolidated.safetensors", "onnx/model.onnx"}) {
    scratch_.Write(hub_ / "a/chat" / other, "large");
  }
  const Json pulled = GlydJson("pull a/chat --device cpu");
  std::vector<std::string> names;
  int64_t bytes = 0;
  for (const auto& file : fs::directory_iterator(pulled["folder"].get<std::string>())) {
    names.push_back(file.path().filename());
    bytes += static_cast<int64_t>(file.file_size());
  }
  EXPECT_THAT(names, testing::UnorderedElementsAre("config.json", "generation_config.json",
                                                   "model.safetensors", "tokenizer.json",
                                                   "tokenizer_config.json", "chat_template.jinja"));
  EXPECT_EQ(pulled["bytes"], bytes);
  EXPECT_EQ(GlydJson("run a/chat hi --device cpu --max-tokens 1")["tokens"].size(), 1);
  ExpectRefusal(Glyd("run chat hi"), 1, "did you mean a/chat?");
}

TEST_F(Downloads, PullFetchesShardsAndPackedModels) {
  Publish("a/shards", ReferenceModelNamed("qwen3_yarn").folder);
  Publish("a/packed", "tests/data/packed/format1");
  for (const std::string name : {"a/shards", "a/packed"}) {
    EXPECT_THAT(Glyd("pull --device cpu " + name).out, HasSubstr("Pulled " + name));
    GlydJson("logits --device cpu --tokens 1 --output /dev/null " + name);
  }
}

TEST_F(Downloads, PullFetchesAnEmbeddingModelsModules) {
  const std::string model = "tests/data/embeddings/gemma";
  Publish("a/vectors", model);
  EXPECT_THAT(Glyd("pull a/vectors --device cpu").out, HasSubstr("glyd embed a/vectors"));
  const std::string call = "embed --device cpu --prompt-name query --file - ";
  EXPECT_EQ(GlydJson(call + "a/vectors", "text"), GlydJson(call + model, "text"));
}

TEST_F(Downloads, PullRefusesBeforeItTouchesTheCache) {
  Publish("a/chat");
  scratch_.Write(hub_ / "a/mamba/config.json", R"({"model_type": "mamba"})");
  scratch_.Write(hub_ / "a/gguf/model.gguf", "GGUF");
  scratch_.Write(Publish("a/odd") / "model.safetensors.index.json",
                 R"({"weight_map": {"w": "--local-dir=odd"}})");
  ExpectRefusal(Glyd("pull a/mamba"), 1, "glyd: a/mamba/config.json: ");
  ExpectRefusal(Glyd("pull a/gguf"), 1, "a/gguf has no config.json");
  ExpectRefusal(Glyd("pull a/chat --device cpu --memory-budget 1kB"), 1, "a/chat does not fit");
  ExpectRefusal(Glyd("pull a/odd --device cpu"), 1, "\"--local-dir=odd\"");
  ExpectRefusal(Glyd("pull a/absent"), 1, "Repository not found\nglyd: `hf` could not download");
  EXPECT_FALSE(fs::exists(cache_));

  fs::remove(hub_ / "calls");
  for (const char* name : {"llama3", "a/b/c", "a/", "a/$(b)", "-a/b", "../b", "tests/data"}) {
    ExpectRefusal(Glyd("pull -- " + Quoted(name)), 2, name);
  }
  EXPECT_FALSE(fs::exists(hub_ / "calls"));
}

TEST_F(Downloads, PullSaysWhatIsMissing) {
  fs::remove(Publish("a/bin") / "model.safetensors");
  ExpectRefusal(Glyd("pull a/bin --device cpu"), 1, "model.safetensors");

  fs::create_symlink("/bin/bash", scratch_.path() / "bash");
  Set("PATH", scratch_.path());
  ExpectRefusal(Glyd("pull a/bin"), 1, "pipx install huggingface_hub");
}

TEST_F(Downloads, ListSaysWhatWouldRun) {
  EXPECT_EQ(GlydJson("list")["models"], Json::array());
  EXPECT_THAT(Glyd("list").err, HasSubstr("glyd pull"));
  Publish("a/chat");
  const Json pulled = GlydJson("pull a/chat --device cpu");
  scratch_.Write(cache_ / "models--b--mamba/snapshots/1/config.json", R"({"model_type": "mamba"})");
  scratch_.Write(cache_ / "models--c--gguf/snapshots/1/model.gguf", "GGUF");
  scratch_.Write(cache_ / "models--d--part/snapshots/1/config.json",
                 ReadWholeFile(fs::path(kChatModel) / "config.json"));
  fs::create_directories(cache_ / "models--e--vectors/snapshots");
  fs::copy("tests/data/embeddings/qwen3", cache_ / "models--e--vectors/snapshots/1",
           fs::copy_options::recursive);

  const Json models = GlydJson("list --device cpu")["models"];
  ASSERT_EQ(models.size(), 5);
  Json whole = pulled;
  whole.update({{"has_weights", true}, {"supported", true}, {"fits", true}, {"advice", ""}});
  whole["is_embedding_model"] = false;
  EXPECT_EQ(models[0], whole);
  EXPECT_EQ(models[4]["is_embedding_model"], true);
  EXPECT_THAT(models[1]["advice"].get<std::string>(), HasSubstr("is mamba"));
  EXPECT_THAT(models[2]["advice"].get<std::string>(), HasSubstr("GGUF"));
  EXPECT_THAT(
      Glyd("list --device cpu").out,
      testing::MatchesRegex("Model +Size +Supported +For +Fits\n"
                            "a/chat +[0-9.]+ KiB +yes +chat +yes\n"
                            "b/mamba +23 B +no +- +-\n"
                            "c/gguf +[0-9]+ B +no +- +-\n"
                            "d/part +[0-9]+ B +yes +chat +yes, but its weights are incomplete\n"
                            "e/vectors +[0-9.]+ KiB +yes +embeddings +yes\n"));
  EXPECT_EQ(GlydJson("list --device cpu --memory-budget 1kB")["models"][0]["fits"], false);
}

}  // namespace
}  // namespace glyd
