// What the recurrence's kernels share with the host: their arguments, and their blocks' shapes.
#pragma once

#include "kernels/base/batch.h"
#include "kernels/base/recurrence_shape.h"
#include "kernels/cuda/basics.h"

namespace glyd::cuda {

inline constexpr int kFromPage = -1;

// Consecutive tokens of one slot. Their positions are in the rows, so a step that only goes on from
// the last has the same runs.
struct RecurrentRun {
  Bf16* states = nullptr;  // the slot's: only their matrices are used, in an order of their own
  int slot = 0;
  int first_token = 0;
  int tokens = 0;
  // How many positions before the first token `states` stand, in the same page as the position just
  // before it. With kFromPage, that page's own state is taken instead.
  int lag = 0;
  int kept = 0;  // `states` are left as they are after this many of the tokens; at least 1

  bool operator==(const RecurrentRun&) const = default;
};

struct RecurrenceArgs {
  const Row* rows;
  int tokens;
  const RecurrentRun* runs;  // up to `most_runs`, or to the first that has no tokens
  int most_runs;

  RecurrenceShape shape;
  // Where the layer begins, in bf16 values.
  size_t page_offset;
  size_t state_offset;

  TokenRows<float> input;  // RecurrenceShape::inputs(), and then the gates
  const float* filters;    // [channel][tap]
  const float* log_rates;
  const float* step_biases;
  const float* norm;
  float epsilon;

  TokenRows<Bf16*> page_tables;  // of trailing pages, one for each slot
  TokenRows<Bf16> out;

  // The shape's figures, whose functions are for the host.
  int keys = shape.keys();
  int channels = shape.channels();
  int inputs = shape.inputs();
  size_t inputs_offset = page_offset + 2 * shape.matrix_floats() + shape.history_values();
};

// How many lanes share a column of a head's matrix. It fixes the order of adding.
inline constexpr int kColumnLanes = 8;

// Heads of this width move fastest.
inline constexpr int kUsualValueSize = 128;
inline constexpr int kMostValueSize = 512;

// A token's part in the delta rule: S = decay x S + key (x) (of_value x value + of_recalled x S'
// key)
struct alignas(16) Factors {
  float decay;
  float of_value;
  float of_recalled;
  float of_result;
};

// A block holds kColumns columns of one value head's matrix in registers, and takes it past a tile
// of tokens at a time. All forms give the same bits.
enum class RecurrenceForm {
  kWholeHeads,  // for steps: no second kernel has to norm the results
  kSplitHeads,  // for prompts: four times the blocks, so that one sequence fills the device
  kAnyShape,
};

template <RecurrenceForm kForm>
struct RecurrencePlan {
  static constexpr bool kWhole = kForm == RecurrenceForm::kWholeHeads;
  static constexpr bool kSplit = kForm == RecurrenceForm::kSplitHeads;

  static constexpr int kKeySize = kWhole || kSplit ? 128 : 512;
  static constexpr int kTaps = kWhole || kSplit ? 4 : 16;
  // With two teams, one holds the matrix while the other readies the next tile and stores the last.
  static constexpr int kTeams = kSplit ? 2 : 1;
  static constexpr int kThreads = 256;
  static constexpr int kTeamThreads = kThreads / kTeams;
  static constexpr int kOwnColumns = kWhole ? 4 : kSplit ? 2 : 1;
  static constexpr int kColumns = kTeamThreads / kColumnLanes * kOwnColumns;
  static constexpr int kTile = kSplit ? 16 : 4;

  // What a block needs of a token: the query, the key, its own values, the strength and the step.
  static constexpr int kQuery = 0, kKey = kKeySize, kValues = 2 * kKeySize;
  static constexpr int kStrength = kValues + kColumns, kStep = kStrength + 1;
  static constexpr int kChannels = kStep + 1;

  // Shared memory has one for each team. The rows are padded against bank conflicts.
  struct Stage {
    float channels[kTile][kStrength + 8];
    Factors factors[kTile];
    float readings[kTile][kColumnLanes][kColumns + 4 * kOwnColumns];
  };
};

// In the kernel that norms the results, a warp takes one head of one token.
inline constexpr int kGateWarps = 8;

}  // namespace glyd::cuda
