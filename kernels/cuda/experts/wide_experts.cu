// Multiplies experts that have many tokens each.
//
// A block has one group and kWideStrips strips, one to a warp, and gathers the group's rows of input
// as it goes. With wgmma two blocks share a multiprocessor, so one multiplies while the other
// decodes, starts or stores.
#include "kernels/cuda/experts/groups.cuh"
#include "kernels/cuda/hopper_ptx.cuh"
#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {
namespace {

constexpr int kMostStages = 8;
using Sums = float[kWideGroup / 2];

// Every thread copies its share of each stage: each warp's tile of weights, then the tile of input.
template <class Tiles>
class GroupFetcher {
  static constexpr int kRowsPerCopy = kWideThreads / 8;

 public:
  __device__ GroupFetcher(const ExpertProductArgs& args, const ExpertGroup& group,
                          const MatrixView& matrix, int strip, int warp)
      : args_(args),
        matrix_(matrix),
        weights_(Tiles::Locate(matrix, strip, 0)),
        warp_(warp),
        rows_left_(group.count - threadIdx.x / 8) {
#pragma unroll
    for (int i = 0; i < kWideGroup / kRowsPerCopy; ++i) {
      const Member member(args, group, i * kRowsPerCopy + threadIdx.x / 8);
      pieces_[i] = member.FirstPiece(args) + threadIdx.x % 8;
    }
  }

  // Rows past the group's end keep what they held, and their sums are dropped.
  __device__ void Fetch(int tile, uint8_t* stage) const {
    if (tile < matrix_.shape.tiles_per_strip()) {
      Tiles::Fetch(matrix_, weights_ + tile * Tiles::kTileStride, stage + warp_ * Tiles::kBytes);
      uint8_t* const place =
          stage + InputOffset(Tiles::kLayout) + Swizzled(threadIdx.x / 8, threadIdx.x % 8);
      const uint4* const input = InputPieces(args_) + tile * (kTileColumns / 8);
#pragma unroll
      for (int i = 0; i < kWideGroup / kRowsPerCopy; ++i) {
        CopyAsyncIf(i * kRowsPerCopy < rows_left_, place + i * kRowsPerCopy * kInputRowBytes,
                    input + pieces_[i]);
      }
      const int ahead = args_.knob >> 4 & 15;
      if (Tiles::kLayout != Layout::kBf16 && ahead > 0 && tile + ahead < matrix_.shape.tiles_per_strip() && Lane() < 12)
        PrefetchToL2(weights_ + (tile + ahead) * Tiles::kTileStride + Lane() * 112);
    }
    CommitCopies();
  }

