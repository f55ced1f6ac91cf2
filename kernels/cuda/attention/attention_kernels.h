// What the attention kernels share with the host: their arguments, and their blocks' shapes.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

// A decode step attends to this many positions at a time and then joins the parts, whatever the
// batch, so batching never changes a sequence's bits.
inline constexpr int kSplitPositions = 512;

// Query heads that share a key/value head are taken this many at a time.
inline constexpr int kHeadsPerTeam = 8;

struct HeadShape {
  static constexpr int kAlignment = 8;  // values, for 16-byte loads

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
  GLYD_HOST_DEVICE int stride() const { return RoundUp(size, kAlignment); }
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

// A decode step's block, for heads of up to kSize.
template <int kSize>
inline constexpr int kStepWarps = kSize <= 128 ? 8 : 4;

inline constexpr int kSplitPages = kSplitPositions / kPagePositions;

// The jobs, by row, then split, then team: so a row's teams end together, and different blocks join
// them.
struct JobList {
  Row rows[kMaxRows];
  int ends[kMaxRows];
};

template <int kSize>
struct StepShared {
  static constexpr int kRowBytes = kSize * sizeof(Bf16);

  union OfWarp {
    uint8_t staged[2][16 * kRowBytes];  // keys, values
    float sums[kHeadsPerTeam][kSize + 4];
  };

  GLYD_HOST_DEVICE Bf16* page(int position) const {
    return pages[position / kPagePositions % kSplitPages];
  }

  OfWarp warps[kStepWarps<kSize>];
  Bf16 queries[kHeadsPerTeam][kSize + 8];
  float2 tallies[kStepWarps<kSize>][kHeadsPerTeam];  // the highest score and the total weight
  Bf16* pages[kSplitPages];
  JobList jobs;
};

// A block that readies one token's heads for a prompt.
inline constexpr int kPrepareWarps = 8;

// A prompt's block. Each warp has stacks of 16 queries.
template <int kHeadSize, bool kWgmma>
struct PromptPlan {
  static constexpr int kSize = kHeadSize;
  static constexpr int kWarps = kWgmma ? 8 : 4;
  // Two stacks a warp halve mma.sync's reads of shared memory, where registers allow.
  static constexpr int kStacks = !kWgmma && kSize <= 128 ? 2 : 1;
  static constexpr int kQueries = kWarps * kStacks * 16;

  struct Shared {
    Bf16 queries[kQueries * kSize];
    Bf16 keys[kPagePositions * kSize];
    Bf16 values[kPagePositions * kSize];
  };
};

}  // namespace glyd::cuda
