// What the sampler's kernels share with the host.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/slots.h"

namespace glyd::cuda {

// A block takes a slice of one row's vocabulary at a time.
inline constexpr int kSamplerThreads = 256;
inline constexpr int kSliceTokens = 2048;
inline constexpr int kDigitValues = 2048;

// A score in the high half and its token in the low, such that the greatest is the one to take.
using Ranking = unsigned long long;

struct SliceSummary {
  float highest;
  float exponentials;
  int not_finite;  // some logit is
  Ranking likeliest[kMaxAlternatives];
};

// Zeros between steps.
struct RowTally {
  Ranking best;
  Ranking drawn;
  uint32_t arrivals;
  uint32_t cut;     // kTooFar less the greatest distance that is kept
  uint32_t prefix;  // the digits of the next cut that are known so far
  unsigned long long remaining;
  unsigned long long histogram[kDigitValues];
};

struct SamplerArgs {
  Row* rows;
  int tokens;
  int vocabulary;
  TokenRows<float> logits;
  SlotState* slots;
  StepResults* results;

  TokenRows<float> scores;
  TokenRows<SliceSummary> summaries;  // one for each slice
  RowTally* tallies;
};

// A distance has three digits: of 10, 11 and 11 bits.
struct CutArgs {
  SamplerArgs sampler;
  bool by_mass;  // top-p, not top-k
  int shift;     // the digit's lowest bit
};
inline constexpr int kDigitBits = 11;
inline constexpr int kFirstShift = 2 * kDigitBits;

}  // namespace glyd::cuda
