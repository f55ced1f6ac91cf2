// What must not change a logit: the layout, the graph, the run, the threads and the company.
#include <cmath>

#include "tests/graphs/driver.h"

namespace glyd {
namespace {

class SameBitsTest : public DeviceTest {
 protected:
  // A short prompt, decoding over a page's edge, a long prompt, decoding over a split's edge.
  static Logits Converse(Driver& driver, const RandomModel& model, int slot = 0) {
    return driver.Run(model.Tokens(516), {3, 6, 62, 66, 510}, slot);
  }

  static void ExpectSameInAnyBatch(const RandomModel& model, int longest);
};
GLYD_ON_EVERY_DEVICE(SameBitsTest);

// The first layer's down matrix has values of every size, which are not worth packing.
class UnpackableModel : public RandomModel {
 public:
  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    GLYD_RETURN_IF_ERROR(RandomModel::Read(tensor, first, out));
    if (tensor.name != spec_.layers[0].mlp.down.weight.name) return absl::OkStatus();
    for (Bf16& value : out)
      value = ToBf16(std::ldexp(ToFloat(value), -static_cast<int>(first++ % 5) * 16));
    return absl::OkStatus();
  }
};

TEST_P(SameBitsTest, InEveryLayout) {
  const UnpackableModel model;
  for (const Matmul matmul : Matmuls(device())) {
    SCOPED_TRACE(Name(matmul));
    Driver plain(device(), model, {.layout = Layout::kBf16, .matmul = matmul});
    const auto expected = Converse(plain, model);
    for (const Layout layout : kPackedLayouts) {
      SCOPED_TRACE(LayoutName(layout));
      Driver packed(device(), model, {.layout = layout, .matmul = matmul});
      EXPECT_TRUE(SameBits(Converse(packed, model), expected));
      EXPECT_GT(packed->facts().patches, 0);
      EXPECT_EQ(packed->facts().plain_matrices, 1);
    }
    EXPECT_EQ(plain->facts().patches, 0);
    EXPECT_EQ(plain->facts().plain_matrices, 0);
  }
}

TEST_P(SameBitsTest, InEveryLayoutOfAWideModel) {
  const RandomModel model(kWideShape);
  const std::vector<int32_t> tokens = model.Tokens(342);
  for (const Matmul matmul : Matmuls(device())) {
    SCOPED_TRACE(Name(matmul));
    Driver plain(device(), model, {.layout = Layout::kBf16, .matmul = matmul});
    const auto expected = plain.Run(tokens, {40, 42, 340});
    for (const Layout layout : kPackedLayouts) {
      SCOPED_TRACE(LayoutName(layout));
      Driver packed(device(), model, {.layout = layout, .matmul = matmul});
      EXPECT_TRUE(SameBits(packed.Run(tokens, {40, 42, 340}), expected));
      EXPECT_LT(packed->facts().weight_bytes, plain->facts().weight_bytes * 78 / 100);
    }
  }
}

TEST_P(SameBitsTest, WithAndWithoutTheGraphAndFromRunToRun) {
  const RandomModel model({.window = 100});
  for (const Matmul matmul : Matmuls(device())) {
    SCOPED_TRACE(Name(matmul));
    Driver with(device(), model, {.matmul = matmul, .graph = true});
    Driver without(device(), model, {.matmul = matmul, .graph = false});
    const Logits first = Converse(with, model);
    EXPECT_TRUE(SameBits(Converse(without, model), first));
    EXPECT_TRUE(SameBits(Converse(with, model), first));
    EXPECT_TRUE(SameBits(Converse(with, model, 9), first));
    EXPECT_EQ(with->facts().graph_launches > 0, device().cuda) << with->facts().no_graph_reason;
    EXPECT_EQ(without->facts().graph_launches, 0);
  }
}

TEST_P(SameBitsTest, WithAnyNumberOfThreads) {
  const RandomModel model({.heads = 10});
  const auto run = [&](int threads) {
    return Driver(device(), model, {.threads = threads}).Run(model.Tokens(75), {70});
  };
  const Logits expected = run(1);
  for (const int threads : {2, 3, 7}) EXPECT_TRUE(SameBits(run(threads), expected)) << threads;
}

void SameBitsTest::ExpectSameInAnyBatch(const RandomModel& model, int longest) {
  const size_t vocabulary = model.spec().vocabulary;
  Driver driver(device(), model);
  std::vector<Row> rows;
  std::vector<StepResult> alone;
  for (int slot = 0; slot < kMaxRows; ++slot) {
    const int length = slot % 20 == 1 ? longest - slot : slot * 37 % (longest / 8);
    const std::vector<int32_t> tokens = model.Tokens(length + 1, slot);
    driver.Reserve(slot, length + 1);
    Require(driver->SetSampling(
        slot, {.temperature = slot % 3 * 0.6f, .top_k = slot % 2 * 40, .seed = uint64_t(slot)}, {},
        {}));
    if (length > 0) Require(driver.Prefill({slot, 0, TokenSpan(tokens).first(length)}));
    rows.push_back({slot, length, tokens.back()});
    alone.push_back(driver.Step({rows.back()}));
  }
  for (const int size : {2, 3, 8, 9, 16, 17, 33, 64, 5}) {
    std::vector<Row> batch(rows.rend() - size, rows.rend());
    const StepResult together = driver.Step(batch);
    ASSERT_EQ(together.sampled.size(), batch.size());
    for (int i = 0; i < size; ++i) {
      SCOPED_TRACE(testing::Message() << "row " << i << " of " << size);
      const StepResult& expected = alone[batch[i].slot];
      ASSERT_TRUE(SameBits({&together.logits[i * vocabulary], vocabulary}, expected.logits));
      EXPECT_EQ(together.sampled[i].chosen.token, expected.sampled[0].chosen.token);
      EXPECT_EQ(together.sampled[i].chosen.log_probability,
                expected.sampled[0].chosen.log_probability);
    }
  }
}

TEST_P(SameBitsTest, InAnyBatch) { ExpectSameInAnyBatch(RandomModel({.window = 100}), 1060); }

TEST_P(SameBitsTest, InAnyBatchOfAWideModel) { ExpectSameInAnyBatch(RandomModel(kWideShape), 70); }

TEST_P(SameBitsTest, ForSeveralRowsOfOneSlot) {
  const RandomModel model({.window = 20});
  const std::vector<int32_t> tokens = model.Tokens(600);
  Driver driver(device(), model);
  int slot = 0;
  for (const auto& [first, count] : {std::pair{0, 5}, {60, 9}, {509, 6}, {470, kMaxRows - 1}}) {
    const TokenSpan sequence = TokenSpan(tokens).first(first + count);
    const Logits one_by_one = driver.Run(sequence, {first}, ++slot);
    Logits together = driver.Run(sequence.first(first), {}, ++slot);
    std::vector<Row> rows;
    for (int at = first; at < first + count; ++at) rows.push_back({slot, at, tokens[at]});
    rows.push_back({0, 0, tokens[0]});  // another slot's row follows them
    Append(together, driver.Step(rows).logits);
    together.resize(one_by_one.size());
    EXPECT_TRUE(SameBits(together, one_by_one)) << count << " rows from " << first;
  }
}

}  // namespace
}  // namespace glyd
