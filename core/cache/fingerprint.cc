#include "core/cache/fingerprint.h"

#include <xxhash.h>
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // the same hashes, with the widest vectors that the processor has
#endif

#include <algorithm>
#include <array>
#include <bit>

namespace glyd {
namespace {

// Few enough to be in the processor's cache still when they are hashed.
constexpr uint32_t kPieceValues = 1 << 17;
static_assert(kPieceValues >= kMaxWidth);

template <class Values>
uint64_t Hash(const Values& values, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(values.data(), values.size() * sizeof(values[0]), seed);
}

std::vector<int32_t> SizesOf(const ModelSpec& spec, const LayerSpec& layer) {
  const AttentionSpec& attention = layer.attention;
  std::vector<int32_t> sizes = {spec.hidden,        layer.mlp.up.weight.rows, attention.heads,
                                attention.kv_heads, attention.head_size,      spec.vocabulary};
  const RecurrenceShape shape = layer.recurrence ? layer.recurrence->shape : RecurrenceShape();
  const std::array<int32_t, 11> extras = {shape.key_heads,
                                          shape.value_heads,
                                          shape.key_size,
                                          shape.value_size,
                                          shape.taps,
                                          attention.cache_layer.value_or(-1) + 1,
                                          attention.norms_values,
                                          layer.mlp.gelu,
                                          !spec.causal,
                                          ToBf16(spec.norm_offset),
                                          ToBf16(spec.logits_cap)};
  if (extras != decltype(extras){}) sizes.insert(sizes.end(), extras.begin(), extras.end());
  if (const auto& experts = layer.experts) {
    sizes.insert(sizes.end(), {experts->router.rows, experts->chosen,
                               experts->each[0].up.weight.rows, experts->normalises});
  }
  return sizes;
}

std::vector<float> SettingsOf(const ModelSpec& spec, const LayerSpec& layer) {
  const AttentionSpec& attention = layer.attention;
  std::vector<float> settings = attention.rope.frequencies;
  settings.insert(settings.end(),
                  {spec.norm_epsilon, attention.rope.scale, spec.embedding_multiplier,
                   attention.multiplier, spec.residual_multiplier, spec.logits_multiplier});
  return settings;
}

// The first layer stands for all that are like it.
std::vector<int> DistinctLayers(const ModelSpec& spec) {
  const std::vector<int32_t> sizes = SizesOf(spec, spec.layers[0]);
  const std::vector<float> settings = SettingsOf(spec, spec.layers[0]);
  std::vector<int> distinct = {0};
  for (int index = 1; index < std::ssize(spec.layers); ++index) {
    const LayerSpec& layer = spec.layers[index];
    if (SizesOf(spec, layer) != sizes || SettingsOf(spec, layer) != settings) {
      distinct.push_back(index);
    }
  }
  return distinct;
}

uint64_t HashArchitecture(const ModelSpec& spec) {
  std::vector<int32_t> words;
  for (const int index : DistinctLayers(spec)) {
    words.push_back(index == 0 ? static_cast<int32_t>(spec.layers.size()) : index);
    for (const int32_t size : SizesOf(spec, spec.layers[index])) words.push_back(size);
    if (index == 0) {
      for (const LayerSpec& layer : spec.layers) words.push_back(layer.attention.window);
    }
    for (const float value : SettingsOf(spec, spec.layers[index])) words.push_back(ToBf16(value));
  }
  return Hash(words);
}

absl::StatusOr<uint64_t> HashSamples(const ModelSpec& spec, const WeightSource& source) {
  constexpr int64_t kSamples = 8;
  constexpr int64_t kSampleValues = 512;
  std::array<Bf16, kSamples * kSampleValues> values;
  uint64_t sum = 0;
  // No file of format 1 is for experts, which are too many tensors to sample quickly.
  if (CountMixtureLayers(spec) > 0) return sum;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    const int64_t count = std::min(kSampleValues, tensor.size());
    const absl::Span<Bf16> samples = absl::MakeSpan(values).first(kSamples * count);
    for (int64_t sample = 0; sample < kSamples; ++sample) {
      const int64_t first = (tensor.size() - count) * sample / (kSamples - 1);
      GLYD_RETURN_IF_ERROR(source.Read(tensor, first, samples.subspan(sample * count, count)));
    }
    sum += Hash(samples, int64_t{tensor.layer} + 1);
  }
  return sum;
}

}  // namespace

FingerprintedSource::FingerprintedSource(const ModelSpec& spec, const WeightSource& source)
    : spec_(spec), source_(source) {
  int64_t rows = 0;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    first_rows_[tensor.name] = rows;
    rows += tensor.rows;
  }
  hashed_.resize(rows);
}

absl::Status FingerprintedSource::Read(const TensorInfo& tensor, int64_t first,
                                       absl::Span<Bf16> out) const {
  if (first % tensor.columns != 0 || out.size() % tensor.columns != 0) {
    return errors::Bug("a load read part of a row");
  }
  // As a power of two, they are whole blocks of a packed model.
  const int64_t piece_rows = std::bit_floor(kPieceValues / tensor.columns);
  const int64_t first_row = first_rows_.find(tensor.name)->second;
  uint64_t sum = 0;
  int64_t row = first / tensor.columns;
  for (int64_t read = row; !out.empty(); out.remove_prefix(tensor.columns), ++row) {
    if (row == read) {
      read = RoundUp(row + 1, piece_rows);
      GLYD_RETURN_IF_ERROR(source_.Read(tensor, row * tensor.columns,
                                        out.subspan(0, (read - row) * tensor.columns)));
    }
    if (std::exchange(hashed_[first_row + row], 1) != 0) continue;
    // A seed would slow the row's own hash.
    sum += Hash(std::array{Hash(out.first(tensor.columns))}, first_row + row);
  }
  sum_ += sum;
  return absl::OkStatus();
}

absl::Status FingerprintedSource::ReadFloats(const TensorInfo& tensor,
                                             absl::Span<float> out) const {
  GLYD_RETURN_IF_ERROR(source_.ReadFloats(tensor, out));
  const int64_t row = first_rows_.find(tensor.name)->second;
  if (std::exchange(hashed_[row], 1) == 0) sum_ += Hash(std::array{Hash(out)}, row);
  return absl::OkStatus();
}

absl::StatusOr<Fingerprints> FingerprintedSource::Finish(const ModelSpec& identity) const {
  if (std::find(hashed_.begin(), hashed_.end(), 0) != hashed_.end()) {
    return errors::Bug("a load left some weights unread");
  }
  const uint64_t architecture = HashArchitecture(identity);
  GLYD_ASSIGN_OR_RETURN(const uint64_t samples, HashSamples(spec_, source_));
  return Fingerprints{.whole = architecture + sum_, .sampled = architecture + samples};
}

uint64_t VocabularyFingerprint(const Tokenizer& tokenizer) {
  uint64_t sum = 0;
  for (int32_t token = 0; token < tokenizer.size(); ++token) {
    sum += Hash(tokenizer.TokenBytes(token), token);
  }
  return sum;
}

uint64_t ArithmeticFingerprint(const ModelSpec& spec, std::string_view description) {
  std::vector<float> settings;
  for (const int index : DistinctLayers(spec)) {
    for (const float value : SettingsOf(spec, spec.layers[index])) settings.push_back(value);
  }
  return Hash(settings, Hash(description));
}

}  // namespace glyd
