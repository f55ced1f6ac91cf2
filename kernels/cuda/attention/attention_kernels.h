// What the attention kernels share with the host: their arguments, and their blocks' shapes.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

// Every kernel cuts the positions into splits at multiples of this. softmax.cuh says why.
inline constexpr int kSplitPositions = 512;
inline constexpr int kSplitPages = kSplitPositions / kPagePositions;

struct HeadShape {
  static constexpr int kAlignment = 8;  // values, for 16-byte loads

  int heads = 1;
  int kv_heads = 1;
  int size = 0;
  // Worked out once, since a GPU is slow to divide.
  int group = heads / kv_heads;
  uint32_t group_reciprocal = CeilDiv(uint32_t{1} << 31, static_cast<uint32_t>(group));

  // A layer's part of a page is [key, value][kv head][position][stride], with zeros from `size` to
  // `stride`.
  GLYD_HOST_DEVICE int stride() const { return RoundUp(size, kAlignment); }
  GLYD_HOST_DEVICE size_t values_offset() const {
    return size_t(kv_heads) * kPagePositions * stride();
  }
  GLYD_HOST_DEVICE size_t layer_values() const { return 2 * values_offset(); }

  // What a head keeps of a split: its weighted sum, then its Tally.
  GLYD_HOST_DEVICE int part_floats() const { return stride() + 8; }
};

struct AttentionArgs {
  const Row* rows;
  int tokens;
  HeadShape shape;
  size_t page_offset;  // in values: where this layer's keys begin in a page
  int window;
  float multiplier;  // positive

  TokenRows<float> qkv;
  TokenRows<float2> angles;  // RoPE's cosine and sine, for each pair of a head's dimensions
  const float* query_norm;   // or null
  const float* key_norm;
  float epsilon;

  TokenRows<Bf16*> page_tables;  // one for each slot
  TokenRows<Bf16> out;

  // For a step: [row][split up to the row's own][head][part_floats()]. The list grows with the
  // context, so graphs hold where its address is kept.
  float* const* parts;
};

// Tokens at consecutive positions of one slot.
struct TokenRun {
  int first_token;
  int tokens;
  int slot;
  int position;  // of the first
};

// A block takes a tile of one run's queries, for one key/value head.
struct PromptArgs {
  AttentionArgs attention;
  int tile_queries;
  int early_tiles;                // so many of the shortest go first
  int first_tiles[kMaxRows + 1];  // of each run, and then the end
  TokenRun runs[kMaxRows];
};

// A step's jobs, which each block lists for itself. A run's first row stands for the run.
struct JobList {
  Row rows[kMaxRows];
  int run_tokens[kMaxRows];
  int ends[kMaxRows];
  int first_parts[kMaxRows];
};

// Shared memory for a page's keys, or its values, in a kernel for heads of up to kSize.
template <int kSize>
using PageBuffer = uint8_t[kPagePositions * kSize * sizeof(Bf16)];

// The most queries in a job of a step's kernel, and in a block of the other mma.sync kernels.
inline constexpr int kStepQueries = 8;
inline constexpr int kTileQueries = 64;

// A warp's share of a tile: the rows of a tensor core's operand.
inline constexpr int kStackQueries = 16;
inline constexpr int kStackPanelBytes = kStackQueries * 128;  // 64 dimensions of each

// This many lanes prepare a head.
inline constexpr int kHeadLanes = 8;

// Where keys and values are only stored, each kHeadLanes threads take a batch of either.
inline constexpr int kAddThreads = 128;
inline constexpr int kAddBatch = 2;

// A step's block, which takes kPages at a time.
inline constexpr int kStepWarps = kPagePositions / 16;
inline constexpr int kStepThreads = kStepWarps * kLanes;

template <int kSize, int kPages>
struct StepShared {
  PageBuffer<kSize> pages[2][kPages];  // keys, values
  float4 scores[kPages][kStepWarps][kLanes];
  Bf16 queries[kStepQueries][kSize + 8];
  JobList jobs;
};

template <int kSize>
struct MmaTilePlan {
  static constexpr int kWarps = kTileQueries / kStackQueries;
  static constexpr int kThreads = kWarps * kLanes;

  struct Shared {
    PageBuffer<kSize> keys;
    PageBuffer<kSize> values;
    uint8_t stacks[kWarps][kStackQueries * kSize * sizeof(Bf16)];
  };
  struct SharedWithJobs {
    Shared tile;
    JobList jobs;
  };
};

// A block has a warpgroup that fetches pages, and up to kMostTeams that each take 64 queries. Its
// shared memory holds the stages, each warp's first panel of queries, each warp's sums, and the
// barriers.
template <int kSize>
struct WgmmaTilePlan {
  static constexpr int kMostTeams = 3;
  static constexpr int kTeamThreads = 4 * kLanes;
  static constexpr int kTeamQueries = 4 * kStackQueries;
  static constexpr int kStageBytes = 2 * sizeof(PageBuffer<kSize>);
  static constexpr int kSumsBytes = kStackQueries * kSize * sizeof(float);

  GLYD_HOST_DEVICE static constexpr int Threads(int teams) { return (teams + 1) * kTeamThreads; }
  GLYD_HOST_DEVICE static constexpr int Stages(int teams) { return teams == 1 ? 2 : 3; }
  static constexpr int SharedBytes(int teams) {
    return Stages(teams) * (kStageBytes + 2 * int{sizeof(uint64_t)}) +
           teams * 4 * (kStackPanelBytes + kSumsBytes);
  }
};

}  // namespace glyd::cuda
