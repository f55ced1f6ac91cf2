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
  int ahead;  // how many later positions of its run a query sees; 0 in a step

  TokenRows<Bf16*> page_tables;  // one for each slot
  TokenRows<Bf16> out;

  // For a step: [row][split up to the row's own][head][part_floats()]. The list grows with the
  // context, so graphs hold where its address is kept.
  float* const* parts;

  // Null, unless the query and key norms each take all of a token's heads as one vector. Then it is
  // scratch, for the scale of its queries and that of its keys.
  TokenRows<float> norm_scales;
  TokenRows<float> gates;  // or null; the output is multiplied by their sigmoids
  bool stored;             // `qkv` has only queries, since another layer stored the keys and values
  bool values_are_keys;    // `qkv` has no values, so they are the keys before their norm and RoPE
  bool norms_values;
};

// Only the kernels for heads of more than 128 have gates, stored keys and values, and values that
// are keys or are normed. So such layers use those, whatever their size. Each branch around unused
// code would cost the others a miss in the instruction cache: about 1.3 microseconds a layer in
// all.
template <int kSize>
inline constexpr bool kHasEveryForm = kSize > 128;

struct StepArgs {
  AttentionArgs attention;
  int multiprocessors;
  // Each of the step's kernels takes half of every multiprocessor, as a narrow product does, so the
  // next product may start early. Otherwise it would put two blocks on some and none on others, and
  // take 40% longer.
  bool holds_places;
};

// Tokens at consecutive positions of one slot.
struct TokenRun {
  int first_token;
  int tokens;
  int slot;
  int position;  // of the first
};

// A block takes a tile of one run's queries, for one key/value head and one slice.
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
  float* parts;
};

// Shared memory for kSize dimensions of a page's keys, or of its values. Where there is no room for
// whole heads, a kernel takes them a band of dimensions at a time.
template <int kSize>
using PageBuffer = uint8_t[kPagePositions * kSize * sizeof(Bf16)];

// The most queries in a job of a step's kernel, and in a block of the other mma.sync kernels.
inline constexpr int kStepQueries = 8;
inline constexpr int kTileQueries = 64;

// A warp's share of a tile: the rows of a tensor core's operand.
inline constexpr int kStackQueries = 16;
inline constexpr int kStackPanelBytes = kStackQueries * 128;  // 64 dimensions of each

// A warp has registers for a stack's sums in so many dimensions. So a larger head's output is cut
// into slices, each for a block of its own, and all of those work out the same scores.
inline constexpr int kMostSliceSize = 256;
template <int kSize>
inline constexpr int kSliceSize = kSize <= kMostSliceSize ? kSize : kMostSliceSize;
template <int kSize>
inline constexpr int kSlices = kSize / kSliceSize<kSize>;

// This many lanes prepare a head.
template <int kSize>
inline constexpr int kHeadLanes = kSize <= 256 ? 8 : 16;

inline constexpr int kNormScaleThreads = 256;

// Where keys and values are only stored, each kHeadLanes threads take a batch of either.
inline constexpr int kAddThreads = 128;
inline constexpr int kAddBatch = 2;

// A step's block, which takes kPages at a time.
inline constexpr int kStepWarps = kPagePositions / 16;
inline constexpr int kStepThreads = kStepWarps * kLanes;

// Where jobs are few, this many blocks share each one of large heads, with a slice each.
inline constexpr int kStepSlices = 4;

// For a block that has one of kShares slices of the output.
template <int kSize, int kPages, int kShares>
struct StepBuffers {
  static constexpr int kKeyBand = kShares > 1 || kSize <= 256 ? kSize : 256;
  static constexpr int kValueBand = kKeyBand / kShares;

  PageBuffer<kKeyBand> even_turns[kPages];
  PageBuffer<kValueBand> odd_turns[kPages];
  float4 scores[kPages][kStepWarps][kLanes];
  Bf16 queries[kStepQueries][kSize + 8];
};

template <int kSize, int kPages>
struct StepShared {
  static constexpr bool kMaySlice = kSize > 128;
  static constexpr int kSlicedPages = kSize == 256 ? 2 : kPages;

  union {
    StepBuffers<kSize, kPages, 1> whole;
    StepBuffers<kSize, kSlicedPages, kStepSlices> sliced;
  };
  JobList jobs;
};

template <int kSize>
struct MmaTilePlan {
  static constexpr int kWarps = kTileQueries / kStackQueries;
  static constexpr int kThreads = kWarps * kLanes;
  static constexpr int kBand = kSize <= 256 ? kSize : 128;

  struct Shared {
    PageBuffer<kBand> bands[2];
    uint8_t stacks[kWarps][kStackQueries * kSize * sizeof(Bf16)];
  };
  struct SharedWithJobs {
    Shared tile;
    JobList jobs;
  };
};

// On Hopper a block has a warpgroup that fetches pages, and some, the teams, that take the queries.
inline constexpr int kTeamThreads = 4 * kLanes;
inline constexpr int kTeamQueries = 4 * kStackQueries;

GLYD_HOST_DEVICE constexpr int ThreadsWithTeams(int teams) { return (teams + 1) * kTeamThreads; }

// Shared memory holds the stages, each warp's first panel of queries, each warp's sums, and the
// barriers.
template <int kSize>
struct WgmmaTilePlan {
  static constexpr int kMostTeams = 3;
  static constexpr int kStageBytes = 2 * sizeof(PageBuffer<kSize>);
  static constexpr int kSumsBytes = kStackQueries * kSize * sizeof(float);

  GLYD_HOST_DEVICE static constexpr int Stages(int teams) { return teams == 1 ? 2 : 3; }
  static constexpr int SharedBytes(int teams) {
    return Stages(teams) * (kStageBytes + 2 * int{sizeof(uint64_t)}) +
           teams * 4 * (kStackPanelBytes + kSumsBytes);
  }
};

// For heads of more than 128. Shared memory holds the stages, of a band each, the teams' queries
// and the barriers.
template <int kSize>
struct WgmmaBandPlan {
  static constexpr int kMostTeams = 2;
  static constexpr int kBand = 128;
  static constexpr int kStageBytes = sizeof(PageBuffer<kBand>);
  static constexpr int kQueryBytes = kTeamQueries * kSize * sizeof(Bf16);  // a team's
  static constexpr int kStages = (224 * 1024 - kMostTeams * kQueryBytes) / kStageBytes;

  static constexpr int SharedBytes(int teams) {
    return kStages * (kStageBytes + 2 * int{sizeof(uint64_t)}) + teams * kQueryBytes;
  }
};

}  // namespace glyd::cuda
