#include "graphs/cache_layout.h"

#include <algorithm>

#include "kernels/layouts/layout.h"

namespace glyd {
namespace {

// A cache line, which also suits a state's floats.
constexpr size_t kStateAlignment = 64 / sizeof(Bf16);

}  // namespace

CacheLayout::CacheLayout(const ModelSpec& spec)
    : causal_(spec.causal), places_(spec.layers.size()) {
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    if (const auto& recurrence = spec.layers[layer].recurrence) {
      recurrent_.push_back({layer, recurrence->shape});
      continue;
    }
    const AttentionSpec& own = spec.layers[layer].attention;
    if (own.cache_layer) continue;
    auto group = std::find_if(groups_.begin(), groups_.end(), [&](const CacheGroup& other) {
      return other.kv_heads == own.kv_heads && other.head_size == own.head_size &&
             other.window == own.window;
    });
    if (group == groups_.end())
      group = groups_.insert(group, {own.kv_heads, own.head_size, own.window});
    group->layers.push_back(layer);
  }
  Arrange();
}

CacheLayout CacheLayout::WithTrailingWindows(int context, int least_chunk) const {
  CacheLayout split = *this;
  split.least_chunk_ = least_chunk;
  for (CacheGroup& group : split.groups_) {
    if (causal_ && group.window > 0 && group.window < context) group.kind = PageKind::kTrailing;
  }
  split.Arrange();
  return split;
}

CacheLayout CacheLayout::Aligned(int alignment) const {
  CacheLayout aligned = *this;
  aligned.alignment_ = alignment;
  aligned.Arrange();
  return aligned;
}

TrailingPages CacheLayout::trailing() const {
  TrailingPages pages{.bytes = static_cast<int64_t>(page_bytes(PageKind::kTrailing)),
                      .reach = recurrent_.empty() ? 0 : 1,
                      .skips = !recurrent_.empty(),
                      .least_chunk = least_chunk_};
  for (const CacheGroup& group : groups_) {
    if (group.kind != PageKind::kTrailing) continue;
    pages.reach = std::max(pages.reach, group.window - 1);
    pages.skips = false;
  }
  return pages;
}

const RecurrentPart& CacheLayout::PartOf(int recurrent_layer) const {
  return *std::ranges::lower_bound(recurrent_, recurrent_layer, {}, &RecurrentPart::layer);
}

void CacheLayout::Arrange() {
  page_values_ = {};
  for (int index = 0; index < std::ssize(groups_); ++index) {
    CacheGroup& group = groups_[index];
    size_t& end = page_values_[group.kind];
    group.stride = RoundUp(group.head_size, alignment_);
    group.offset = end;
    for (const int layer : group.layers) {
      places_[layer] = {index, end};
      end += group.rows() / group.layers.size() * group.stride;
    }
  }
  state_values_ = 0;
  for (RecurrentPart& part : recurrent_) {
    part.offset = page_values_[PageKind::kTrailing];
    part.state_offset = state_values_;
    page_values_[PageKind::kTrailing] = RoundUp(part.InputOffset(kPagePositions), kStateAlignment);
    state_values_ += RoundUp(part.state_values(), kStateAlignment);
  }
}

}  // namespace glyd
