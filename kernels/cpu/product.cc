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

// A run of tiles is decoded once for a block of tokens, and stays in the first-level cache.
constexpr int kRunTiles = 12;
constexpr int kBlockTokens = 16;

// Every lane's share of each row's sum, for one token.
using Sums = float[kTileRows][kLanes];

// The weights of one quarter of each 16 places; ArrangeInput knows which.
HWY_INLINE hn::Vec<Floats> Weights(hn::Vec<Bytes> low, hn::Vec<Bytes> high, int quarter) {
  const Words words;
  const auto pairs = hn::BitCast(words, quarter < 2 ? hn::InterleaveLower(Bytes(), low, high)
                                                    : hn::InterleaveUpper(Bytes(), low, high));
  return hn::BitCast(Floats(), quarter % 2 == 0 ? hn::ShiftLeft<16>(pairs)
                                                : hn::And(pairs, hn::Set(words, 0xffff0000)));
}

// Adds a run to the sums of kRows rows and kTokens tokens, which stay in registers meanwhile.
template <int kRows, int kTokens>
HWY_INLINE void AccumulateRows(const Run& run, int first_row, const float* input, size_t stride,
                               Sums* sums) {
  const Floats floats;
  hn::Vec<Floats> held[kRows * kTokens];
  GLYD_UNROLL
  for (int i = 0; i < kRows * kTokens; ++i) {
    held[i] = hn::Load(floats, sums[i % kTokens][first_row + i / kTokens]);
  }
  const uint8_t* low = run.low.bytes + first_row * kTileColumns;
  const uint8_t* high = run.high.bytes + first_row * kTileColumns;
  // The next run is fetched in order, a share with each group of rows. It goes to the second-level
  // cache, which can have more misses under way than the first.
  const int share = run.following.stride / (kTileRows / kRows);
  const uint8_t* ahead = run.following.bytes + run.tiles * (first_row / kRows * share);
  for (int tile = 0; tile < run.tiles; ++tile) {
    for (int line = 0; line < share; line += 64) __builtin_prefetch(ahead + line, 0, 2);
    for (int place = 0; place < kTileColumns; place += kVectorBytes) {
      GLYD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const auto low_bytes = hn::Load(Bytes(), low + row * kTileColumns + place);
        const auto high_bytes = hn::Load(Bytes(), high + row * kTileColumns + place);
        GLYD_UNROLL
        for (int quarter = 0; quarter < 4; ++quarter) {
          const auto weights = Weights(low_bytes, high_bytes, quarter);
          GLYD_UNROLL
          for (int token = 0; token < kTokens; ++token) {
            const auto x = hn::LoadU(floats, input + token * stride + quarter * 16 + place / 4);
            held[row * kTokens + token] = hn::MulAdd(weights, x, held[row * kTokens + token]);
          }
        }
      }
    }
    low += run.low.stride;
    high += run.high.stride;
    ahead += share;
    input += kTileColumns;
  }
  GLYD_UNROLL
  for (int i = 0; i < kRows * kTokens; ++i) {
    hn::Store(held[i], floats, sums[i % kTokens][first_row + i / kTokens]);
  }
}

// Takes the tokens kTokens at a time, and what is left in smaller groups.
template <int kTokens>
void Accumulate(const Run& run, const float* input, size_t stride, int tokens, Sums* sums) {
  constexpr int kRows = std::min(kAccumulators / kTokens, 8);
  for (; tokens >= kTokens; tokens -= kTokens, input += kTokens * stride, sums += kTokens) {
    for (int row = 0; row < kTileRows; row += kRows) {
      AccumulateRows<kRows, kTokens>(run, row, input, stride, sums);
    }
  }
  if constexpr (kTokens > 1) Accumulate<kTokens / 2>(run, input, stride, tokens, sums);
}

void StoreGated(const float* values, int outputs, float* out) {
  constexpr int kOutputs = kTileRows / 2;
  const hn::CappedTag<float, kOutputs> floats;
  float gates[kOutputs] = {};
  float ups[kOutputs] = {};
  for (int i = 0; i < outputs; ++i) {
    gates[i] = values[2 * i];
    ups[i] = values[2 * i + 1];
  }
  for (size_t i = 0; i < kOutputs; i += hn::Lanes(floats)) {
    const auto gate = hn::LoadU(floats, gates + i);
    const auto odds = hn::Exp(floats, hn::Min(hn::Neg(gate), hn::Set(floats, 88)));  // stays finite
    const auto silu = hn::Div(gate, hn::Add(hn::Set(floats, 1), odds));
    hn::StoreU(hn::Mul(silu, hn::LoadU(floats, ups + i)), floats, gates + i);
  }
  std::copy_n(gates, outputs, out);
}

