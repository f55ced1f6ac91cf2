// Grouped-query attention over a paged cache, with the query and key norms and RoPE before it.
#pragma once

#include "kernels/cuda/products/epilogue.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

// A decode step attends to this many positions at a time and then joins the parts, whatever the
// batch, so a sequence's bits do not depend on its company.
inline constexpr int kSplitPositions = 512;

// Query heads that share a key/value head are taken this many at a time.
inline constexpr int kHeadsPerTeam = 8;

struct HeadShape {
  int heads;
  int kv_heads;
  int size;

  GLYD_HOST_DEVICE int group() const { return heads / kv_heads; }
  GLYD_HOST_DEVICE int teams_per_group() const { return CeilDiv(group(), kHeadsPerTeam); }
  GLYD_HOST_DEVICE int teams() const { return kv_heads * teams_per_group(); }
  GLYD_HOST_DEVICE int team_size() const {
    return group() < kHeadsPerTeam ? group() : kHeadsPerTeam;
  }

  // A layer's part of a page is [key, value][kv head][position][stride], with zeros from `size` to
  // `stride`.
  GLYD_HOST_DEVICE int stride() const { return RoundUp(size, 8); }
  GLYD_HOST_DEVICE size_t values_offset() const {
    return size_t(kv_heads) * kPagePositions * stride();
  }
  GLYD_HOST_DEVICE size_t layer_values() const { return 2 * values_offset(); }

  // What a head keeps of a split: its weighted sum, then its highest score and its total weight.
  GLYD_HOST_DEVICE int part_floats() const { return stride() + 4; }
};

struct AttentionArgs {
  const Row* rows;
  int tokens;
  HeadShape shape;
  size_t page_offset;  // in values: where this layer's keys begin in a page
  int window;
  float multiplier;

  TokenRows<float> qkv;
  TokenRows<float2> angles;  // RoPE's cosine and sine, for each pair of a head's dimensions
  const float* query_norm;   // or null
  const float* key_norm;
  float epsilon;

  TokenRows<Bf16*> page_tables;  // one for each slot
  TokenRows<Bf16> out;

  // For a decode step. The list of parts grows with the context, so graphs hold where its address
  // is kept. It has room for team_size() parts for each split of each team of each row.
  float* const* parts;
  uint32_t* arrivals;  // zeros: [token][team]

  Bf16* queries;  // for a prompt: [token][head][stride]
};

// Each row by itself, at any position of any slot.
absl::Status AttendInStep(Queue& queue, const AttentionArgs& args);

// Rows at consecutive positions of one slot.
absl::Status AttendInPrompt(Queue& queue, const AttentionArgs& args);

}  // namespace glyd::cuda
