// How the product for a few tokens deals a matrix out to blocks and warps.
//
// Blocks take even shares of the strips, and work through them in rounds. In all but the last, a
// round is as many strips as give each warp one whole chain. The last has up to twice that many,
// and each warp takes an equal number of consecutive segments, so a chain may be cut between two.
// Here are three strips of four chains:
//
//   chain   0 0 1 1 2 2 3 3   4 4 5 5 6 6 7 7   8 8 9 9 A A B B
//   warp    0 0 0 1 1 1 2 2   2 3 3 3 4 4 4 5   5 5 6 6 6 7 7 7
//
// A warp takes its chains from last to first. So warp 0 begins with its part of chain 1, and has
// handed those sums over by the time that warp 1 comes to continue them.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/layouts/layout.h"

namespace glyd::cuda {

inline constexpr int kNarrowWarps = kSegments;
inline constexpr int kMostRoundChains = 2 * kNarrowWarps;

// What the host works out of a matrix's shape, since a block's first loads wait for it.
struct NarrowDeal {
  NarrowDeal() = default;
  NarrowDeal(const MatrixShape& shape, int blocks)
      : block_strips(((uint64_t{1} << 32) * shape.strips() + blocks - 1) / blocks),
        strip_tiles(shape.tiles_per_strip()),
        chain_shift(std::countr_zero(static_cast<unsigned>(kSegments / shape.chains()))) {}

  uint64_t block_strips = 0;  // with 32 bits after the point
  int strip_tiles = 0;
  int chain_shift = 0;  // a chain has 2 to this power segments
};

// The segments of one chain that a warp sums.
struct Run {
  int strip;
  int first_segment, end_segment;
  int first_tile, end_tile;
};

class NarrowShare {
 public:
  GLYD_HOST_DEVICE NarrowShare(const NarrowDeal& deal, unsigned block, int warp)
      : deal_(deal),
        first_strip_(static_cast<int>(block * deal.block_strips >> 32)),
        end_strip_(static_cast<int>((block + 1) * deal.block_strips >> 32)),
        warp_(warp) {
    const int strips = end_strip_ - first_strip_;
    last_round_ = strips > 2 * chain_segments() ? ChainOf(strips - 1) - 1 : 0;
    const int left = end_strip_ - RoundStart(last_round_);
    const int segments = std::max(left, chain_segments());
    first_ = RoundStart(last_round_) * kSegments + warp * segments;
    end_ = first_ + segments;
    runs_ = last_round_;
    if (first_ < end_strip_ * kSegments) runs_ += ChainOf(end_ - 1) - ChainOf(first_) + 1;
  }

  GLYD_HOST_DEVICE int first_strip() const { return first_strip_; }
  GLYD_HOST_DEVICE int end_strip() const { return end_strip_; }
  GLYD_HOST_DEVICE int chain_segments() const { return 1 << deal_.chain_shift; }
  GLYD_HOST_DEVICE int ChainOf(int segment) const { return segment >> deal_.chain_shift; }
  GLYD_HOST_DEVICE bool CutsChain(int segment) const {
    return (segment & (chain_segments() - 1)) != 0;
  }

  // A round's first strip, and the one after its last.
  GLYD_HOST_DEVICE int last_round() const { return last_round_; }
  GLYD_HOST_DEVICE int RoundStart(int round) const {
    return first_strip_ + (round << deal_.chain_shift);
  }
  GLYD_HOST_DEVICE int RoundEnd(int round) const {
    return round < last_round_ ? RoundStart(round + 1) : end_strip_;
  }

  // Run r is in round r, or else in the last.
  GLYD_HOST_DEVICE int runs() const { return runs_; }
  GLYD_HOST_DEVICE Run operator[](int run) const {
    const bool whole = run < last_round_;
    const int chain = whole ? ChainOf(first_strip_ * kSegments) + run * kNarrowWarps + warp_
                            : ChainOf(end_ - 1) - (run - last_round_);
    const int start = chain << deal_.chain_shift;
    const unsigned first = whole ? start : std::max(start, first_);
    const unsigned count = std::min(start + chain_segments(), end_) - first;
    const unsigned segment = first % kSegments;
    return {static_cast<int>(first / kSegments), static_cast<int>(segment),
            static_cast<int>(segment + count), SegmentStart(segment),
            SegmentStart(segment + count)};
  }

 private:
  // As MatrixShape's.
  GLYD_HOST_DEVICE int SegmentStart(unsigned segment) const {
    return static_cast<int>(segment * deal_.strip_tiles / kSegments);
  }

  const NarrowDeal& deal_;
  int first_strip_, end_strip_, warp_;
  int last_round_, runs_;
  int first_, end_;  // the warp's segments in the last round, counted through the whole matrix
};

}  // namespace glyd::cuda
