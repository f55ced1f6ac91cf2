#include "kernels/cuda/recurrent/recurrence.h"

#include <algorithm>
#include <utility>

#include "kernels/cuda/products/product.h"

namespace glyd::cuda {

template <RecurrenceForm>
void AdvanceStates(RecurrenceArgs);
template <int kSize>
void GateResults(RecurrenceArgs);

namespace {

using enum RecurrenceForm;

template <RecurrenceForm kForm>
bool Suits(const RecurrenceShape& shape) {
  using Plan = RecurrencePlan<kForm>;
  return shape.key_size <= Plan::kKeySize && shape.taps <= Plan::kTaps &&
         (!Plan::kWhole || shape.value_size <= Plan::kColumns);
}

template <RecurrenceForm kForm>
LaunchShape BlockForEachJob(const RecurrenceArgs& args) {
  using Plan = RecurrencePlan<kForm>;
  constexpr int kBytes = Plan::kTeams * sizeof(typename Plan::Stage);
  static_assert(kBytes <= (Plan::kWhole ? kLeastStepSharedBytes : kPortableSharedBytes));
  const int parts = CeilDiv(args.shape.value_size, Plan::kColumns);
  return {dim3(args.most_runs * args.shape.value_heads * parts), Plan::kThreads, kBytes};
}

template <RecurrenceForm kForm>
absl::Status LaunchInParts(Queue& queue, const RecurrenceArgs& args) {
  LaunchShape shape = BlockForEachJob<kForm>(args);
  const Capabilities& can = queue.capabilities();
  if (can.dependent_launch && std::cmp_less_equal(shape.grid.x, can.multiprocessors)) {
    // Over half a multiprocessor's. Otherwise those that the product ahead leaves first would get
    // two blocks, and the others none.
    shape.shared_bytes = std::max(shape.shared_bytes, can.step_shared_bytes + 1024);
  }
  GLYD_RETURN_IF_ERROR(queue.Launch(AdvanceStates<kForm>, shape, args));
  const dim3 grid(CeilDiv(args.shape.value_heads, kGateWarps), args.tokens);
  return queue.Launch(args.shape.value_size <= kUsualValueSize ? GateResults<kUsualValueSize>
                                                               : GateResults<kMostValueSize>,
                      {grid, kGateWarps * kLanes}, args);
}

}  // namespace

absl::Status RecurInStep(Queue& queue, const RecurrenceArgs& args) {
  if (!Suits<kWholeHeads>(args.shape)) return RecurInPrompt(queue, args);
  const LaunchShape shape =
      LoopBetweenProducts(BlockForEachJob<kWholeHeads>(args), args.tokens, queue.capabilities());
  return queue.Launch(AdvanceStates<kWholeHeads>, shape, args);
}

absl::Status RecurInPrompt(Queue& queue, const RecurrenceArgs& args) {
  return Suits<kSplitHeads>(args.shape) ? LaunchInParts<kSplitHeads>(queue, args)
                                        : LaunchInParts<kAnyShape>(queue, args);
}

}  // namespace glyd::cuda
