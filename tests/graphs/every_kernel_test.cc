// Reaches every CUDA kernel in few launches, so that it is quick even under compute-sanitizer.
#include "core/families/decoder.h"
#include "tests/graphs/driver.h"
#include "tests/support/random_mixture.h"
#include "tests/support/random_pointwise.h"
#include "tests/support/random_recurrence.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

class EveryKernelTest : public DeviceTest {
 protected:
  // Prompts of these lengths one after another, then a step with each of these numbers of rows.
  static Logits Visit(const TestDevice& on, const RandomModel& model, Layout layout,
                      const std::vector<int>& prompts, const std::vector<int>& steps) {
    const std::vector<int32_t> tokens = model.Tokens(1024);
    Driver driver(on, model, {.layout = layout, .graph = false, .context = 1024});
    const Sampling sampling{.temperature = 1,
                            .top_k = 50,
                            .top_p = 0.9F,
                            .repetition_penalty = 1.1F,
                            .alternatives = 2};
    driver.Reserve(0, 1);
    Require(driver->SetSampling(0, sampling, {{3, 1.0F}}, {}));
    Logits logits;
    int position = 0;
    for (const int length : prompts) {
      Append(
          logits,
          driver.PromptAndSample(0, position, TokenSpan(tokens).subspan(position, length)).logits);
      position += length;
    }
    for (const int count : steps) {
      std::vector<Row> rows;
      for (int i = 0; i < count; ++i, ++position) rows.push_back({0, position, tokens[position]});
      Append(logits, driver.Step(rows).logits);
    }
    return logits;
  }

  static void ExpectTheSameInEveryLayout(const RandomShape& shape, const std::vector<int>& prompts,
                                         const std::vector<int>& steps) {
    ExpectTheSameInEveryLayout(RandomModel(shape), prompts, steps);
  }
  static void ExpectTheSameInEveryLayout(const RandomModel& model, const std::vector<int>& prompts,
                                         const std::vector<int>& steps) {
    const Logits expected = Visit(device(), model, Layout::kBf16, prompts, steps);
    for (const Layout layout : kPackedLayouts) {
      EXPECT_TRUE(SameBits(Visit(device(), model, layout, prompts, steps), expected))
          << LayoutName(layout);
    }
  }

  // For attention, whose kernels are the same in every layout.
  static void ExpectTheCpusLogits(const RandomShape& shape, const std::vector<int>& prompts,
                                  const std::vector<int>& steps) {
    const RandomModel model(shape);
    EXPECT_TRUE(WithinRounding(Visit(device(), model, Layout::kBf16, prompts, steps),
                               Visit(YardstickFor(device()), model, Layout::kBf16, prompts, steps),
                               model.spec().vocabulary));
  }

  static void ExpectTheCpusLogitsInAnyOrder(const RandomModel& model, int length) {
    const std::vector<int32_t> tokens = model.Tokens(length);
    const Logits expected = Driver(YardstickFor(device()), model).Run(tokens, {});
    Driver driver(device(), model, {.graph = false});
    const Logits prompt = driver.Run(tokens, {});
    EXPECT_TRUE(WithinRounding(prompt, expected, model.spec().vocabulary));
    EXPECT_TRUE(SameBits(driver.Run(tokens, {length - 3}, 1), prompt));
    EXPECT_TRUE(SameBits(driver.PromptAndSample(2, 0, tokens).logits,
                         absl::MakeSpan(prompt).last(model.spec().vocabulary)));
  }
};
GLYD_ON_EVERY_GPU_PATH(EveryKernelTest);

// It has few rows, since racecheck takes long over each. The other tests run there without packing.
TEST_P(EveryKernelTest, ForPacking) {
  ExpectTheSameInEveryLayout(
      {.layers = 1, .hidden = 130, .intermediate = 20, .heads = 1, .kv_heads = 1, .vocabulary = 40},
      {1}, {});
}

TEST_P(EveryKernelTest, ForBatches) {
  ExpectTheSameInEveryLayout({.layers = 2, .heads = 2, .kv_heads = 1, .vocabulary = 2100}, {70},
                             {1, 3, 8, 9, 17, 33});
}

