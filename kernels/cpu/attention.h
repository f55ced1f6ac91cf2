// Attention over a paged bf16 cache. A head's bits depend on its own query and cache alone.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/base/batch.h"
#include "kernels/base/bf16.h"

namespace glyd::cpu {

inline constexpr int kMaxAttentionHeads = 4;

// Where one kv head of one layer lies in every page. Its keys are [head_size][position], so that a
// vector holds the scores of many positions; its values are [position][head_size].
struct CacheHead {
  size_t keys;
  size_t values;
  int size;
};

void StoreInCache(Bf16* page, const CacheHead& head, int position, const float* key,
                  const float* value);

// Query heads of one token that share a kv head.
struct AttentionArgs {
  const float* queries;  // [heads][head_size]
  int heads;             // up to kMaxAttentionHeads
  float multiplier;      // on query . key
  Bf16* const* pages;
  CacheHead head;
  int first;  // the positions that are seen; the cache may hold anything at the others
  int end;
  float* output;  // as `queries`
};

void Attention(const AttentionArgs& args);

}  // namespace glyd::cpu
