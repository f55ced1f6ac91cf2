// How a step's fixed grid finds its work, from the rows in device memory, and where it leaves it.
#pragma once

#include "kernels/cuda/attention/gates.cuh"
#include "kernels/cuda/attention/queries.cuh"

namespace glyd::cuda {

// One split of the cache, for some queries.
struct Job {
  Queries queries;
  int first;  // the start of a page
  int last;   // below `first` if these queries see nothing of the split
};

__device__ inline int FirstSplit(const AttentionArgs& args, int position) {
  return FirstSeen(args, position) / kSplitPositions;
}

__device__ inline Row RowOrNone(const AttentionArgs& args, int token) {
  return token < args.tokens ? args.rows[token] : Row{kNoSlot};
}

// How many splits' room a row has in AttentionArgs::parts.
__device__ inline int CountParts(const Row& row) {
  return row.slot == kNoSlot ? 0 : row.position / kSplitPositions + 1;
}

__device__ inline float* PartOf(const AttentionArgs& args, float* parts, int part, int head) {
  return parts + (size_t(part) * args.shape.heads + head) * args.shape.part_floats();
}

// One warp calls it. A job has up to kQueries.
template <int kQueries>
__device__ inline void ListJobs(const AttentionArgs& args, JobList& list) {
  static_assert(kMaxRows == 2 * kLanes);
  const Row rows[2] = {RowOrNone(args, Lane()), RowOrNone(args, kLanes + Lane())};
  if (Lane() == 0) list.parts = *args.parts;
  list.rows[Lane()] = rows[0], list.rows[kLanes + Lane()] = rows[1];
  __syncwarp();
  const auto starts_run = [&](int token) {
    return token == 0 || list.rows[token - 1].slot != list.rows[token].slot;
  };
  const uint64_t starts = __ballot_sync(kAllLanes, starts_run(Lane())) |
                          uint64_t{__ballot_sync(kAllLanes, starts_run(kLanes + Lane()))} << 32;
  int jobs_before = 0, parts_before = 0;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int token = i * kLanes + Lane();
    const uint64_t later_starts = starts >> token >> 1;
    const int tokens = later_starts != 0 ? __ffsll(later_starts) : kMaxRows - token;
    const int splits =
        (rows[i].position + tokens - 1) / kSplitPositions + 1 - FirstSplit(args, rows[i].position);
    const int jobs =
        (starts >> token & 1) == 0 || rows[i].slot == kNoSlot
            ? 0
            : splits * args.shape.kv_heads * CeilDiv(tokens * args.shape.group, kQueries);
    const int jobs_end = jobs_before + ScanLanes(jobs);
    const int parts_end = parts_before + ScanLanes(CountParts(rows[i]));
    list.run_tokens[token] = tokens;
    list.ends[token] = jobs_end;
    list.first_parts[token] = parts_end - CountParts(rows[i]);
    jobs_before = __shfl_sync(kAllLanes, jobs_end, kLanes - 1);
    parts_before = __shfl_sync(kAllLanes, parts_end, kLanes - 1);
  }
}

__device__ inline int CountJobs(const JobList& list) { return list.ends[kMaxRows - 1]; }

// Jobs that read the same keys are neighbours, so that they run together and meet in L2.
template <int kQueries>
__device__ inline Job FindJob(const AttentionArgs& args, const JobList& list, int index) {
  const int token = __popc(__ballot_sync(kAllLanes, list.ends[Lane()] <= index)) +
                    __popc(__ballot_sync(kAllLanes, list.ends[kLanes + Lane()] <= index));
  const Row& row = list.rows[token];
  const TokenRun run{token, list.run_tokens[token], row.slot, row.position};
  const unsigned in_run = index - (token == 0 ? 0 : list.ends[token - 1]);
  const unsigned teams = CeilDiv(run.tokens * args.shape.group, kQueries);
  const Queries queries = QueriesOf(args, run, in_run / teams % args.shape.kv_heads)
                              .Part(in_run % teams * kQueries, kQueries);
  const int start =
      (FirstSplit(args, run.position) + in_run / teams / args.shape.kv_heads) * kSplitPositions;
  return {queries, max(start, FirstPageSeen(args, queries)),
          min(start + kSplitPositions - 1, queries.last_position())};
}

// Each lane holds the address of one of a job's pages.
class JobPages {
 public:
  __device__ JobPages(const AttentionArgs& args, const Job& job) {
    const int page = job.first / kSplitPositions * kSplitPages + Lane() % kSplitPages;
    const bool wanted = page >= job.first / kPagePositions && page <= job.last / kPagePositions;
    own_ = wanted ? args.page_tables[job.queries.run.slot][page] : nullptr;
  }

  // A whole warp calls it.
  __device__ Bf16* At(int position) const {
    return reinterpret_cast<Bf16*>(__shfl_sync(kAllLanes, reinterpret_cast<uintptr_t>(own_),
                                               position / kPagePositions % kSplitPages));
  }

 private:
  Bf16* own_;
};

// Where a job's result for one query goes: to the output if the query sees no other split, and
// otherwise to a part for JoinSplits. Lane 4g + q has dimensions 2q and 2q + 1 of every eight.
template <int kSize>
class JobResult {
 public:
  __device__ JobResult(const AttentionArgs& args, const JobList& list, const Job& job, int query)
      : head_(job.queries.HeadOf(query)) {
    const int position = job.queries.Position(query);
    const int split = job.first / kSplitPositions;
    const int first_split = FirstSplit(args, position), last_split = position / kSplitPositions;
    if (query >= job.queries.count || split < first_split || split > last_split) return;
    if (first_split == last_split) {
      out_ = args.out[head_.token] + head_.index * args.shape.size;
    } else {
      part_ = PartOf(args, list.parts, list.first_parts[head_.token] + split, head_.index);
    }
  }

  template <int kCount>
  __device__ void Store(const AttentionArgs& args, int first_dimension, float (&sums)[kCount],
                        int half, Tally own) const {
    if (kHasEveryForm<kSize> && args.gates.data != nullptr && out_ != nullptr) {
      ApplyGates(args, head_, first_dimension, sums, half);
    }
    const Tally tally = EndSplit(own);
    const float scale = Normaliser(tally);
    first_dimension += Lane() % 4 * 2;
    if (part_ != nullptr && first_dimension == 0) {
      StoreBits(part_ + args.shape.stride(), float2{tally.level, tally.weight});
    }
#pragma unroll
    for (int i = 0; i < kCount / 4; ++i) {
      const int dimension = first_dimension + 8 * i;
      const float* pair = &sums[InHalf(half, 2 * i)];
      if (dimension >= args.shape.size) break;
      if (out_ != nullptr)
        StoreBits(out_ + dimension, ToBf16Pair(pair[0] * scale, pair[1] * scale));
      if (part_ != nullptr) StoreBits(part_ + dimension, float2{pair[0], pair[1]});
    }
  }

 private:
  const Head head_;
  Bf16* out_ = nullptr;
  float* part_ = nullptr;
};

}  // namespace glyd::cuda
