#include "tests/support/random_model.h"

#include <cmath>
#include <random>

#include "kernels/base/sampling.h"

namespace glyd {
namespace {

// Bell-shaped, with a standard deviation of 1; one in 256 is far too small for its row's window.
float Bell(uint64_t key) {
  const uint64_t bits = Scramble(key);
  const auto part = [&](int shift) {
    return static_cast<float>(bits >> shift & 0xffff) / 32768 - 1;
  };
  return (part(0) + part(16) + part(32)) * (bits >> 56 == 0 ? 0x1p-24f : 1);
}

bool IsNorm(Role role) {
  using enum Role;
  return role == kFinalNorm || role == kAttentionNorm || role == kMlpNorm || role == kQueryNorm ||
         role == kKeyNorm;
}

}  // namespace

RandomModel::RandomModel(const RandomShape& shape)
    : spec_{.layers = shape.layers,
            .hidden = shape.hidden,
            .intermediate = shape.intermediate,
            .heads = shape.heads,
            .kv_heads = shape.kv_heads,
            .head_size = shape.head_size,
            .vocabulary = shape.vocabulary,
            .max_context = 4096,
            .norm_epsilon = 1e-6f,
            .qk_norm = true,
            .qkv_bias = true,
            .output_bias = true,
            .mlp_bias = true,
            .rope_scale = 1.1f,
            .embedding_multiplier = std::sqrt(static_cast<float>(shape.hidden)),
            .attention_multiplier = 1.75f / std::sqrt(static_cast<float>(shape.head_size)),
            .residual_multiplier = 0.9f,
            .logits_multiplier = 1.5f} {
  for (int layer = 0; layer < shape.layers; ++layer) {
    spec_.windows.push_back(layer % 2 == 0 ? shape.window : 0);
  }
  for (int i = 0; i < shape.head_size; i += 2) {
    spec_.rope_frequencies.push_back(static_cast<float>(std::pow(1e4, -1.0 * i / shape.head_size)));
  }
}

std::vector<int32_t> RandomModel::Tokens(int count, int seed) const {
  std::mt19937 random(seed);
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % spec_.vocabulary);
  return tokens;
}

absl::Status RandomModel::Read(const TensorInfo& tensor, int64_t first,
                               absl::Span<Bf16> out) const {
  const float mean = IsNorm(tensor.role) ? 1 : 0;
  const float spread = tensor.rows == 1 ? 0.2f : 1 / std::sqrt(static_cast<float>(tensor.columns));
  uint64_t key = Scramble((tensor.layer + 2) * 100 + static_cast<int>(tensor.role)) + first;
  for (Bf16& value : out) value = ToBf16(mean + spread * Bell(key++));
  return absl::OkStatus();
}

}  // namespace glyd
