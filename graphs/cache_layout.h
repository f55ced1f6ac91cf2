// Where each layer's memory of a sequence lies in the pages of the cache. Outside the executors, a
// page is only so many bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "graphs/model_spec.h"
#include "kernels/base/batch.h"
#include "kernels/base/bf16.h"

namespace glyd {

// A sequence may have a page of each kind for the same kPagePositions positions. Every later
// position needs the lasting one. The trailing one is needed only for a while.
enum class PageKind { kLasting, kTrailing };
inline constexpr PageKind kPageKinds[] = {PageKind::kLasting, PageKind::kTrailing};

template <class T>
struct ByPageKind {
  T& operator[](PageKind kind) { return each[static_cast<size_t>(kind)]; }
  const T& operator[](PageKind kind) const { return each[static_cast<size_t>(kind)]; }

  std::array<T, std::size(kPageKinds)> each{};
};

// Computing the positions [first, end) takes the trailing pages of [first - reach, end).
struct TrailingPages {
  int64_t bytes = 0;  // of one; 0 if the model has none
  int reach = 0;
  // Whether only the pages of first - 1 and of end - 1 must be there. Those between them are
  // written if they are there.
  bool skips = false;
  int least_chunk = 0;  // in tokens: a sequence must have enough pages for a chunk as long as this
};

// The attention layers whose caches have one shape. Their part of a page is bf16 values, ordered as
// [layer][key, value][kv head][position][stride], with zeros from `head_size` to `stride`.
struct CacheGroup {
  int kv_heads;
  int head_size;
  int window;
  std::vector<int> layers;
  PageKind kind = PageKind::kLasting;
  int stride = 0;
  size_t offset = 0;  // in values, from the start of the page

  size_t rows() const { return 2 * layers.size() * kv_heads * kPagePositions; }
};

// A recurrent layer's part of a trailing page is its state before the page's first position, and
// then the bf16 inputs of each position. From those, the state at any of them can be made again.
struct RecurrentPart {
  int layer;
  RecurrenceShape shape;
  size_t offset = 0;        // in bf16 values, from the start of the page
  size_t state_offset = 0;  // the same, in memory that has only the layers' states

  size_t state_values() const { return 2 * shape.matrix_floats() + shape.history_values(); }
  size_t InputOffset(size_t position) const {
    return offset + state_values() + position * shape.inputs();
  }
};

class CacheLayout {
 public:
  // Only the recurrent layers are in trailing pages.
  explicit CacheLayout(const ModelSpec& spec);

  // The same, with the layers whose window is shorter than `context` in trailing pages too.
  CacheLayout WithTrailingWindows(int context, int least_chunk = 0) const;
  // The same order, with each stride rounded up to a multiple of `alignment`.
  CacheLayout Aligned(int alignment) const;

  const std::vector<CacheGroup>& groups() const { return groups_; }
  size_t page_values(PageKind kind = PageKind::kLasting) const { return page_values_[kind]; }
  size_t page_bytes(PageKind kind = PageKind::kLasting) const {
    return page_values_[kind] * sizeof(Bf16);
  }
  TrailingPages trailing() const;
  // In bf16 values: the recurrent layers' states for one sequence.
  size_t state_values() const { return state_values_; }

  // For an attention layer with keys of its own.
  const CacheGroup& GroupOf(int layer) const { return groups_[places_[layer].group]; }
  // In values. Its heads' keys start there, and their values follow.
  size_t LayerOffset(int layer) const { return places_[layer].offset; }
  const RecurrentPart& PartOf(int recurrent_layer) const;

  // Calls `visit(offset, size)`, both in bytes, for each run of a page that belongs to the
  // position, in the order [layer][key, value][kv head] whatever the strides. The recurrent layers
  // come last, and their states belong to position 0.
  void ForEachRun(PageKind kind, size_t position, auto visit) const {
    const auto run = [&](size_t offset, size_t size) {
      visit(offset * sizeof(Bf16), size * sizeof(Bf16));
    };
    for (const Place& place : places_) {
      if (place.group < 0 || groups_[place.group].kind != kind) continue;
      const CacheGroup& group = groups_[place.group];
      for (size_t head = 0; head < size_t{2} * group.kv_heads; ++head) {
        run(place.offset + (head * kPagePositions + position) * group.stride, group.head_size);
      }
    }
    if (kind != PageKind::kTrailing) return;
    for (const RecurrentPart& part : recurrent_) {
      if (position == 0) run(part.offset, part.state_values());
      run(part.InputOffset(position), part.shape.inputs());
    }
  }

 private:
  struct Place {
    int group = -1;  // none, for a layer without keys of its own
    size_t offset = 0;
  };

  void Arrange();

  bool causal_;
  int alignment_ = 1;
  int least_chunk_ = 0;
  std::vector<CacheGroup> groups_;
  std::vector<RecurrentPart> recurrent_;
  std::vector<Place> places_;  // by layer
  ByPageKind<size_t> page_values_;
  size_t state_values_ = 0;
};

}  // namespace glyd
