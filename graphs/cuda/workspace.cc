#include "graphs/cuda/workspace.h"

#include <algorithm>

#include "graphs/executor.h"
#include "kernels/cuda/experts/experts.h"

namespace glyd::cuda {
namespace {

// Enough for eight rows at the longest, such as a token and the draft tokens after it, beside a
// full batch of short ones.
size_t FirstSplits(int context) { return kMaxRows + 8 * CeilDiv(context, kSplitPositions); }

// By BufferId.
std::vector<bool> FeedsMixer(const Step& step) {
  std::vector<bool> feeds(step.buffers.size());
  for (const Attend& attend : step.All<Attend>()) feeds[attend.input] = true;
  for (const Recur& recur : step.All<Recur>()) feeds[recur.input] = true;
  return feeds;
}

}  // namespace

int MaxTokens(int context) { return std::clamp(context, kMaxRows, kMaxChunk); }

size_t Workspace::Arrange(uintptr_t memory, const Step& step, int context) {
  size_t used = 0;
  const auto place = [&]<class T>(T*& buffer, size_t count) {
    buffer = reinterpret_cast<T*>(memory + used);
    used += RoundUp<size_t>(count * sizeof(T), 256);  // cuBLASLt's alignment
  };
  const auto place_rows = [&](auto& rows, int count, int stride) {
    rows.stride = stride;
    place(rows.data, size_t(count) * stride);
  };
  const auto padded = [](int width) { return RoundUp(width, kTileColumns); };
  const int tokens = pass_tokens_ = MaxTokens(context);

  // The experts' buffers have a row for each of a token's choices.
  std::vector<MatrixShape> sizes;
  for (const Buffer& buffer : step.buffers) sizes.push_back({tokens, buffer.width});
  sizes[kLogits].rows = kMaxRows;
  MixShape largest_mix{tokens, 0, 0};
  for (const MixExperts& mix : step.All<MixExperts>()) {
    largest_mix.experts = std::max(largest_mix.experts, mix.experts);
    largest_mix.chosen = std::max(largest_mix.chosen, mix.chosen);
    sizes[mix.gated].rows = largest_mix.choices();
    sizes[mix.results] = {tokens * mix.chosen, step.hidden()};
  }
  if (largest_mix.experts > 0) PlaceRouting(routing, largest_mix, place);

  // A layer is done with its q/k/v before the next writes its own, and reads nothing past a row's
  // end. So those of all widths lie in the same memory.
  const std::vector<bool> feeds_mixer = FeedsMixer(step);
  int widest_qkv = 0;
  for (BufferId id = 0; id < std::ssize(step.buffers); ++id) {
    if (feeds_mixer[id]) widest_qkv = std::max(widest_qkv, padded(sizes[id].columns));
  }
  float* qkv = nullptr;
  place(qkv, size_t(tokens) * widest_qkv);

  floats.resize(step.buffers.size());
  rounded.resize(step.buffers.size());
  for (BufferId id = 0; id < std::ssize(step.buffers); ++id) {
    if (feeds_mixer[id]) {
      floats[id] = {qkv, padded(sizes[id].columns)};
    } else if (step.buffers[id].feeds_product) {
      place_rows(rounded[id], sizes[id].rows, padded(sizes[id].columns));
    } else {
      place_rows(floats[id], sizes[id].rows, padded(sizes[id].columns));
    }
  }

  // The rest is shared by all layers, so it has the size of the largest.
  for (const Attend& attend : step.All<Attend>()) {
    const HeadShape heads = HeadsOf(attend);
    split_floats_ = std::max(split_floats_, size_t(heads.heads) * heads.part_floats());
    if (heads.group >= busiest_heads.group) busiest_heads = heads;
  }
  int tallest = 0;
  for (const Weights& matrix : step.matrices)
    tallest = std::max(tallest, padded(matrix.shape.rows));

  place_rows(normed, tokens, padded(step.hidden()));
  place_rows(squares, tokens, CeilDiv(step.hidden(), kTileRows));
  place_rows(angles, tokens, step.angles());
  place_rows(norm_scales, tokens, 2);
  place_rows(scores, kMaxRows, step.vocabulary());
  place_rows(summaries, kMaxRows, CeilDiv(step.vocabulary(), kSliceTokens));
  for (const PageKind kind : kPageKinds) {
    const int slots_with_pages = cache.page_bytes(kind) > 0 ? kMaxRows : 0;
    place_rows(page_tables[kind], slots_with_pages, CeilDiv(context, kPagePositions));
  }
  place(step_rows, kMaxRows);
  place(prompt_rows, tokens + 2 * kMaxRows);
  place(recurrent_runs, kMaxRows);
  place(slots, 1);
  place(tallies, kMaxRows);
  place(parts, 1);
  place(rope, step.angles());
  product_scratch.sum_count = ProductScratch::SumsFor(tokens, tallest);
  place(product_scratch.sums, product_scratch.sum_count);
  place(product_scratch.flags, ProductScratch::kFlags);
  place(product_scratch.scales, tokens);
  return used;
}

absl::Status Workspace::Allocate(Device& device, const Step& step, int context) {
  GLYD_RETURN_IF_ERROR(device.AllocateZeros(memory_, Arrange(0, step, context)));
  Arrange(reinterpret_cast<uintptr_t>(memory_.get()), step, context);
  if (!device.dry_run()) {
    GLYD_ASSIGN_OR_RETURN(results_, NewPinnedBytes(kMaxPending * sizeof(StepResults)));
  }
  const SlotState greedy{};
  GLYD_RETURN_IF_ERROR(device.Copy(slots, &greedy, 1));
  std::vector<RopeColumn> columns;
  for (const std::vector<RopePair>& pairs : step.ropes) {
    for (const RopePair& pair : pairs) columns.push_back({pair.frequency, pair.scale});
  }
  GLYD_RETURN_IF_ERROR(device.Copy(rope, columns.data(), columns.size()));
  return ReserveSplits(device, FirstSplits(context));
}

absl::Status Workspace::ReserveSplits(Device& device, size_t splits) {
  if (splits <= splits_) return absl::OkStatus();
  splits = std::max(splits, splits_ + splits_ / 2);
  DeviceArray<float> larger;
  GLYD_RETURN_IF_ERROR(device.Allocate(larger, splits * split_floats_));
  float* const address = larger.get();
  GLYD_RETURN_IF_ERROR(device.Copy(parts, &address, 1));
  parts_ = std::move(larger);
  splits_ = splits;
  return absl::OkStatus();
}

}  // namespace glyd::cuda
