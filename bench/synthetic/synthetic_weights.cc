#include "bench/synthetic/synthetic_weights.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "absl/strings/match.h"
#include "kernels/base/sampling.h"
#include "kernels/layouts/twelve_bit.h"

namespace glyd {
namespace {

// One hash gives four weights 16 bits each: a sign, and a quantile of the magnitude.
constexpr int kLanes = 4;
constexpr int kQuantiles = 1 << 15;
constexpr int kScales = 8;
constexpr double kDeviation = 0.02;
constexpr double kOctavesPerScale = 0.08;

// An untidy weight is this many octaves smaller than it would be, which is outside any window.
constexpr int kUntidyOctaves = 20;

// Random attention averages its tokens, so after a few layers they would all be alike, and choose
// the same experts. At this scale each token keeps a state of its own, and routing is even.
constexpr float kQuietScale = 1.0F / 64;

// Near a tie, rounding changes which expert is chosen. Among random experts, one such change would
// cause more in each later layer, until two right programs gave unrelated logits. An embedding at
// this scale outweighs any one expert.
constexpr float kLoudScale = 64;

using Magnitudes = std::array<Bf16, kQuantiles>;

uint64_t Hash(uint64_t key, uint64_t index) {
  return Scramble(key + (index + 1) * 0x9e3779b97f4a7c15);
}

// The quantiles of a Gaussian's magnitude, at each scale that a row may have.
const std::array<Magnitudes, kScales>& MagnitudeTables() {
  static const auto tables = [] {
    std::array<Magnitudes, kScales> filled;
    double x = 0;
    for (int quantile = 0; quantile < kQuantiles; ++quantile) {
      // Newton's method on erf, from the quantile before.
      const double share = (quantile + 0.5) / kQuantiles;
      for (int round = 0; round < 4; ++round) {
        x += (share - std::erf(x)) * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi);
      }
      for (int scale = 0; scale < kScales; ++scale) {
        const double deviation =
            kDeviation * std::exp2((scale - (kScales - 1) / 2.0) * kOctavesPerScale);
        filled[scale][quantile] = ToBf16(static_cast<float>(x * std::numbers::sqrt2 * deviation));
      }
    }
    return filled;
  }();
  return tables;
}

void FillGaussian(uint64_t row_key, int columns, Bf16* values) {
  const Magnitudes& magnitudes = MagnitudeTables()[row_key % kScales];
  for (int group = 0; group < CeilDiv(columns, kLanes); ++group) {
    const uint64_t bits = Hash(row_key, group);
    const auto lane = [&](int shift) {
      return uint64_t{magnitudes[(bits >> shift) % kQuantiles]} << shift;
    };
    const uint64_t four = (bits & 0x8000800080008000) | lane(0) | lane(16) | lane(32) | lane(48);
    std::memcpy(values, &four, sizeof four);
    values += kLanes;
  }
}

// One row in 8 is 9 times as untidy as the others, and one column in 16 is 17 times. Every run of 8
// or 16 has one, so that each factor averages 1 in a matrix of any size.
void MakeUntidy(uint64_t tensor_key, int row, int columns, double rate, Bf16* values) {
  const uint64_t rows_key = Hash(tensor_key, -2), columns_key = Hash(tensor_key, -3);
  const bool heavy_row = static_cast<int>(Hash(rows_key, row / 8) % 8) == row % 8;
  const double light = rate * (heavy_row ? 4.5 : 0.5) * 0.5 * 65536;
  const auto light_threshold = static_cast<uint32_t>(std::lround(light));
  const auto heavy_threshold = static_cast<uint32_t>(std::lround(17 * light));
  const uint64_t draws_key = Hash(Hash(tensor_key, -4), row);
  for (int first = 0; first < columns; first += kLanes) {
    const int heavy_column = first / 16 * 16 + static_cast<int>(Hash(columns_key, first / 16) % 16);
    uint64_t draws = Hash(draws_key, first);
    for (int column = first; column < first + kLanes; ++column, draws >>= 16) {
      if ((draws & 0xffff) < (column == heavy_column ? heavy_threshold : light_threshold)) {
        values[column] -= kUntidyOctaves << 7;
      }
    }
  }
}

uint64_t TensorKey(uint64_t seed, const TensorInfo& tensor) {
  return Hash(seed, XXH3_64bits(tensor.name.data(), tensor.name.size()));
}

}  // namespace

SyntheticWeights::SyntheticWeights(ModelSpec spec, SyntheticOptions options)
    : spec_(std::move(spec)), options_(std::move(options)) {}

