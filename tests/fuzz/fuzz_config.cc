// The input is a config.json. Whatever is accepted must be within the kernels' limits.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/checkpoint/generation_config.h"
#include "core/families/config.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

bool IsUsable(const ModelSpec& spec) {
  const auto within = [](int64_t value, int limit) { return value >= 1 && value <= limit; };
  std::vector<float> numbers = spec.rope_frequencies;
  numbers.insert(numbers.end(),
                 {spec.norm_epsilon, spec.rope_scale, spec.embedding_multiplier,
                  spec.attention_multiplier, spec.residual_multiplier, spec.logits_multiplier});
  return within(spec.layers, kMaxLayers) && within(spec.hidden, kMaxWidth) &&
         within(spec.intermediate, kMaxWidth) && within(spec.head_size, kMaxHeadSize) &&
         within(int64_t{spec.heads} * spec.head_size, kMaxWidth) &&
         within(spec.vocabulary, kMaxVocabulary) && within(spec.max_context, kMaxContext) &&
         within(spec.kv_heads, spec.heads) && spec.heads % spec.kv_heads == 0 &&
         std::ssize(spec.windows) == spec.layers &&
         std::ssize(spec.rope_frequencies) * 2 == spec.head_size &&
         std::all_of(numbers.begin(), numbers.end(), [](float x) { return std::isfinite(x); });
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
