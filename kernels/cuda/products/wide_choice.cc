#include "kernels/cuda/products/wide_choice.h"

#include <algorithm>
#include <limits>

namespace glyd::cuda {
namespace {

// Beyond the fewest that hold the tokens.
constexpr int kExtraTokenTiles = 4;

size_t PlaneFloats(const WideArgs& args) {
  const ProductArgs& product = args.product;
  if (args.planes == 1) return 0;
  return size_t(args.planes) * product.tokens * product.matrix.shape.padded_rows();
}

int MostWidth(const WideArgs& args, const Capabilities& can) {
  if (!can.wgmma) return MmaPlan::kMostWidth;
  return WgmmaPlan::MostWidth(args.product.matrix.layout, args.folds());
}

int TeamOf(const Capabilities& can) { return can.wgmma ? WgmmaPlan::kTeam : 1; }

// Times are rough, and in a multiprocessor's clocks: an H100's with wgmma, and a GeForce's without.
// Only the order of the candidates matters.
int64_t BytesAClock(const Capabilities& can) {
  return int64_t{can.wgmma ? 13 : 4} * can.multiprocessors;
}

// For a block's tiles of weights times one tile of input.
int StageClocks(const WideArgs& args, const Capabilities& can) {
  const int decoding = args.product.matrix.layout == Layout::kSmallest ? 1050 : 560;
  return can.wgmma ? std::max(decoding + args.width, 60 + 4 * args.width)
                   : std::max(decoding + 16 * args.width, 200 + 32 * args.width);
}

// With every job whole.
WideChoice Arrange(WideArgs args, int width, const Capabilities& can) {
  const ProductArgs& product = args.product;
  const Layout layout = product.matrix.layout;
  const int team = TeamOf(can);
  args.width = width;
  args.token_tiles = CeilDiv(product.tokens, width);
  args.stages = can.wgmma ? WgmmaPlan::Stages(layout, width) : MmaPlan::Stages(layout, width);
  args.stage_bytes = StageBytes(layout, width);
  args.whole_jobs =
      args.token_tiles * args.planes * CeilDiv(product.matrix.shape.strips(), team * kWideStrips);
  constexpr int kScaleClocks = 500;
  const bool has_time = kScaleClocks * product.tokens <=
                        StageClocks(args, can) * product.matrix.shape.tiles_per_strip();
  return {args, std::clamp(can.multiprocessors / team, 1, args.whole_jobs) * team,
          can.wgmma && has_time};
}

int64_t EstimateClocks(const WideChoice& choice, const Capabilities& can) {
  const WideArgs& args = choice.args;
  const MatrixView& matrix = args.product.matrix;
  const int teams = choice.blocks / TeamOf(can);
  const int segments =
      CeilDiv(args.whole_jobs, teams) * args.job_segments + CeilDiv(args.dealt_segments, teams);
  const int64_t multiplying =
      int64_t{segments} * matrix.shape.tiles_per_strip() / kSegments * StageClocks(args, can);
  const int64_t finishing =
      int64_t{CeilDiv(segments, args.job_segments)} * (1500 + 25 * args.width);
  const int64_t handing = args.dealt_segments > 0 ? 2500 + args.handed_floats() / 8 : 0;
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

WideChoice ChooseWide(const ProductArgs& product, const Capabilities& can,
                      const ProductScratch& scratch) {
  WideChoice best{};
  int64_t least = std::numeric_limits<int64_t>::max();
  const auto consider = [&](const WideChoice& choice) {
    const int64_t clocks = EstimateClocks(choice, can);
    if (clocks < least) least = clocks, best = choice;
  };
  const int chains = product.matrix.shape.chains();
  for (int planes = 1; planes <= chains; planes += std::max(chains - 1, 1)) {
    WideArgs args{.product = product,
                  .planes = planes,
                  .job_segments = kSegments / planes,
                  .chain_segments = kSegments / chains,
                  .flags = scratch.flags};
    if (PlaneFloats(args) > scratch.sum_count) break;
    args.handed_sums = scratch.sums + PlaneFloats(args);
    const int fewest = CeilDiv(product.tokens, MostWidth(args, can));
    for (int tiles = fewest; tiles <= fewest + kExtraTokenTiles; ++tiles) {
      WideChoice choice = Arrange(args, RoundUp(CeilDiv(product.tokens, tiles), kWidthStep), can);
      const size_t blocks = choice.blocks;
      const int teams = choice.blocks / TeamOf(can);
      const int jobs = choice.args.whole_jobs;
      const bool may_deal =
          jobs % teams != 0 && blocks * kWideStrips <= ProductScratch::kFlags &&
          PlaneFloats(args) + blocks * choice.args.handed_floats() <= scratch.sum_count;
      consider(choice);
      if (!may_deal) continue;
      // Each team's share must be at least a job long.
      choice.args.whole_jobs = (jobs / teams - 1) * teams;
      choice.args.dealt_segments = (jobs - choice.args.whole_jobs) * args.job_segments;
      consider(choice);
    }
  }
  return best;
}

}  // namespace glyd::cuda
