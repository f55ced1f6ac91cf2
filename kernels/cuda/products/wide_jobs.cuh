// Which parts of a wide product a block does, and in what order.
#pragma once

#include "kernels/cuda/products/wide_kernels.h"

namespace glyd::cuda {

// A job, or as much of one as a block does.
struct Piece {
  int first_token;
  int first_strip;  // this block's
  int first_segment, end_segment;
};

// Of the dealt jobs, a team does the one that it only starts first, and the one that it only ends
// last. Its share is at least a job long, so sums are handed over before they are needed.
template <int kTeam>
class Pieces {
 public:
  __device__ explicit Pieces(const WideArgs& args)
      : whole_(blockIdx.x / kTeam),
        dealt_first_(whole_ * args.dealt_segments / Teams()),
        dealt_end_((whole_ + 1) * args.dealt_segments / Teams()) {}

  __device__ bool done(const WideArgs& args) const {
    return static_cast<int>(whole_) >= args.whole_jobs && dealt_end_ == dealt_first_;
  }

  __device__ Piece Take(const WideArgs& args) {
    const int shift = __popc(args.job_segments - 1);
    uint32_t job = whole_, first = 0, end = args.job_segments;
    if (static_cast<int>(whole_) < args.whole_jobs) {
      whole_ += Teams();
    } else {
      const uint32_t start = (dealt_end_ - 1) >> shift << shift;
      job = args.whole_jobs + (start >> shift);
      end = dealt_end_ - start;
      dealt_end_ = max(start, dealt_first_);
      first = dealt_end_ - start;
    }
    // Jobs that run together share weights, so tokens vary fastest.
    const uint32_t segment = job / args.token_tiles << shift;
    return {static_cast<int>(job % args.token_tiles * args.width),
            static_cast<int>((segment / kSegments * kTeam + blockIdx.x % kTeam) * kWideStrips),
            static_cast<int>(segment % kSegments + first),
            static_cast<int>(segment % kSegments + end)};
  }

 private:
  __device__ static uint32_t Teams() { return gridDim.x / kTeam; }

  uint32_t whole_;
  uint32_t dealt_first_, dealt_end_;  // in segments, counted through the dealt jobs
};

// Goes through the tiles of a block's pieces, for whoever fetches them.
template <int kTeam>
class TileWalk {
 public:
  __device__ explicit TileWalk(const WideArgs& args) : pieces_(args) {}

  // How many tiles the current piece has left, or 0 at the end of all. Where a piece is used up, it
  // moves to the next and calls `enter(piece, first_tile)`.
  template <class Enter>
  __device__ int TilesLeft(const WideArgs& args, Enter enter) {
    while (tiles_left_ == 0 && !pieces_.done(args)) {
      const Piece piece = pieces_.Take(args);
      const MatrixShape& shape = args.product.matrix.shape;
      const int first = shape.SegmentStart(piece.first_segment);
      tiles_left_ = shape.SegmentStart(piece.end_segment) - first;
      enter(piece, first);
    }
    return tiles_left_;
  }

  __device__ void Pass(int tiles) { tiles_left_ -= tiles; }

 private:
  Pieces<kTeam> pieces_;
  int tiles_left_ = 0;
};

}  // namespace glyd::cuda
