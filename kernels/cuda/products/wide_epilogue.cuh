// Takes four warps' sums, for a tile of tokens, through the epilogue.
#pragma once

#include "kernels/cuda/products/epilogue.cuh"
#include "kernels/cuda/products/wide_jobs.cuh"

namespace glyd::cuda {

inline constexpr int kGroupThreads = kGroupWarps * kLanes;

// The loop over turns is rolled: unrolled, its code is too long for the instruction cache.
template <int kTurnTokens>
class GroupFinisher {
 public:
  __device__ static void PrefetchResidual(const WideArgs& args, const Piece& piece) {
    const Epilogue& epilogue = args.product.epilogue;
    const int row = FirstRow(piece) + threadIdx.x % 2 * kGroupRows / 2;
    if (epilogue.kind != Epilogue::kResidual || row >= epilogue.rows) return;
#pragma unroll 1
    for (int token = piece.first_token + threadIdx.x % kGroupThreads / 2;
         token < EndToken(args, piece); token += kGroupThreads / 2) {
      PrefetchToL2(epilogue.values[token] + row);
    }
  }

  // No warp of the group uses `turned` for anything else once it is here, or before all have left.
  template <int kSums>
  __device__ static void Finish(const WideArgs& args, const Piece& piece,
                                const float (&sums)[kSums], TurnedSums<kTurnTokens>& turned) {
    const GroupFinisher own(args, piece);
    Loaded ahead = own.Load(args, piece.first_token);
#pragma unroll 1
    for (int turn = 0, first = piece.first_token; first < own.end_token_;
         ++turn, first += kTurnTokens) {
      Sync();
      Turn(sums, turn, turned);
      Sync();
      const Loaded loaded = ahead;
      if (first + kTurnTokens < own.end_token_) ahead = own.Load(args, first + kTurnTokens);
      WithKind(args.product.epilogue, [&]<Epilogue::Kind kKind> {
#pragma unroll
        for (int i = 0; i < kQuads; ++i) {
          const int token = first + OwnToken(i);
          own.finisher_.template FinishAs<kKind>(
              args.product.epilogue, own.plane_start_ + token,
              reinterpret_cast<const float4*>(turned[OwnToken(i)])[OwnQuad()], loaded.scales[i],
              loaded.residuals[i], kAllLanes, own.present_ && token < own.end_token_);
        }
      });
    }
    Sync();
  }

 private:
  static constexpr int kRowQuads = kGroupRows / 4;
  static constexpr int kQuads = kTurnTokens * kRowQuads / kGroupThreads;  // a thread's, in a turn

  struct Loaded {
    float4 residuals[kQuads];
    float scales[kQuads];
  };

  __device__ GroupFinisher(const WideArgs& args, const Piece& piece)
      : present_(FirstRow(piece) + 4 * OwnQuad() < args.product.matrix.shape.padded_rows()),
        end_token_(EndToken(args, piece)),
        plane_start_(piece.first_segment * args.planes / kSegments * args.product.tokens),
        finisher_(args.product.epilogue, present_ ? FirstRow(piece) + 4 * OwnQuad() : 0) {}

  __device__ static int Group() { return threadIdx.x / kGroupThreads; }
  __device__ static void Sync() { SyncThreads(1 + Group(), kGroupThreads); }
  __device__ static int FirstRow(const Piece& piece) {
    return piece.first_strip * kTileRows + Group() * kGroupRows;
  }
  __device__ static int EndToken(const WideArgs& args, const Piece& piece) {
    return min(piece.first_token + args.width, args.product.tokens);
  }
  __device__ static int OwnQuad() { return threadIdx.x % kRowQuads; }
  __device__ static int OwnToken(int i) {
    return (i * kGroupThreads + threadIdx.x % kGroupThreads) / kRowQuads;
  }

  __device__ Loaded Load(const WideArgs& args, int first) const {
    Loaded loaded;
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const int token = first + OwnToken(i);
      const bool wanted = present_ && token < end_token_;
      loaded.residuals[i] =
          wanted ? finisher_.LoadResidual(args.product.epilogue, token) : float4{};
      loaded.scales[i] = wanted && args.scales != nullptr ? __ldcg(args.scales + token) : 1.0f;
    }
    return loaded;
  }

  // Tensor cores leave lane 4g + q with rows g and g + 8 of tokens 2q and 2q + 1 of every eight.
  template <int kSums, int kTurn = 0>
  __device__ static void Turn(const float (&sums)[kSums], int turn,
                              TurnedSums<kTurnTokens>& turned) {
    constexpr int kFirst = kTurn * kTurnTokens / 2;
    if constexpr (kFirst + kTurnTokens / 2 < kSums) {
      if (turn > kTurn) return Turn<kSums, kTurn + 1>(sums, turn, turned);
    }
    const int row = threadIdx.x / kLanes % kGroupWarps * kTileRows + Lane() / 4;
#pragma unroll
    for (int i = 0; i < kTurnTokens / 2 && kFirst + i < kSums; ++i) {
      StoreShared(&turned[i / 4 * 8 + Lane() % 4 * 2 + i % 2][row + i / 2 % 2 * 8],
                  sums[kFirst + i]);
    }
  }

  bool present_;
  int end_token_;
  int plane_start_;
  QuadFinisher finisher_;
};

}  // namespace glyd::cuda
