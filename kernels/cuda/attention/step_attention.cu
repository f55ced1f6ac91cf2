// Attention in a decode step, where a job has few queries and its time goes into reading the cache.
//
// The block takes a round of pages at a time. Each warp scores its share of their keys. Then every
// warp weighs all the scores, and adds up its share of the values' dimensions. A round's bands of
// keys, and then of values, take turns in two buffers. Most heads are one band.
//
// A multiprocessor reads only so fast. So where large heads leave most of them idle, several blocks
// share a job: each reads all the keys, but only a slice of the values.
#include "kernels/cuda/attention/jobs.cuh"
#include "kernels/cuda/attention/pages.cuh"

namespace glyd::cuda {
namespace {

// So few leave memory idle, and their splits fit in L2 together.
template <int kSize>
constexpr int kFewJobs = kSize <= 256 ? 64 : 32;

enum Half { kKeys, kValues };

template <int kSize, int kPages, int kShares>
class StepBlock {
  using Shared = StepBuffers<kSize, kPages, kShares>;
  static constexpr int kRound = kPages * kPagePositions;
  static constexpr int kOwnKeys = kPagePositions / kStepWarps;  // of each page
  static constexpr int kKeyBand = Shared::kKeyBand, kValueBand = Shared::kValueBand;
  static constexpr int kBands = kSize / kKeyBand;                 // of the keys, and of the values
  static constexpr int kOwnDimensions = kValueBand / kStepWarps;  // of each band
  static constexpr bool kKeepsOperands = kSize <= 128;            // in registers
  static_assert(kBands == 1 || (kBands == 2 && kPages == 1), "or the keys' bands lie apart");
  using QueryOperands = uint32_t[kKeyBand / 16][4];
  using OwnScores = float[kPages][kOwnKeys / 2];

 public:
  __device__ StepBlock(const AttentionArgs& args, Shared& shared, const Job& job, int share)
      : args_(args), shared_(shared), job_(job), slice_(share * kValueBand), pages_(args, job) {}

  // Older positions change only between steps, so they set out before the previous kernel has
  // ended.
  __device__ void FetchFirstTurns() const {
    Fetch<true>(job_.first, 0);
    Fetch<true>(job_.first, 1);
  }

  // Brings the rest of the older positions into L2.
  __device__ void Prefetch() const {
    const int position = job_.first + (kBands == 1 ? kRound : 0) + Lane() / 2 * kPagePositions;
    const Bf16* page = pages_.At(position);
    const int rows = min(min(first_new(), job_.last + 1) - position, kPagePositions);
    if (rows > 0) {
      PrefetchBytesToL2(page + CacheOffset(args_, HeadIndex(Half(Lane() % 2))),
                        rows * args_.shape.stride() * sizeof(Bf16));
    }
  }

  // Readies the queries, and this step's keys and values that fall in the job. Another block may be
  // storing the same ones in the cache, but none need wait for another.
  __device__ void PrepareHeads() const {
    const Queries& queries = job_.queries;
    const int tasks = kStepQueries + 2 * max(job_.last + 1 - first_new(), 0);
    for (int done = warp_ * kLanes / kHeadLanes<kSize>; done < tasks;
         done += kStepThreads / kHeadLanes<kSize>) {
      const int task = done + Lane() / kHeadLanes<kSize>;
      if (done < kStepQueries) {
        const Head head = queries.HeadOf(task);
        AwaitEarlierKernels();
        cuda::PrepareHeads<kSize>(
            args_, [&](int) { return head; },
            [&](int, int dimension, auto bits) {
              StoreBits(&shared_.queries[task][dimension], bits);
            });
        continue;
      }
      const auto half = Half(task % 2);
      const int position = min(first_new() + (task - kStepQueries) / 2, job_.last);
      const int token = queries.run.first_token + position - queries.run.position;
      const Head head{token, HeadIndex(half)};
      const int row = position % kPagePositions;
      Bf16* cached =
          pages_.At(position) + CacheOffset(args_, head.index) + row * args_.shape.stride();
      const int page = (position - job_.first) / kPagePositions;
      uint8_t* staged = Buffer(half * kBands, page % kPages);
      // Into the buffers of the first two turns, if it belongs there. The second follows the first.
      const auto stage = [&](unsigned dimension, auto bits) {
        if (page >= kPages || (kBands > 1 && half == kValues)) return;
        if (kShares > 1 && half == kValues) dimension -= slice_;
        if (kShares > 1 && half == kValues && dimension >= kValueBand) return;
        StoreBits(staged + DimensionInPanels(row, dimension), bits);
      };
      AwaitEarlierKernels();
      if (kHasEveryForm<kSize> && Seldom(args_.stored)) {
        if (task < tasks) ReadCachedHead(cached, stage);
        continue;
      }
      cuda::PrepareHeads<kSize>(
          args_, [&](int) { return head; },
          [&](int, int dimension, auto bits) {
            if (task >= tasks) return;
            if (dimension < args_.shape.stride()) StoreBits(cached + dimension, bits);
            stage(dimension, bits);
          });
    }
  }

