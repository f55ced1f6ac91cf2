#include "kernels/cuda/products/wide_choice.h"

#include <algorithm>
#include <limits>

namespace glyd::cuda {
namespace {

size_t PlaneFloats(const WideArgs& args) {
  const ProductArgs& product = args.product;
  if (args.planes == 1) return 0;
  return size_t(args.planes) * product.tokens * product.matrix.shape.padded_rows();
}

int TeamOf(const Capabilities& can) { return can.wgmma ? WgmmaPlan::kTeam : 1; }

// Times are rough, and in a multiprocessor's clocks: an H100's with wgmma, and a GeForce's without.
// Only the order of the candidates matters.
int64_t BytesAClock(const Capabilities& can) {
  return int64_t{can.wgmma ? 13 : 6} * can.multiprocessors;
}

// For a block's tiles of weights times one tile of input.
int StageClocks(const WideArgs& args, const Capabilities& can) {
  const int decoding = args.product.matrix.layout == Layout::kSmallest ? 950 : 400;
  return can.wgmma ? std::max(decoding + 5 * args.width / 2, 300 + 4 * args.width)
                   : 250 + decoding + 32 * args.width;
}

// With every job whole.
WideChoice Arrange(WideArgs args, int width, const Capabilities& can) {
  const ProductArgs& product = args.product;
  const Layout layout = product.matrix.layout;
  const int team = TeamOf(can);
  args.width = width;
  args.folds_in_memory = can.wgmma && args.folds() && width > WgmmaPlan::kMiddle;
  args.token_tiles = CeilDiv(product.tokens, width);
  args.stages =
      can.wgmma ? WgmmaPlanFor(args).Stages(layout, width) : MmaPlan::Stages(layout, width);
  args.stage_bytes = StageBytes(layout, width);
  args.whole_jobs =
      args.token_tiles * args.planes * CeilDiv(product.matrix.shape.strips(), team * kWideStrips);
  return {args, std::clamp(can.multiprocessors / team, 1, args.whole_jobs) * team};
}

int64_t EstimateClocks(const WideChoice& choice, const Capabilities& can) {
  const WideArgs& args = choice.args;
  const MatrixView& matrix = args.product.matrix;
  const int teams = choice.blocks / TeamOf(can);
  const int segments =
      CeilDiv(args.whole_jobs, teams) * args.job_segments + CeilDiv(args.dealt_segments, teams);
  const int64_t multiplying =
      int64_t{segments} * matrix.shape.tiles_per_strip() / kSegments * StageClocks(args, can);
  const int folds = args.folds_in_memory ? matrix.shape.chains() - 1 : 0;
  const int64_t finishing =
      int64_t{CeilDiv(segments, args.job_segments)} * (1500 + (25 + 30 * folds) * args.width);
  const int64_t handing = args.dealt_segments > 0 ? 8000 + args.handed_floats() / 8 : 0;
  const int64_t working = multiplying + finishing + handing;
  const auto reading =
      static_cast<int64_t>(matrix.shape.tiles()) * TileBytes(matrix.layout) / BytesAClock(can);
  const auto plane_bytes = static_cast<int64_t>(PlaneFloats(args) * sizeof(float));
  const int64_t adding =
      args.planes == 1
          ? 0
          : 3000 + plane_bytes / std::max(BytesAClock(can), int64_t{10} * can.multiprocessors);
  return std::max(working, reading) + std::min(working, reading) / 8 + adding;
}

}  // namespace

WgmmaPlan WgmmaPlanFor(const WideArgs& args) {
  // The smallest layout gains more from decoding two tiles at once than from starting early.
  const bool may_be_small = !args.folds() && args.product.matrix.layout != Layout::kSmallest;
  if (may_be_small && args.width <= WgmmaPlan::kSmall) return {WgmmaPlan::kSmall};
  return {args.width <= WgmmaPlan::kMiddle ? WgmmaPlan::kMiddle : WgmmaPlan::kLarge};
}

WideChoice ChooseWide(const ProductArgs& product, const Capabilities& can,
                      const ProductScratch& scratch) {
  WideChoice best{};
  int64_t least = std::numeric_limits<int64_t>::max();
  const auto consider = [&](const WideChoice& choice) {
    const int64_t clocks = EstimateClocks(choice, can);
    if (clocks < least) least = clocks, best = choice;
  };
  const int chains = product.matrix.shape.chains();
  // One plane, or one for each chain.
  for (int planes = 1; planes <= chains; planes += std::max(chains - 1, 1)) {
    WideArgs args{.product = product,
                  .planes = planes,
                  .job_segments = kSegments / planes,
                  .chain_segments = kSegments / chains,
                  .flags = scratch.flags};
    if (PlaneFloats(args) > scratch.sum_count) break;
    args.handed_sums = scratch.sums + PlaneFloats(args);
    const auto consider_width = [&](int width) {
      WideChoice choice = Arrange(args, width, can);
      const size_t blocks = choice.blocks;
      const bool has_room =
          PlaneFloats(args) + blocks * choice.args.handed_floats() <= scratch.sum_count;
      if (choice.args.folds_in_memory) {
        if (has_room) consider(choice);
        return;
      }
      consider(choice);
      const int teams = choice.blocks / TeamOf(can), jobs = choice.args.whole_jobs;
      if (jobs % teams == 0 || !has_room || blocks * kWideStrips > ProductScratch::kFlags) return;
      // Each team's share must be at least a job long.
      choice.args.whole_jobs = (jobs / teams - 1) * teams;
      choice.args.dealt_segments = (jobs - choice.args.whole_jobs) * args.job_segments;
      consider(choice);
    };
    // Each width is the least that covers the tokens with that many tiles.
    const int most = can.wgmma ? WgmmaPlan::kLarge : MmaPlan::kMostWidth;
    for (int width = kWidthStep; width <= most; width += kWidthStep) {
      if (CeilDiv(product.tokens, width) * (width - kWidthStep) < product.tokens) {
        consider_width(width);
      }
    }
  }
  return best;
}

}  // namespace glyd::cuda
