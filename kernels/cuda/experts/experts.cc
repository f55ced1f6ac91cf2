#include "kernels/cuda/experts/experts.h"

#include "kernels/cuda/packing/matrix.h"
#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product.h"
#include "kernels/cuda/products/wide_kernels.h"

namespace glyd::cuda {

template <int kEach>
void ChooseAndGroup(RouteArgs);
template <int kEach>
void ChooseExperts(RouteArgs);
void GroupChoices(RouteArgs);
template <Layout>
void NarrowExperts(ExpertProductArgs);
template <Layout>
void MmaExperts(ExpertProductArgs);
template <Layout>
void WgmmaExperts(ExpertProductArgs);
template <bool kNorms>
void SumExperts(ExpertSumArgs);

namespace {

// Each lane weighs up to kEach experts.
template <int kEach>
absl::Status LaunchRouting(Queue& queue, const RouteArgs& args) {
  const int tokens = args.shape.tokens;
  const LaunchShape one{dim3(1), kRouteThreads, args.shape.experts * int{sizeof(int)}};
  if (tokens <= kRouteWarps) {
    return queue.Launch(ChooseAndGroup<kEach>, BetweenProducts(one, tokens, queue.capabilities()),
                        args);
  }
  GLYD_RETURN_IF_ERROR(queue.Launch(ChooseExperts<kEach>,
                                    {dim3(CeilDiv(tokens, kRouteWarps)), kRouteThreads}, args));
  return queue.Launch(GroupChoices, one, args);
}

template <Layout kLayout>
absl::Status LaunchNarrow(Queue& queue, ExpertProductArgs args, int tokens) {
  static_assert(kNarrowGroup == kMaxNarrowTokens);
  static_assert(kNarrowWarps * NarrowPlan<kLayout>{kNarrowGroup, 1}.ring_bytes() <=
                kLeastStepSharedBytes);
  const Capabilities& can = queue.capabilities();
  // Each warp's ring starts on a multiple of 128 bytes.
  args.shared_bytes = can.step_shared_bytes / (kNarrowWarps * 128) * (kNarrowWarps * 128);
  // The second half of a multiprocessor is worth more to a larger batch than to the next kernel.
  const int blocks =
      can.multiprocessors * (tokens > kMaxNarrowTokens && can.dependent_launch ? 2 : 1);
  return queue.Launch(NarrowExperts<kLayout>,
                      {dim3(blocks), kNarrowWarps * kLanes, can.step_shared_bytes}, args);
}

template <Layout kLayout>
absl::Status LaunchWide(Queue& queue, ExpertProductArgs args) {
  static_assert(MmaPlan::Stages(kLayout, kWideGroup) >= 2);
  const Capabilities& can = queue.capabilities();
  args.shared_bytes = can.wgmma ? can.step_shared_bytes : MmaPlan::kSharedBytes;
  if (can.dependent_launch) args.early_blocks = can.multiprocessors * (can.wgmma ? 2 : 1);
  const dim3 grid(CeilDiv(args.matrix.shape.strips(), kWideStrips), args.most_groups);
  return queue.Launch(can.wgmma ? WgmmaExperts<kLayout> : MmaExperts<kLayout>,
                      {grid, kWideThreads, args.shared_bytes}, args);
}

}  // namespace

int GroupSizeFor(const MixShape& shape) {
  // In the narrow kernel each warp fetches its own input, which costs little only for small groups.
  constexpr int kMostNarrowMean = 2;
  const bool few =
      shape.tokens <= kNarrowGroup || shape.choices() <= kMostNarrowMean * shape.experts;
  return few ? kNarrowGroup : kWideGroup;
}

absl::Status Route(Queue& queue, const RouteArgs& args) {
  if (args.shape.experts <= 4 * kLanes) return LaunchRouting<4>(queue, args);
  if (args.shape.experts <= 8 * kLanes) return LaunchRouting<8>(queue, args);
  return LaunchRouting<kMostExperts / kLanes>(queue, args);
}

absl::Status MultiplyExperts(Queue& queue, const ExpertMlps& mlps) {
  ExpertProductArgs gate_up{.matrix = mlps.format.gate_up,
                            .blocks = mlps.blocks,
                            .experts = mlps.shape.experts,
                            .groups = mlps.routing.groups,
                            .most_groups = mlps.shape.MostGroups(mlps.group_size),
                            .members = mlps.routing.members,
                            .input = mlps.input,
                            .choices_per_input = mlps.shape.chosen,
                            .scales = mlps.routing.scales,
                            .epilogue = mlps.gate,
                            .guesses = mlps.resident};
  gate_up.epilogue.rows = gate_up.matrix.shape.rows;
  ExpertProductArgs down = gate_up;
  down.matrix = mlps.format.down;
  down.input = mlps.gate.next;
  down.choices_per_input = 1;
  down.scales = nullptr;
  down.epilogue = {
      .rows = down.matrix.shape.rows, .multiplier = mlps.multiplier, .values = mlps.results};
  down.starts_early = queue.capabilities().dependent_launch;
  down.guesses = false;

  return WithLayout(mlps.format.layout(), [&]<Layout kLayout> {
    for (const ExpertProductArgs& args : {gate_up, down}) {
      GLYD_RETURN_IF_ERROR(mlps.group_size == kNarrowGroup
                               ? LaunchNarrow<kLayout>(queue, args, mlps.shape.tokens)
                               : LaunchWide<kLayout>(queue, args));
    }
    return absl::OkStatus();
  });
}

absl::Status AddUpExperts(Queue& queue, const ExpertSumArgs& args) {
  const int tokens = args.shape.tokens;
  const bool norms = args.output_norm != nullptr || args.dense_norm != nullptr;
  const int blocks = tokens * SumBlocksPerToken(args.epilogue.rows, norms);
  const LaunchShape shape{dim3(blocks), norms ? kNormedSumThreads : kSumThreads};
  return queue.Launch(norms ? SumExperts<true> : SumExperts<false>,
                      BetweenProducts(shape, tokens, queue.capabilities()), args);
}

}  // namespace glyd::cuda
