#include "kernels/cuda/pack.h"
#include "kernels/cuda/reduce.cuh"

namespace glyd::cuda {
namespace {

using namespace twelve_bit;

// A block has a strip, and each of its warps a segment.
constexpr int kThreads = kSegments * kLanes;

__global__ void ChooseBases(PackArgs args) {
  __shared__ uint32_t counts[kTileRows][kMagnitudes + 1];
  TakeTurn();
  for (int own = Warp(); own < kTileRows; own += kSegments) {
    const int row = blockIdx.x * kTileRows + own;
    for (int i = Lane(); i < kMagnitudes; i += kLanes) counts[own][i] = 0;
    __syncwarp();
    if (row >= args.shape.rows) continue;
    const Bf16* weights = args.rows + size_t(row) * args.shape.columns;
#pragma unroll 8
    for (int column = Lane(); column < args.shape.columns; column += kLanes) {
      atomicAdd(&counts[own][weights[column] >> 8 & 0x7f], 1);
    }
  }
  __syncthreads();
  if (threadIdx.x < kTileRows) {
    args.bases[blockIdx.x * kTileRows + threadIdx.x] = ChooseBase(counts[threadIdx.x]);
  }
}

// The 16 places that a lane holds of one row of a tile, a byte each.
struct Places {
  uint32_t low[4] = {};
  uint32_t codes[4] = {};
  uint32_t misses[4] = {};
  uint32_t miss_count = 0;
};

__device__ Places Encode(const PackArgs& args, int tile, int row_in_strip) {
  Places places;
  const int row = blockIdx.x * kTileRows + row_in_strip;
  const uint32_t base = __ldcg(args.bases + row);
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int column = tile * kTileColumns + ColumnAt(Lane() % 4 * 16 + i);
    if (row >= args.shape.rows || column >= args.shape.columns) continue;
    const uint32_t weight = args.rows[size_t(row) * args.shape.columns + column];
    const uint32_t miss = Miss(weight >> 8, base);
    places.low[i / 4] |= (weight & 0xff) << i % 4 * 8;
    places.codes[i / 4] |= Code(weight >> 8, base) << i % 4 * 8;
    places.misses[i / 4] |= miss << i % 4 * 8;
    places.miss_count += miss != 0;
  }
  return places;
}

// Leaves each segment's count of misses in the patch start that follows its own.
__global__ void WriteTiles(PackArgs args) {
  TakeTurn();
  const MatrixShape& shape = args.shape;
  const int segment = Warp();
  uint32_t misses = 0;
  for (int tile = shape.SegmentStart(segment); tile < shape.SegmentStart(segment + 1); ++tile) {
    const Places upper = Encode(args, tile, Lane() / 4);
    const Places lower = Encode(args, tile, Lane() / 4 + 8);
    misses += upper.miss_count + lower.miss_count;
    const auto codes = [&](int i) { return JoinCodes(upper.codes[i], lower.codes[i]); };
    auto* out = reinterpret_cast<uint4*>(
        args.tiles + (size_t(blockIdx.x) * shape.tiles_per_strip() + tile) * kTileBytes);
    out[Lane()] = {upper.low[0], upper.low[1], upper.low[2], upper.low[3]};
    out[kLanes + Lane()] = {lower.low[0], lower.low[1], lower.low[2], lower.low[3]};
    out[2 * kLanes + Lane()] = {codes(0), codes(1), codes(2), codes(3)};
  }
  misses = ReduceLanes(misses, Plus{});
  if (Lane() == 0) args.patch_starts[blockIdx.x * kSegments + segment + 1] = misses;
}

__global__ void SumCounts(PackArgs args) {
  TakeTurn();
  const int segments = args.shape.strips() * kSegments;
  uint32_t start = __ldcg(args.patch_starts);
  for (int first = 0; first < segments; first += kThreads) {
    const int segment = first + threadIdx.x;
    const uint32_t count = segment < segments ? __ldcg(args.patch_starts + segment + 1) : 0;
    const Scanned<uint32_t> scanned = ScanBlock<kThreads>(count);
    if (segment < segments) args.patch_starts[segment + 1] = start + scanned.before + count;
    start += scanned.total;
  }
}

__global__ void WritePatches(PackArgs args) {
  TakeTurn();
  const int segment = Warp();
  const uint32_t* starts = args.patch_starts + blockIdx.x * kSegments + segment;
  uint32_t next = __ldcg(starts) - __ldcg(args.patch_starts);
  const uint32_t end = __ldcg(starts + 1) - __ldcg(args.patch_starts);
  for (int tile = args.shape.SegmentStart(segment); next < end; ++tile) {
    for (int row = Lane() / 4; row < kTileRows; row += 8) {
      const Places places = Encode(args, tile, row);
      const uint32_t through = ScanLanes(places.miss_count);
      Patch* out = args.patches + next + through - places.miss_count;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const uint32_t miss = places.misses[i / 4] >> i % 4 * 8 & 0xff;
        if (miss != 0) *out++ = MakePatch(tile, row, Lane() % 4 * 16 + i, miss);
      }
      next += __shfl_sync(kAllLanes, through, kLanes - 1);
    }
  }
}

}  // namespace

absl::Status PackTiles(Queue& queue, const PackArgs& args) {
  const LaunchShape strips{dim3(args.shape.strips()), kThreads};
  GLYD_RETURN_IF_ERROR(queue.Launch(ChooseBases, strips, args));
  GLYD_RETURN_IF_ERROR(queue.Launch(WriteTiles, strips, args));
  return queue.Launch(SumCounts, {dim3(1), kThreads}, args);
}

absl::Status PackPatches(Queue& queue, const PackArgs& args) {
  return queue.Launch(WritePatches, {dim3(args.shape.strips()), kThreads}, args);
}

}  // namespace glyd::cuda
