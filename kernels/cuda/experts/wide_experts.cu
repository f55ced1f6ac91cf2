// Multiplies experts that have many tokens each.
//
// A block has one group and kWideStrips strips, one to a warp, and gathers the group's rows of
// input as it goes. With wgmma two blocks share a multiprocessor, so one multiplies while the other
// decodes, starts or stores.
#include "kernels/cuda/experts/groups.cuh"
#include "kernels/cuda/hopper_ptx.cuh"
#include "kernels/cuda/products/wide_product.cuh"

namespace glyd::cuda {
namespace {

constexpr int kStageBarrier = 1;
// Up to here Hopper uses mma.sync too, which needs no fence after the copies.
constexpr int kMostMmaWidth = 32;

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

  // For each tile in turn.
  __device__ void FetchWeights(int tile, uint8_t* stage) {
    Tiles::Fetch(matrix_, weights_, stage + warp_ * Tiles::kBytes,
                 tile < matrix_.shape.tiles_per_strip());
    weights_ += Tiles::kTileStride;
  }

  // It ends the stage's group of copies. Rows past the group's end keep what they held, and their
  // sums are dropped.
  __device__ void FetchInput(int tile, uint8_t* stage) const {
    const int rows = tile < matrix_.shape.tiles_per_strip() ? rows_left_ : 0;
    uint8_t* const place =
        stage + InputOffset(Tiles::kLayout) + Swizzled(threadIdx.x / 8, threadIdx.x % 8);
    const uint32_t first = tile * (kTileColumns / 8);
#pragma unroll
    for (int i = 0; i < kWideGroup / kRowsPerCopy; ++i) {
      CopyAsyncIf(i * kRowsPerCopy < rows, place + i * kRowsPerCopy * kInputRowBytes,
                  InputPieces(args_) + (pieces_[i] + first));
    }
    CommitCopies();
  }

  // With `early`, the input is not there yet.
  __device__ void FillRing(uint8_t* ring, int stages, int stage_bytes, bool early) {
#pragma unroll 1
    for (int tile = 0; tile < stages; ++tile) {
      FetchWeights(tile, ring + tile * stage_bytes);
      if (!early) FetchInput(tile, ring + tile * stage_bytes);
    }
    if (!early) return;
    AwaitEarlierKernels();
#pragma unroll 1
    for (int tile = 0; tile < stages; ++tile) FetchInput(tile, ring + tile * stage_bytes);
  }

 private:
  const ExpertProductArgs& args_;
  const MatrixView& matrix_;
  const uint8_t* weights_;
  const int warp_;
  const int rows_left_;
  uint32_t pieces_[kWideGroup / kRowsPerCopy];  // that this thread copies for the first tile
};

// Memory is idle during routing. With many tokens nearly every expert has one group, so the start
// of this strip of the expert with the group's number is soon needed, by this block or another.
template <class Tiles>
__device__ void GuessWeights(const ExpertProductArgs& args, int strip) {
  constexpr int kGuessedTiles = 7;  // which come to about half of an H100's L2
  const int tiles = args.matrix.shape.tiles_per_strip();
  if (Lane() > 0 || blockIdx.y >= args.experts) return;
  const uint8_t* first = LoadBlock(args, blockIdx.y) + args.matrix.tiles;
  PrefetchBytesToL2(first + size_t(strip) * tiles * Tiles::kBytes,
                    min(tiles, kGuessedTiles) * Tiles::kBytes);
}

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

template <bool kWgmma>
__device__ __forceinline__ void Multiply(int width, TileOperands& weights, const uint8_t* input,
                                         Sums& sums) {
  if (!kWgmma || width <= kMostMmaWidth) {
    WithWidth<kWgmma ? kMostMmaWidth : kWideGroup>(
        width, [&]<int kWidth> { MultiplyByMma<kWidth>(weights, input, sums); });
  } else if constexpr (kWgmma) {
    WithWidth<kWideGroup, kMostMmaWidth + kWidthStep>(
        width, [&]<int kWidth> { MultiplyByWgmma<kWidth>(weights, input, sums); });
  }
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
  // Two blocks with this many keep memory busy, and longer rings gain nothing.
  constexpr int kMostStages = kWgmma ? 4 : 8;
  extern __shared__ __align__(1024) uint8_t ring[];
  // A warp past the last strip keeps step with the others, and stores nothing.
  const int warp = Warp();
  const int strip = min(blockIdx.x * kWideStrips + warp, args.matrix.shape.strips() - 1);
  const bool first_wave = blockIdx.y * gridDim.x + blockIdx.x < args.early_blocks;
  if (args.guesses && first_wave) GuessWeights<Tiles>(args, strip);
  BeginProduct(args);
  const ExpertGroup group = LoadGroup(args, blockIdx.y);
  const int width = __shfl_sync(kAllLanes, RoundUp(group.count, kWidthStep), 0);
  if (width == 0) return;
  const MatrixView matrix = args.matrix.In(LoadBlock(args, group.expert));
  const bool early = args.starts_early && first_wave;
  if (!early) AwaitEarlierKernels();

  const auto side = Tiles::LoadSide(matrix, strip, 0, kSegments);
  GroupFetcher<Tiles> fetcher(args, group, matrix, strip, warp);
  const int stage_bytes = StageBytes(kLayout, width);
  const int ahead = min(args.shared_bytes / stage_bytes, kMostStages) - 1;
  fetcher.FillRing(ring, ahead, stage_bytes, early);
  Tiles tiles(matrix, side);

  Sums sums = {};
  int spent = ahead * stage_bytes;  // where in the ring the stage is that was multiplied last
#pragma unroll 1
  for (int tile = 0; tile < matrix.shape.tiles_per_strip(); ++tile) {
    uint8_t* const refilled = ring + spent;
    spent = spent == ahead * stage_bytes ? 0 : spent + stage_bytes;
    uint8_t* const bytes = ring + spent + warp * Tiles::kBytes;
    AwaitCopiesUpTo<kMostStages - 2>(ahead - 1);
    if constexpr (kWgmma) {
      if (width > kMostMmaWidth) ShowSharedToWgmma();
    }
    __syncwarp();

    // A warp fetches its own weights, so it needs the barrier only for the input. In a lone block
    // the two warps of a scheduler take turns, as in the dense product.
    const bool decodes_first = kWgmma || warp < kGroupWarps;
    if constexpr (!kWgmma) SyncThreadsIf(!decodes_first, kStageBarrier, kWideThreads);
    TileOperands weights;
    tiles.Assemble(DecodeTile(tiles, tile, bytes, bytes), weights);
    SyncThreadsIf(decodes_first, kStageBarrier, kWideThreads);
    fetcher.FetchWeights(tile + ahead, refilled);
    fetcher.FetchInput(tile + ahead, refilled);
    Multiply<kWgmma>(width, weights, ring + spent + InputOffset(kLayout), sums);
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
