// What the kernels that fetch weights from host memory share with the host.
#pragma once

#include "kernels/cuda/basics.h"
#include "kernels/cuda/offload/expert_frames.h"

namespace glyd::cuda {

// Weights in pinned host memory. The address and the size are multiples of 16.
struct HostBlock {
  const uint8_t* data = nullptr;
  size_t bytes = 0;
};

// A list of them ends with one of no bytes.
struct Transfer {
  HostBlock from;
  uint8_t* to = nullptr;
};

// Totals, on the device.
struct FetchCounts {
  unsigned long long reads;  // of experts
  uint64_t misses;
  uint64_t bytes;
  uint64_t nanoseconds;

  // Of the fetch that is running.
  uint64_t began;
  uint32_t blocks_done;
};

struct AdmitArgs {
  ExpertFrames frames;
  ExpertLayer layer;
  const int* needed;
  const int* needed_count;
  uint8_t* memory;  // of the frames
  size_t frame_bytes;
  const HostBlock* blocks;    // by expert
  const uint8_t** addresses;  // by expert; those of the misses are written
  Transfer* transfers;        // written
  FetchCounts* counts;
};

// Each thread has this many loads of 16 bytes on their way.
inline constexpr int kFetchThreads = 256;
inline constexpr int kFetchLoads = 8;

struct FetchArgs {
  const Transfer* transfers;
  FetchCounts* counts;
};

}  // namespace glyd::cuda
