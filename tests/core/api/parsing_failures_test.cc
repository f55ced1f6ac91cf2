// Each host allocation fails in turn while a model's files and a chat request are read.
#include <functional>

#include "core/api/boundary.h"
#include "tests/core/api/allocations.h"
#include "tests/core/api/harness.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

// Later keys replace the chat model's own, so whole containers are dropped in mid-parse too.
constexpr char kTokenizerMembers[] = R"(,
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}]},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Split", "pattern": {"Regex": "\\p{L}+|\\s+"}, "behavior": "Isolated"},
    {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]}})";

constexpr char kTokenizerConfig[] =
    R"({
  "bos_token": {"content": "<|begin|>"}, "eos_token": "<|end|>",
  "added_tokens_decoder": {"258": {"content": "<a marker with a long name>", "special": false}},
  "chat_template": [{"name": "default", "template": ")"
    "{% set all = namespace(n=0) %}{% macro say(m) %}{{ m.role | upper }}: {{ m.content }}"
    "{% endmacro %}{{ strftime_now('%c')[:0] }}<|tool_call|>{{ tools | tojson }}"
    "{% for m in messages %}"
    "{% set all.n = all.n + 1 %}{{ say(m) ~ all.n ~ eos_token }}{% endfor %}\"}]}";

constexpr char kRequest[] = R"({"tools": [{"replaced": [1, {"a": [2]}]}],
  "messages": [{"role": "system", "content": "Be brief, and be kind."},
               {"role": "user", "content": [{"text": "<a marker with a long name> é"}]}],
  "stop": ["a stop string with a long name"],
  "tools": [{"name": "f", "parameters": {"required": ["x", 1.5, null], "none": {}}}]})";

// Frees the error, and allocates nothing.
int32_t CodeOf(glyd_error* error) {
  const int32_t code = glyd_error_code(error);
  glyd_error_free(error);
  return code;
}

class ParsingFailureTest : public ApiTest {
 protected:
  ParsingFailureTest() {
    std::string tokenizer = ReadWholeFile(folder_ / "tokenizer.json");
    tokenizer.replace(tokenizer.rfind('}'), tokenizer.npos, kTokenizerMembers);
    tokenizer.insert(tokenizer.find("\"vocab\""), R"("end_of_word_suffix": "", )");
    scratch_.Write("model/tokenizer.json", tokenizer);
    scratch_.Write("model/tokenizer_config.json", kTokenizerConfig);
    std::filesystem::remove(folder_ / "chat_template.jinja");
  }

  // `call` gives `usual` or runs out of memory, and keeps nothing either way.
  static void FailEachAllocation(int32_t usual, const std::function<int32_t()>& call) {
    ASSERT_EQ(call(), usual);  // also for what is allocated once in a process
    for (const bool lasting : {false, true}) {
      const int64_t allocations = LiveAllocations();
      int errors = 0;
      for (int n = 0, failed = true; failed; n += Sized(1, 23)) {
        FailAllocation(n, lasting);
        const int32_t code = call();
        failed = StopFailingAllocations();
        ASSERT_TRUE(code == usual || (failed && code == GLYD_ERROR_MEMORY)) << n << ": " << code;
        ASSERT_EQ(LiveAllocations(), allocations) << n;
        errors += code == GLYD_ERROR_MEMORY;
      }
      EXPECT_GT(errors, 0);
    }
  }

  // A model that does load has as much of its text as when nothing fails.
  void FailEachAllocationOfLoading(const std::filesystem::path& folder, int32_t usual,
                                   bool has_text = false) {
    const auto options = OptionsToLoad({{"context", 64}});
    const std::string name = folder.string();
    FailEachAllocation(usual, [&] {
      Owned<glyd_model> model;
      const int32_t code = CodeOf(glyd_model_load(name.c_str(), options, model.out()));
      if (code != GLYD_OK || !has_text) return code;
      const ModelText& text = static_cast<glyd_model*>(model)->model->text();
      return text.has_tokenizer() && text.has_template() ? GLYD_OK : GLYD_ERROR_NOT_FOUND;
    });
  }

