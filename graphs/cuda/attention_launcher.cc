#include "graphs/cuda/attention_launcher.h"

namespace glyd::cuda {

absl::Status AttentionLauncher::Launch(Queue& queue, const Attend& attend, const Pass& pass) const {
  const int in_tiles = CountTokens(pass.runs);
  if (in_tiles > 0) {
    GLYD_RETURN_IF_ERROR(AttendInPrompt(queue, ArgsOf(attend, pass, 0, in_tiles), pass.runs));
  }
  if (in_tiles == pass.tokens) return absl::OkStatus();
  return AttendInStep(queue, ArgsOf(attend, pass, in_tiles, pass.tokens), pass.form);
}

absl::Status AttentionLauncher::Store(Queue& queue, const Attend& attend, const Pass& pass) const {
  return StoreKeysAndValues(queue, ArgsOf(attend, pass, 0, pass.tokens));
}

AttentionArgs AttentionLauncher::ArgsOf(const Attend& attend, const Pass& pass, int first,
                                        int end) const {
  const TokenRows<float2>& angles = workspace_.angles;
  return {.rows = pass.rows + first,
          .tokens = end - first,
          .shape = HeadsOf(attend),
          .page_offset = workspace_.cache.LayerOffset(attend.cache_layer),
          .window = attend.window,
          .multiplier = attend.multiplier,
          .qkv = workspace_.floats[attend.input].From(first),
          .angles = {angles[first] + step_.FirstAngle(attend.rope), angles.stride},
          .query_norm = weights_.vector(attend.query_norm),
          .key_norm = weights_.vector(attend.key_norm),
          .epsilon = step_.norm_epsilon,
          .page_tables = workspace_.page_tables[workspace_.cache.GroupOf(attend.cache_layer).kind],
          .out = workspace_.rounded[attend.output].From(first),
          .parts = workspace_.parts};
}

}  // namespace glyd::cuda
