// What a block of the recurrence works on: some columns of a head, for one run, tile by tile.
#pragma once

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/recurrent/recurrence_kernels.h"

namespace glyd::cuda {

__device__ inline float FromDeviceBf16(Bf16 value) {
  return __uint_as_float(uint32_t{value} << 16);
}

template <class Plan>
__device__ inline int PlaceInTeam() {
  return threadIdx.x % Plan::kTeamThreads;
}

// Consecutive positions in one page, which are all replayed or all new.
struct Tile {
  int position;
  int count;
  Bf16* page;  // null if a prompt skips it

  __device__ int end() const { return position + count; }
  __device__ int place() const { return unsigned(position) % kPagePositions; }
};

struct RecurrentJob {
  __device__ RecurrentJob(const RecurrenceArgs& args, const RecurrentRun& run, int head,
                          int first_column)
      : run(run),
        head(head),
        first_column(first_column),
        first(args.rows[run.first_token].position),
        pages(args.page_tables[run.slot]),
        last_page(first > 0 ? pages[(first - 1) / kPagePositions] : nullptr) {}

  // The position before which the state is loaded. Those from there up to `first` are replayed.
  __device__ int start() const {
    return run.lag == kFromPage ? last_page_start() : first - run.lag;
  }
  __device__ int last_page_start() const {
    return max(first - 1, 0) / kPagePositions * kPagePositions;
  }
  __device__ int end() const { return first + run.tokens; }
  __device__ int kept_end() const { return first + run.kept; }
  __device__ bool replays(const Tile& tile) const { return tile.position < first; }
  __device__ bool stores(const Tile& tile) const { return !replays(tile) && tile.page != nullptr; }
  __device__ int TokenAt(int position) const { return run.first_token + position - first; }

  // A tile also ends wherever a state is stored. It is empty at the run's end.
  __device__ Tile TileAt(int position, int most) const {
    const int stop = position < first ? first : position < kept_end() ? kept_end() : end();
    const int count = min(min(most, stop - position), kPagePositions - position % kPagePositions);
    if (position < first) return {position, count, last_page};
    return {position, count, count > 0 ? pages[position / kPagePositions] : nullptr};
  }

  const RecurrentRun run;
  const int head;
  const int first_column;
  const int first;  // the position of the run's first token
  Bf16* const* const pages;
  Bf16* const last_page;  // of the position before that, if there is one
};

}  // namespace glyd::cuda
