// A CUDA runtime that plays a card and notes each launch. No kernel runs, and no data moves.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <string>
#include <vector>

namespace glyd {

struct Card {
  std::string name;
  int capability;  // 90 for 9.0
  int ptx;         // the architecture whose source the driver would load for it
  int multiprocessors;
  unsigned shared_bytes;  // the most that a block may have

  bool memory_pools = true;
  cudaError_t making_a_context = cudaSuccess;
  cudaError_t loading_code = cudaSuccess;
  std::string missing_function;  // of the driver
};

struct Launch {
  std::string kernel;  // mangled
  std::array<unsigned, 3> grid;
  unsigned threads;
  size_t shared_bytes;  // dynamic: a kernel's own arrays are known only to the driver
  bool dependent;       // it may start before the kernel ahead has ended

  bool operator==(const Launch&) const = default;
};

// Every kernel of the build.
std::vector<std::string> KernelNames();

// Makes it the machine's only GPU.
void InsertCard(const Card& card);

// The contexts that exist, the primary one included.
int Contexts();

// The launch after `spared` more fails, whether it is a kernel's or a graph's.
void FailLaunch(int spared, cudaError_t error);

// Those since the card was inserted, on a stream or into a graph.
const std::vector<Launch>& Launches();

}  // namespace glyd
