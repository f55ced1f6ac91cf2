#include "graphs/cuda/workspace.h"

#include <algorithm>

#include "graphs/executor.h"
#include "graphs/step.h"

namespace glyd::cuda {
namespace {

// Enough for eight rows at the longest, such as a token and the guesses after it, beside a full
// batch of short ones.
size_t FirstSplits(int context) { return kMaxRows + 8 * CeilDiv(context, kSplitPositions); }

size_t PartFloats(const HeadShape& heads, size_t splits) {
  return splits * heads.teams() * heads.team_size() * heads.part_floats();
}

}  // namespace

int MaxTokens(int context) { return std::clamp(context, kMaxRows, kMaxChunk); }

int64_t Workspace::Bytes(const ModelSpec& spec, int context) {
  return static_cast<int64_t>(Workspace().Arrange(0, spec, context) +
                              PartFloats(HeadsOf(spec), FirstSplits(context)) * sizeof(float));
}

size_t Workspace::Arrange(uintptr_t memory, const ModelSpec& spec, int context) {
  size_t used = 0;
  const auto place = [&]<class T>(T*& buffer, size_t count) {
    buffer = reinterpret_cast<T*>(memory + used);
    used += RoundUp<size_t>(count * sizeof(T), 256);  // cuBLASLt's alignment
  };
  const auto place_rows = [&](auto& rows, int count, int stride) {
    rows.stride = stride;
    place(rows.data, size_t(count) * stride);
  };
  const auto padded = [&](Buffer buffer) { return RoundUp(Width(spec, buffer), kTileColumns); };

  const int tokens = MaxTokens(context);
  const HeadShape heads = HeadsOf(spec);
  place_rows(residual, tokens, padded(Buffer::kResidual));
  place_rows(normed, tokens, padded(Buffer::kResidual));
  place_rows(squares, tokens, CeilDiv(spec.hidden, kTileRows));
  place_rows(qkv, tokens, padded(Buffer::kQkv));
  place_rows(angles, tokens, spec.head_size / 2);
  place_rows(queries, tokens, spec.heads * heads.stride());
  place_rows(attended, tokens, padded(Buffer::kAttended));
  place_rows(gated, tokens, padded(Buffer::kGated));
  place_rows(logits, kMaxRows, padded(Buffer::kLogits));
  place_rows(scores, kMaxRows, spec.vocabulary);
  place_rows(summaries, kMaxRows, CeilDiv(spec.vocabulary, kSliceTokens));
  place_rows(page_tables, kMaxRows, CeilDiv(context, kPagePositions));
  place(step_rows, kMaxRows);
  place(prompt_rows, tokens);
  place(slots, 1);
  place(tallies, kMaxRows);
  place(arrivals, size_t{kMaxRows} * heads.teams());
  place(parts, 1);
  place(rope, spec.rope_frequencies.size());
  const int tallest = std::max({residual.stride, qkv.stride, 2 * gated.stride, logits.stride});
  place(product_scratch.sums,
        std::min(ProductScratch::kSums, size_t{kSegments} * tokens * tallest));
  place(product_scratch.scales, tokens);
  return used;
}

absl::Status Workspace::Allocate(Device& device, const ModelSpec& spec, int context) {
  GLYD_RETURN_IF_ERROR(device.AllocateZeros(memory_, Arrange(0, spec, context)));
  Arrange(reinterpret_cast<uintptr_t>(memory_.get()), spec, context);
  GLYD_ASSIGN_OR_RETURN(results_, NewPinnedBytes(kMaxPending * sizeof(StepResults)));
  const SlotState greedy{};
  GLYD_RETURN_IF_ERROR(device.Copy(slots, &greedy, 1));
  std::vector<RopeColumn> columns;
  for (const float frequency : spec.rope_frequencies)
    columns.push_back({frequency, spec.rope_scale});
  GLYD_RETURN_IF_ERROR(device.Copy(rope, columns.data(), columns.size()));
  return ReserveSplits(device, HeadsOf(spec), FirstSplits(context));
}

absl::Status Workspace::ReserveSplits(Device& device, const HeadShape& heads, size_t splits) {
  if (splits <= splits_) return absl::OkStatus();
  splits = std::max(splits, splits_ + splits_ / 2);
  GLYD_RETURN_IF_ERROR(device.Allocate(parts_, PartFloats(heads, splits)));
  splits_ = splits;
  float* const address = parts_.get();
  return device.Copy(parts, &address, 1);
}

}  // namespace glyd::cuda
