// Attention on a GPU: every kernel gives a token the same bits, and they are close to a plain
// loop's.
#include "kernels/cuda/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>

#include "tests/kernels/cuda/gpu_test.h"

namespace glyd::cuda {
namespace {

struct Layer {
  HeadShape shape;
  int window = 0;
  bool norms = true;
  int positions = 1100;
  // Scores are so far apart that the softmax has to fade its sums within a split. RoPE turns by no
  // angle, since one key rounded the other way would show.
  bool sharp = false;
  bool gated = false;
  bool norms_span_heads = false;
  bool norms_values = false;
  bool values_are_keys = false;
  bool stored = false;  // by another layer, just before
  bool causal = true;
};

constexpr Layer kLayers[] = {
    {.shape = {8, 2, 128}, .positions = 1600},
    {.shape = {2, 2, 128}, .window = 700, .norms = false, .sharp = true},
    {.shape = {7, 1, 64}, .norms = false, .sharp = true},
    {.shape = {18, 1, 32}, .window = 5, .norms = false, .positions = 600},
    {.shape = {6, 2, 96}, .window = 64},
    {.shape = {4, 2, 34}, .window = 513},
    {.shape = {2, 1, 256}},
    {.shape = {3, 1, 200}, .window = 300, .norms = false, .sharp = true},
    {.shape = {4, 1, 256}, .positions = 600, .gated = true},
    {.shape = {4, 2, 22}, .window = 100, .positions = 600, .gated = true, .norms_span_heads = true},
    {.shape = {3, 3, 128}, .positions = 600, .norms_span_heads = true},
    {.shape = {9, 1, 512}, .positions = 600, .norms_values = true, .values_are_keys = true},
    {.shape = {2, 2, 330},
     .window = 300,
     .norms = false,
     .positions = 600,
     .sharp = true,
     .gated = true},
    {.shape = {2, 1, 512}, .stored = true},
    {.shape = {2, 1, 256}, .window = 512, .positions = 600, .norms_values = true, .stored = true},
    {.shape = {4, 2, 42}, .positions = 600, .values_are_keys = true, .stored = true},
};

constexpr Layer kTwoWayLayers[] = {
    {.shape = {3, 1, 256}, .causal = false},
    {.shape = {3, 1, 256}, .window = 257, .causal = false},
    {.shape = {8, 2, 64}, .window = 70, .positions = 700, .causal = false},
    {.shape = {2, 2, 128}, .causal = false},
    {.shape = {2, 1, 512}, .window = 2, .positions = 600, .causal = false},
};

constexpr float kEpsilon = 1e-6F;

// What the q/k/v product gives for one sequence, and the rest of attention's input.
struct Inputs {
  explicit Inputs(const Layer& given) : layer(given) {
    std::mt19937 random(layer.shape.size);
    const auto draw = [&](size_t count, float mean, float deviation) {
      std::normal_distribution<float> normal(mean, deviation);
      std::vector<float> values(count);
      constexpr size_t kPeriod = 200003;  // drawing them all would take most of the tests' time
      for (size_t i = 0; i < count; ++i)
        values[i] = i < kPeriod ? normal(random) : values[i - kPeriod];
      return values;
    };
    qkv = draw(size_t(layer.positions) * width(), 0, 1.3F);
    query_norm = draw(out_width(), 1.3F, 0.2F);
    key_norm = draw(out_width(), 1.3F, 0.2F);
    for (const float angle : draw(size_t(layer.positions) * pairs(), 0, 2)) {
      angles.push_back(layer.sharp ? float2{1, 0} : float2{std::cos(angle), std::sin(angle)});
    }
    if (layer.gated) gates = draw(size_t(layer.positions) * out_width(), 0, 2);
    for (auto row = qkv.begin(); layer.stored && row != qkv.end(); row += width()) {
      queries.insert(queries.end(), row, row + out_width());
    }
  }

  int out_width() const { return layer.shape.heads * layer.shape.size; }
  int width() const {
    return out_width() + (layer.values_are_keys ? 1 : 2) * layer.shape.kv_heads * layer.shape.size;
  }
  int ahead() const {
    if (layer.causal) return 0;
    return layer.window > 0 ? layer.window - 1 : layer.positions;
  }
  int pairs() const { return layer.shape.size / 2; }
  float multiplier() const {
    return (layer.sharp ? 12.0F : 1.0F) / std::sqrt(static_cast<float>(layer.shape.size));
  }

