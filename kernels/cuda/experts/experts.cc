#include "kernels/cuda/experts/experts.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cuda/packing/matrix.h"
#include "kernels/cuda/products/narrow_kernels.h"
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

int Knob(const char* name, int usual) {
  const char* value = getenv(name);
  return value ? atoi(value) : usual;
}

// A product for a few tokens that starts early must find half of every multiprocessor taken, or two
// of its blocks would share one while another had none. So a small kernel ahead of it adds rows of
// idle blocks to its grid, and takes that half.
LaunchShape TakingHalf(const Queue& queue, int tokens, LaunchShape shape, unsigned dim3::*grown) {
  constexpr int kStaticSharedBytes = 1024;
  const Capabilities& can = queue.capabilities();
  const int others = static_cast<int>(shape.grid.x * shape.grid.y / (shape.grid.*grown));
  if (!can.dependent_launch || tokens > kMaxNarrowTokens || !Knob("X_HALF", 1)) return shape;
  shape.grid.*grown = std::max<unsigned>(shape.grid.*grown, CeilDiv(can.multiprocessors, others));
  shape.shared_bytes = can.step_shared_bytes - kStaticSharedBytes;
  return shape;
}

// Each lane weighs up to kEach experts.
template <int kEach>
absl::Status LaunchRouting(Queue& queue, const RouteArgs& args) {
  const int tokens = args.shape.tokens;
  const LaunchShape one{dim3(1), kRouteThreads, args.shape.experts * int{sizeof(int)}};
  if (tokens <= kRouteWarps) {
    return queue.Launch(ChooseAndGroup<kEach>, TakingHalf(queue, tokens, one, &dim3::x), args);
  }
  GLYD_RETURN_IF_ERROR(
      queue.Launch(ChooseExperts<kEach>, {dim3(CeilDiv(tokens, kRouteWarps)), kRouteThreads}, args));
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
  const int blocks = can.multiprocessors * (tokens >= Knob("X_TWO", 9) && can.dependent_launch ? 2 : 1);
  return queue.Launch(NarrowExperts<kLayout>,
                      {dim3(blocks), kNarrowWarps * kLanes, can.step_shared_bytes}, args);
}

template <Layout kLayout>
absl::Status LaunchWide(Queue& queue, ExpertProductArgs args) {
  static_assert(MmaPlan::Stages(kLayout, kWideGroup) >= 2);
  const Capabilities& can = queue.capabilities();
  args.shared_bytes = can.wgmma ? can.step_shared_bytes : MmaPlan::kSharedBytes;
  const dim3 grid(CeilDiv(args.matrix.shape.strips(), kWideStrips), args.most_groups);
  return queue.Launch(can.wgmma ? WgmmaExperts<kLayout> : MmaExperts<kLayout>,
                      {grid, kWideThreads, args.shared_bytes}, args);
}

}  // namespace

int GroupSizeFor(const MixShape& shape) {
  // In the narrow kernel each warp fetches its own input, which costs little only for small groups.
  const int kMostNarrowMean = Knob("X_MEAN", 4);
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
                            .groups = mlps.routing.groups,
                            .most_groups = mlps.shape.MostGroups(mlps.group_size),
                            .members = mlps.routing.members,
                            .input = mlps.input,
                            .choices_per_input = mlps.shape.chosen,
                            .scales = mlps.routing.scales,
                            .epilogue = mlps.gate};
  gate_up.knob = Knob("X_KNOB", 1) | Knob("X_AHEAD", 0) << 4 | (Knob("X_TABLE", 1) ? mlps.shape.experts : 0) << 8;
  gate_up.epilogue.rows = gate_up.matrix.shape.rows;
  ExpertProductArgs down = gate_up;
  down.matrix = mlps.format.down;
  down.input = mlps.gate.next;
  down.choices_per_input = 1;
  down.scales = nullptr;
  down.epilogue = {
      .rows = down.matrix.shape.rows, .multiplier = mlps.multiplier, .values = mlps.results};
  down.starts_early = queue.capabilities().dependent_launch;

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
  const int blocks = norms ? 1 : CeilDiv(args.epilogue.rows, 4 * kSumThreads);
  const LaunchShape shape{dim3(blocks, tokens), norms ? kNormedSumThreads : kSumThreads};
  return queue.Launch(norms ? SumExperts<true> : SumExperts<false>,
                      TakingHalf(queue, tokens, shape, &dim3::y), args);
}

}  // namespace glyd::cuda
