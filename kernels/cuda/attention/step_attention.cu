// Attention in a decode step: a fixed grid that finds its work from the positions in device memory.
//
// A job is one split of the cache for one team of query heads, so a key or value is read once for
// the whole team. Each warp takes 16 positions at a time as a tensor core's rows, with the team as
// its columns. Of the blocks that share a team's splits, the last to finish joins them.
#include "kernels/cuda/attention/heads.cuh"

namespace glyd::cuda {
namespace {

template <int kSize>
constexpr int kThreads = kStepWarps<kSize>* kLanes;

struct Job {
  int token, kv_head, first_head, heads;
  int team, splits;
  int index, first_index;      // its own, and that of its team's first split
  int first, first_new, last;  // positions; this step adds those from `first_new` on
};

__device__ int CountSplits(const AttentionArgs& args, const Row& row) {
  if (row.slot == kNoSlot) return 0;
  return row.position / kSplitPositions - FirstSeen(args, row.position) / kSplitPositions + 1;
}

// One warp calls it.
__device__ void LoadJobs(const AttentionArgs& args, JobList& list) {
#pragma unroll
  for (int token = Lane(); token < kMaxRows; token += kLanes) {
    list.rows[token] = token < args.tokens ? args.rows[token] : Row{kNoSlot};
  }
  int before = 0;
#pragma unroll
  for (int token = Lane(); token < kMaxRows; token += kLanes) {
    const int end = before + ScanLanes(CountSplits(args, list.rows[token]) * args.shape.teams());
    list.ends[token] = end;
    before = __shfl_sync(kAllLanes, end, kLanes - 1);
  }
}

// False past the last job.
__device__ bool FindJob(const AttentionArgs& args, const JobList& list, int index, Job& job) {
  static_assert(kMaxRows == 2 * kLanes);
  job.token = __popc(__ballot_sync(kAllLanes, list.ends[Lane()] <= index)) +
              __popc(__ballot_sync(kAllLanes, list.ends[kLanes + Lane()] <= index));
  if (job.token == kMaxRows) return false;
  const HeadShape& shape = args.shape;
  const Row& row = list.rows[job.token];
  const int before = job.token == 0 ? 0 : list.ends[job.token - 1];
  const int split = (index - before) / shape.teams();
  job.index = index;
  job.team = (index - before) % shape.teams();
  job.splits = CountSplits(args, row);
  job.first_index = before + job.team;

  job.kv_head = job.team / shape.teams_per_group();
  const int in_group = job.team % shape.teams_per_group() * kHeadsPerTeam;
  job.first_head = job.kv_head * shape.group() + in_group;
  job.heads = min(shape.group() - in_group, kHeadsPerTeam);

  const int first_seen = FirstSeen(args, row.position);
  const int start = (first_seen / kSplitPositions + split) * kSplitPositions;
  job.first = max(start, first_seen);
  job.last = min(start + kSplitPositions - 1, row.position);
  int earliest = job.token;
  while (earliest > 0 && list.rows[earliest - 1].slot == row.slot) --earliest;
  job.first_new = max(list.rows[earliest].position, job.first);
  return true;
}

enum Half { kKeys, kValues };

__device__ int FirstGroup(const Job& job) { return job.first / 16 * 16 + Warp() * 16; }

// Starts 16 positions on their way to the warp, with zeros for what the job does not see.
template <int kSize>
__device__ void Fetch(const AttentionArgs& args, const Job& job, StepShared<kSize>& shared,
                      int start, Half half) {
  constexpr int kPieces = kSize / 8;
  if (start <= job.last) {
    const int stride = args.shape.stride();
    const int piece = Lane() % kPieces;
    const Bf16* from = shared.page(start) + KeyOffset(args, job.kv_head, start) +
                       half * args.shape.values_offset() + min(piece * 8, stride - 8);
    uint8_t* to = shared.warps[threadIdx.x / kLanes].staged[half];
#pragma unroll
    for (int first = 0; first < 16; first += kLanes / kPieces) {
      const int row = first + Lane() / kPieces;
      CopyOnceAsync(to + Swizzled<kSize * 2>(row, piece), from + row * stride,
                    start + row >= job.first && start + row <= job.last && piece * 8 < stride);
    }
  }
  CommitCopies();
}

// Each lane holds one of the split's pages, in the place that StepShared::pages has for it.
__device__ Bf16* LoadPage(const AttentionArgs& args, const Job& job, const Row* rows) {
  const int page = job.first / kSplitPositions * kSplitPages + Lane() % kSplitPages;
  return page <= job.last / kPagePositions ? args.page_tables[rows[job.token].slot][page] : nullptr;
}

// Brings the warp's first group into L2, so that memory stays busy while the job before it ends.
__device__ void PrefetchFirstGroup(const AttentionArgs& args, const Job& job,
                                   const Bf16* own_page) {
  const int position = FirstGroup(job) + Lane() / 2;
  const auto* page = reinterpret_cast<const Bf16*>(__shfl_sync(
      kAllLanes, reinterpret_cast<uintptr_t>(own_page), position / kPagePositions % kSplitPages));
  if (position > job.last) return;
  const Bf16* row =
      page + KeyOffset(args, job.kv_head, position) + Lane() % 2 * args.shape.values_offset();
  for (int i = 0; i < args.shape.stride(); i += 64) PrefetchToL2(row + i);
}

// Readies the team's queries, and adds this step's keys and values that fall in the split. Another
// block may be storing the same ones, but none need wait for another.
template <int kSize>
__device__ void PrepareHeads(const AttentionArgs& args, const Job& job, StepShared<kSize>& shared) {
  const Row& own = shared.jobs.rows[job.token];
  const int tasks = job.heads + 2 * max(job.last - job.first_new + 1, 0);
  for (int task = Warp(); task < tasks; task += kStepWarps<kSize>) {
    int token = job.token;
    int head = job.first_head + task;
    Bf16* out = shared.queries[task % kHeadsPerTeam];
    if (const int added = task - job.heads; added >= 0) {
      const int position = job.first_new + added / 2;
      token -= own.position - position;
      head = args.shape.heads + added % 2 * args.shape.kv_heads + job.kv_head;
      out = shared.page(position) + CacheOffset(args, head, position);
    }
    PrepareHead<kSize>(args, token, head, out);
  }
  __syncthreads();
}

// Lane 4g + q tallies heads 2q and 2q + 1. The warp's first group is already on its way.
template <int kSize>
__device__ void AttendToSplit(const AttentionArgs& args, const Job& job,
                              StepShared<kSize>& shared) {
  constexpr int kStride = kStepWarps<kSize> * 16;
  const int g = Lane() / 4;
  const int warp = Warp();
  auto& own = shared.warps[warp];
  uint32_t query[kSize / 32][4];
#pragma unroll
  for (int i = 0; i < kSize / 32; ++i) {
    LoadMatrices(query[i], &shared.queries[Lane() % 8][i * 32 + Lane() / 8 * 8]);
  }
  float sums[kSize / 16][4] = {};
  float highest[2] = {-INFINITY, -INFINITY};
  float weight[2] = {};

  for (int start = FirstGroup(job); start <= job.last; start += kStride) {
    const auto seen = [&](int row) { return start + row >= job.first && start + row <= job.last; };
    AwaitCopies<1>();
    __syncwarp();
    float scores[4] = {};
#pragma unroll
    for (int i = 0; i < kSize / 16; ++i) {
      uint32_t key[4];
      LoadMatrices(key, own.staged[kKeys] + Swizzled<kSize * 2>(Lane() % 16, 2 * i + Lane() / 16));
      Mma(scores, key, query[i / 2][i % 2 * 2], query[i / 2][i % 2 * 2 + 1]);
    }
    __syncwarp();
    Fetch(args, job, shared, start + kStride, kKeys);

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

    const uint32_t early = Transpose(ToBf16Pair(scores[0], scores[1]));
    const uint32_t late = Transpose(ToBf16Pair(scores[2], scores[3]));
    AwaitCopies<1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kSize / 16; ++i) {
      uint32_t value[4];
      LoadMatricesTransposed(
          value, own.staged[kValues] +
                     Swizzled<kSize * 2>(Lane() % 8 + Lane() / 16 * 8, 2 * i + Lane() / 8 % 2));
      Mma(sums[i], value, early, late);
    }
    __syncwarp();
    Fetch(args, job, shared, start + kStride, kValues);
  }

#pragma unroll
  for (int odd = 0; odd < 2; ++odd) {
    const int head = Lane() % 4 * 2 + odd;
    const float total = ReduceLanes<4>(weight[odd], Plus{});
    if (g == 0) shared.tallies[warp][head] = {highest[odd], total};
#pragma unroll
    for (int i = 0; i < kSize / 8; ++i) own.sums[head][8 * i + g] = sums[i / 2][i % 2 * 2 + odd];
  }
}

__device__ float* Part(const AttentionArgs& args, float* parts, int part, int head) {
  return parts + (size_t(part) * args.shape.team_size() + head) * args.shape.part_floats();
}

// Each warp gathers its share of the splits, and leaves what AttendToSplit would.
template <int kSize>
__device__ void GatherSplits(const AttentionArgs& args, const Job& job, float* parts,
                             StepShared<kSize>& shared) {
  constexpr int kBatch = 4;
  const int warp = Warp();
  const int stride = args.shape.stride();
  // Eight lanes a head, so that four heads' loads are under way together.
  for (int head = Lane() / 8; head < job.heads; head += 4) {
    float4 sums[kSize / 32] = {};
    float2 tally = {-INFINITY, 0};
#pragma unroll kBatch
    for (int split = warp; split < job.splits; split += kStepWarps<kSize>) {
      const float* part = Part(args, parts, job.first_index + split * args.shape.teams(), head);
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
      reinterpret_cast<float4*>(shared.warps[warp].sums[head])[i * 8 + Lane() % 8] = sums[i];
    }
  }
}

// Joins the warps' sums, into the output or, given `parts`, into the job's part.
template <int kSize>
__device__ void JoinWarps(const AttentionArgs& args, const Job& job, float* parts,
                          const StepShared<kSize>& shared) {
  __syncthreads();
  for (int index = threadIdx.x * 2; index < job.heads * kSize; index += kThreads<kSize> * 2) {
    const int head = index / kSize;
    const int dimension = index % kSize;
    if (dimension >= args.shape.size) continue;
    float2 tally = {-INFINITY, 0};
    float2 sum = {};
#pragma unroll
    for (int warp = 0; warp < kStepWarps<kSize>; ++warp)
      tally.x = fmaxf(tally.x, shared.tallies[warp][head].x);
#pragma unroll
    for (int warp = 0; warp < kStepWarps<kSize>; ++warp) {
      const float share = Exp2(shared.tallies[warp][head].x - tally.x);
      const float2 own =
          *reinterpret_cast<const float2*>(shared.warps[warp].sums[head] + dimension);
      tally.y = fmaf(shared.tallies[warp][head].y, share, tally.y);
      sum = {fmaf(own.x, share, sum.x), fmaf(own.y, share, sum.y)};
    }
    if (parts == nullptr) {
      Bf16* out = args.out[job.token] + (job.first_head + head) * args.shape.size + dimension;
      *reinterpret_cast<uint32_t*>(out) = ToBf16Pair(sum.x / tally.y, sum.y / tally.y);
    } else {
      float* part = Part(args, parts, job.index, head);
      *reinterpret_cast<float2*>(part + dimension) = sum;
      if (dimension == 0) *reinterpret_cast<float2*>(part + args.shape.stride()) = tally;
    }
  }
}

}  // namespace