bool SyntheticWeights::IsUntidy(const TensorInfo& tensor) const {
  return !tensor.is_vector && absl::StrContains(tensor.name, ".mlp.") &&
         std::count(options_.untidy_layers.begin(), options_.untidy_layers.end(), tensor.layer) > 0;
}

const LayerSpec* SyntheticWeights::LayerOf(const TensorInfo& tensor) const {
  const bool inside = tensor.layer >= 0 && tensor.layer < std::ssize(spec_.layers);
  return inside ? &spec_.layers[tensor.layer] : nullptr;
}

float SyntheticWeights::ScaleOf(const TensorInfo& tensor) const {
  // A loud table that was also the head would make every reply repeat one token.
  if (tensor.name == spec_.embedding.name && !spec_.tied_embeddings) {
    return CountMixtureLayers(spec_) > 0 ? kLoudScale : 1;
  }
  const LayerSpec* layer = LayerOf(tensor);
  if (!layer || !layer->experts) return 1;
  // The last factor of attention's output.
  const TensorInfo& last = layer->attention_output_norm.present() ? layer->attention_output_norm
                           : layer->recurrence                    ? layer->recurrence->output
                                                                  : layer->attention.output.weight;
  return tensor.name == last.name ? kQuietScale : 1;
}

std::vector<TensorInfo> SyntheticWeights::UntidyTensors() const {
  std::vector<TensorInfo> tensors = ListTensors(spec_);
  std::erase_if(tensors, [this](const TensorInfo& tensor) { return !IsUntidy(tensor); });
  return tensors;
}

// `values` has room for the row rounded up to whole hashes.
void SyntheticWeights::FillRow(const TensorInfo& tensor, int row, Bf16* values) const {
  const uint64_t tensor_key = TensorKey(options_.seed, tensor);
  FillGaussian(Hash(tensor_key, row), tensor.columns, values);
  if (IsUntidy(tensor)) MakeUntidy(tensor_key, row, tensor.columns, options_.untidy_rate, values);
  if (tensor.name.ends_with("norm.weight")) {
    const LayerSpec* layer = LayerOf(tensor);
    const bool recurrent =
        layer && layer->recurrence && layer->recurrence->norm.name == tensor.name;
    const float middle = recurrent ? 1 : 1 - spec_.norm_offset;
    for (Bf16& value : absl::MakeSpan(values, tensor.columns)) {
      value = ToBf16(middle + 4 * ToFloat(value));
    }
  }
  if (const float scale = ScaleOf(tensor); scale != 1) {
    for (Bf16& value : absl::MakeSpan(values, tensor.columns)) {
      value = ToBf16(scale * ToFloat(value));
    }
  }
}

absl::Status SyntheticWeights::Read(const TensorInfo& tensor, int64_t first,
                                    absl::Span<Bf16> out) const {
  if (first < 0 || first + std::ssize(out) > tensor.size()) {
    return errors::BadArgument("the values asked for lie outside the tensor");
  }
  std::vector<Bf16> whole_row(RoundUp(tensor.columns, kLanes));
  while (!out.empty()) {
    const int64_t column = first % tensor.columns;
    const int64_t count = std::min<int64_t>(std::ssize(out), tensor.columns - column);
    FillRow(tensor, static_cast<int>(first / tensor.columns), whole_row.data());
    std::copy_n(whole_row.begin() + column, count, out.begin());
    out.remove_prefix(count);
    first += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<double> MeasureMissRate(const WeightSource& source,
                                       absl::Span<const TensorInfo> matrices) {
  int64_t misses = 0;
  int64_t weights = 0;
  for (const TensorInfo& matrix : matrices) {
    std::vector<Bf16> row(matrix.columns);
    for (int64_t first = 0; first < matrix.size(); first += matrix.columns) {
      GLYD_RETURN_IF_ERROR(source.Read(matrix, first, absl::MakeSpan(row)));
      uint32_t counts[twelve_bit::kMagnitudes] = {};
      for (const Bf16 value : row) ++counts[value >> 8 & 0x7f];
      const int base = twelve_bit::ChooseBase(counts);
      for (int magnitude = 0; magnitude < twelve_bit::kMagnitudes; ++magnitude) {
        if (twelve_bit::Miss(magnitude, base) != 0) misses += counts[magnitude];
      }
    }
    weights += matrix.size();
  }
  return weights == 0 ? 0 : static_cast<double>(misses) / static_cast<double>(weights);
}

}  // namespace glyd
