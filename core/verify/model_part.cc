#include "core/verify/model_part.h"

#include <algorithm>

namespace glyd::verify {
namespace {

// Enough logits for a wrong bit anywhere in the residual stream to show.
constexpr int kFewTokens = 1024;

Range FewTokens(const ModelSpec& whole) { return {0, std::min(whole.vocabulary, kFewTokens)}; }

// 0 to `total`, in the fewest even runs that all fit. Any run of `least` does.
std::vector<Range> Cut(int total, int least, absl::FunctionRef<bool(Range)> fits) {
  for (int64_t runs = 1;; ++runs) {
    std::vector<Range> ranges;
    for (int64_t run = 0; run < runs; ++run) {
      const auto first = static_cast<int>(total * run / runs);
      ranges.push_back({first, static_cast<int>(total * (run + 1) / runs) - first});
    }
    if (total <= least * runs || std::all_of(ranges.begin(), ranges.end(), fits)) return ranges;
  }
}

}  // namespace

ModelPart::ModelPart(const ModelSpec& whole, const WeightSource& source, Range layers, Range tokens)
    : whole_(whole), source_(source), layers_(layers), tokens_(tokens), spec_(whole) {
  const auto first = whole.layers.begin() + layers.first;
  spec_.layers.assign(first, first + layers.count);
  spec_.vocabulary = spec_.embedding.rows = spec_.head.rows = tokens.count;
  if (spec_.layer_inputs) spec_.layer_inputs->table.rows = tokens.count;
  for (LayerSpec& layer : spec_.layers) {
    AttentionSpec& attention = layer.attention;
    if (!attention.cache_layer) continue;
    // Without the layer whose keys and values it uses, it makes them with that layer's weights.
    const AttentionSpec& owner = whole.layers[*attention.cache_layer].attention;
    *attention.cache_layer -= layers.first;
    if (*attention.cache_layer >= 0) continue;
    attention.cache_layer.reset();
    attention.key = owner.key;
    attention.value = owner.value;
    attention.key_norm = owner.key_norm;
  }
}

absl::Status ModelPart::Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const {
  const TensorInfo* inputs = whole_.layer_inputs ? &whole_.layer_inputs->table : nullptr;
  for (const TensorInfo* table : {&whole_.embedding, &whole_.head, inputs}) {
    if (table == nullptr || tensor.name != table->name) continue;
    return source_.Read(*table, first + int64_t{tokens_.first} * tensor.columns, out);
  }
  return source_.Read(tensor, first, out);
}

ModelPart LeastPart(const ModelSpec& whole, const WeightSource& source, int layer) {
  return {whole, source, {layer, 1}, FewTokens(whole)};
}

std::vector<ModelPart> CutModel(const ModelSpec& whole, const WeightSource& source,
                                absl::FunctionRef<bool(const ModelSpec&)> fits) {
  const auto part_fits = [&](Range layers, Range tokens) {
    return fits(ModelPart(whole, source, layers, tokens).spec());
  };
  const auto all_layers = static_cast<int>(whole.layers.size());
  std::vector<ModelPart> parts;
  if (fits(whole)) {
    parts.emplace_back(whole, source, Range{0, all_layers}, Range{0, whole.vocabulary});
    return parts;
  }
  const Range few = FewTokens(whole);
  for (const Range layers : Cut(all_layers, 1, [&](Range run) { return part_fits(run, few); })) {
    parts.emplace_back(whole, source, layers, few);
  }
  if (few.count == whole.vocabulary) return parts;
  for (const Range tokens : Cut(whole.vocabulary, few.count, [&](Range run) {
         return part_fits({0, 1}, run);
       })) {
    parts.emplace_back(whole, source, Range{0, 1}, tokens);
  }
  return parts;
}

}  // namespace glyd::verify
