// The launches of a mixture of experts, in their order.
#pragma once

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/experts/expert_kernels.h"

namespace glyd::cuda {

// How many choices are multiplied together: kNarrowGroup or kWideGroup.
int GroupSizeFor(const MixShape& shape);

// Calls `place(array, count)` for each array of a routing that serves any shape up to `most`.
template <class Place>
void PlaceRouting(Routing& routing, const MixShape& most, Place place) {
  place(routing.choices, most.choices());
  place(routing.scales, most.tokens);
  place(routing.members, size_t(most.experts) * most.tokens);
  place(routing.groups, most.MostGroups(kNarrowGroup));
  place(routing.needed, most.experts);
  place(routing.needed_count, 1);
}

absl::Status Route(Queue& queue, const RouteArgs& args);

// results = multiplier x down . gate(gate_up . scale x input), for each choice.
struct ExpertMlps {
  MixShape shape;
  int group_size;
  Routing routing;
  ExpertFormat format;
  const uint8_t* const* blocks;  // on the device, by expert
  bool resident = true;          // the blocks and their table are there before the routing is
  TokenRows<Bf16> input;
  Epilogue gate;  // its `next` has a row for each choice
  float multiplier;
  TokenRows<float> results;
};
absl::Status MultiplyExperts(Queue& queue, const ExpertMlps& mlps);

absl::Status AddUpExperts(Queue& queue, const ExpertSumArgs& args);

}  // namespace glyd::cuda