  // Normed, rotated and rounded to bf16.
  std::vector<double> Head(int position, int head) const {
    const HeadShape& shape = layer.shape;
    const bool is_query = head < shape.heads, is_value = head >= shape.heads + shape.kv_heads;
    if (is_value && layer.values_are_keys) head -= shape.kv_heads;
    const float* from = &qkv[size_t(position) * width() + size_t(head) * shape.size];
    std::vector<double> values(from, from + shape.size);
    if (is_value ? layer.norms_values : layer.norms) {
      const bool spans = !is_value && layer.norms_span_heads;
      const int before = spans ? (is_query ? head : head - shape.heads) * shape.size : 0;
      const int count = (spans ? (is_query ? shape.heads : shape.kv_heads) : 1) * shape.size;
      const float* all = from - before;
      const double root =
          std::sqrt(std::inner_product(all, all + count, all, 0.0) / count + kEpsilon);
      const std::vector<float>& norm = is_query ? query_norm : key_norm;
      for (int i = 0; i < shape.size; ++i) values[i] *= (is_value ? 1 : norm[before + i]) / root;
    }
    if (!is_value) {
      for (int i = 0; i < pairs(); ++i) {
        const float2 angle = angles[size_t(position) * pairs() + i];
        const double x = values[i], y = values[pairs() + i];
        values[i] = x * angle.x - y * angle.y;
        values[pairs() + i] = y * angle.x + x * angle.y;
      }
    }
    for (double& value : values) value = ToFloat(ToBf16(static_cast<float>(value)));
    return values;
  }

  std::vector<double> Attend(int position, int head) const {
    const HeadShape& shape = layer.shape;
    const int key_head = shape.heads + head / shape.group;
    const std::vector<double> query = Head(position, head);
    std::vector<double> sums(shape.size);
    double total = 0;
    const int first = layer.window > 0 ? std::max(position - layer.window + 1, 0) : 0;
    for (int seen = first; seen <= std::min(position + ahead(), layer.positions - 1); ++seen) {
      const std::vector<double> key = Head(seen, key_head);
      const std::vector<double> value = Head(seen, key_head + shape.kv_heads);
      const double weight =
          std::exp(multiplier() * std::inner_product(key.begin(), key.end(), query.begin(), 0.0));
      total += weight;
      for (int i = 0; i < shape.size; ++i) sums[i] += weight * value[i];
    }
    for (double& sum : sums) sum /= total;
    if (!layer.gated) return sums;
    const float* gate = &gates[size_t(position) * out_width() + size_t(head) * shape.size];
    for (int i = 0; i < shape.size; ++i) sums[i] /= 1 + std::exp(-gate[i]);
    return sums;
  }

  Layer layer;
  std::vector<float> qkv, queries, gates, query_norm, key_norm;
  std::vector<float2> angles;
};

// Slots that each read the same sequence, into pages that begin as NaNs and that leave the
// tables once they are behind the window.
class Slots {
 public:
  static constexpr int kSlots = 3;

  Slots(Device& gpu, const Inputs& inputs) : gpu_(gpu), inputs_(inputs) {
    const Layer& layer = inputs.layer;
    const int pages = CeilDiv(layer.positions, kPagePositions);
    std::vector<Bf16*> tables(size_t{kSlots} * pages);
    for (Bf16*& page : tables) page = NaNs<Bf16>(layer.shape.layer_values());
    const size_t tokens = size_t{kSlots} * layer.positions;
    const size_t parts =
        size_t{kMaxRows} * CeilDiv(layer.positions, kSplitPositions) * layer.shape.heads;
    args_ = {.rows = rows_ = NaNs<Row>(tokens),
             .shape = layer.shape,
             .window = layer.window,
             .multiplier = inputs.multiplier(),
             .qkv = {NaNs<float>(tokens * inputs.width()), inputs.width()},
             .angles = {NaNs<float2>(tokens * inputs.pairs()), inputs.pairs()},
             .query_norm = layer.norms ? Upload(inputs.query_norm) : nullptr,
             .key_norm = layer.norms ? Upload(inputs.key_norm) : nullptr,
             .epsilon = kEpsilon,
             .ahead = inputs.ahead(),
             .page_tables = {Upload(tables), pages},
             .out = {NaNs<Bf16>(tokens * out_width()), out_width()},
             .parts = Upload(std::vector{NaNs<float>(parts * layer.shape.part_floats())}),
             .values_are_keys = layer.values_are_keys,
             .norms_values = layer.norms_values};
    if (layer.norms_span_heads) args_.norm_scales = {NaNs<float>(tokens * 2), 2};
    if (layer.gated) args_.gates = {NaNs<float>(tokens * out_width()), out_width()};
    if (layer.stored) queries_ = {NaNs<float>(tokens * out_width()), out_width()};
  }

  int out_width() const { return inputs_.out_width(); }
  int left(int slot) const { return inputs_.layer.positions - positions_[slot]; }
  const std::vector<Bf16>& outputs(int slot) const { return outputs_[slot]; }

