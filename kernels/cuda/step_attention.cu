// Attention in a decode step: a fixed grid that finds its work from the positions in device memory.
//
// A job is one split of the cache for one team of query heads, so a key or value is read once for
// the whole team. Tensor cores take 16 positions as rows and the team as columns, straight from
// device memory. Of the blocks that share a team's splits, the last to finish joins them.
#include "kernels/cuda/heads.cuh"

namespace glyd::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kLanes;
constexpr int kSplitPages = kSplitPositions / kPagePositions;

struct Job {
  int token, kv_head, first_head, heads;
  int team, splits, first_part, own_part;
  int first, last;  // positions
};

// Lists the jobs by row, then team, then split.
class JobList {
 public:
  __device__ JobList(const AttentionArgs& args, const Row* rows) : args_(args), rows_(rows) {}

  // False past the last job. `index` only ever grows.
  __device__ bool Find(int index, Job& job) {
    const HeadShape& shape = args_.shape;
    for (; token_ < args_.tokens && rows_[token_].slot != kNoSlot; ++token_) {
      const int position = rows_[token_].position;
      const int first_seen = FirstSeen(args_, position);
      job.splits = position / kSplitPositions - first_seen / kSplitPositions + 1;
      if (index >= before_ + job.splits * shape.teams()) {
        before_ += job.splits * shape.teams();
        continue;
      }
      job.token = token_;
      job.team = (index - before_) / job.splits;
      job.first_part = before_ + job.team * job.splits;
      job.own_part = index;
      job.kv_head = job.team / shape.teams_per_group();
      const int in_group = job.team % shape.teams_per_group() * kHeadsPerTeam;
      job.first_head = job.kv_head * shape.group() + in_group;
      job.heads = min(shape.group() - in_group, kHeadsPerTeam);
      const int start = (first_seen / kSplitPositions + index - job.first_part) * kSplitPositions;
      job.first = max(start, first_seen);
      job.last = min(start + kSplitPositions - 1, position);
      return true;
    }
    return false;
  }

 private:
  const AttentionArgs& args_;
  const Row* rows_;
  int token_ = 0;
  int before_ = 0;
};

template <int kSize>
struct Shared {
  Row rows[kMaxRows];
  Bf16* pages[kSplitPages];
  alignas(16) Bf16 queries[kHeadsPerTeam][kSize];
  float2 tallies[kWarps][kHeadsPerTeam];  // the highest score and the total weight

  __device__ Bf16* page(int position) const {
    return pages[position / kPagePositions % kSplitPages];
  }
};

// Each warp's weighted sums, in dynamic shared memory.
template <int kSize>
__device__ float* WarpSums(const AttentionArgs& args, int warp, int head) {
  extern __shared__ __align__(16) float warp_sums[];
  return warp_sums + (warp * args.shape.team_size() + head) * (kSize + 4);
}

// Finds the split's pages, and starts its first positions on their way from memory.
template <int kSize>
__device__ void OpenSplit(const AttentionArgs& args, const Job& job, Shared<kSize>& shared,
                          int kPrefetched) {
  const int page = job.first / kPagePositions + threadIdx.x;
  if (page <= job.last / kPagePositions) {
    shared.pages[page % kSplitPages] = args.page_tables[shared.rows[job.token].slot][page];
  }
  __syncthreads();
  for (int position = job.first + threadIdx.x;
       position <= min(job.last, job.first + kPrefetched - 1); position += kThreads) {
    const Bf16* key = shared.page(position) + KeyOffset(args, job.kv_head, position);
    for (int i = 0; i < args.shape.stride(); i += 64) {
      PrefetchToL2(key + i);
      PrefetchToL2(key + args.shape.values_offset() + i);
    }
  }
}

// Readies the team's queries, and adds this step's keys and values that fall in the split. Another
// block may be storing the same ones, but none need wait for another.
template <int kSize>
__device__ void PrepareHeads(const AttentionArgs& args, const Job& job, Shared<kSize>& shared) {
  const Row& own = shared.rows[job.token];
  int earlier = 0;
  while (earlier < job.token && shared.rows[job.token - earlier - 1].slot == own.slot) ++earlier;
  const int first_new = max(own.position - earlier, job.first);
  const int tasks = job.heads + 2 * max(job.last - first_new + 1, 0);
  for (int task = Warp(); task < tasks; task += kWarps) {
    int token = job.token;
    int head = job.first_head + task;
    Bf16* out = shared.queries[task % kHeadsPerTeam];
    if (const int added = task - job.heads; added >= 0) {
      const int position = first_new + added / 2;
      token -= own.position - position;
      head = args.shape.heads + added % 2 * args.shape.kv_heads + job.kv_head;
      out = shared.page(position) + CacheOffset(args, head, position);
    }
    PrepareHead<kSize>(args, token, head, out);
  }
  __syncthreads();
}

