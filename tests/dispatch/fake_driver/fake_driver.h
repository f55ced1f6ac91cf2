// A libcuda.so.1 or nvcuda.dll that plays a card and notes each launch. No kernel runs, and no data
// moves.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "glyd.h"  // for GLYD_API

namespace glyd {

struct Card {
  std::string name;
  int capability;  // 90 for 9.0
  int ptx;         // the architecture whose source the driver would load for it
  int multiprocessors;
  unsigned shared_bytes;  // the most that a block may have

  // The driver has no answer where one is 0.
  int megahertz = 0;
  int memory_megahertz = 0;
  int memory_bus_bits = 0;

  bool memory_pools = true;
  CUresult making_a_context = CUDA_SUCCESS;
  CUresult loading_code = CUDA_SUCCESS;
  size_t pinned_allocations = SIZE_MAX;  // the most at a time
};

struct Launch {
  std::string kernel;  // mangled
  std::array<unsigned, 3> grid;
  unsigned threads;
  size_t shared_bytes;  // dynamic: a kernel's own arrays are known only to the driver
  bool dependent;       // it may start before the kernel ahead has ended

  bool operator==(const Launch&) const = default;
};

// What Glyd asks once in a process, so a test that changes it needs a process of its own.
struct DriverTraits {
  int version = CUDA_VERSION;
  bool stub = false;  // the toolkit's library for linking against
  CUresult initialising = CUDA_SUCCESS;
  std::string missing_function;
};
GLYD_API void InstallDriver(const DriverTraits& traits);

// Makes it the machine's only GPU, with no primary context: as cudaDeviceReset leaves one.
GLYD_API void InsertCard(const Card& card);

// The contexts that exist, the primary one included.
GLYD_API int Contexts();

// How many copies of memory have been asked for.
GLYD_API int64_t Copies();

// The launch after `spared` more fails, whether it is a kernel's or a graph's.
GLYD_API void FailLaunch(int spared, CUresult error);

// `watch` is given each launch's argument. Pinned host memory lies anywhere, so it may ask where a
// word of that points: the answer is an offset into its allocation, or -1.
GLYD_API void WatchArguments(std::function<void(const Launch&, const void* argument)> watch);
GLYD_API int64_t OffsetInPinnedMemory(uint64_t address);

// Those since the card was inserted, on a stream or into a graph.
GLYD_API const std::vector<Launch>& Launches();

}  // namespace glyd