  // Each slot reads that many more tokens: in a step of that form, or else in a prompt.
  void Read(const std::array<int, kSlots>& counts, std::optional<StepForm> form) {
    std::vector<Row> rows;
    std::vector<TokenRun> runs;
    for (int slot = 0; slot < kSlots; ++slot) {
      const TokenRun run{static_cast<int>(rows.size()), std::min(counts[slot], left(slot)), slot,
                         positions_[slot]};
      if (run.tokens == 0) continue;
      runs.push_back(run);
      for (int i = 0; i < run.tokens; ++i) rows.push_back({slot, positions_[slot]++});
      Send(args_.qkv, inputs_.qkv, run);
      Send(args_.angles, inputs_.angles, run);
      Send(args_.gates, inputs_.gates, run);
      Send(queries_, inputs_.queries, run);
      DropPagesBehindWindow(run);
    }
    if (runs.empty()) return;
    if (form == StepForm::kShort && CountSplits(rows) > rows.size()) form = StepForm::kLong;
    if (form) rows.resize(RoundUp<size_t>(rows.size(), 4), {kNoSlot});
    args_.tokens = static_cast<int>(rows.size());
    EXPECT_OK(gpu_.Copy(rows_, rows.data(), rows.size()));
    EXPECT_OK(gpu_.FillBytes(args_.out.data, 0xff, rows.size() * out_width() * sizeof(Bf16)));
    Queue queue(gpu_);
    AttentionArgs args = args_;
    if (inputs_.layer.stored) {
      EXPECT_OK(StoreKeysAndValues(queue, args));
      args.qkv = queries_, args.stored = true;
    }
    EXPECT_OK(form ? AttendInStep(queue, args, *form) : AttendInPrompt(queue, args, runs));
    for (const TokenRun& run : runs) {
      std::vector<Bf16>& outputs = outputs_[run.slot];
      const size_t count = size_t(run.tokens) * out_width();
      outputs.resize(outputs.size() + count);
      EXPECT_OK(gpu_.Copy(&outputs[outputs.size() - count], args_.out[run.first_token], count));
    }
    EXPECT_OK(gpu_.Wait());
  }

 private:
  template <class T>
  T* NaNs(size_t count) {
    EXPECT_OK(gpu_.Allocate(memory_.emplace_back(), count * sizeof(T)));
    EXPECT_OK(gpu_.FillBytes(memory_.back().get(), 0xff, count * sizeof(T)));
    return reinterpret_cast<T*>(memory_.back().get());
  }

  template <class T>
  T* Upload(const std::vector<T>& values) {
    T* copy = NaNs<T>(values.size());
    EXPECT_OK(gpu_.Copy(copy, values.data(), values.size()));
    return copy;
  }

  template <class T>
  void Send(TokenRows<T> to, const std::vector<T>& from, const TokenRun& run) {
    if (to.data == nullptr) return;
    EXPECT_OK(gpu_.Copy(to[run.first_token], &from[size_t(run.position) * to.stride],
                        size_t(run.tokens) * to.stride));
  }

  void DropPagesBehindWindow(const TokenRun& run) {
    const int pages = (run.position - args_.window + 1) / kPagePositions;
    if (args_.window == 0 || pages <= 0) return;
    EXPECT_OK(gpu_.Zero(args_.page_tables[run.slot], pages));
  }

  Device& gpu_;
  const Inputs& inputs_;
  std::vector<DeviceArray<uint8_t>> memory_;
  Row* rows_ = nullptr;
  AttentionArgs args_{};
  TokenRows<float> queries_;  // the input of a layer whose keys and values are stored
  std::array<int, kSlots> positions_{};
  std::array<std::vector<Bf16>, kSlots> outputs_;
};

class AttentionTest : public GpuTest {
 protected:
  static std::string Describe(const Layer& layer) {
    return absl::StrCat(layer.shape.heads, " and ", layer.shape.kv_heads, " heads of ",
                        layer.shape.size, ", window ", layer.window);
  }

  std::vector<Bf16> InOnePrompt(const Inputs& inputs) {
    Slots slots(*gpu_, inputs);
    slots.Read({inputs.layer.positions}, std::nullopt);
    return slots.outputs(0);
  }

  // `read` moves the slots on, until they have all reached the end.
  void ExpectTheBitsOfOnePrompt(const std::function<void(Slots&)>& read) {
    for (const Layer& layer : kLayers) {
      const Inputs inputs(layer);
      const std::vector<Bf16> expected = InOnePrompt(inputs);
      Slots slots(*gpu_, inputs);
      while (slots.left(0) + slots.left(1) + slots.left(2) > 0) read(slots);
      for (int slot = 0; slot < Slots::kSlots; ++slot) {
        const auto same =
            std::ranges::mismatch(expected, slots.outputs(slot)).in1 - expected.begin();
        EXPECT_EQ(same / slots.out_width(), layer.positions)
            << "is the first position that differs, in slot " << slot << ", with "
            << Describe(layer);
      }
    }
  }