 private:
  const ExpertProductArgs& args_;
  const MatrixView& matrix_;
  const uint8_t* const weights_;
  const int warp_;
  const int rows_left_;
  uint32_t pieces_[kWideGroup / kRowsPerCopy];  // that this thread copies for the first tile
};

template <int kWidth>
__device__ void MultiplyByMma(const TileOperands& weights, const uint8_t* input, Sums& sums) {
  const int place = Swizzled(Lane() / 16 * 8 + Lane() % 8, Lane() / 8 % 2);
#pragma unroll
  for (int step = 0; step < kStepsPerTile; ++step) {
#pragma unroll
    for (int token = 0; token < kWidth; token += 16) {
      uint32_t tokens[4];
      LoadMatrices(tokens, input + (place ^ 32 * step) + token * kInputRowBytes);
      Mma(&sums[token / 2], weights[step], tokens[0], tokens[1]);
      Mma(&sums[token / 2 + 4], weights[step], tokens[2], tokens[3]);
    }
  }
}

template <int kWidth>
__device__ void MultiplyByWgmma(TileOperands& weights, const uint8_t* input, Sums& all_sums) {
  auto& sums = reinterpret_cast<float(&)[kWidth / 2]>(all_sums);
  const uint64_t rows = SwizzledRowsDescriptor(input);
  Settle(weights);
  Settle(sums);
  BeginWgmma();
#pragma unroll
  for (int step = 0; step < kStepsPerTile; ++step) Wgmma(sums, weights[step], rows + 2 * step);
  CommitWgmma();
  AwaitWgmma();
  Settle(sums);
  Settle(weights);
}

// The sums are turned in the ring, so that a warp stores all the block's rows of one token.
__device__ __forceinline__ void FinishGroup(const ExpertProductArgs& args, const ExpertGroup& group,
                                            const Sums& sums, int warp, uint8_t* ring) {
  constexpr int kRows = kWideStrips * kTileRows;
  using Turned = float[kWideGroup][kRows + 4];  // padded against bank conflicts
  static_assert(sizeof(Turned) <= MmaPlan::kSharedBytes);
  auto& turned = *reinterpret_cast<Turned*>(ring);
  const Member member(args, group, warp + Lane() * kWideStrips);
  __syncthreads();
#pragma unroll
  for (int first = 0; first < kWideGroup; first += kWidthStep) {
    if (first >= group.count) break;
#pragma unroll
    for (int i = 0; i < kWidthStep / 2; ++i) {
      const int token = first + i / 4 * 8 + Lane() % 4 * 2 + i % 2;
      turned[token][warp * kTileRows + Lane() / 4 + i / 2 % 2 * 8] = sums[first / 2 + i];
    }
  }
  const float scale = member.LoadScale(args);
  __syncthreads();

  const int row = blockIdx.x * kRows + 4 * Lane();
  const bool present = row < args.matrix.shape.padded_rows();
  const QuadFinisher finisher(args.epilogue, row);
  WithKind(args.epilogue, [&]<Epilogue::Kind kKind> {
#pragma unroll 2
    for (int i = 0, token = warp; token < group.count; ++i, token += kWideStrips) {
      finisher.FinishAs<kKind>(args.epilogue, __shfl_sync(kAllLanes, member.choice(), i),
                               reinterpret_cast<const float4*>(turned[token])[Lane()],
                               __shfl_sync(kAllLanes, scale, i), {}, kAllLanes, present);
    }
  });
}

template <Layout kLayout, bool kWgmma>
__device__ __forceinline__ void MultiplyGroup(const ExpertProductArgs& args) {
  using Tiles = TilesFor<kLayout>;
  extern __shared__ __align__(1024) uint8_t ring[];
  TakeTurn();
  const ExpertGroup group = LoadGroup(args, blockIdx.y);
  const int width = __shfl_sync(kAllLanes, RoundUp(group.count, kWidthStep), 0);
  if (width == 0) return;
  const MatrixView matrix = args.matrix.In(LoadBlock(args, group));
  // A warp past the last strip keeps step with the others, and stores nothing.
  const int warp = Warp();
  const int strip = min(blockIdx.x * kWideStrips + warp, matrix.shape.strips() - 1);
  const auto side = Tiles::LoadSide(matrix, strip, 0, kSegments);
  const GroupFetcher<Tiles> fetcher(args, group, matrix, strip, warp);
  const int stage_bytes = StageBytes(kLayout, width);
  const int ahead = min(args.shared_bytes / stage_bytes, kMostStages) - 1;
#pragma unroll 1
  for (int tile = 0; tile < ahead; ++tile) fetcher.Fetch(tile, ring + tile * stage_bytes);
  Tiles tiles(matrix, side);

  Sums sums = {};
  int spent = ahead * stage_bytes;  // where in the ring the stage is that was multiplied last
#pragma unroll 1
  for (int tile = 0; tile < matrix.shape.tiles_per_strip(); ++tile) {
    uint8_t* const refilled = ring + spent;
    spent = spent == ahead * stage_bytes ? 0 : spent + stage_bytes;
    uint8_t* const bytes = ring + spent + warp * Tiles::kBytes;
    AwaitCopiesUpTo<kMostStages - 2>(ahead - 1);
    if constexpr (kWgmma) if (!(args.knob & 2)) ShowSharedToWgmma();
    __syncwarp();

    // A warp fetches its own weights, so it needs the barrier only for the input. With mma.sync the
    // two warps of a scheduler take turns, as in the dense product.
    const bool decodes_first = kWgmma || warp < kGroupWarps;
    if constexpr (!kWgmma) SyncThreadsIf(!decodes_first, 1, kWideThreads);
    TileOperands weights;
    tiles.Assemble(DecodeTile(tiles, tile, bytes, bytes), weights);
    SyncThreadsIf(decodes_first, 1, kWideThreads);
    fetcher.Fetch(tile + ahead, refilled);
    WithWidth<kWideGroup>(width, [&]<int kWidth> {
      if constexpr (kWgmma) {
        MultiplyByWgmma<kWidth>(weights, ring + spent + InputOffset(kLayout), sums);
      } else {
        MultiplyByMma<kWidth>(weights, ring + spent + InputOffset(kLayout), sums);
      }
    });
  }
  FinishGroup(args, group, sums, warp, ring);
}

}  // namespace

template <Layout kLayout>
__global__ void __launch_bounds__(kWideThreads, 1)
    MmaExperts(const __grid_constant__ ExpertProductArgs args) {
  MultiplyGroup<kLayout, false>(args);
}

template <Layout kLayout>
__global__ void __launch_bounds__(kWideThreads, 2)
    WgmmaExperts([[maybe_unused]] const __grid_constant__ ExpertProductArgs args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  MultiplyGroup<kLayout, true>(args);
#endif
}

template struct Instances<MmaExperts<Layout::kBf16>, MmaExperts<Layout::kTwelveBit>,
                          MmaExperts<Layout::kSmallest>, WgmmaExperts<Layout::kBf16>,
                          WgmmaExperts<Layout::kTwelveBit>, WgmmaExperts<Layout::kSmallest>>;

}  // namespace glyd::cuda