  // The queries are half 0 of the tensor cores' rows, and half 1 is idle.
  __device__ void Attend(const JobResult<kSize>& result) const {
    const int position = job_.queries.Position(Lane() / 4);
    __syncthreads();
    QueryOperands queries = {};
    if constexpr (kKeepsOperands) {
#pragma unroll
      for (int step = 0; step < kSize / 16; step += 2) LoadQueries(0, step, queries);
    }

    Tally tally;
    float sums[kBands][kOwnDimensions / 2] = {};
    for (int start = job_.first; start <= job_.last; start += kRound) {
      OwnScores scores = {};
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        AwaitCopies<1>();
        __syncwarp();
        ScoreOwnKeys(queries, band, scores);
        if (band == kBands - 1) ShareScores(scores, start, position);
        __syncwarp();
        Fetch<false>(start, band + 2);
      }
      __syncthreads();
      float fades[kPages];
      WeightOperands weights[kPages];
      WeighPages(tally, fades, weights);
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        const int turn = kBands + band;
        AwaitCopies<1>();
        __syncthreads();
#pragma unroll
        for (int page = 0; page < kPages; ++page) {
#pragma unroll
          for (int i = 0; i < kOwnDimensions / 4; ++i) sums[band][InHalf(0, i)] *= fades[page];
          AddValues(weights[page], Buffer(turn, page), warp_ * kOwnDimensions / 8, sums[band]);
        }
        __syncthreads();
        Fetch<false>(start, turn + 2);
      }
    }
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      result.Store(args_, slice_ + band * kValueBand + warp_ * kOwnDimensions, sums[band], 0,
                   tally);
    }
  }

 private:
  __device__ int first_new() const { return max(job_.queries.run.position, job_.first); }

  __device__ int HeadIndex(Half half) const {
    return args_.shape.heads + half * args_.shape.kv_heads + job_.queries.kv_head;
  }

  __device__ uint8_t* Buffer(int turn, int page) const {
    return turn % 2 == 0 ? +shared_.even_turns[page] : +shared_.odd_turns[page];
  }

  __device__ uint8_t* OwnRows(int turn, int page) const {
    return Buffer(turn, page) + warp_ * InPanels(kOwnKeys, 0);
  }

  // One that an earlier layer has stored in this step. Each kHeadLanes lanes have the same.
  template <class Put>
  __device__ void ReadCachedHead(const Bf16* cached, Put put) const {
    constexpr int kPieces = kSize / 8 / kHeadLanes<kSize>;
    uint4 pieces[kPieces] = {};
    const int first = Opaque(Lane() % kHeadLanes<kSize>);
    const auto dimension = [&](int i) { return 8 * (first + i * kHeadLanes<kSize>); };
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      if (dimension(i) >= args_.shape.stride()) continue;
      pieces[i] = __ldcg(reinterpret_cast<const uint4*>(cached + dimension(i)));
    }