void Finish(const ProductArgs& args, int strip, size_t token, const Sums& sums) {
  const int all_rows = args.matrix.shape().rows;
  const int first = strip * kTileRows;
  const int rows = std::min(kTileRows, all_rows - first);
  const size_t at = token * all_rows + first;
  float values[kTileRows];
  for (int row = 0; row < rows; ++row) {
    const float sum = SumOf(hn::Load(Floats(), sums[row]));
    values[row] = args.multiplier * (args.bias ? sum + args.bias[first + row] : sum);
  }
  switch (args.epilogue) {
    case Epilogue::kStore:
      std::copy_n(values, rows, args.output + at);
      break;
    case Epilogue::kAdd:
      for (int row = 0; row < rows; ++row) args.output[at + row] += values[row];
      break;
    case Epilogue::kGate:
      StoreGated(values, rows / 2, args.output + at / 2);
      break;
  }
}

void MultiplyStrip(const ProductArgs& args, int strip, int first_token, int tokens) {
  const Matrix& matrix = args.matrix;
  const int tiles = matrix.shape().tiles_per_strip();
  const int run_tiles = CeilDiv(tiles, CeilDiv(tiles, kRunTiles));
  const size_t stride = matrix.shape().padded_columns();
  StripReader reader(matrix, strip);

  alignas(64) uint8_t scratch[kRunTiles * 2 * kPlaneBytes];
  HWY_ALIGN Sums sums[kBlockTokens];
  std::memset(sums, 0, tokens * sizeof(Sums));
  for (int first = 0; first < tiles; first += run_tiles) {
    const Run run = reader.Read(std::min(run_tiles, tiles - first), scratch);
    Accumulate<4>(run, args.input + first_token * stride + first * kTileColumns, stride, tokens,
                  sums);
  }
  for (int token = 0; token < tokens; ++token)
    Finish(args, strip, first_token + token, sums[token]);
}

}  // namespace

void MultiplyStrips(const ProductArgs& args, int first, int end) {
  for (int token = 0; token < args.tokens; token += kBlockTokens) {
    for (int strip = first; strip < end; ++strip) {
      MultiplyStrip(args, strip, token, std::min(kBlockTokens, args.tokens - token));
    }
  }
}

}  // namespace glyd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace glyd::cpu {
namespace {

HWY_EXPORT(MultiplyStrips);

// Input 16q + 4b + i meets the weight in lane i of quarter q of places 16b to 16b + 15.
constexpr int ColumnOfInput(int input) {
  const int quarter = input / 16;
  const int block = input / 4 % 4;
  return ColumnAt(16 * block + 8 * (quarter / 2) + 2 * (input % 4) + quarter % 2);
}

}  // namespace

void ArrangeInput(absl::Span<const float> input, float* arranged) {
  for (size_t first = 0; first < input.size(); first += kTileColumns) {
    const absl::Span<const float> part = input.subspan(first, kTileColumns);
    float tile[kTileColumns];
    std::fill(std::copy(part.begin(), part.end(), tile), std::end(tile), 0.0f);
#pragma GCC unroll 64
    for (int i = 0; i < kTileColumns; ++i) arranged[first + i] = tile[ColumnOfInput(i)];
  }
}

absl::Status Multiply(const ProductArgs& args, ThreadPool& pool) {
  // A task is worth handing to another thread, and its weights stay in the second-level cache from
  // one block of tokens to the next.
  constexpr int kLeastTileProducts = 32;
  constexpr int kMostTiles = 192;
  const int strips = args.matrix.shape().strips();
  const int tiles = args.matrix.shape().tiles_per_strip();
  const int least = CeilDiv(CeilDiv(kLeastTileProducts, args.tokens), tiles);
  const int most = CeilDiv(kMostTiles, tiles);
  const int even = RoundUp(CeilDiv(strips, most), pool.threads());
  const int tasks = std::min(even, CeilDiv(strips, least));
  return pool.Run(tasks, [&](int64_t task) {
    const auto first = static_cast<int>(task * strips / tasks);
    const auto end = static_cast<int>((task + 1) * strips / tasks);
    HWY_DYNAMIC_DISPATCH(MultiplyStrips)(args, first, end);
  });
}

}  // namespace glyd::cpu
#endif
