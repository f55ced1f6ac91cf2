#include "core/verify/model_part.h"

#include <algorithm>

namespace glyd::verify {
namespace {

// Enough logits for a wrong bit anywhere in the residual stream to show.
constexpr int kFewTokens = 1024;

Range FewTokens(const ModelSpec& whole) { return {0, std::min(whole.vocabulary, kFewTokens)}; }

// 0 to `total`, in the fewest even runs that fit. A run of `least` does.
std::vector<Range> Cut(int total, int least, absl::FunctionRef<bool(int length)> fits) {
  int runs = 1;
  while (CeilDiv(total, runs) > least && !fits(CeilDiv(total, runs))) ++runs;
  std::vector<Range> ranges;
  for (int64_t run = 0; run < runs; ++run) {
    const auto first = static_cast<int>(total * run / runs);
    ranges.push_back({first, static_cast<int>(total * (run + 1) / runs) - first});
  }
  return ranges;
}

}  // namespace

ModelPart::ModelPart(const ModelSpec& whole, const WeightSource& source, Range layers, Range tokens)
    : whole_(whole), source_(source), layers_(layers), tokens_(tokens), spec_(whole) {
  spec_.layers = layers.count;
  spec_.vocabulary = tokens.count;
  const auto windows = whole.windows.begin() + layers.first;
  spec_.windows.assign(windows, windows + layers.count);
}

absl::Status ModelPart::Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const {
  if (tensor.role == Role::kEmbedding || tensor.role == Role::kHead) {
    first += int64_t{tokens_.first} * tensor.columns;
  }
  const int layer = tensor.layer < 0 ? tensor.layer : tensor.layer + layers_.first;
  return source_.Read(Describe(whole_, tensor.role, layer), first, out);
}

ModelPart LeastPart(const ModelSpec& whole, const WeightSource& source) {
  return {whole, source, {0, 1}, FewTokens(whole)};
}

std::vector<ModelPart> CutModel(const ModelSpec& whole, const WeightSource& source,
                                absl::FunctionRef<bool(const ModelSpec&)> fits) {
  const auto part_fits = [&](int layers, int tokens) {
    return fits(ModelPart(whole, source, {0, layers}, {0, tokens}).spec());
  };
  std::vector<ModelPart> parts;
  if (fits(whole)) {
    parts.emplace_back(whole, source, Range{0, whole.layers}, Range{0, whole.vocabulary});
    return parts;
  }
  const Range few = FewTokens(whole);
  for (const Range layers : Cut(whole.layers, 1, [&](int n) { return part_fits(n, few.count); })) {
    parts.emplace_back(whole, source, layers, few);
  }
  if (few.count == whole.vocabulary) return parts;
  for (const Range tokens :
       Cut(whole.vocabulary, few.count, [&](int n) { return part_fits(1, n); })) {
    parts.emplace_back(whole, source, Range{0, 1}, tokens);
  }
  return parts;
}

}  // namespace glyd::verify