#pragma unroll
    for (int i = 0; i < kPieces; ++i) put(dimension(i), pieces[i]);
  }

  // Starts the warp's positions of a turn on their way. Turns past a round's last are the next
  // round's. In the first two, PrepareHeads() fills in the new positions.
  template <bool kFirst>
  __device__ void Fetch(int round, int turn) const {
    round += turn / (2 * kBands) * kRound;
    if (round <= job_.last) {
      if (turn / kBands % 2 == kKeys) {
        FetchBand<kFirst, kKeyBand>(round, turn, kKeys, turn % kBands * kKeyBand);
      } else {
        FetchBand<kFirst, kValueBand>(round, turn, kValues, slice_ + turn % kBands * kValueBand);
      }
    }
    CommitCopies();
  }

  template <bool kFirst, int kBand>
  __device__ void FetchBand(int round, int turn, Half half, int dimension) const {
    constexpr int kAtOnce = kBand <= 8 * kLanes ? kBand : 8 * kLanes;
    const int stride = args_.shape.stride();
    const size_t offset = CacheOffset(args_, HeadIndex(half)) + warp_ * kOwnKeys * stride;
#pragma unroll(kFirst ? 1 : kPages)
    for (int page = 0; page < kPages; ++page) {
      const int start = round + page * kPagePositions + warp_ * kOwnKeys;
      // Keys past the end need not be zeros, since their scores are replaced.
      if (kShares > 1 && half == kKeys && start > job_.last) break;
      const Bf16* rows = pages_.At(start) + offset;
#pragma unroll
      for (int done = 0; done < kBand; done += kAtOnce) {
        ForEachPiece<kAtOnce, kOwnKeys, kLanes>(
            OwnRows(turn, page) + InPanels(0, done / 8), rows, dimension + done, stride,
            job_.last + 1 - start, [&](uint8_t* to, const Bf16* from, int row, bool present) {
              const bool is_new = start + row >= first_new() && start + row <= job_.last;
              if (!kFirst || !is_new) CopyOnceAsync(to, from, present);
            });
      }
    }
  }

  // For that step of 16 dimensions, and the next.
  __device__ void LoadQueries(int band, int step, QueryOperands& queries) const {
    uint32_t loaded[4];
    LoadMatrices(loaded,
                 &shared_.queries[Lane() % 8][band * kKeyBand + step * 16 + Lane() / 8 * 8]);
#pragma unroll
    for (int i = 0; i < 4; ++i) queries[step + i / 2][i % 2 * 2] = loaded[i];
  }

  __device__ void ScoreOwnKeys(QueryOperands& queries, int band, OwnScores& scores) const {
#pragma unroll
    for (int step = 0; step < kKeyBand / 16; ++step) {
      if (!kKeepsOperands && step % 2 == 0) LoadQueries(band, step, queries);
#pragma unroll
      for (int page = 0; page < kPages; ++page) {
        ScoreKeys(queries[step], OwnRows(band, page), step, scores[page]);
      }
    }
  }

  __device__ void ShareScores(const OwnScores& scores, int round, int position) const {
#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      const int first = round + page * kPagePositions + warp_ * kOwnKeys + Lane() % 4 * 2;
      const auto seen = [&](int i) {
        const int key = first + i / 2 * 8 + i % 2;
        return key <= job_.last && Sees(args_, position - key) ? scores[page][InHalf(0, i)]
                                                               : -INFINITY;
      };
      shared_.scores[page][warp_][Lane()] = {seen(0), seen(1), seen(2), seen(3)};
    }
  }

  __device__ void WeighPages(Tally& tally, float (&fades)[kPages],
                             WeightOperands (&weights)[kPages]) const {
    Scores scores[kPages] = {};
#pragma unroll
    for (int i = 0; i < kPages * kStepWarps; ++i) {
      const float4 four = shared_.scores[i / kStepWarps][i % kStepWarps][Lane()];
      float* to = &scores[i / kStepWarps][i % kStepWarps * 8];
      to[0] = four.x, to[1] = four.y, to[4] = four.z, to[5] = four.w;
    }
#pragma unroll
    for (int page = 0; page < kPages; ++page) {
      fades[page] = Weigh(tally, scores[page], 0, ScoreScale(args_));
      ToOperands(scores[page], weights[page]);
    }
  }

  const AttentionArgs& args_;
  Shared& shared_;
  const Job job_;
  const int slice_;  // its first dimension
  const JobPages pages_;
  const int warp_ = Warp();
};

template <int kSize, int kPages, int kShares>
__device__ void RunJobs(const AttentionArgs& args, const JobList& list,
                        StepBuffers<kSize, kPages, kShares>& buffers) {
  const int jobs = CountJobs(list);
  for (int index = blockIdx.x; index < jobs * kShares; index += gridDim.x) {
    const Job job = FindJob<kStepQueries>(args, list, index / kShares);
    if (job.last < job.first) continue;
    const StepBlock<kSize, kPages, kShares> block(args, buffers, job, index % kShares);
    block.FetchFirstTurns();
    if (threadIdx.x < kLanes && jobs <= kFewJobs<kSize> && index % kShares == 0) block.Prefetch();
    const JobResult<kSize> result(args, list, job, Lane() / 4);
    block.PrepareHeads();
    block.Attend(result);
  }
}

}  // namespace

