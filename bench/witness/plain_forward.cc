#include "bench/witness/plain_forward.h"

#include <cmath>
#include <numbers>

#include "bench/witness/plain_mixers.h"
#include "bench/witness/plain_mlp.h"

namespace glyd {
namespace plain {
namespace {

Rows LayerInputs(Weights& weights, const LayerInputsSpec& own, const Rows& embedded,
                 const std::vector<int32_t>& tokens) {
  const Rows projected = weights.Times({own.projection}, embedded);
  Rows inputs = weights.Normed(Scaled(projected, 1 / std::sqrt(embedded[0].size())), own.norm);
  Add(inputs, weights.Lookup(own.table, tokens), std::sqrt(own.norm.columns));
  return Scaled(inputs, 1 / std::numbers::sqrt2);
}

Rows LayerInput(Weights& weights, const LayerInputSpec& own, const Rows& x, const Rows& inputs) {
  Rows part;
  for (const Values& all : inputs) {
    const auto first = all.begin() + int64_t{own.part} * own.gate.rows;
    part.emplace_back(first, first + own.gate.rows);
  }
  const Rows gated = Gated(part, weights.Times({own.gate}, x), Gelu);
  return weights.Normed(weights.Times({own.output}, gated), own.output_norm);
}

Rows Forward(Weights& weights, const ModelSpec& spec, const std::vector<int32_t>& tokens) {
  Rows x = Scaled(weights.Lookup(spec.embedding, tokens), spec.embedding_multiplier);
  const Rows inputs =
      spec.layer_inputs ? LayerInputs(weights, *spec.layer_inputs, x, tokens) : Rows();
  std::vector<KeysAndValues> caches;
  for (const LayerSpec& layer : spec.layers) {
    KeysAndValues& cache = caches.emplace_back();
    const Rows normed = weights.Normed(x, layer.attention_norm);
    const std::optional<int> lender = layer.attention.cache_layer;
    if (!layer.recurrence) {
      cache = lender ? caches[*lender] : MakeKeysAndValues(weights, layer.attention, normed);
    }
    const Rows mixed = layer.recurrence
                           ? Recurrence(weights, *layer.recurrence, normed)
                           : Attention(weights, layer.attention, normed, cache, spec.causal);
    Add(x, weights.Normed(mixed, layer.attention_output_norm), spec.residual_multiplier);
    Add(x, weights.Normed(FeedForward(weights, layer, x), layer.mlp_output_norm),
        spec.residual_multiplier);
    if (layer.input) Add(x, LayerInput(weights, *layer.input, x, inputs), 1);
    if (layer.output_scale.present()) x = Scaled(x, weights.All(layer.output_scale)[0]);
  }
  const TensorInfo& head = spec.tied_embeddings ? spec.embedding : spec.head;
  return Scaled(weights.Times({head}, weights.Normed(x, spec.final_norm)), spec.logits_multiplier);
}

}  // namespace
}  // namespace plain

absl::StatusOr<std::vector<float>> PlainLogits(const ModelSpec& spec, const WeightSource& source,
                                               const std::vector<int32_t>& tokens) {
  if (tokens.empty()) return errors::BadArgument("there are no tokens");
  GLYD_ASSIGN_OR_RETURN(const auto pool, cpu::ThreadPool::Start(0));
  plain::Weights weights(spec, source, *pool);
  const double cap = spec.logits_cap;
  std::vector<float> logits;
  for (const plain::Values& row : plain::Forward(weights, spec, tokens)) {
    for (const double logit : row) {
      logits.push_back(static_cast<float>(cap != 0 ? cap * std::tanh(logit / cap) : logit));
    }
  }
  GLYD_RETURN_IF_ERROR(weights.status());
  return logits;
}

}  // namespace glyd
