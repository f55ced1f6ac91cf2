#include "kernels/cuda/attention/attention.h"

#include <algorithm>
#include <bit>

#include "kernels/cuda/products/narrow_kernels.h"
#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

void FindNormScales(AttentionArgs);
template <int kSize>
void AddToCache(AttentionArgs);
template <int kSize, int kPages>
void StepAttention(StepArgs);
template <int kSize>
void DraftAttention(AttentionArgs);
void JoinSplits(StepArgs);
template <int kSize>
void PromptAttention(PromptArgs);
template <int kSize>
void WgmmaPromptAttention(PromptArgs);
template <int kSize>
void WgmmaBandAttention(PromptArgs);

namespace {

// With more small jobs than this for each multiprocessor, some wait for others to end.
constexpr int kQueuedJobs = 4;

// The smallest kernel size that holds the layer's heads and has its form.
int KernelSize(const AttentionArgs& args) {
  const bool is_plain =
      !args.stored && !args.values_are_keys && !args.norms_values && args.gates.data == nullptr;
  static_assert(!kHasEveryForm<128> && kHasEveryForm<256>);
  return std::max<int>(std::bit_ceil<unsigned>(args.shape.size), is_plain ? 64 : 256);
}

// Calls `launch<KernelSize(args)>()`.
template <class Launch>
absl::Status WithHeadSize(const AttentionArgs& args, Launch launch) {
  const int size = KernelSize(args);
  if (size == 64) return launch.template operator()<64>();
  if (size == 128) return launch.template operator()<128>();
  if (size == 256) return launch.template operator()<256>();
  return launch.template operator()<512>();
}

template <class Shared>
constexpr int PortableBytes() {
  static_assert(sizeof(Shared) <= kPortableSharedBytes);
  return sizeof(Shared);
}

absl::Status LaunchNormScales(Queue& queue, const AttentionArgs& args) {
  if (args.norm_scales.data == nullptr) return absl::OkStatus();
  return queue.Launch(FindNormScales, {dim3(args.tokens, args.stored ? 1 : 2), kNormScaleThreads},
                      args);
}

template <int kSize>
absl::Status LaunchAddToCache(Queue& queue, const AttentionArgs& args) {
  if (args.stored) return absl::OkStatus();
  const int batches = 2 * args.tokens * CeilDiv(args.shape.kv_heads, kAddBatch);
  const dim3 grid(CeilDiv(batches * kHeadLanes<kSize>, kAddThreads));
  return queue.Launch(AddToCache<kSize>, {grid, kAddThreads}, args);
}

// In a step whose jobs have up to `queries` each, if no window spares any.
int CountJobs(absl::Span<const Row> rows, const HeadShape& shape, int queries) {
  int jobs = 0;
  for (size_t first = 0, last = 0; last < rows.size(); ++last) {
    if (last + 1 < rows.size() && rows[last + 1].slot == rows[last].slot) continue;
    const int teams = CeilDiv(static_cast<int>(last + 1 - first) * shape.group, queries);
    jobs += teams * shape.kv_heads * (rows[last].position / kSplitPositions + 1);
    first = last + 1;
  }
  return jobs;
}

// The most small jobs of a step whose rows are of different slots.
int CountTeams(const AttentionArgs& args) {
  return args.tokens * args.shape.kv_heads * CeilDiv(args.shape.group, kStepQueries);
}

// It leaves one block on each multiprocessor. That reads large heads as fast as memory allows, but
// for small ones there must be a block for every job.
bool CanHoldPlaces(const AttentionArgs& args, StepForm form, const Capabilities& can) {
  if (!can.dependent_launch || args.tokens > kMaxNarrowTokens) return false;
  const int most_splits = can.multiprocessors / CountTeams(args);
  if (form == StepForm::kShort) return most_splits > 0;
  if (form == StepForm::kDrafts || args.tokens * args.shape.heads > can.multiprocessors)
    return false;
  if (KernelSize(args) > 128) return can.step_shared_bytes >= kPortableSharedBytes;
  return args.window > 0 && args.window / kSplitPositions + 2 <= most_splits;
}

// A few blocks end soonest with many pages on their way at once. Many blocks hide each other's
// waits, so they are small.
template <int kSize, int kPages = kSize <= 128 ? 3 : 1>
absl::Status LaunchStep(Queue& queue, const StepArgs& args, StepForm form) {
  constexpr int kBytes = sizeof(StepShared<kSize, kPages>);
  const Capabilities& can = queue.capabilities();
  const int teams = CountTeams(args.attention);
  if constexpr (kPages > 1) {
    if (teams > can.multiprocessors) return LaunchStep<kSize, 1>(queue, args, form);
    constexpr int kFewerPages = kBytes > kPortableSharedBytes ? 2 : 1;
    if (kBytes > can.step_shared_bytes) return LaunchStep<kSize, kFewerPages>(queue, args, form);
  }
  if (args.holds_places) {
    return queue.Launch(
        StepAttention<kSize, kPages>,
        {dim3(can.multiprocessors), kStepThreads, std::max(kBytes, can.step_shared_bytes)}, args);
  }
  const int room = (kSize * kPages <= 128 ? 4 : 2) * can.multiprocessors;
  const dim3 grid(form == StepForm::kShort && !StepShared<kSize, kPages>::kMaySlice
                      ? std::min(teams, room)
                      : room);
  return queue.Launch(StepAttention<kSize, kPages>, {grid, kStepThreads, kBytes}, args);
}

template <int kSize>
absl::Status LaunchDrafts(Queue& queue, const AttentionArgs& args) {
  using Plan = MmaTilePlan<kSize>;
  GLYD_RETURN_IF_ERROR(LaunchAddToCache<kSize>(queue, args));
  const dim3 grid(2 * queue.capabilities().multiprocessors);
  return queue.Launch(DraftAttention<kSize>,
                      {grid, Plan::kThreads, PortableBytes<typename Plan::SharedWithJobs>()}, args);
}

// Cuts the runs into tiles, and returns the grid. The runs with the most to read go first.
template <int kSize>
dim3 PlanTiles(PromptArgs& prompt, absl::Span<const TokenRun> runs, int tile_queries) {
  const HeadShape& shape = prompt.attention.shape;
  std::ranges::partial_sort_copy(runs, prompt.runs, [](const TokenRun& a, const TokenRun& b) {
    return a.position + a.tokens > b.position + b.tokens;
  });
  prompt.tile_queries = tile_queries;
  for (size_t i = 0; i < runs.size(); ++i) {
    prompt.first_tiles[i + 1] =
        prompt.first_tiles[i] + CeilDiv(prompt.runs[i].tokens * shape.group, tile_queries);
  }
  return dim3(shape.kv_heads * kSlices<kSize>, prompt.first_tiles[runs.size()]);
}

// Larger tiles share more of their reading, so they are as large as leaves no multiprocessor idle.
template <int kSize, class Plan>
absl::Status LaunchWgmmaTiles(Queue& queue, void (*kernel)(PromptArgs), PromptArgs& prompt,
                              absl::Span<const TokenRun> runs) {
  const unsigned multiprocessors = queue.capabilities().multiprocessors;
  int teams = 0;
  dim3 grid;
  do {
    grid = PlanTiles<kSize>(prompt, runs, ++teams * kTeamQueries);
  } while (teams < Plan::kMostTeams && grid.x * grid.y > multiprocessors);
  // A last wave that is not full would leave multiprocessors idle. At the start, others fill it.
  if (grid.x * grid.y > multiprocessors) {
    prompt.early_tiles = static_cast<int>(grid.x * grid.y % multiprocessors / grid.x);
  }
  return queue.Launch(kernel, {grid, ThreadsWithTeams(teams), Plan::SharedBytes(teams)}, prompt);
}

}  // namespace

