#include "bench/witness/plain_mlp.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace glyd::plain {
namespace {

Rows Mlp(Weights& weights, const MlpSpec& own, const Rows& x) {
  const Rows gates = weights.Times(own.gate, x);
  return weights.Times(own.down, Gated(weights.Times(own.up, x), gates, own.gelu ? Gelu : Silu));
}

// The weights of one token's chosen experts, by expert.
std::map<size_t, double> Choose(const ExpertsSpec& own, const Values& scores) {
  Values shares = Softmax(scores);
  std::map<size_t, double> chosen;
  double total = 0;
  for (int rank = 0; rank < own.chosen; ++rank) {
    const auto best = std::ranges::max_element(shares);
    total += chosen[best - shares.begin()] = std::exchange(*best, -1);
  }
  for (auto& [expert, share] : chosen) share /= own.normalises ? total : 1;
  return chosen;
}

Rows Experts(Weights& weights, const ExpertsSpec& own, const Rows& x, const Rows& scores) {
  std::map<size_t, std::vector<std::pair<size_t, double>>> users;  // tokens and weights, by expert
  for (size_t t = 0; t < x.size(); ++t) {
    for (const auto& [expert, share] : Choose(own, scores[t])) users[expert].emplace_back(t, share);
  }
  const Values scales = own.scales.present() ? weights.All(own.scales) : Values(own.each.size(), 1);
  Rows sum(x.size(), Values(x[0].size()));
  for (const auto& [expert, tokens] : users) {
    Rows inputs;
    for (const auto& [t, share] : tokens) inputs.push_back(x[t]);
    const Rows results = Mlp(weights, own.each[expert], inputs);
    for (size_t i = 0; i < tokens.size(); ++i) {
      const auto& [t, share] = tokens[i];
      Add(absl::MakeSpan(sum[t]), results[i].data(), share * scales[expert]);
    }
  }
  return weights.Normed(sum, own.output_norm);
}

}  // namespace

Rows FeedForward(Weights& weights, const LayerSpec& layer, const Rows& x) {
  const Rows normed = weights.Normed(x, layer.mlp_norm);
  if (!layer.experts) return Mlp(weights, layer.mlp, normed);

  const ExpertsSpec& own = *layer.experts;
  const Rows routed = own.router_norm.present()
                          ? Scaled(weights.Normed(x, own.router_norm), 1 / std::sqrt(x[0].size()))
                          : normed;
  const Rows inputs = own.input_norm.present() ? weights.Normed(x, own.input_norm) : normed;
  Rows sum = Experts(weights, own, inputs, weights.Times({own.router}, routed));
  if (!layer.mlp.down.weight.present()) return sum;

  Rows dense = weights.Normed(Mlp(weights, layer.mlp, normed), own.dense_norm);
  if (own.dense_gate.present()) {
    dense = Gated(dense, weights.Times({own.dense_gate}, normed), Sigmoid);
  }
  Add(sum, dense, 1);
  return sum;
}

}  // namespace glyd::plain
