// What the kernels of a mixture of experts share with the host.
#pragma once

#include "kernels/base/batch.h"
#include "kernels/cuda/experts/expert_format.h"
#include "kernels/cuda/experts/routing.h"
#include "kernels/cuda/products/epilogue.h"

namespace glyd::cuda {

// A choice's index fits 16 bits, and a token's choices fit a warp.
inline constexpr int kMostExperts = 1024;
inline constexpr int kMostChoices = 1 << 16;

// The most choices in a group, for each of the two product kernels.
inline constexpr int kNarrowGroup = 8;
inline constexpr int kWideGroup = 160;

// One warp chooses for each token.
inline constexpr int kRouteWarps = 8;
inline constexpr int kRouteThreads = kRouteWarps * kLanes;

// A mixture's sizes in one pass.
struct MixShape {
  int tokens;
  int experts;
  int chosen;

  GLYD_HOST_DEVICE int choices() const { return tokens * chosen; }
  // However the tokens choose.
  GLYD_HOST_DEVICE int MostGroups(int group_size) const {
    const int distinct = experts < choices() ? experts : choices();
    return distinct + (choices() - distinct) / group_size;
  }
};

struct RouteArgs {
  MixShape shape;
  const Row* rows;
  TokenRows<float> scores;
  bool normalises;
  InputNorm norm;  // of the experts' input
  int group_size;
  Routing routing;
};

// Multiplies one of each expert's matrices by its groups. The output has a row for each choice.
struct ExpertProductArgs {
  ExpertMatrix matrix;
  const uint8_t* const* blocks;  // by expert
  int experts;
  const ExpertGroup* groups;
  int most_groups;
  const uint16_t* members;
  TokenRows<Bf16> input;
  int choices_per_input;  // the input has a row for each token, or for each choice
  const float* scales;    // for each row of input, or null
  Epilogue epilogue;
  int shared_bytes;
  // The kernel ahead is the other product, which lets this one start only once the routing and the
  // blocks are there. So only the input has to wait for it.
  bool starts_early;
  // For the wide kernel: so many of its blocks may be there before the kernel ahead has ended, and
  // whether they fetch weights into L2 before the routing is known.
  int early_blocks;
  bool guesses;
};

inline constexpr int kSumThreads = 128;
inline constexpr int kNormedSumThreads = 512;

// A norm needs all of a token's rows in one block.
GLYD_HOST_DEVICE constexpr int SumBlocksPerToken(int rows, bool norms) {
  return norms ? 1 : CeilDiv(rows, 4 * kSumThreads);
}

// y = output_norm(the sum of weight x scale x result, by rank) + sigmoid(gate) x dense_norm(dense)
struct ExpertSumArgs {
  MixShape shape;
  const Choice* choices;
  TokenRows<float> results;  // for each choice
  // Each of these may be null. Vectors are padded with zeros.
  const float* expert_scales;
  const float* output_norm;
  TokenRows<float> dense;  // it may be the epilogue's output too
  const float* dense_norm;
  TokenRows<float> dense_gate;
  float epsilon;
  Epilogue epilogue;
};

}  // namespace glyd::cuda
