// Which experts a pass's tokens chose. The routing kernels write it on the device, and the other
// kernels of a mixture read it there.
#pragma once

#include <cstdint>

#include "kernels/cuda/basics.h"

namespace glyd::cuda {

// Choice token x chosen + rank is a token's expert of that rank.
struct alignas(8) Choice {
  int expert;  // kNoExpert for a row that only fills a step up
  float weight;
};
inline constexpr int kNoExpert = -1;

// Choices of one expert that are multiplied together.
struct alignas(16) ExpertGroup {
  int expert;
  int first;  // in Routing::members
  int count;  // 0 in every group after the last
};

struct Routing {
  Choice* choices;
  float* scales;      // for each token, of the norm of the experts' input
  uint16_t* members;  // each expert's choices, in no fixed order, from expert x tokens on
  ExpertGroup* groups;
  int* needed;  // the distinct experts that were chosen, in rising order
  int* needed_count;
  unsigned long long* reads;  // if not null, that count is added to it
};

}  // namespace glyd::cuda