StepForm ChooseStepForm(absl::Span<const Row> rows, const HeadShape& shape,
                        const Capabilities& can) {
  if (CountSplits(rows) == rows.size()) return StepForm::kShort;
  // A job of draft tokens takes longer, and needs one more kernel. That pays only where the small
  // jobs would queue up to read the same pages.
  const int small_jobs = CountJobs(rows, shape, kStepQueries);
  const int large_jobs = CountJobs(rows, shape, kTileQueries) * CeilDiv(shape.size, kMostSliceSize);
  return small_jobs > kQueuedJobs * can.multiprocessors && 2 * small_jobs >= 3 * large_jobs
             ? StepForm::kDrafts
             : StepForm::kLong;
}

StepForm FormOfLayer(StepForm form, const AttentionArgs& args, const Capabilities& can) {
  if (form != StepForm::kDrafts || args.window == 0) return form;
  const int teams = CeilDiv(args.tokens * args.shape.group, kStepQueries) * args.shape.kv_heads;
  const int splits = args.window / kSplitPositions + 1;
  return int64_t{teams} * splits > int64_t{kQueuedJobs} * can.multiprocessors ? form
                                                                              : StepForm::kLong;
}

size_t CountSplits(absl::Span<const Row> rows) {
  size_t splits = 0;
  for (const Row& row : rows) splits += row.position / kSplitPositions + 1;
  return splits;
}

