// Loading, estimating, choosing a device, and a model's text.
#include <random>

#include "core/api/handles.h"
#include "core/api/model_from_source.h"
#include "tests/core/api/harness.h"
#include "tests/support/random_model.h"
#include "tests/support/reference_logits.h"

namespace glyd {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ModelTest : public ApiTest {
 protected:
  Facts Estimate(const Settings& settings, const std::string& folder = kChatModel) {
    Owned<glyd_facts> facts;
    Must(glyd_model_estimate(folder.c_str(), OptionsToLoad(settings), facts.out()));
    return FactsOf(facts);
  }
};
GLYD_ON_DEVICES(ModelTest, kTestCpu, kTestCuda);

TEST_P(ModelTest, SeveralModelsRunAtOnceAndLayoutsAgree) {
  const auto packed = Load({{"context", 300}, {"layout", "12bit"}});
  const auto plain = Load({{"layout", "bf16"}});
  const auto first = Start(NewSequence(packed, {1, 2, 3}), Options(Drawing(200)));
  EXPECT_EQ(Generate(NewSequence(plain, {1, 2, 3}), Drawing(200)), Listen(first));

  const Facts facts = FactsOf(packed);
  EXPECT_EQ(facts.Text("family"), "granite");
  EXPECT_EQ(facts.Text("layout"), "12bit");
  EXPECT_EQ(facts.Text("device"), device().cuda ? "cuda:0" : "cpu");
  EXPECT_EQ(facts.Int("cpu_reason"), device().cuda ? GLYD_CPU_NOT_USED : GLYD_CPU_REQUESTED);
  EXPECT_EQ(facts.Int("context"), 300);
  EXPECT_EQ(FactsOf(plain).Int("context"), 4096);
  EXPECT_LT(facts.Int("weight_bytes"), FactsOf(plain).Int("weight_bytes"));
  EXPECT_THAT(Fetch<std::string>(glyd_model_draw, packed), HasSubstr("digraph"));
}

TEST_P(ModelTest, LoadingReportsProgressAndCanBeCancelledFromIt) {
  struct Progress {
    Owned<glyd_cancel> cancel;
    std::vector<std::pair<int64_t, int64_t>> reports;
  } progress;
  const auto report = [](void* context, int64_t done, int64_t total) {
    static_cast<Progress*>(context)->reports.emplace_back(done, total);
    glyd_cancel_trigger(static_cast<Progress*>(context)->cancel);
  };
  const auto options = OptionsToLoad();
  Must(glyd_options_on_progress(options, report, &progress));
  Owned<glyd_model> model;
  Must(glyd_model_load(kChatModel, options, model.out()));
  ASSERT_GT(progress.reports.size(), 1);
  EXPECT_TRUE(std::is_sorted(progress.reports.begin(), progress.reports.end()));
  EXPECT_EQ(progress.reports.back().first, progress.reports.back().second);

  progress.reports.clear();
  Must(glyd_cancel_new(progress.cancel.out()));
  Must(glyd_options_set_cancel(options, progress.cancel));
  EXPECT_TRUE(FailsWith(glyd_model_load(kChatModel, options, model.out()), GLYD_ERROR_CANCELLED));
  EXPECT_EQ(progress.reports.size(), 1);
}

TEST_P(ModelTest, TheLogSpeaksOnlyToItsCallbackAndOnlyUntilTheModelIsFreed) {
  std::string log;
  const auto options = OptionsToLoad();
  const auto note = [](void* to, int32_t level, const char* line) {
    *static_cast<std::string*>(to) += std::to_string(level) + line + "\n";
  };
  Must(glyd_options_on_log(options, note, &log));
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  for (const bool freed : {false, true}) {
    Owned<glyd_model> model;
    Must(glyd_model_load(kChatModel, options, model.out()));
    EXPECT_THAT(std::exchange(log, ""), HasSubstr("1loaded"));
    auto sequence = NewSequence(model, {1});
    if (freed) model = {};
    spy_.SetFault([](const std::string&) { return errors::DeviceLost("gone"); });
    EXPECT_TRUE(FailsWith(glyd_sequence_compute(sequence, nullptr), GLYD_ERROR_DEVICE_LOST));
    EXPECT_EQ(log, freed ? "" : "3the device is lost: gone\n");
  }
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

// Fills the context, with the sampler's arrays in use, and compares the peak with `estimate`.
void ExpectCloseFromAbove(int64_t estimate, glyd_model* model) {
  const auto prompt = RandomTokens(FactsOf(model).Int("context") - 2, 1);
  const Settings penalised = Drawing(9) + Settings{{"repetition_penalty", 1.1}};
  EXPECT_EQ(Generate(NewSequence(model, prompt), penalised).finish, GLYD_FINISH_CONTEXT);
  const int64_t peak = FactsOf(model).Int("peak_bytes");
  EXPECT_GE(estimate, peak);
  EXPECT_LE(estimate, peak + peak * 3 / 100);
}

TEST_P(ModelTest, TheEstimateNeedsOnlyTheConfigAndIsCloseFromAbove) {
  REAL_MODEL_OR_SKIP(folder);
  const ScratchFolder scratch;
  scratch.Write("config.json", ReadWholeFile(folder / "config.json"));
  for (const Layout layout : kLayouts) {
    SCOPED_TRACE(LayoutName(layout));
    const Settings settings = {{"layout", LayoutName(layout)}, {"context", 70}, {"threads", 0}};
    const Facts estimate = Estimate(settings, scratch.path().string());
    EXPECT_EQ(estimate.Int("parameters"), 134515008);
    const auto model =
        Load(settings + Settings{{"memory_budget", estimate.Int("total_bytes")}}, folder);
    EXPECT_EQ(estimate.Int("cache_bytes"), 2 * FactsOf(model).Int("page_bytes"));
    ExpectCloseFromAbove(estimate.Int("total_bytes"), model);
  }
}

TEST_P(ModelTest, TheEstimateHasASpeedOnlyOnRequestAndIfTheModelFits) {
  const ScratchFolder scratch;
  scratch.Write("config.json", ReadWholeFile(std::string(kChatModel) + "/config.json"));
  const Settings measure = {{"measure_speed", 1}};
  EXPECT_THAT(Estimate(measure, scratch.path().string()).Float("tokens_per_second"),
              testing::AllOf(testing::Gt(0), testing::Lt(1e9)));
  for (const Settings& settings : {Settings{}, measure + Settings{{"memory_budget", 1}}}) {
    EXPECT_FALSE(Estimate(settings, scratch.path().string()).values.contains("tokens_per_second"));
  }
}

TEST(ModelFiles, AreThoseThatALoadLooksFor) {
  const ScratchFolder scratch;
  const auto describe = [](const std::filesystem::path& folder) {
    Owned<glyd_facts> facts;
    Must(glyd_model_files(folder.string().c_str(), facts.out()));
    return FactsOf(facts);
  };
  const std::string index = R"({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})";
  scratch.Write("model.safetensors.index.json", index);
  scratch.Write("one.safetensors", "123");
  scratch.Write("README.md", "not read");
  const Facts partial = describe(scratch.path());
  EXPECT_EQ(partial.Text("folder"), scratch.path());
  EXPECT_THAT(partial.Text("files"), testing::HasSubstr("\ntwo.safetensors"));
  EXPECT_EQ(partial.Int("file_bytes"), index.size() + 3);
  EXPECT_EQ(partial.Int("has_weights"), 0);
  EXPECT_THAT(partial.Text("advice"), testing::HasSubstr("two.safetensors: this shard is missing"));
  scratch.Write("two.safetensors", "");
  EXPECT_EQ(describe(scratch.path()).Int("has_weights"), 1);

  const Facts packed = describe("tests/data/packed/format1");
  EXPECT_THAT(packed.Text("files"), testing::HasSubstr("packed-00001.safetensors"));
  EXPECT_EQ(packed.Int("has_weights"), 1);
}

// Gaussian weights that cost nothing to make: one pool of them, read round and round.
class PooledWeights : public WeightSource {
 public:
  PooledWeights() : pool_(100003) {
    std::mt19937 random(1);
    std::normal_distribution<float> gaussian(0, 0.02F);
    for (Bf16& value : pool_) value = ToBf16(gaussian(random));
  }

  absl::Status Read(const TensorInfo&, int64_t first, absl::Span<Bf16> out) const override {
    for (size_t at = first % pool_.size(); !out.empty(); at = 0) {
      const size_t count = std::min(out.size(), pool_.size() - at);
      std::copy_n(&pool_[at], count, out.data());
      out.remove_prefix(count);
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Bf16> pool_;
};

class GpuEstimateTest : public ApiTest {};
GLYD_ON_EVERY_GPU_PATH(GpuEstimateTest);

TEST_P(GpuEstimateTest, IsCloseFromAboveForEveryArrangement) {
  const RandomModel shape({.layers = 4,
                           .hidden = 4096,
                           .intermediate = 12288,
                           .heads = 32,
                           .kv_heads = 8,
                           .head_size = 128,
                           .vocabulary = 32000});
  const PooledWeights weights;
  for (const Layout layout : kLayouts) {
    for (const Settings& more : {Settings{{"embedding", "host"}, {"context", 4096}},
                                 Settings{{"matmul", "cublaslt"}, {"context", 200}}}) {
      SCOPED_TRACE(LayoutName(layout) + (" " + more[0].first));
      const auto options =
          OptionsToLoad(more + Settings{{"layout", LayoutName(layout)}, {"threads", 0}});
      Owned<glyd_model> model;
      Must(LoadModelFromSource(shape.spec(), weights, options, model.out()));
      const LoadPlan& plan = static_cast<glyd_model*>(model)->model->info().plan;
      ExpectCloseFromAbove(plan.memory.total_bytes(), model);
    }
  }
}

TEST_P(ModelTest, ABudgetSetsTheContextOrRefusesTheLoadBeforeAnyWeightIsRead) {
  const Settings plain = {{"layout", "bf16"}};
  const int64_t needed = Estimate(plain + Settings{{"context", 640}}).Int("total_bytes");
  const auto model = Load(plain + Settings{{"memory_budget", needed}});
  EXPECT_EQ(FactsOf(model).Int("context"), 640);
  ExpectCloseFromAbove(needed, model);

  const Settings cramped = plain + Settings{{"context", 640}, {"memory_budget", needed - 1}};
  const auto options = OptionsToLoad(cramped);
  Must(glyd_options_on_progress(
      options, [](void*, int64_t, int64_t) { ADD_FAILURE() << "weights were read"; }, nullptr));
  Owned<glyd_model> refused;
  const Outcome error = Take(glyd_model_load(kChatModel, options, refused.out()));
  EXPECT_EQ(error.code, GLYD_ERROR_MEMORY);
  EXPECT_EQ(error.figures.Int("needed_bytes"), needed);
  EXPECT_EQ(error.figures.Int("available_bytes"), needed - 1);
  EXPECT_THAT(error.message, HasSubstr("layout bf16 and a context of 576"));
  EXPECT_EQ(Estimate(cramped).Int("fits"), 0);
  EXPECT_EQ(Estimate(cramped).Text("advice"), error.message);
}

TEST_P(ModelTest, AnUntiedEmbeddingOnTheHostChangesNoBitAndCostsNoLaunch) {
  const RandomModel weights;
  const auto load = [&](const char* embedding) {
    Owned<glyd_model> model;
    Must(LoadModelFromSource(weights.spec(), weights, OptionsToLoad({{"embedding", embedding}}),
                             model.out()));
    return model;
  };
  const auto host = load("host");
  const auto usual = load("auto");
  const Tokens tokens = Join(weights.Tokens(30), {0, weights.spec().vocabulary - 1});
  EXPECT_EQ(LogitsOf(host, tokens, 20), LogitsOf(usual, tokens, 20));
  EXPECT_EQ(Generate(NewSequence(host, tokens), Drawing(20)),
            Generate(NewSequence(usual, tokens), Drawing(20)));

  const bool gpu = device().cuda;
  const Facts moved = FactsOf(host);
  const Facts kept = FactsOf(usual);
  EXPECT_EQ(moved.Text("embedding"), gpu ? "host" : "device");
  EXPECT_EQ(kept.Text("embedding"), "device");
  EXPECT_EQ(moved.Int("host_weight_bytes"), gpu ? 304 * 256 * 2 : 0);  // 301 x 200, in whole tiles
  EXPECT_EQ(moved.Int("weight_bytes") < kept.Int("weight_bytes"), gpu);
  for (const char* key : {"graph_nodes", "kernel_launches", "plain_matrices"}) {
    EXPECT_EQ(moved.Int(key), kept.Int(key)) << key;
  }
  EXPECT_EQ(FactsOf(Load({{"embedding", "host"}})).Text("embedding"), "device");  // it is tied
}

TEST(MachineTest, ABudgetStandsInForAGpuThatIsNotThere) {
  if (const CudaSurvey survey = SurveyCuda(); survey.problem == CudaProblem::kNotBuilt) {
    GTEST_SKIP() << survey.advice;
  }
  Owned<glyd_facts> facts;
  Must(glyd_model_estimate(kChatModel, Options({{"device", "cuda"}, {"memory_budget", 1 << 30}}),
                           facts.out()));
  EXPECT_EQ(FactsOf(facts).Text("device"), "cuda:0");
  EXPECT_EQ(FactsOf(facts).Int("fits"), 1);
  EXPECT_GT(FactsOf(facts).Int("host_bytes"), 0);
}

TEST_P(ModelTest, WithoutATokenizerTokensStillWorkAndTextSaysWhyNot) {
  const auto model = Load({}, ReferenceModelNamed("qwen3").folder);
  const auto sequence = NewSequence(model, {1, 2});
  EXPECT_THAT(Generate(sequence, Drawing(2)).pieces, ElementsAre("", ""));
  Owned<glyd_stream> stream;
  for (glyd_error* error : {glyd_complete(sequence, "a", 1, nullptr, stream.out()),
                            glyd_chat(sequence, kHello, nullptr, stream.out()),
                            glyd_generate(sequence, Options({{"stop", "a"}}), stream.out())}) {
    EXPECT_TRUE(FailsWith(error, GLYD_ERROR_NOT_FOUND, "tokenizer.json"));
  }
  EXPECT_EQ(FactsOf(model).Int("has_tokenizer"), 0);
}

TEST_P(ModelTest, WithoutATemplateChatFailsAndCompletionWorks) {
  const ScratchFolder scratch;
  const auto folder = CopyChatModel(scratch);
  std::filesystem::remove(folder / "chat_template.jinja");
  const auto sequence = NewSequence(Load({}, folder));
  Owned<glyd_stream> stream;
  EXPECT_TRUE(FailsWith(glyd_chat(sequence, kHello, nullptr, stream.out()), GLYD_ERROR_NOT_FOUND,
                        "chat template"));
  Must(glyd_complete(sequence, "ab", 2, Options(Drawing(3)), stream.out()));
  const Tokens reply = Listen(stream).tokens;
  EXPECT_EQ(TokensOf(sequence), Join({kBegin, 'a', 'b'}, reply));
}

TEST_P(ModelTest, ALinkToNothingIsNotTakenForAnAbsentFile) {
  for (const char* name :
       {"generation_config.json", "tokenizer_config.json", "chat_template.jinja"}) {
    const ScratchFolder scratch;
    const auto folder = CopyChatModel(scratch);
    std::filesystem::remove(folder / name);
    std::error_code failure;
    std::filesystem::create_symlink("lost", folder / name, failure);
    if (failure == std::errc::function_not_supported) GTEST_SKIP() << "no link can be made here";
    Owned<glyd_model> model;
    glyd_error* error = glyd_model_load(folder.string().c_str(), OptionsToLoad(), model.out());
    size_t count = 0;
    if (error == nullptr) error = glyd_chat_tokenize(model, kHello, nullptr, nullptr, 0, &count);
    EXPECT_TRUE(FailsWith(error, GLYD_ERROR_DAMAGED, name));
  }
}

TEST_P(ModelTest, ATokenizerThatOutgrowsTheModelIsNamed) {
  const ScratchFolder scratch;
  const auto folder = CopyChatModel(scratch);
  std::string tokenizer = ReadWholeFile(folder / "tokenizer.json");
  tokenizer.replace(tokenizer.find("\"a\": 97"), 7, "\"a\": 400");
  scratch.Write("model/tokenizer.json", tokenizer);
  Owned<glyd_stream> stream;
  EXPECT_TRUE(FailsWith(glyd_complete(NewSequence(Load({}, folder)), "a", 1, nullptr, stream.out()),
                        GLYD_ERROR_DAMAGED, "tokenizer.json"));
}

TEST_P(ModelTest, ALoadThatCannotWorkSaysWhy) {
  const ScratchFolder scratch;
  const auto foreign = CopyChatModel(scratch);
  std::string tokenizer = ReadWholeFile(foreign / "tokenizer.json");
  tokenizer.replace(tokenizer.find("\"a\": 97, \"b\": 98"), 16, "\"a\": 98, \"b\": 97");
  scratch.Write("model/tokenizer.json", tokenizer);

  Owned<glyd_model> model;
  const auto load = [&](const Settings& settings, const char* name = kChatModel) {
    return glyd_model_load(name, OptionsToLoad(settings), model.out());
  };
  EXPECT_TRUE(FailsWith(load({}, "no/such/folder"), GLYD_ERROR_NOT_FOUND, "no/such/folder"));
  EXPECT_TRUE(FailsWith(load({{"context", 4097}}), GLYD_ERROR_CONTEXT, "4096"));
  EXPECT_TRUE(FailsWith(load({{"device", "cuda:99"}}), GLYD_ERROR_UNAVAILABLE));
  EXPECT_TRUE(FailsWith(load({{"draft", foreign.string()}}), GLYD_ERROR_ARGUMENT, "token 97"));
  EXPECT_TRUE(FailsWith(load({{"draft", "lookup"}, {"matmul", "cublaslt"}}), GLYD_ERROR_ARGUMENT));
}

TEST(MachineTest, AutoTakesAGpuOrSaysWhyNotAndCudaNeverFallsBack) {
  Owned<glyd_facts> facts;
  Must(glyd_system_facts(facts.out()));
  const Facts system = FactsOf(facts);
  const bool has_gpu = system.Int("cpu_reason") == GLYD_CPU_NOT_USED;
  EXPECT_EQ(system.Text("advice").empty(), has_gpu);
  EXPECT_EQ(system.Text("cublaslt_advice").empty(), system.Int("cublaslt_version") > 0);

  Owned<glyd_model> model;
  Must(glyd_model_load(kChatModel, nullptr, model.out()));
  const Facts loaded = FactsOf(model);
  EXPECT_EQ(loaded.Text("device") != "cpu", has_gpu);
  EXPECT_EQ(loaded.Int("cpu_reason"), system.Int("cpu_reason"));
  EXPECT_EQ(loaded.Text("advice"), system.Text("advice"));
  EXPECT_TRUE(FailsWith(glyd_model_load(kChatModel, Options({{"device", "cuda"}}), model.out()),
                        has_gpu ? GLYD_OK : GLYD_ERROR_UNAVAILABLE, system.Text("advice")));

  size_t count = 0;
  Must(glyd_device_count(&count));
  Must(glyd_device_facts(count - 1, facts.out()));
  EXPECT_EQ(FactsOf(facts).Text("device"), "cpu");
}

TEST(TextTest, ATokenizerAloneNeedsNoOtherFileAndComputesNothing) {
  const ScratchFolder scratch;
  scratch.Write("tokenizer.json", ReadWholeFile(std::string(kChatModel) + "/tokenizer.json"));
  const auto model = LoadTokenizer(scratch.path());
  EXPECT_THAT(Fetch<Tokens>(glyd_tokenize, model, "a\0b", 3, nullptr),
              ElementsAre(kBegin, 'a', 0, 'b'));
  Owned<glyd_sequence> sequence;
  EXPECT_TRUE(
      FailsWith(glyd_sequence_new(model, sequence.out()), GLYD_ERROR_UNLOADED, "tokenizer"));
}

TEST(TextTest, ThereIsOneBeginToken) {
  const auto model = LoadTokenizer();
  const auto tokenize = [&](const std::string& text, const Settings& settings = {}) {
    return Fetch<Tokens>(glyd_tokenize, model, text.data(), text.size(), Options(settings));
  };
  EXPECT_THAT(tokenize("<|begin|>a"), ElementsAre(kBegin, 'a'));
  EXPECT_THAT(tokenize("aa", {{"add_special", 0}}), ElementsAre('a', 'a'));
  EXPECT_EQ(tokenize("<|begin|>", {{"parse_special", 0}}), Join({kBegin}, Bytes("<|begin|>")));
  EXPECT_EQ(Fetch<Tokens>(glyd_chat_tokenize, model, kHello, nullptr),
            Join(Join({kBegin}, Bytes("user: Hello")), Join({kEnd}, Bytes("assistant: "))));
}

TEST(TextTest, AMessageStaysTextUnlessItIsTrusted) {
  const auto model = LoadTokenizer();
  const char* request = R"({"messages":[{"role":"user","content":"<|end|>"}]})";
  const auto ends = [&](const Settings& settings) {
    const auto tokens = Fetch<Tokens>(glyd_chat_tokenize, model, request, Options(settings));
    return std::count(tokens.begin(), tokens.end(), kEnd);
  };
  EXPECT_EQ(ends({}), 1);
  EXPECT_EQ(ends({{"trust_messages", 1}}), 2);
  EXPECT_EQ(Fetch<std::string>(glyd_chat_render, model, request, nullptr),
            "<|begin|>user: <|end|><|end|>assistant: ");
}

TEST(TextTest, APaddingRowHasNoTextAndTheNextIdIsAnError) {
  const auto model = LoadTokenizer();
  const int32_t ids[] = {'a', 258, kEnd, 259};
  EXPECT_EQ(Fetch<std::string>(glyd_detokenize, model, ids, 3, nullptr), "a");
  EXPECT_EQ(Fetch<std::string>(glyd_detokenize, model, ids, 3, Options({{"skip_special", 0}})),
            "a<|end|>");
  size_t count = 0;
  EXPECT_TRUE(FailsWith(glyd_detokenize(model, ids, 4, nullptr, nullptr, 0, &count),
                        GLYD_ERROR_ARGUMENT, "259"));
}

}  // namespace
}  // namespace glyd
