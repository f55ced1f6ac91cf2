#include "kernels/cpu/product.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/simd_targets.h"
#include "kernels/cpu/unpack.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product.cc"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace glyd::cpu::HWY_NAMESPACE {
namespace {

// In place: the first half of the values become the outputs.
HWY_INLINE void Gate(float* values, bool gelu) {
  const Floats floats;
  for (int row = 0; row < kPanelRows; row += 2 * kLanes) {
    const auto first = hn::Load(floats, values + row);
    const auto second = hn::Load(floats, values + row + kLanes);
    const auto gate = hn::ConcatEven(floats, second, first);
    hn::Store(hn::Mul(gelu ? Gelu(gate) : Silu(gate), hn::ConcatOdd(floats, second, first)), floats,
              values + row / 2);
  }
}

// What is not finite stays as it is, so that an overflow still shows.
HWY_INLINE void SoftCap(float* values, float cap) {
  const Floats floats;
  for (int row = 0; row < kPanelRows; row += kLanes) {
    const auto value = hn::Load(floats, values + row);
    const auto bent = hn::Tanh(floats, hn::Div(value, hn::Set(floats, cap)));
    hn::Store(hn::IfThenElse(hn::IsFinite(value), hn::Mul(bent, hn::Set(floats, cap)), value),
              floats, values + row);
  }
}

HWY_INLINE void Write(const float* values, int count, bool adds, float* out) {
  const Floats floats;
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto value = hn::Load(floats, values + i);
    hn::StoreU(adds ? hn::Add(hn::LoadU(floats, out + i), value) : value, floats, out + i);
  }
  for (; i < count; ++i) out[i] = adds ? out[i] + values[i] : values[i];
}

}  // namespace

// Turns a panel's sums, which it overwrites, into the outputs of `rows` rows.
void Finish(const ProductArgs& args, int first_row, int rows, int first_token, int tokens,
            float* sums) {
  const Floats floats;
  HWY_ALIGN float bias[kPanelRows] = {};
  if (args.bias != nullptr) std::copy_n(args.bias + first_row, rows, bias);
  const bool gelu = args.epilogue == Epilogue::kGeluGate;
  const int halving = gelu || args.epilogue == Epilogue::kSiluGate ? 1 : 0;
  const size_t all_rows = args.matrix.shape().rows;
  for (int token = first_token; token < first_token + tokens; ++token, sums += kPanelRows) {
    for (int row = 0; row < kPanelRows; row += kLanes) {
      const auto sum = hn::Add(hn::Load(floats, sums + row), hn::Load(floats, bias + row));
      hn::Store(hn::Mul(hn::Set(floats, args.multiplier), sum), floats, sums + row);
    }
    if (halving != 0) Gate(sums, gelu);
    if (args.epilogue == Epilogue::kSoftCap) SoftCap(sums, args.cap);
    Write(sums, rows >> halving, args.epilogue == Epilogue::kAdd,
          args.output + ((token * all_rows + first_row) >> halving));
  }
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {
namespace {

HWY_EXPORT(Finish);

// A tile is decoded once for this many tokens.
constexpr int kBlockTokens = 22 * kGroupTokens;

struct Range {
  int first;
  int end;

  int size() const { return end - first; }
};

// Part `index` of `total` things, when they are cut evenly into `parts`.
Range Part(int total, int64_t index, int parts) {
  return {static_cast<int>(index * total / parts), static_cast<int>((index + 1) * total / parts)};
}

void MultiplyPanel(const ProductArgs& args, int index, Range tokens) {
  // Stacks that are decoded together, and stay in the first-level cache for every group of tokens.
  constexpr int kRunStacks = 4;
  constexpr int kFetchAheadBytes = 4096;
  const Matrix& matrix = args.matrix;
  const int stacks = matrix.shape().tiles_per_strip();
  const auto faster = matrix.extensions().accumulate_bf16;
  const auto accumulate = faster != nullptr ? faster : AccumulateFloats;

  PanelReader reader(matrix, index);
  alignas(64) Bf16 decoded[kRunStacks * kStackWeights];
  alignas(64) float sums[kBlockTokens * kPanelRows];
  std::fill_n(sums, tokens.size() * kPanelRows, 0.0f);

  const int groups = CeilDiv(tokens.size(), kGroupTokens);
  // Memory bounds few tokens, and is fetched from only between decodings.
  const int run_stacks = groups <= 2 ? 1 : kRunStacks;
  Panel panel{.input_stride = size_t(args.input.At(1, 0) - args.input.At(0, 0)),
              .fetch_step = CeilDiv(matrix.tile_bytes(), kTileLines * groups)};
  for (int first = 0; first < stacks; first += run_stacks) {
    panel.stacks = std::min(run_stacks, stacks - first);
    panel.weights = reader.Read(panel.stacks, decoded);
    panel.fetch = reinterpret_cast<uintptr_t>(reader.next()) + kFetchAheadBytes;
    for (int group = 0; group < groups; ++group) {
      const Range some = Part(tokens.size(), group, groups);
      panel.input = args.input.At(first, tokens.first + some.first);
      panel.sums = &sums[some.first * kPanelRows];
      accumulate(panel, some.size());
      panel.fetch += panel.stacks * kPanelStrips * kTileLines * panel.fetch_step;
    }
  }
  const int first_row = index * kPanelRows;
  const int rows = std::min(kPanelRows, matrix.shape().rows - first_row);
  HWY_DYNAMIC_DISPATCH(Finish)(args, first_row, rows, tokens.first, tokens.size(), sums);
}

}  // namespace

ProductInput::ProductInput(const Matrix& matrix, int tokens, float* memory)
    : round_(matrix.extensions().round_input),
      tokens_(tokens),
      tile_bytes_(kTileColumns * (round_ != nullptr ? sizeof(Bf16) : sizeof(float))),
      memory_(reinterpret_cast<std::byte*>(memory)) {}

void ProductInput::Set(int token, absl::Span<const float> values) const {
  for (int tile = 0; size_t(tile) * kTileColumns < values.size(); ++tile) {
    absl::Span<const float> part = values.subspan(size_t(tile) * kTileColumns, kTileColumns);
    float padded[kTileColumns];
    if (part.size() < kTileColumns) {
      std::fill(std::copy(part.begin(), part.end(), padded), std::end(padded), 0.0f);
      part = padded;
    }
    if (round_ != nullptr) {
      round_(part.data(), At(tile, token));
    } else {
      std::memcpy(At(tile, token), part.data(), sizeof padded);
    }
  }
}

absl::Status Multiply(const ProductArgs& args, ThreadPool& pool) {
  // A task is worth handing to another thread, and short enough for a slow thread to take fewer.
  constexpr int kLeastStackProducts = 8;
  constexpr int kMostStackProducts = 512;
  const int tokens = args.input.tokens();
  const int panels = Panels(args.matrix.shape());
  const int products = args.matrix.shape().tiles_per_strip() * std::min(tokens, kBlockTokens);
  const int even = RoundUp(CeilDiv(panels, CeilDiv(kMostStackProducts, products)), pool.threads());
  const int parts = std::min(even, CeilDiv(panels, CeilDiv(kLeastStackProducts, products)));
  const int blocks = CeilDiv(tokens, kBlockTokens);
  return pool.Run(blocks * parts, [&](int task) {
    const Range part = Part(panels, task % parts, parts);
    for (int panel = part.first; panel < part.end; ++panel) {
      MultiplyPanel(args, panel, Part(tokens, task / parts, blocks));
    }
  });
}

}  // namespace glyd::cpu
#endif
