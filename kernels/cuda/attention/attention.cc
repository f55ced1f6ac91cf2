#include "kernels/cuda/attention/attention.h"

namespace glyd::cuda {

template <int kSize>
void StepAttention(AttentionArgs);
template <int kSize>
void PreparePrompt(AttentionArgs);
template <int kSize>
void PromptAttention(AttentionArgs);
template <int kSize>
void WgmmaPromptAttention(AttentionArgs);

namespace {

// Calls `launch<kSize>()` with the smallest kernel size that holds the head.
template <class Launch>
absl::Status WithHeadSize(const HeadShape& shape, Launch launch) {
  if (shape.size <= 64) return launch.template operator()<64>();
  if (shape.size <= 128) return launch.template operator()<128>();
  return launch.template operator()<256>();
}

template <class Plan>
absl::Status LaunchPrompt(Queue& queue, const AttentionArgs& args, void (*kernel)(AttentionArgs)) {
  constexpr int kBytes = sizeof(typename Plan::Shared);
  static_assert(kBytes <= kPortableSharedBytes);
  const dim3 grid(args.shape.heads, CeilDiv(args.tokens, Plan::kQueries));
  return queue.Launch(kernel, {grid, Plan::kWarps * kLanes, kBytes}, args);
}

}  // namespace

absl::Status AttendInStep(Queue& queue, const AttentionArgs& args) {
  // One block a multiprocessor leaves room for the next product to fetch its weights.
  const int multiprocessors = queue.capabilities().multiprocessors;
  const dim3 grid((args.tokens * args.shape.teams() > multiprocessors ? 2 : 1) * multiprocessors);
  return WithHeadSize(args.shape, [&]<int kSize> {
    constexpr int kBytes = sizeof(StepShared<kSize>);
    static_assert(kBytes <= kPortableSharedBytes);
    return queue.Launch(StepAttention<kSize>, {grid, kStepWarps<kSize> * kLanes, kBytes}, args);
  });
}

absl::Status AttendInPrompt(Queue& queue, const AttentionArgs& args) {
  return WithHeadSize(args.shape, [&]<int kSize> {
    GLYD_RETURN_IF_ERROR(
        queue.Launch(PreparePrompt<kSize>, {dim3(args.tokens), kPrepareWarps * kLanes}, args));
    if constexpr (kSize <= 128) {
      if (queue.capabilities().wgmma) {
        return LaunchPrompt<PromptPlan<kSize, true>>(queue, args, WgmmaPromptAttention<kSize>);
      }
    }
    return LaunchPrompt<PromptPlan<kSize, false>>(queue, args, PromptAttention<kSize>);
  });
}

}  // namespace glyd::cuda