  const ScratchFolder scratch_;
  const std::filesystem::path folder_ = CopyChatModel(scratch_);
};
GLYD_ON_DEVICES(ParsingFailureTest, kTestCpu);

TEST_P(ParsingFailureTest, LoadingAModelWithATokenizerAndATemplate) {
  FailEachAllocationOfLoading(folder_, GLYD_OK, /*has_text=*/true);
}

TEST_P(ParsingFailureTest, LoadingShards) {
  FailEachAllocationOfLoading(ReferenceModelNamed("qwen3_yarn").folder, GLYD_OK);
}

TEST_P(ParsingFailureTest, ReadingAnEmbeddingModelsModules) {
  FailEachAllocation(GLYD_OK, [] {
    return CodeOf(Answer([] {
      GLYD_ASSIGN_OR_RETURN(const EmbeddingRecipe recipe,
                            ReadEmbeddingRecipe("tests/data/embeddings/gemma", 32));
      const bool is_whole = recipe.layers.size() == 2 && recipe.prompts.size() == 2;
      return is_whole && recipe.max_tokens == 64 ? absl::OkStatus() : errors::Bug("a part is lost");
    }));
  });
}

TEST_P(ParsingFailureTest, RefusingAFolder) {
  FailEachAllocationOfLoading(
      scratch_.Write("cut/config.json", R"({"a": [[1], {"b": [2)").parent_path(),
      GLYD_ERROR_DAMAGED);
  FailEachAllocationOfLoading(scratch_.Write("other/model.gguf", "GGUF").parent_path(),
                              GLYD_ERROR_UNSUPPORTED);
}

TEST_P(ParsingFailureTest, DescribingFiles) {
  FailEachAllocation(GLYD_OK, [] {
    size_t count = 0;
    return CodeOf(glyd_cached_models(nullptr, 0, &count));
  });
  const std::string shards = ReferenceModelNamed("qwen3_yarn").folder.string();
  FailEachAllocation(GLYD_OK, [&] {
    Owned<glyd_facts> facts;
    return CodeOf(glyd_model_files(shards.c_str(), facts.out()));
  });
}

TEST_P(ParsingFailureTest, Chatting) {
  const auto options = Options(Drawing(2));
  const Tokens expected = [&] {
    const auto sequence = NewSequence(Load({}, folder_));
    Chat(sequence, kRequest, Drawing(2));
    return TokensOf(sequence);
  }();
  const auto chat = [&](glyd_sequence* sequence) {
    Owned<glyd_stream> stream;
    int32_t code = CodeOf(glyd_chat(sequence, kRequest, options, stream.out()));
    for (const glyd_piece* piece = nullptr; code == GLYD_OK;) {
      code = CodeOf(glyd_stream_next(stream, GLYD_FOREVER, &piece));
      if (piece == nullptr) break;
    }
    return code;
  };
  // The engine frees on a thread of its own, so leaks are counted once the model is gone.
  const int64_t allocations = LiveAllocations();
  for (const bool lasting : {false, true}) {
    const auto sequence = NewSequence(Load({}, folder_));
    int errors = 0;
    // A model's first chat also probes its template, in many steps that repeat one another.
    for (const int step : {Sized(17, 401), Sized(1, 13)}) {
      for (int n = 0, failed = true; failed; n += step) {
        FailAllocation(n, lasting);
        const int32_t code = chat(sequence);
        failed = StopFailingAllocations();
        ASSERT_TRUE(code == GLYD_OK || (failed && code == GLYD_ERROR_MEMORY)) << n << ": " << code;
        ASSERT_TRUE(code != GLYD_OK || TokensOf(sequence) == expected) << n;
        errors += code != GLYD_OK;
      }
    }
    EXPECT_GT(errors, 0);
  }
  EXPECT_EQ(LiveAllocations(), allocations);
}

}  // namespace
}  // namespace glyd
