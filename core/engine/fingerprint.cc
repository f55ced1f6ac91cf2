#include "core/engine/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <vector>

namespace glyd {
namespace {

constexpr int64_t kSamples = 8;
constexpr int64_t kSampleValues = 512;

}  // namespace

absl::StatusOr<uint64_t> Fingerprint(const ModelSpec& spec, const WeightSource& source) {
  std::vector<int32_t> words = {spec.layers,   spec.hidden,    spec.intermediate, spec.heads,
                                spec.kv_heads, spec.head_size, spec.vocabulary};
  words.insert(words.end(), spec.windows.begin(), spec.windows.end());
  // Rounded, because the last bits of a frequency depend on the machine's maths library.
  for (const float frequency : spec.rope_frequencies) words.push_back(ToBf16(frequency));
  for (const float value :
       {spec.norm_epsilon, spec.rope_scale, spec.embedding_multiplier, spec.attention_multiplier,
        spec.residual_multiplier, spec.logits_multiplier}) {
    words.push_back(ToBf16(value));
  }
  uint64_t fingerprint = XXH3_64bits(words.data(), words.size() * sizeof(int32_t));

  // A sum, so that the order of the tensors does not matter.
  std::array<Bf16, kSamples * kSampleValues> values;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    const int64_t count = std::min(kSampleValues, tensor.size());
    for (int64_t sample = 0; sample < kSamples; ++sample) {
      const int64_t first = (tensor.size() - count) * sample / (kSamples - 1);
      GLYD_RETURN_IF_ERROR(
          source.Read(tensor, first, absl::MakeSpan(values).subspan(sample * count, count)));
    }
    fingerprint += XXH3_64bits_withSeed(values.data(), kSamples * count * sizeof(Bf16),
                                        int64_t{tensor.layer} + 1);
  }
  return fingerprint;
}

}  // namespace glyd
