#include "graphs/cuda/expert_weights.h"

#include <algorithm>

namespace glyd::cuda {
namespace {

// How many experts are packed together. One alone would not fill a large card.
int BatchOf(const MixExperts& mix, const ExpertFormat& format) {
  constexpr size_t kBatchValues = 24 << 20;
  return static_cast<int>(std::clamp<size_t>(kBatchValues / StagedValues(format), 1, mix.experts));
}

}  // namespace

ExpertFormat FormatOf(const Step& step, const MixExperts& mix, const ExecutorOptions& options) {
  return {step.matrices[mix.first_matrix].shape, step.matrices[mix.first_matrix + 1].shape,
          options.layout};
}

size_t ExpertLoadingBytes(const Step& step, const ExecutorOptions& options) {
  size_t most = 0;
  for (const MixExperts& mix : step.All<MixExperts>()) {
    const ExpertFormat format = FormatOf(step, mix, options);
    const size_t scratch = format.layout() == Layout::kBf16 ? 0 : format.BlockBytes(0);
    most = std::max(most, BatchOf(mix, format) * (StagedValues(format) * sizeof(Bf16) + scratch));
  }
  return most;
}

void ExpertWeights::Plan(const Step& step, const ExecutorOptions& options) {
  for (const MixExperts& mix : step.All<MixExperts>()) {
    layers_.emplace(mix.first_matrix, Layer{mix, ExpertBlocks(FormatOf(step, mix, options))});
  }
}

bool ExpertWeights::Has(WeightsId matrix) const {
  const auto after = layers_.upper_bound(matrix);
  if (after == layers_.begin()) return false;
  const MixExperts& mix = std::prev(after)->second.mix;
  return matrix < mix.first_matrix + 2 * mix.experts;
}

absl::StatusOr<Bf16*> ExpertWeights::Stage(Device& device, WeightsId matrix, const Slab& slab) {
  if (staged_ == nullptr) {
    const Layer& layer = LayerOf(matrix);
    const ExpertFormat& format = layer.blocks.format();
    GLYD_RETURN_IF_ERROR(
        device.Allocate(staged_, BatchOf(layer.mix, format) * StagedValues(format)));
  }
  Bf16* const place = staged_.get() + staged_values_;
  staged_values_ += slab.values();
  return place;
}

absl::Status ExpertWeights::Pack(Device& device, WeightsId matrix) {
  auto& [mix, blocks] = LayerOf(matrix);
  const int left = mix.experts - static_cast<int>(blocks.blocks().size());
  const int count = std::min(BatchOf(mix, blocks.format()), left);
  if (staged_values_ < count * StagedValues(blocks.format())) return absl::OkStatus();
  staged_values_ = 0;
  GLYD_RETURN_IF_ERROR(blocks.Append(device, staged_.get(), count));
  if (count < left) return absl::OkStatus();
  staged_.reset();
  GLYD_RETURN_IF_ERROR(blocks.Finish(device));
  return layer_loaded_ ? layer_loaded_(mix, blocks) : absl::OkStatus();
}

void ExpertWeights::AddFacts(Layout wanted, ExecutorFacts& facts) const {
  for (const auto& [first_matrix, layer] : layers_) {
    facts.patches += static_cast<int64_t>(layer.blocks.patches());
    if (layer.blocks.format().layout() != wanted) facts.plain_matrices += 2 * layer.mix.experts;
  }
}

}  // namespace glyd::cuda