absl::Status AttendInStep(Queue& queue, const AttentionArgs& args, StepForm form) {
  const HeadShape& shape = args.shape;
  const Capabilities& can = queue.capabilities();
  const StepArgs step{args, can.multiprocessors, CanHoldPlaces(args, form, can)};
  GLYD_RETURN_IF_ERROR(LaunchNormScales(queue, args));
  GLYD_RETURN_IF_ERROR(WithHeadSize(args, [&]<int kSize> {
    return form == StepForm::kDrafts ? LaunchDrafts<kSize>(queue, args)
                                     : LaunchStep<kSize>(queue, step, form);
  }));
  if (form == StepForm::kShort) return absl::OkStatus();
  const LaunchShape join{dim3(shape.heads * args.tokens), RoundUp(shape.size / 2, kLanes)};
  return queue.Launch(JoinSplits,
                      step.holds_places ? BetweenProducts(join, args.tokens, can) : join, step);
}

absl::Status AttendInPrompt(Queue& queue, const AttentionArgs& args,
                            absl::Span<const TokenRun> runs) {
  GLYD_RETURN_IF_ERROR(StoreKeysAndValues(queue, args));
  PromptArgs prompt{args};
  return WithHeadSize(args, [&]<int kSize> {
    if (queue.capabilities().wgmma) {
      if constexpr (kSize <= 128) {
        return LaunchWgmmaTiles<kSize, WgmmaTilePlan<kSize>>(queue, WgmmaPromptAttention<kSize>,
                                                             prompt, runs);
      } else {
        return LaunchWgmmaTiles<kSize, WgmmaBandPlan<kSize>>(queue, WgmmaBandAttention<kSize>,
                                                             prompt, runs);
      }
    }
    using Plan = MmaTilePlan<kSize>;
    const dim3 grid = PlanTiles<kSize>(prompt, runs, kTileQueries);
    return queue.Launch(PromptAttention<kSize>,
                        {grid, Plan::kThreads, PortableBytes<typename Plan::Shared>()}, prompt);
  });
}

absl::Status StoreKeysAndValues(Queue& queue, const AttentionArgs& args) {
  GLYD_RETURN_IF_ERROR(LaunchNormScales(queue, args));
  return WithHeadSize(args, [&]<int kSize> { return LaunchAddToCache<kSize>(queue, args); });
}

}  // namespace glyd::cuda
