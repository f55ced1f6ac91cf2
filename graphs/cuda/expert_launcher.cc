#include "graphs/cuda/expert_launcher.h"

#include "kernels/cuda/experts/experts.h"

namespace glyd::cuda {

static_assert(kMaxExperts <= kMostExperts && kMaxChosenExperts <= kLanes &&
              kMaxChunk * kMaxChosenExperts <= kMostChoices);

bool AddsToResidual(absl::Span<const Operation> layer, size_t index) {
  if (!std::holds_alternative<MixExperts>(layer[index])) return false;
  const auto& next = std::get<AddNormed>(layer[index + 1]);
  return next.norm == kNone && next.scale == kNone;
}

absl::Status ExpertLauncher::Launch(Queue& queue, const MixExperts& mix, const Row* rows,
                                    int tokens, const Epilogue& epilogue) const {
  const MixShape shape{tokens, mix.experts, mix.chosen};
  const TokenRows<float>& scores = workspace_.floats[mix.scores];
  const ExpertBlocks& blocks = weights_.experts().blocks(mix);
  ExpertMlps mlps{.shape = shape,
                  .group_size = GroupSizeFor(shape),
                  .routing = workspace_.routing,
                  .format = blocks.format(),
                  .blocks = blocks.table(),
                  .input = workspace_.normed,
                  .gate = {.kind = Epilogue::kGate,
                           .gelu = mix.activation == Activation::kGeluGate,
                           .next = workspace_.rounded[mix.gated]},
                  .multiplier = mix.multiplier,
                  .results = workspace_.floats[mix.results]};
  mlps.routing.reads = reads_;
  GLYD_RETURN_IF_ERROR(Route(
      queue, {.shape = shape,
              .rows = rows,
              .scores = scores,
              .normalises = mix.normalises,
              .norm = {workspace_.squares, static_cast<float>(step_.hidden()), step_.norm_epsilon},
              .group_size = mlps.group_size,
              .routing = mlps.routing}));
  if (fetch_) {
    GLYD_ASSIGN_OR_RETURN(mlps.blocks, fetch_(queue, mix, mlps.routing));
    mlps.resident = false;
  }
  GLYD_RETURN_IF_ERROR(MultiplyExperts(queue, mlps));

  ExpertSumArgs sum{.shape = shape,
                    .choices = mlps.routing.choices,
                    .results = mlps.results,
                    .expert_scales = weights_.vector(mix.scales),
                    .output_norm = weights_.vector(mix.output_norm),
                    .dense_norm = weights_.vector(mix.dense_norm),
                    .epsilon = step_.norm_epsilon,
                    .epilogue = epilogue};
  sum.epilogue.rows = step_.hidden();
  if (mix.has_dense) sum.dense = workspace_.floats[mix.output];
  if (step_.buffers[mix.scores].width > mix.experts) {
    sum.dense_gate = {scores.data + mix.experts, scores.stride};
  }
  return AddUpExperts(queue, sum);
}

}  // namespace glyd::cuda