// Lane 4g + q tallies heads 2q and 2q + 1. The order of a head's dimensions means nothing to a dot
// product, so each lane takes them 16 bytes at a time, and queries follow suit.
template <int kSize>
__device__ void AttendToSplit(const AttentionArgs& args, const Job& job, Shared<kSize>& shared) {
  const int g = Lane() / 4;
  const int q = Lane() % 4;
  const int warp = Warp();
  const int stride = args.shape.stride();
  float sums[kSize / 16][4] = {};
  float highest[2] = {-INFINITY, -INFINITY};
  float weight[2] = {};

  for (int start = job.first / 16 * 16 + warp * 16; start <= job.last; start += kWarps * 16) {
    const Bf16* keys = shared.page(start) + KeyOffset(args, job.kv_head, start);
    const auto seen = [&](int row) { return start + row >= job.first && start + row <= job.last; };
    const auto load = [&](const Bf16* rows, int row, int dimension) {
      return seen(row) && dimension < stride
                 ? __ldcg(reinterpret_cast<const uint4*>(rows + row * stride + dimension))
                 : uint4{};
    };
    uint4 key[kSize / 32][2], value[kSize / 64][4];
#pragma unroll
    for (int i = 0; i < kSize / 16; ++i)
      key[i / 2][i % 2] = load(keys, g + i % 2 * 8, i / 2 * 32 + 8 * q);
#pragma unroll
    for (int i = 0; i < kSize / 16; ++i) {
      value[i / 4][i % 4] = load(keys + args.shape.values_offset(), 2 * q + i % 2 + i % 4 / 2 * 8,
                                 i / 4 * 64 + 8 * g);
    }

    float scores[4] = {};
#pragma unroll
    for (int i = 0; i < kSize / 32; ++i) {
      const uint4 query = *reinterpret_cast<const uint4*>(&shared.queries[g][i * 32 + 8 * q]);
      Mma(scores, {key[i][0].x, key[i][1].x, key[i][0].y, key[i][1].y}, query.x, query.y);
      Mma(scores, {key[i][0].z, key[i][1].z, key[i][0].w, key[i][1].w}, query.z, query.w);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      scores[i] = seen(g + i / 2 * 8) ? scores[i] * (args.multiplier * kLog2E) : -INFINITY;
    }
#pragma unroll
    for (int head = 0; head < 2; ++head) {
      const float top =
          fmaxf(highest[head], ReduceLanes<4>(fmaxf(scores[head], scores[head + 2]), Greater{}));
      const float fade = Exp2(highest[head] - top);
      highest[head] = top;
      scores[head] = Exp2(scores[head] - top);
      scores[head + 2] = Exp2(scores[head + 2] - top);
      weight[head] = fmaf(weight[head], fade, scores[head] + scores[head + 2]);
#pragma unroll
      for (auto& sum : sums) sum[head] *= fade, sum[head + 2] *= fade;
    }

    // A word of values holds two dimensions: the even one is row g, the odd one row g + 8.
    const uint32_t early = Transpose(ToBf16Pair(scores[0], scores[1]));
    const uint32_t late = Transpose(ToBf16Pair(scores[2], scores[3]));
#pragma unroll
    for (int i = 0; i < kSize / 16; ++i) {
      const auto word = [&](int row) { return (&value[i / 4][row].x)[i % 4]; };
      Mma(sums[i],
          {__byte_perm(word(0), word(1), 0x5410), __byte_perm(word(0), word(1), 0x7632),
           __byte_perm(word(2), word(3), 0x5410), __byte_perm(word(2), word(3), 0x7632)},
          early, late);
    }
  }

#pragma unroll
  for (int own = 0; own < 2; ++own) {
    const int head = 2 * q + own;
    const float total = ReduceLanes<4>(weight[own], Plus{});
    if (head >= job.heads) continue;
    if (g == 0) shared.tallies[warp][head] = {highest[own], total};
#pragma unroll
    for (int i = 0; i < kSize / 16; i += 2) {
      *reinterpret_cast<float4*>(WarpSums<kSize>(args, warp, head) + i / 4 * 64 + 8 * g +
                                 i % 4 * 2) = {sums[i][own], sums[i][own + 2], sums[i + 1][own],
                                               sums[i + 1][own + 2]};
    }
  }
}

__device__ float* Part(const AttentionArgs& args, float* parts, int part, int head) {
  return parts + (size_t(part) * args.shape.team_size() + head) * args.shape.part_floats();
}

