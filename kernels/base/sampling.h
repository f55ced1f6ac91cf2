// The arithmetic of sampling, the same on every back end.
//
// A token's score is its logit after penalties, bias and mask. Temperature, top-k, top-p and min-p
// follow in that order, as in transformers, and each keeps every tie. They work on integers, whose
// sums do not depend on the order of adding. The token drawn is the one whose score is highest
// after Gumbel noise, and the noise depends on the seed, the position and the token alone.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/bf16.h"

namespace glyd {

struct Sampling {
  float temperature = 0;  // 0 takes the highest score, and the lowest id among equals
  int top_k = 0;          // 0 for all
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;  // on tokens anywhere in the sequence
  float presence_penalty = 0;    // these two on tokens from position `reply_start` on
  float frequency_penalty = 0;
  int reply_start = 0;
  uint64_t seed = 0;
  int alternatives = 0;  // how many of the likeliest tokens to report, up to kMaxAlternatives

  GLYD_HOST_DEVICE bool penalises() const {
    return repetition_penalty != 1 || presence_penalty != 0 || frequency_penalty != 0;
  }
};

struct TokenBias {
  int32_t token;
  float bias;  // finite, or minus infinity
};

inline constexpr int kMaxAlternatives = 20;

// Log-probabilities are the model's own: before penalties, bias, mask and temperature.
struct RankedToken {
  int32_t token;
  float log_probability;
};

struct Sampled {
  RankedToken chosen;  // always a token of the vocabulary, whatever the logits
  RankedToken alternatives[kMaxAlternatives];  // min(Sampling::alternatives, vocabulary) of them
  bool finite;                                 // every logit was
};

GLYD_HOST_DEVICE inline float Penalise(float logit, const Sampling& sampling, bool in_sequence,
                                       int times_in_reply) {
  if (in_sequence) {
    logit = logit > 0 ? logit / sampling.repetition_penalty : logit * sampling.repetition_penalty;
  }
  if (times_in_reply == 0) return logit;
  return logit - sampling.presence_penalty -
         sampling.frequency_penalty * static_cast<float>(times_in_reply);
}

// How far a score lies below the best one after temperature, in 2^-26 nats. A token that is
// kTooFar, 64 nats or more, is never drawn.
inline constexpr float kDistancePerNat = 1 << 26;
inline constexpr uint32_t kTooFar = 0xffffffff;

GLYD_HOST_DEVICE inline uint32_t ToDistance(float nats) {
  return nats < 64 ? static_cast<uint32_t>(nats * kDistancePerNat) : kTooFar;
}
GLYD_HOST_DEVICE inline uint32_t Distance(float score, float best, float temperature) {
  return score == best ? 0 : ToDistance((best - score) / temperature);
}

// A token's probability beside the best one's, which is 2^40.
GLYD_HOST_DEVICE inline uint64_t Mass(uint32_t distance) {
  return static_cast<uint64_t>(expf(-static_cast<float>(distance) / kDistancePerNat) * 0x1p40f);
}

// Top-p keeps the nearest tokens until their mass reaches this.
GLYD_HOST_DEVICE inline uint64_t NucleusMass(uint64_t total, float top_p) {
  const auto mass = static_cast<uint64_t>(static_cast<double>(total) * top_p);
  return mass < 1 ? 1 : mass > total ? total : mass;
}

// The greatest distance that min-p keeps.
GLYD_HOST_DEVICE inline uint32_t MinPDistance(float min_p) {
  return min_p > 0 ? ToDistance(0 - logf(min_p)) : kTooFar;
}

// SplitMix64's finaliser.
GLYD_HOST_DEVICE inline uint64_t Scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Between 0 and 1. `position` is that of the token being read.
GLYD_HOST_DEVICE inline float Uniform(uint64_t seed, int position, int token) {
  constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
  const uint64_t counter = static_cast<uint64_t>(position) << 32 | static_cast<uint32_t>(token);
  const uint64_t random = Scramble(Scramble(seed + kGolden) + counter * kGolden);
  // Winners come from near 0, where a float is finest.
  return fminf((static_cast<float>(random >> 24) + 0.5f) * 0x1p-40f, 0x1.fffffep-1f);
}

// The kept token for which this is highest is drawn.
GLYD_HOST_DEVICE inline float NoisyScore(uint32_t distance, float uniform) {
  return -static_cast<float>(distance) / kDistancePerNat - logf(-log1pf(-uniform));
}

}  // namespace glyd