template <int kSize>
__global__ void __launch_bounds__(kThreads<kSize>, 2)
    StepAttention(const __grid_constant__ AttentionArgs args) {
  extern __shared__ __align__(128) uint8_t bytes[];
  auto& shared = *reinterpret_cast<StepShared<kSize>*>(bytes);
  LetNextKernelStart();
  // Rows, page tables and older positions change only between steps, so a first job starts early.
  if (threadIdx.x < kLanes) LoadJobs(args, shared.jobs);
  for (int i = threadIdx.x; i < kHeadsPerTeam * kSize; i += kThreads<kSize>) {
    shared.queries[i / kSize][i % kSize] = 0;
  }
  float* parts = *args.parts;
  __syncthreads();

  Job next;
  bool more = FindJob(args, shared.jobs, blockIdx.x, next);
  Bf16* next_page = more ? LoadPage(args, next, shared.jobs.rows) : nullptr;
  while (more) {
    const Job job = next;
    if (threadIdx.x < kSplitPages) shared.pages[threadIdx.x] = next_page;
    __syncthreads();
    const int start = FirstGroup(job);
    const auto fetch_first = [&] {
      Fetch(args, job, shared, start, kKeys);
      Fetch(args, job, shared, start, kValues);
    };
    const bool all_old = start + 16 <= job.first_new;
    if (all_old) fetch_first();
    more = FindJob(args, shared.jobs, job.index + gridDim.x, next);
    if (more) next_page = LoadPage(args, next, shared.jobs.rows);
    AwaitEarlierKernels();
    PrepareHeads(args, job, shared);
    if (!all_old) fetch_first();
    AttendToSplit(args, job, shared);
    if (more) PrefetchFirstGroup(args, next, next_page);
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

template struct Instances<StepAttention<64>, StepAttention<128>, StepAttention<256>>;

}  // namespace glyd::cuda