// Each warp gathers every eighth split, and leaves what AttendToSplit would.
template <int kSize>
__device__ void GatherSplits(const AttentionArgs& args, const Job& job, float* parts,
                             Shared<kSize>& shared) {
  constexpr int kBatch = 4;
  const int warp = Warp();
  const int stride = args.shape.stride();
  // Eight lanes a head, so that four heads' loads are under way together.
  for (int head = Lane() / 8; head < job.heads; head += 4) {
    float4 sums[kSize / 32] = {};
    float2 tally = {-INFINITY, 0};
#pragma unroll kBatch
    for (int split = warp; split < job.splits; split += kWarps) {
      const float* part = Part(args, parts, job.first_part + split, head);
      const float2 other = __ldcg(reinterpret_cast<const float2*>(part + stride));
      const float top = fmaxf(tally.x, other.x);
      const float fade = Exp2(tally.x - top);
      const float share = Exp2(other.x - top);
      tally = {top, fmaf(tally.y, fade, other.y * share)};
#pragma unroll
      for (int i = 0; i < kSize / 32; ++i) {
        const int dimension = min(i * 32 + Lane() % 8 * 4, stride - 4);
        const float4 sum = __ldcg(reinterpret_cast<const float4*>(part + dimension));
        sums[i] = {fmaf(sums[i].x, fade, sum.x * share), fmaf(sums[i].y, fade, sum.y * share),
                   fmaf(sums[i].z, fade, sum.z * share), fmaf(sums[i].w, fade, sum.w * share)};
      }
    }
    if (Lane() % 8 == 0) shared.tallies[warp][head] = tally;
#pragma unroll
    for (int i = 0; i < kSize / 32; ++i) {
      reinterpret_cast<float4*>(WarpSums<kSize>(args, warp, head))[i * 8 + Lane() % 8] = sums[i];
    }
  }
}

// Joins the warps' sums, into the output or, given `parts`, into the job's part.
template <int kSize>
__device__ void JoinWarps(const AttentionArgs& args, const Job& job, float* parts,
                          const Shared<kSize>& shared) {
  __syncthreads();
  for (int index = threadIdx.x * 2; index < job.heads * kSize; index += kThreads * 2) {
    const int head = index / kSize;
    const int dimension = index % kSize;
    if (dimension >= args.shape.size) continue;
    float2 tally = {-INFINITY, 0};
    float2 sum = {};
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp)
      tally.x = fmaxf(tally.x, shared.tallies[warp][head].x);
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      const float share = Exp2(shared.tallies[warp][head].x - tally.x);
      const float2 own =
          *reinterpret_cast<const float2*>(WarpSums<kSize>(args, warp, head) + dimension);
      tally.y = fmaf(shared.tallies[warp][head].y, share, tally.y);
      sum = {fmaf(own.x, share, sum.x), fmaf(own.y, share, sum.y)};
    }
    if (parts == nullptr) {
      Bf16* out = args.out[job.token] + (job.first_head + head) * args.shape.size + dimension;
      *reinterpret_cast<uint32_t*>(out) = ToBf16Pair(sum.x / tally.y, sum.y / tally.y);
    } else {
      float* part = Part(args, parts, job.own_part, head);
      *reinterpret_cast<float2*>(part + dimension) = sum;
      if (dimension == 0) *reinterpret_cast<float2*>(part + args.shape.stride()) = tally;
    }
  }
}

struct Tuned {
  AttentionArgs args;
  int prefetched;
};

template <int kSize>
__global__ void __launch_bounds__(kThreads, kSize <= 128 ? 2 : 1)
    StepAttention(const __grid_constant__ Tuned tuned) {
  const AttentionArgs& args = tuned.args;
  __shared__ Shared<kSize> shared;
  LetNextKernelStart();
  // Rows and page tables change only between steps, so a first job can be opened early.
  if (threadIdx.x < args.tokens) shared.rows[threadIdx.x] = args.rows[threadIdx.x];
  for (int i = threadIdx.x; i < kHeadsPerTeam * kSize; i += kThreads) {
    shared.queries[i / kSize][i % kSize] = 0;
  }
  float* parts = *args.parts;
  __syncthreads();

  JobList jobs(args, shared.rows);
  Job job;
  for (int index = blockIdx.x; jobs.Find(index, job); index += gridDim.x) {
    OpenSplit(args, job, shared, tuned.prefetched);
    AwaitEarlierKernels();
    PrepareHeads(args, job, shared);
    AttendToSplit(args, job, shared);
    if (job.splits > 1) {
      JoinWarps(args, job, parts, shared);
      if (!ArriveLast(args.arrivals + job.token * args.shape.teams() + job.team, job.splits))
        continue;
      GatherSplits(args, job, parts, shared);
    }
    JoinWarps(args, job, nullptr, shared);
  }
  AwaitEarlierKernels();
}

}  // namespace

absl::Status AttendInStep(Queue& queue, const AttentionArgs& args) {
  return WithHeadSize(args.shape, [&]<int kSize> {
    // One block a multiprocessor leaves room for the next product to fetch its weights.
    const int multiprocessors = queue.capabilities().multiprocessors;
    const int blocks = multiprocessors * args.tokens * args.shape.teams() > multiprocessors ? 2 : 1;
    const int bytes = kWarps * args.shape.team_size() * (kSize + 4) * sizeof(float);
    return queue.Launch(StepAttention<kSize>, {dim3(blocks), kThreads, bytes}, Tuned{args, 256});
  });
}

}  // namespace glyd::cuda
