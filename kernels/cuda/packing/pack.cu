#include "kernels/cuda/packing/packers.cuh"

namespace glyd::cuda {
namespace {

// The grid has a row of blocks for each matrix of the batch.
__device__ PackArgs OwnMatrix(PackArgs args) {
  const size_t bytes = blockIdx.y * args.batch.bytes_apart;
  args.rows += blockIdx.y * args.batch.values_apart;
  args.tiles += bytes;
  args.bases += bytes / sizeof(int16_t);
  args.patch_starts += bytes / sizeof(uint32_t);
  args.patches += blockIdx.y * args.batch.patches_apart;
  return args;
}

}  // namespace

template <Layout kLayout>
__global__ void ChooseBases(PackArgs all) {
  const PackArgs args = OwnMatrix(all);
  using Packer = PackerFor<kLayout>;
  __shared__ uint32_t all_counts[kSegments][Packer::kBins];
  uint32_t* counts = all_counts[Warp()];
  TakeTurn();
  for (int own = Warp(); own < kTileRows; own += kSegments) {
    const int row = blockIdx.x * kTileRows + own;
    for (int i = Lane(); i < Packer::kBins; i += kLanes) counts[i] = 0;
    __syncwarp();
    const Bf16* weights = args.rows + size_t(row) * args.shape.columns;
    const int columns = row < args.shape.rows ? args.shape.columns : 0;
#pragma unroll 8
    for (int column = Lane(); column < columns; column += kLanes) {
      atomicAdd(&counts[Packer::BinOf(weights[column])], 1);
    }
    __syncwarp();
    if (Lane() == 0) args.bases[row] = Packer::ChooseBase(counts);
    __syncwarp();
  }
}

template <class Packer>
__device__ uint32_t CountOwnPatches(const Packer& packer) {
  uint32_t count = 0;
  packer.VisitPatches([&](Patch) { ++count; });
  return count;
}

// Leaves each segment's count of patches in the patch start that follows its own.
template <Layout kLayout>
__global__ void WriteTiles(PackArgs all) {
  const PackArgs args = OwnMatrix(all);
  TakeTurn();
  const MatrixShape& shape = args.shape;
  const int segment = Warp();
  uint32_t patches = 0;
  for (int tile = shape.SegmentStart(segment); tile < shape.SegmentStart(segment + 1); ++tile) {
    const PackerFor<kLayout> packer(args, tile);
    const size_t index = size_t(blockIdx.x) * shape.tiles_per_strip() + tile;
    packer.Write(args.tiles + index * TileBytes(args.layout));
    patches += CountOwnPatches(packer);
  }
  patches = ReduceLanes(patches, Plus{});
  if (Lane() == 0) args.patch_starts[blockIdx.x * kSegments + segment + 1] = patches;
}

__global__ void SumCounts(PackArgs all) {
  const PackArgs args = OwnMatrix(all);
  TakeTurn();
  const int segments = args.shape.strips() * kSegments;
  uint32_t start = __ldcg(args.patch_starts);
  for (int first = 0; first < segments; first += kStripThreads) {
    const int segment = first + threadIdx.x;
    const uint32_t count = segment < segments ? __ldcg(args.patch_starts + segment + 1) : 0;
    const Scanned<uint32_t> scanned = ScanBlock<kStripThreads>(count);
    if (segment < segments) args.patch_starts[segment + 1] = start + scanned.before + count;
    start += scanned.total;
  }
}

template <Layout kLayout>
__global__ void WritePatches(PackArgs all) {
  const PackArgs args = OwnMatrix(all);
  TakeTurn();
  const int segment = Warp();
  const uint32_t* starts = args.patch_starts + blockIdx.x * kSegments + segment;
  uint32_t next = __ldcg(starts) - args.first_patch;
  const uint32_t end = __ldcg(starts + 1) - args.first_patch;
  for (int tile = args.shape.SegmentStart(segment); next < end; ++tile) {
    const PackerFor<kLayout> packer(args, tile);
    const uint32_t own = CountOwnPatches(packer);
    const uint32_t through = ScanLanes(own);
    Patch* out = args.patches + next + through - own;
    packer.VisitPatches([&](Patch patch) { *out++ = patch; });
    next += __shfl_sync(kAllLanes, through, kLanes - 1);
  }
}

template struct Instances<ChooseBases<Layout::kTwelveBit>, ChooseBases<Layout::kSmallest>,
                          WriteTiles<Layout::kTwelveBit>, WriteTiles<Layout::kSmallest>,
                          WritePatches<Layout::kTwelveBit>, WritePatches<Layout::kSmallest>>;

}  // namespace glyd::cuda