TEST_P(EveryKernelTest, ForLongCaches) {
  for (const int head_size : {128, 256, 512}) {
    ExpectTheCpusLogits({.intermediate = 64, .heads = 2, .kv_heads = 1, .head_size = head_size},
                        {256, 255}, {2});
  }
}

struct ModelWithEveryFormOfAttention : RandomModel {
  ModelWithEveryFormOfAttention() : RandomModel({.layers = 3, .heads = 4}) {
    AttentionSpec &first = spec_.layers[0].attention, &second = spec_.layers[1].attention,
                  &third = spec_.layers[2].attention;
    first.query_norm.columns *= first.heads;
    first.key_norm.columns *= first.kv_heads;
    second.value = {};
    second.norms_values = true;
    second.query.bias = second.key.bias = {};
    second.gate = MatrixIn(1, "self_attn.gate", second.query.weight.rows, spec_.hidden);
    third.key = third.value = {};
    third.key_norm = {};
    third.cache_layer = 1;
  }
};

TEST_P(EveryKernelTest, ForEveryFormOfAttention) {
  ExpectTheCpusLogitsInAnyOrder(ModelWithEveryFormOfAttention(), 73);
}

// The wider one has more columns than a block of AddNormed holds in its registers.
TEST_P(EveryKernelTest, ForEveryPointwiseOperation) {
  for (const int hidden : {70, 4130}) {
    ExpectTheCpusLogitsInAnyOrder(RandomPointwise(hidden), 10);
  }
}

TEST_P(EveryKernelTest, ForEveryFormOfRecurrence) {
  const RandomRecurrence model;
  const std::vector<int32_t> tokens = model.Tokens(66);
  const Logits expected = Driver(YardstickFor(device()), model).Run(tokens, {});
  Driver driver(device(), model, {.graph = false});
  const Logits prompt = driver.Run(tokens, {});
  const size_t vocabulary = model.spec().vocabulary;
  EXPECT_TRUE(WithinRounding(prompt, expected, model.spec().vocabulary));
  // The first goes back and replays, and the second has draft tokens and a row that fills up.
  EXPECT_TRUE(
      SameBits(driver.Step({{0, 5, tokens[5]}}).logits, {&prompt[5 * vocabulary], vocabulary}));
  EXPECT_TRUE(
      SameBits(driver.Step({{0, 6, tokens[6]}, {0, 7, tokens[7]}, {0, 8, tokens[8]}}).logits,
               {&prompt[6 * vocabulary], 3 * vocabulary}));
}

TEST_P(EveryKernelTest, ForExperts) {
  const RandomShape shape{
      .layers = 3, .hidden = 120, .intermediate = 60, .heads = 2, .kv_heads = 1};
  ExpectTheSameInEveryLayout(RandomMixture(shape, {.count = 5, .chosen = 2, .width = 60}), {40},
                             {3});
}

TEST_P(EveryKernelTest, ForOffloading) {
  const RandomMixture model({.hidden = 120, .intermediate = 60, .heads = 2, .kv_heads = 1},
                            {.count = 5, .chosen = 2, .width = 60});
  const std::vector<int32_t> tokens = model.Tokens(8);
  Driver offloaded(device(), model,
                   {.graph = false, .expert_cache_bytes = 0, .offloaded_matrices = 1});
  EXPECT_TRUE(SameBits(offloaded.Run(tokens, {6}),
                       Driver(device(), model, {.graph = false}).Run(tokens, {6})));
}

// Its jobs are as wide as they get, and more than the device has multiprocessors.
TEST_P(EveryKernelTest, ForTallMatrices) {
  ExpectTheSameInEveryLayout({.hidden = 128, .intermediate = 9000, .heads = 2, .kv_heads = 1},
                             {512}, {kMaxRows});
}

// They fill the device, so attention takes its largest tiles, and draft tokens share their reading.
TEST_P(EveryKernelTest, ForManyHeads) {
  ExpectTheCpusLogits({.hidden = 128, .intermediate = 64, .heads = 64, .kv_heads = 8}, {520},
                      {16, kMaxRows});
}

}  // namespace
}  // namespace glyd
