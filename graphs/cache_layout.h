// Where each layer's keys and values lie in a page of the KV cache. Outside the executors, a page
// is only so many bytes.
#pragma once

#include <cstddef>
#include <vector>

#include "graphs/model_spec.h"
#include "kernels/base/batch.h"
#include "kernels/base/bf16.h"

namespace glyd {

// The layers whose caches have one shape. Their part of a page is bf16 values, ordered as
// [layer][key, value][kv head][position][stride], with zeros from `head_size` to `stride`.
struct CacheGroup {
  int kv_heads;
  int head_size;
  int window;
  std::vector<int> layers;
  int stride = 0;
  size_t offset = 0;  // in values, from the start of the page

  size_t rows() const { return 2 * layers.size() * kv_heads * kPagePositions; }
};

class CacheLayout {
 public:
  explicit CacheLayout(const ModelSpec& spec);

  // The same order, with each stride rounded up to a multiple of `alignment`.
  CacheLayout Aligned(int alignment) const;

  const std::vector<CacheGroup>& groups() const { return groups_; }
  size_t page_values() const { return page_values_; }
  size_t page_bytes() const { return page_values_ * sizeof(Bf16); }

  const CacheGroup& GroupOf(int layer) const { return groups_[places_[layer].group]; }
  // In values. Its heads' keys start there, and their values follow.
  size_t LayerOffset(int layer) const { return places_[layer].offset; }

  // Calls `visit(offset, size)`, both in bytes, for each run of a page that belongs to the
  // position, in the order [layer][key, value][kv head]. That order is the same for every layout of
  // a model.
  void ForEachRun(size_t position, auto visit) const {
    for (const Place& place : places_) {
      const CacheGroup& group = groups_[place.group];
      for (size_t head = 0; head < size_t{2} * group.kv_heads; ++head) {
        visit((place.offset + (head * kPagePositions + position) * group.stride) * sizeof(Bf16),
              group.head_size * sizeof(Bf16));
      }
    }
  }

 private:
  struct Place {
    size_t group;
    size_t offset;
  };

  void Arrange(int alignment);

  std::vector<CacheGroup> groups_;
  std::vector<Place> places_;  // by layer
  size_t page_values_ = 0;
};

}  // namespace glyd
