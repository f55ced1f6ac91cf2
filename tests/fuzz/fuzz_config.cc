// The input is a config.json. Whatever is accepted must be within the kernels' limits.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/checkpoint/generation_config.h"
#include "core/families/config.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

bool Within(int64_t value, int limit) { return value >= 1 && value <= limit; }

bool AreFinite(const std::vector<float>& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](float x) { return std::isfinite(x); });
}

bool IsUsable(const RecurrenceShape& shape) {
  return Within(shape.key_heads, shape.value_heads) && shape.value_heads % shape.key_heads == 0 &&
         Within(shape.key_size, kMaxHeadSize) && Within(shape.value_size, kMaxHeadSize) &&
         Within(shape.taps, kMaxTaps) && Within(shape.values(), kMaxWidth);
}

bool IsUsable(const LayerSpec& layer) {
  if (layer.experts && (layer.experts->each.size() > kMaxExperts ||
                        !Within(layer.experts->chosen, layer.experts->router.rows))) {
    return false;
  }
  const MlpSpec& mlp = layer.experts ? layer.experts->each[0] : layer.mlp;
  if (layer.recurrence) return IsUsable(layer.recurrence->shape);
  const AttentionSpec& attention = layer.attention;
  return Within(mlp.up.weight.rows, kMaxWidth) && Within(attention.head_size, kMaxHeadSize) &&
         Within(int64_t{attention.heads} * attention.head_size, kMaxWidth) &&
         Within(attention.kv_heads, attention.heads) && attention.heads % attention.kv_heads == 0 &&
         attention.head_size % 2 == 0 && attention.window >= 0 &&
         std::ssize(attention.rope.frequencies) * 2 <= attention.head_size &&
         AreFinite(attention.rope.frequencies) &&
         AreFinite({attention.rope.scale, attention.multiplier});
}

bool IsUsable(const ModelSpec& spec) {
  return Within(std::ssize(spec.layers), kMaxLayers) && Within(spec.hidden, kMaxWidth) &&
         Within(spec.vocabulary, kMaxVocabulary) && Within(spec.max_context, kMaxContext) &&
         AreFinite({spec.norm_epsilon, spec.embedding_multiplier, spec.residual_multiplier,
                    spec.logits_multiplier}) &&
         std::all_of(spec.layers.begin(), spec.layers.end(),
                     [](const LayerSpec& layer) { return IsUsable(layer); });
}

bool IsUsable(const GenerationDefaults& defaults) {
  return defaults.temperature >= 0 && std::isfinite(defaults.temperature) && defaults.top_k >= 0 &&
         defaults.top_p <= 1 && defaults.min_p <= 1 && defaults.repetition_penalty > 0;
}

void Fuzz(std::string_view input) {
  static const ScratchFolder folder;
  const std::filesystem::path file = folder.Write("config.json", input);
  const absl::StatusOr<ModelSpec> spec = ReadModelSpec(file);
  if (spec.ok() && !IsUsable(*spec)) std::abort();
  const absl::StatusOr<GenerationDefaults> defaults = ReadGenerationDefaults(folder.path());
  if (defaults.ok() && !IsUsable(*defaults)) std::abort();
  std::filesystem::remove(file);
}

}  // namespace
}  // namespace glyd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  glyd::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
