#include "graphs/cache_layout.h"

#include <algorithm>

#include "kernels/layouts/layout.h"

namespace glyd {

CacheLayout::CacheLayout(const ModelSpec& spec) : places_(spec.layers.size()) {
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    const AttentionSpec& own = spec.layers[layer].attention;
    auto group = std::find_if(groups_.begin(), groups_.end(), [&](const CacheGroup& other) {
      return other.kv_heads == own.kv_heads && other.head_size == own.head_size &&
             other.window == own.window;
    });
    if (group == groups_.end())
      group = groups_.insert(group, {own.kv_heads, own.head_size, own.window});
    group->layers.push_back(layer);
  }
  Arrange(1);
}

CacheLayout CacheLayout::Aligned(int alignment) const {
  CacheLayout aligned = *this;
  aligned.Arrange(alignment);
  return aligned;
}

void CacheLayout::Arrange(int alignment) {
  page_values_ = 0;
  for (size_t index = 0; index < groups_.size(); ++index) {
    CacheGroup& group = groups_[index];
    group.stride = RoundUp(group.head_size, alignment);
    group.offset = page_values_;
    for (const int layer : group.layers) {
      places_[layer] = {index, page_values_};
      page_values_ += group.rows() / group.layers.size() * group.stride;
    }
  }
}

}  // namespace glyd