template <int kSize, int kPages>
__global__ void __launch_bounds__(kStepThreads, kSize* kPages <= 128 ? 4 : 2)
    StepAttention(const __grid_constant__ StepArgs step) {
  const AttentionArgs& args = step.attention;
  extern __shared__ __align__(128) uint8_t bytes[];
  auto& shared = *reinterpret_cast<StepShared<kSize, kPages>*>(bytes);
  LetNextKernelStart();
  PrefetchNorms(args);
  if (threadIdx.x < kLanes) ListJobs<kStepQueries>(args, shared.jobs);
  __syncthreads();

  if constexpr (StepShared<kSize, kPages>::kMaySlice) {
    if (kStepSlices * CountJobs(shared.jobs) <= step.multiprocessors) {
      RunJobs(args, shared.jobs, shared.sliced);
    } else {
      RunJobs(args, shared.jobs, shared.whole);
    }
  } else {
    RunJobs(args, shared.jobs, shared.whole);
  }
  // An idle block keeps its place until the next product's blocks have taken theirs.
  AwaitEarlierKernels();
}

// A block folds one head's parts, and a thread two of its dimensions. Its registers leave room for
// a product's block.
__global__ void __launch_bounds__(256, 2) JoinSplits(const __grid_constant__ StepArgs step) {
  const AttentionArgs& args = step.attention;
  if (step.holds_places) LetNextKernelStart();
  const int head = blockIdx.x % args.shape.heads, token = blockIdx.x / args.shape.heads;
  if (token >= args.tokens) return AwaitEarlierKernels();
  const Row row = args.rows[token];
  int first_part = 0;
  for (int earlier = Lane(); earlier < token; earlier += kLanes) {
    first_part += CountParts(args.rows[earlier]);
  }
  first_part = ReduceLanes(first_part, Plus{}) + FirstSplit(args, row.position);
  const int splits = CountParts(row) - FirstSplit(args, row.position);
  const float* parts = PartOf(args, *args.parts, first_part, head);
  const int part_stride = args.shape.heads * args.shape.part_floats();
  const int dimension = min(2 * threadIdx.x, args.shape.size - 2);
  AwaitEarlierKernels();
  if (splits <= 1) return;
  const bool gated = args.gates.data != nullptr;
  const float2 gates = gated ? __ldcg(GatesOf(args, {token, head}, dimension)) : float2{};

  Tally all;
  float2 sum = {};
  // A batch of loads goes out together, and each lane brings one split's tally.
  for (int left = splits; left > 0; left -= kLanes, parts += size_t(kLanes) * part_stride) {
    const auto load = [&](int split, int offset) {
      return split < left
                 ? __ldcg(reinterpret_cast<const float2*>(parts + (split * part_stride + offset)))
                 : float2{};
    };
    const float2 own_tally = load(Lane(), args.shape.stride());
    float2 sums[kLanes];
#pragma unroll
    for (int i = 0; i < kLanes; ++i) sums[i] = load(i, dimension);
    const Tally split = Lane() < left ? Tally{own_tally.x, own_tally.y} : Tally{};
    const Blend own_blend = BlendInLanes(all.level, split.level);
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      if (i % 8 == 0 && i >= left) break;
      const Blend blend{__shfl_sync(kAllLanes, own_blend.earlier, i),
                        __shfl_sync(kAllLanes, own_blend.later, i)};
      all.weight = blend(all.weight, __shfl_sync(kAllLanes, split.weight, i));
      sum = {blend(sum.x, sums[i].x), blend(sum.y, sums[i].y)};
    }
  }
  if (2 * threadIdx.x >= args.shape.size) return;
  if (gated) sum = {Gated(sum.x, gates.x), Gated(sum.y, gates.y)};
  const float scale = Normaliser(all);
  StoreBits(args.out[token] + head * args.shape.size + dimension,
            ToBf16Pair(sum.x * scale, sum.y * scale));
}

template struct Instances<StepAttention<64, 1>, StepAttention<64, 3>, StepAttention<128, 1>,
                          StepAttention<128, 2>, StepAttention<128, 3>, StepAttention<256, 1>,
                          StepAttention<512, 1>>;

}  // namespace glyd::cuda
