// The cut is the greatest distance that top-k and top-p keep. Nothing is sorted to find it: a row's
// histograms place it within a few bins, and the tokens in those are looked at only when needed.
#pragma once

#include "kernels/cuda/sampling/histogram.cuh"
#include "kernels/cuda/sampling/slices.cuh"

namespace glyd::cuda {

// A bin of a row's histograms is a sixteenth of a nat.
inline constexpr int kBinShift = 32 - kBinBits;

struct Distances {
  __device__ bool Holds(uint32_t distance) const { return distance - low <= high - low; }

  uint32_t low;
  uint32_t high;  // which is one of them
};

// All of a block's threads make each call.
class Cut {
 public:
  __device__ Cut(const OwnRow& own, Histogram& counts, Histogram& masses)
      : own_(own), counts_(counts), masses_(masses) {
    if (!own.cuts_by_count() && !own.cuts_by_mass()) return;
    int last = kBins;
    if (own.cuts_by_count()) {
      counts.Accumulate(own.tally.counts);
      last = counts.Reach(KeptCount());
    }
    int first = last;
    if (own.cuts_by_mass()) {
      masses.Accumulate(own.tally.masses);
      // Top-k keeps at least the bins before its last.
      first = masses.Reach(NucleusMass(masses.Before(last), own.slot.sampling.top_p));
      if (!own.cuts_by_count()) last = first;
    }
    doubt_ = {uint32_t(first) << kBinShift,
              min((uint32_t(last + 1) << kBinShift) - 1, kTooFar - 1)};
  }

  // The cut is one of these.
  __device__ Distances doubt() const { return doubt_; }

  // Adds a thread's doubtful tokens to the row's list.
  __device__ void List(const Share& share) const {
    uint32_t count = 0;
#pragma unroll
    for (const Candidate& candidate : share) count += doubt_.Holds(candidate.distance);
    if (!__any_sync(kAllLanes, count != 0)) return;
    const uint32_t through = ScanLanes(count);
    uint32_t at = Lane() == kLanes - 1 ? atomicAdd(&own_.tally.doubtful, through) : 0;
    at = __shfl_sync(kAllLanes, at, kLanes - 1) + through - count;
#pragma unroll
    for (const Candidate& candidate : share) {
      if (doubt_.Holds(candidate.distance) && at < kMaxListed) own_.tally.listed[at++] = candidate;
    }
  }

  // Calls `visit(candidate)` for this thread's share of the tokens in `range`, which lies within
  // the doubt. All blocks must have listed theirs.
  template <class Visit>
  __device__ void ForEachIn(Distances range, Visit visit) const {
    const auto visit_share = [&](const Share& share) {
      ForEachThat(
          share, [&](Candidate candidate) { return range.Holds(candidate.distance); }, visit);
    };
    const int count = __ldcg(&own_.tally.doubtful);
    if (count > kMaxListed) return own_.ForEachShare(0, 1, visit_share);
    for (int first = threadIdx.x; first < count; first += kSliceTokens) {
      Share share;
#pragma unroll
      for (int i = 0; i < kPerThread; ++i) {
        const int at = first + i * kSamplerThreads;
        const auto* entry = reinterpret_cast<const uint2*>(own_.tally.listed + at);
        const uint2 words = at < count ? __ldcg(entry) : uint2{0, kTooFar};
        share[i] = {static_cast<int32_t>(words.x), words.y};
      }
      visit_share(share);
    }
  }

  // The cut itself. It uses up the histograms.
  __device__ uint32_t Find() {
    const int first = doubt_.low >> kBinShift;
    Distances range = doubt_;
    if (own_.cuts_by_count()) {
      range.high = Reach(range, KeptCount() - counts_.Before(first), /*by_mass=*/false);
    }
    if (!own_.cuts_by_mass()) return range.high;
    const Histogram::Sum before = masses_.Before(first);
    Histogram::Sum total = masses_.total();
    if (own_.cuts_by_count()) {
      Histogram::Sum mass = 0;
      ForEachIn(range, [&](Candidate candidate) { mass += Mass(candidate.distance); });
      total = before + ReduceBlock<kSamplerThreads>(mass, Plus{});
    }
    return Reach(range, NucleusMass(total, own_.slot.sampling.top_p) - before, /*by_mass=*/true);
  }

 private:
  __device__ Histogram::Sum KeptCount() const {
    return min(counts_.total(), Histogram::Sum(own_.slot.sampling.top_k));
  }

  // The distance at which the tokens in `range` reach a count or a mass, by ever finer histograms.
  __device__ uint32_t Reach(Distances range, Histogram::Sum wanted, bool by_mass) {
    Histogram& finer = counts_;
    while (range.low < range.high) {
      const int shift = max(kBinShift - __clz(range.high - range.low), 0);
      __syncthreads();
      finer.Clear();
      __syncthreads();
      ForEachIn(range, [&](Candidate candidate) {
        finer.Add((candidate.distance - range.low) >> shift,
                  by_mass ? Mass(candidate.distance) : 1);
      });
      __syncthreads();
      finer.Accumulate();
      const int bin = finer.Reach(wanted);
      wanted -= finer.Before(bin);
      range.low += uint32_t(bin) << shift;
      range.high = range.low + min(range.high - range.low, (1u << shift) - 1);
    }
    return range.low;
  }

  const OwnRow& own_;
  Histogram& counts_;
  Histogram& masses_;
  Distances doubt_{kTooFar - 1, kTooFar - 1};
};

}  // namespace glyd::cuda
