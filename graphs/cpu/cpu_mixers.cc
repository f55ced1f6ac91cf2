// The operations that mix positions, through the cache: attention and recurrence.
#include <algorithm>

#include "graphs/cpu/cpu_forward.h"
#include "graphs/cpu/cpu_runs.h"
#include "kernels/cpu/recurrence.h"
#include "kernels/cpu/vectors.h"

namespace glyd::cpu {

static_assert(kMaxRecurrentHeadSize >= kMaxHeadSize);

absl::Status Forward::Run(const Attend& attend) {
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens(), [&](int token) { RotateAndCache(attend, token); }));

  // Heads that go together share their loads of the cache, as far as that leaves no thread idle.
  const int group = attend.heads / attend.kv_heads;
  const int together = std::clamp(tokens() * attend.heads / pool_.threads(), 1, kMaxAttentionHeads);
  const int parts = CeilDiv(group, together);
  const PageKind kind = step_.cache.GroupOf(attend.cache_layer).kind;
  const int window = attend.window > 0 ? attend.window : kMaxContext;
  return pool_.Run(attend.kv_heads * parts * tokens(), [&](int task) {
    const int token = task % tokens();
    const int part = task / tokens();
    const int first_head = part * group / parts;
    const int heads = (part + 1) * group / parts - first_head;
    const int offset = first_head * attend.head_size;
    const BatchToken& own = batch_[token];
    const absl::Span<float> input = Values(attend.input, token);
    const absl::Span<float> output = Values(attend.output, token);
    Attention({.queries = &input[offset],
               .heads = heads,
               .multiplier = attend.multiplier,
               .pages = own.sequence->pages[kind].data(),
               .head = LocateInPage(step_.cache, attend.cache_layer, part / parts),
               .first = std::max(own.position + 1 - window, 0),
               .end = std::min(own.position + window, own.end),
               .output = &output[offset]});
    if (!attend.gated) return;
    MultiplyByGates(output.subspan(offset, size_t(heads) * attend.head_size),
                    &input.last(output.size())[offset], GateKind::kSigmoid);
  });
}

void Forward::RotateAndCache(const Attend& attend, int token) {
  const size_t size = attend.head_size;
  const float* angles = Angles(token) + 2 * step_.FirstAngle(attend.rope);
  const absl::Span<float> input = Values(attend.input, token);
  const absl::Span<float> queries = input.first(attend.heads * size);
  NormRuns(queries, attend.query_norm);
  for (size_t at = 0; at < queries.size(); at += size) Rotate(queries.subspan(at, size), angles);
  if (attend.source == KeySource::kOtherLayer) return;

  const absl::Span<float> keys = input.subspan(queries.size(), attend.kv_heads * size);
  float* values = keys.end();
  if (attend.source == KeySource::kKeysOnly) {
    values = Values(attend.output, token).data();  // which is free until the attention itself
    std::copy(keys.begin(), keys.end(), values);
  }
  NormRuns(keys, attend.key_norm);
  const int position = batch_[token].position;
  const PageKind kind = step_.cache.GroupOf(attend.cache_layer).kind;
  for (int kv_head = 0; kv_head < attend.kv_heads; ++kv_head, values += size) {
    const absl::Span<float> key = keys.subspan(kv_head * size, size);
    Rotate(key, angles);
    if (attend.norms_values) RmsNorm({values, size}, nullptr, step_.norm_epsilon, values);
    StoreInCache(batch_[token].sequence->pages[kind][position / kPagePositions],
                 LocateInPage(step_.cache, attend.cache_layer, kv_head), position, key.data(),
                 values);
  }
}

absl::Status Forward::Run(const Recur& recur) {
  int starts[kMaxRows + 1] = {0};
  int sequences = 0;
  const auto same_sequence = [](const BatchToken& a, const BatchToken& b) {
    return a.sequence == b.sequence;
  };
  for (; starts[sequences] < tokens(); ++sequences)
    starts[sequences + 1] = EndOfRun(batch_, starts[sequences], same_sequence);
  const int heads = recur.shape.key_heads;
  GLYD_RETURN_IF_ERROR(pool_.Run(sequences * heads, [&](int task) {
    AdvanceHead(recur, task % heads, starts[task / heads], starts[task / heads + 1]);
  }));
  return ForEachToken(tokens(), [&](int token) {
    NormRuns(Values(recur.output, token), recur.norm);
    MultiplyByGates(Values(recur.output, token), &Values(recur.input, token)[recur.shape.inputs()],
                    GateKind::kSilu);
  });
}

// Over the batch's tokens [first, end), which are of one sequence.
void Forward::AdvanceHead(const Recur& recur, int key_head, int first, int end) {
  const RecurrentHead head(recur.shape,
                           {weights_.vector(recur.filters), weights_.vector(recur.log_rates),
                            weights_.vector(recur.step_biases)},
                           key_head);
  const RecurrentPart& part = step_.cache.PartOf(recur.cache_layer);
  const SequenceMemory& sequence = *batch_[first].sequence;
  const std::vector<Bf16*>& pages = sequence.pages[PageKind::kTrailing];
  Bf16* state = sequence.states.data() + part.state_offset;

  if (const int last = batch_[first].position - 1; last < 0) {
    head.Clear(state);
  } else if (!sequence.has_states) {
    const Bf16* page = pages[last / kPagePositions];
    head.CopyState(page + part.offset, state);
    for (int place = 0; place <= last % kPagePositions; ++place) {
      head.Advance(page + part.InputOffset(place), state, nullptr);
    }
  }
  for (int token = first; token < end; ++token) {
    const float* inputs = Values(recur.input, token).data();
    const int place = batch_[token].position % kPagePositions;
    if (Bf16* page = pages[batch_[token].position / kPagePositions]) {
      if (place == 0) head.CopyState(state, page + part.offset);
      head.RoundInputs(inputs, page + part.InputOffset(place));
    }
    head.Advance(inputs, state, Values(recur.output, token).data());
  }
}

}  // namespace glyd::cpu
