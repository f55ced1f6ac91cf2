#include "graphs/placement.h"

#include <algorithm>

#include "kernels/layouts/sizes.h"

namespace glyd {
namespace {

int64_t BytesOf(const Step& step, WeightsId matrix, Layout layout) {
  return static_cast<int64_t>(EstimatedBytes(step.matrices[matrix].shape, layout));
}

int64_t VectorBytes(const Step& step) {
  size_t values = 0;
  for (const Weights& vector : step.vectors) values += RoundUp(vector.shape.rows, kTileColumns);
  return static_cast<int64_t>(values * sizeof(float));
}

std::vector<MixExperts> CachedMixtures(const Step& step, const ExecutorOptions& options) {
  if (!options.expert_cache_bytes) return {};
  const std::vector<MixExperts> all = step.All<MixExperts>();
  return {all.begin() + std::min<ptrdiff_t>(options.resident_expert_layers, std::ssize(all)),
          all.end()};
}

void AddExpertCache(const Step& step, const ExecutorOptions& options, TypicalBytes& bytes) {
  const Layout layout = options.layout;
  int64_t all = 0, least = 0, in_step = 0;
  for (const MixExperts& mix : CachedMixtures(step, options)) {
    const int64_t expert =
        BytesOf(step, mix.first_matrix, layout) + BytesOf(step, mix.first_matrix + 1, layout);
    all += mix.experts * expert;
    least = std::max(least, mix.experts * expert);  // a prompt may choose all of a layer's
    in_step += mix.chosen * expert;
  }
  if (all == 0) return;
  bytes.host_experts = all;
  bytes.expert_cache = std::clamp(options.expert_cache_bytes.value_or(0), least, all);
  bytes.on_device += bytes.expert_cache;
  const double cached = static_cast<double>(bytes.expert_cache) / static_cast<double>(all);
  bytes.fetched_in_step += static_cast<int64_t>(static_cast<double>(in_step) * (1 - cached));
}

}  // namespace

std::vector<Placement> PlaceMatrices(const Step& step, const ExecutorOptions& options) {
  std::vector<Placement> places(step.matrices.size(), Placement::kDevice);
  // A step reads one row of the embedding table for each token, unless it is the head too.
  if (options.host_embedding && step.embed.table != step.head.matrix) {
    places[step.embed.table] = Placement::kHostTable;
  }
  for (const MixLayerInputs& mix : step.All<MixLayerInputs>()) {
    places[mix.table] = Placement::kHostTable;
  }
  for (const MixExperts& mix : CachedMixtures(step, options)) {
    std::fill_n(places.begin() + mix.first_matrix, 2 * mix.experts, Placement::kHostExpert);
  }
  const std::vector<WeightsId> offloadable = OffloadableMatrices(step);
  for (const WeightsId id : absl::MakeSpan(offloadable).subspan(0, options.offloaded_matrices)) {
    places[id] = Placement::kHostMatrix;
  }
  return places;
}

// The head stays, since the room to copy it into would be as large as itself.
std::vector<WeightsId> OffloadableMatrices(const Step& step) {
  std::vector<WeightsId> ids;
  for (const Product& product : step.All<Product>()) ids.push_back(product.matrix);
  std::ranges::reverse(ids);
  return ids;
}

TypicalBytes TypicalWeightBytes(const Step& step, const ExecutorOptions& options) {
  const std::vector<Placement> places = PlaceMatrices(step, options);
  TypicalBytes bytes{.on_device = VectorBytes(step)};
  int64_t largest_copy = 0;
  for (WeightsId id = 0; id < std::ssize(places); ++id) {
    const int64_t own =
        BytesOf(step, id, places[id] == Placement::kHostTable ? Layout::kBf16 : options.layout);
    (places[id] == Placement::kDevice ? bytes.on_device : bytes.on_host) += own;
    if (places[id] != Placement::kHostMatrix) continue;
    bytes.offloaded += own;
    bytes.fetched_in_step += own;
    largest_copy = std::max(largest_copy, own);
  }
  bytes.on_device += largest_copy;
  AddExpertCache(step, options, bytes);
  return bytes;
}

int64_t TypicalWeightBytes(const Step& step, Layout layout) {
  int64_t bytes = VectorBytes(step);
  for (WeightsId id = 0; id < std::ssize(step.matrices); ++id) bytes += BytesOf(step, id, layout);
  return bytes;
}

}  // namespace glyd
