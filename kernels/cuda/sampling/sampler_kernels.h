// What the sampler's kernels share with the host.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

// A block takes a slice of one row's vocabulary at a time.
inline constexpr int kSamplerThreads = 256;
inline constexpr int kSamplerBlocksPerMultiprocessor = 4;
inline constexpr int kSliceTokens = 2048;

inline constexpr int kBinBits = 10;
inline constexpr int kBins = 1 << kBinBits;
inline constexpr int kMaxListed = 8192;

// A score in the high half and its token in the low, such that the greatest is the one to take.
using Ranking = unsigned long long;

struct SliceSummary {
  float highest;
  float exponentials;
  int not_finite;  // some logit is
  Ranking likeliest[kMaxAlternatives];
};

// A token's log-probability is its logit less these two.
struct RowSummary {
  float highest;
  float log_sum;
  int not_finite;
};

struct alignas(8) Candidate {
  int32_t token;
  uint32_t distance;
};

struct RowTally {
  // Zeros between steps.
  Ranking best;
  Ranking drawn;       // among the tokens that are surely kept
  Ranking challenger;  // among those in doubt
  uint32_t arrivals;
  uint32_t doubtful;
  unsigned long long counts[kBins];  // by the top bits of the distance
  unsigned long long masses[kBins];

  RowSummary summary;
  Candidate listed[kMaxListed];  // the first of the doubtful tokens, in any order
};

struct SamplerArgs {
  Row* rows;
  int tokens;
  int vocabulary;
  TokenRows<float> logits;
  SlotState* slots;
  StepResults* results;

  TokenRows<float> scores;            // only of rows with penalties, a bias or a mask
  TokenRows<SliceSummary> summaries;  // one for each slice
  RowTally* tallies;
};

}  // namespace glyd::cuda
