#include "graphs/cuda/attention_launcher.h"

#include <algorithm>

namespace glyd::cuda {
namespace {

bool NormsSpanHeads(const Step& step, const Attend& attend) {
  const auto spans = [&](WeightsId norm) {
    return norm != kNone && step.vectors[norm].shape.rows > attend.head_size;
  };
  return spans(attend.query_norm) || spans(attend.key_norm);
}

}  // namespace

absl::Status AttentionLauncher::Launch(Queue& queue, const Attend& attend, const Pass& pass) const {
  const int in_tiles = CountTokens(pass.runs);
  if (in_tiles > 0) {
    AttentionArgs args = ArgsOf(attend, pass, 0, in_tiles);
    if (!step_.causal)
      args.ahead = attend.window > 0 ? std::min(attend.window - 1, kMaxChunk) : kMaxChunk;
    GLYD_RETURN_IF_ERROR(AttendInPrompt(queue, args, pass.runs));
  }
  if (in_tiles == pass.tokens) return absl::OkStatus();
  const AttentionArgs args = ArgsOf(attend, pass, in_tiles, pass.tokens);
  return AttendInStep(queue, args, FormOfLayer(pass.form, args, queue.capabilities()));
}

absl::Status AttentionLauncher::Store(Queue& queue, const Attend& attend, const Pass& pass) const {
  return StoreKeysAndValues(queue, ArgsOf(attend, pass, 0, pass.tokens));
}

AttentionArgs AttentionLauncher::ArgsOf(const Attend& attend, const Pass& pass, int first,
                                        int end) const {
  const TokenRows<float2>& angles = workspace_.angles;
  const TokenRows<float> input = workspace_.floats[attend.input].From(first);
  const int first_gate = step_.buffers[attend.input].width - attend.heads * attend.head_size;
  const TokenRows<float> gates{input.data + first_gate, input.stride}, none;
  return {.rows = pass.rows + first,
          .tokens = end - first,
          .shape = HeadsOf(attend),
          .page_offset = workspace_.cache.LayerOffset(attend.cache_layer),
          .window = attend.window,
          .multiplier = attend.multiplier,
          .qkv = input,
          .angles = {angles[first] + step_.FirstAngle(attend.rope), angles.stride},
          .query_norm = weights_.vector(attend.query_norm),
          .key_norm = weights_.vector(attend.key_norm),
          .epsilon = step_.norm_epsilon,
          .page_tables = workspace_.page_tables[workspace_.cache.GroupOf(attend.cache_layer).kind],
          .out = workspace_.rounded[attend.output].From(first),
          .parts = workspace_.parts,
          .norm_scales = NormsSpanHeads(step_, attend) ? workspace_.norm_scales.From(first) : none,
          .gates = attend.gated ? gates : none,
          .stored = attend.source == KeySource::kOtherLayer,
          .values_are_keys = attend.source == KeySource::kKeysOnly,
          .norms_values = attend.norms_values};
}

}  // namespace glyd::cuda