  int Between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }
  std::mt19937 random_;
};
GLYD_ON_EVERY_GPU_PATH(AttentionTest);

TEST_P(AttentionTest, IsWithinRoundingOfAPlainLoop) {
  std::vector<Layer> layers(std::begin(kLayers), std::end(kLayers));
  layers.insert(layers.end(), std::begin(kTwoWayLayers), std::end(kTwoWayLayers));
  for (const Layer& layer : layers) {
    const Inputs inputs(layer);
    const std::vector<Bf16> outputs = InOnePrompt(inputs);
    EXPECT_TRUE(std::ranges::all_of(outputs, [](Bf16 x) { return std::isfinite(ToFloat(x)); }));
    for (const int position : {0, 1, 63, 64, 200, 511, 512, 576, layer.positions - 1}) {
      for (int head = 0; head < layer.shape.heads; ++head) {
        const Bf16* got =
            &outputs[(size_t(position) * layer.shape.heads + head) * layer.shape.size];
        double errors = 0, squares = 0;
        for (const double expected : inputs.Attend(position, head)) {
          errors += std::pow(ToFloat(*got++) - expected, 2);
          squares += expected * expected;
        }
        // The weights and the output are each rounded to 8 bits.
        ASSERT_LT(std::sqrt(errors / squares), 1.0 / 200)
            << "at position " << position << ", head " << head << " of " << Describe(layer);
      }
    }
  }
}

TEST_P(AttentionTest, StepsGiveTheBitsOfAPrompt) {
  ExpectTheBitsOfOnePrompt([&](Slots& slots) {
    slots.Read({1, Between(0, 3), Between(0, 16)}, StepForm::kShort);
  });
}

TEST_P(AttentionTest, DraftsGiveTheBitsOfAPrompt) {
  ExpectTheBitsOfOnePrompt([&](Slots& slots) {
    slots.Read({Between(0, 8), Between(0, 40), 16}, StepForm::kDrafts);
  });
}

TEST_P(AttentionTest, ChunksInSharedPassesGiveTheBitsOfAPrompt) {
  ExpectTheBitsOfOnePrompt([&](Slots& slots) {
    slots.Read({Between(0, 70), 64 * Between(1, 3) + Between(-1, 1), Between(0, 2100)},
               std::nullopt);
  });
}

TEST_P(AttentionTest, KernelsReadWhatTheOthersStored) {
  ExpectTheBitsOfOnePrompt([&](Slots& slots) {
    slots.Read({Between(1, 200), Between(1, 600), Between(0, 100)}, std::nullopt);
    slots.Read({1, Between(0, 60), 2}, StepForm::kLong);
    slots.Read({Between(0, 16), 1, Between(0, 16)}, StepForm::kDrafts);
  });
}

TEST_P(AttentionTest, ATextThatAttendsBothWaysSeesNoOtherInItsPass) {
  const std::array<int, Slots::kSlots> lengths = {65, 1, 577};
  for (const Layer& layer : kTwoWayLayers) {
    const Inputs inputs(layer);
    Slots together(*gpu_, inputs);
    together.Read(lengths, std::nullopt);
    for (int slot = 0; slot < Slots::kSlots; ++slot) {
      Slots alone(*gpu_, inputs);
      alone.Read({lengths[slot]}, std::nullopt);
      EXPECT_TRUE(together.outputs(slot) == alone.outputs(0))
          << lengths[slot] << " tokens, with " << Describe(layer);
    }
  }
}

// The largest tiles are chosen only for passes that fill the device.
TEST_P(AttentionTest, ATileOfAnySizeGivesTheSameBits) {
  for (const int size : {64, 128, 256, 512}) {
    const int kv_heads = std::min(8, 1024 / size);
    const Inputs inputs(
        {.shape = {4 * kv_heads, kv_heads, size}, .positions = size <= 128 ? 1100 : 600});
    const std::vector<Bf16> expected = InOnePrompt(inputs);
    for (const int chunk : {100, 400}) {
      Slots slots(*gpu_, inputs);
      while (slots.left(0) > 0) slots.Read({chunk}, std::nullopt);
      EXPECT_TRUE(slots.outputs(0) == expected) << "heads of " << size << ", chunks of " << chunk;
    }
  }
}

}  // namespace
}  // namespace glyd::cuda
