#include "graphs/cuda/pass_plan.h"

#include <algorithm>
#include <numeric>

namespace glyd::cuda {
namespace {

int CountTokens(const PromptChunk& chunk) { return static_cast<int>(chunk.tokens.size()); }

size_t MostSplits(const PromptChunk& chunk) {
  return chunk.tokens.size() * CeilDiv(chunk.end(), kSplitPositions);
}

bool SuitsAStep(const PromptChunk& chunk) {
  constexpr int kFewTokens = 16;
  constexpr int kLongContext = 4 * kSplitPositions;
  return CountTokens(chunk) <= kFewTokens || chunk.position >= kLongContext;
}

// How many of its last tokens give something to the caller or the sampler.
int CountWanted(const PromptChunk& chunk, int hidden) {
  if (!chunk.logits.empty()) return CountTokens(chunk);
  return std::max(static_cast<int>(chunk.states.size() / hidden), chunk.sample ? 1 : 0);
}

void PlaceChunks(absl::Span<const PromptChunk> chunks, size_t splits, PassPlan& plan) {
  std::vector<size_t> longest_first(chunks.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::sort(longest_first, {},
                    [&](size_t i) { return std::pair(-CountTokens(chunks[i]), i); });

  size_t in_tiles = chunks.size();
  for (int rows = kMaxRows; in_tiles > 0; --in_tiles) {
    const PromptChunk& chunk = chunks[longest_first[in_tiles - 1]];
    if (!SuitsAStep(chunk) || CountTokens(chunk) > rows || MostSplits(chunk) > splits) break;
    rows -= CountTokens(chunk);
    splits -= MostSplits(chunk);
  }

  plan.ends.resize(chunks.size());
  for (const size_t index : longest_first) {
    const PromptChunk& chunk = chunks[index];
    const auto first = static_cast<int>(plan.rows.size());
    if (plan.runs.size() < in_tiles) {
      plan.runs.push_back({first, CountTokens(chunk), chunk.slot, chunk.position});
    }
    for (int i = 0; i < CountTokens(chunk); ++i) {
      plan.rows.push_back({chunk.slot, chunk.position + i, chunk.tokens[i]});
    }
    plan.ends[index] = first + CountTokens(chunk);
  }
}

void NarrowIfPossible(absl::Span<const PromptChunk> chunks, int hidden, size_t splits,
                      PassPlan& plan) {
  std::vector<int> kept, ends;
  std::vector<Row> rows;
  for (size_t i = 0; i < chunks.size(); ++i) {
    for (int token = plan.ends[i] - CountWanted(chunks[i], hidden); token < plan.ends[i]; ++token) {
      kept.push_back(token);
      rows.push_back(plan.rows[token]);
    }
    ends.push_back(static_cast<int>(kept.size()));
  }
  if (kept.size() > kMaxRows || kept.size() == plan.rows.size() || CountSplits(rows) > splits)
    return;
  plan.narrows = true;
  plan.kept = std::move(kept);
  plan.kept_rows = std::move(rows);
  plan.ends = std::move(ends);
}

}  // namespace

size_t SplitsOfSingleTokens(absl::Span<const PromptChunk> chunks) {
  size_t splits = 0;
  for (const PromptChunk& chunk : chunks) splits += CountTokens(chunk) == 1 ? MostSplits(chunk) : 0;
  return splits;
}

PassPlan PlanPass(absl::Span<const PromptChunk> chunks, const Step& step, size_t splits) {
  // Only tiles see later positions, and without room for splits every token stays in one.
  if (!step.causal) splits = 0;
  PassPlan plan;
  PlaceChunks(chunks, splits, plan);
  NarrowIfPossible(chunks, step.hidden(), splits, plan);
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (!chunks[i].sample) continue;
    plan.sampled.push_back(plan.ends[i] - 1);
    plan.sampled_rows.push_back({chunks[i].slot, chunks[i].end() - 1, chunks[i].tokens.back()});
  }
  return plan;
}

}  // namespace glyd::cuda
