#include "core/cache/fingerprint.h"

#include <xxhash.h>
#if __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // the same hashes, with the widest vectors that the processor has
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/layouts/layout.h"

namespace glyd {
namespace {

// Few enough to be in the processor's cache still when they are hashed.
constexpr uint32_t kPieceValues = 1 << 17;
static_assert(kPieceValues >= kMaxWidth);

template <class Values>
uint64_t Hash(const Values& values, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(values.data(), values.size() * sizeof(values[0]), seed);
}

std::vector<float> SettingsOf(const ModelSpec& spec) {
  std::vector<float> settings = spec.rope_frequencies;
  settings.insert(settings.end(),
                  {spec.norm_epsilon, spec.rope_scale, spec.embedding_multiplier,
                   spec.attention_multiplier, spec.residual_multiplier, spec.logits_multiplier});
  return settings;
}

uint64_t HashArchitecture(const ModelSpec& spec) {
  std::vector<int32_t> words = {spec.layers,   spec.hidden,    spec.intermediate, spec.heads,
                                spec.kv_heads, spec.head_size, spec.vocabulary};
  words.insert(words.end(), spec.windows.begin(), spec.windows.end());
  for (const float setting : SettingsOf(spec)) words.push_back(ToBf16(setting));
  return Hash(words);
}

absl::StatusOr<uint64_t> HashSamples(const ModelSpec& spec, const WeightSource& source) {
  constexpr int64_t kSamples = 8;
  constexpr int64_t kSampleValues = 512;
  std::array<Bf16, kSamples * kSampleValues> values;
  uint64_t sum = 0;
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
    first_rows_[{tensor.layer, tensor.role}] = rows;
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
  const int64_t first_row = first_rows_.find({tensor.layer, tensor.role})->second;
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

absl::StatusOr<Fingerprints> FingerprintedSource::Finish() const {
  if (std::find(hashed_.begin(), hashed_.end(), 0) != hashed_.end()) {
    return errors::Bug("a load left some weights unread");
  }
  const uint64_t architecture = HashArchitecture(spec_);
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

uint64_t ArithmeticFingerprint(const ModelSpec& spec) { return Hash(SettingsOf(spec)); }

}  // namespace glyd
