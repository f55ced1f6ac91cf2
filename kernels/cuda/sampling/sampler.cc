#include "kernels/cuda/sampling/sampler.h"

#include <algorithm>

namespace glyd::cuda {

void Score(SamplerArgs);
void Tally(SamplerArgs);
void Draw(SamplerArgs);

absl::Status Sample(Queue& queue, const SamplerArgs& args) {
  // Score opens a tally and a turn at the results, which only Draw closes.
  GLYD_RETURN_IF_ERROR(queue.Prepare(Tally));
  GLYD_RETURN_IF_ERROR(queue.Prepare(Draw));
  const int at_once = kSamplerBlocksPerMultiprocessor * queue.capabilities().multiprocessors;
  const auto shape = [&](int waves, int extra_blocks = 0) {
    const int blocks = std::clamp(waves * at_once / args.tokens, 1, args.summaries.stride);
    return LaunchShape{dim3(blocks + extra_blocks, args.tokens), kSamplerThreads};
  };
  GLYD_RETURN_IF_ERROR(queue.Launch(Score, shape(1), args));
  // More of Tally's blocks fit on a multiprocessor, so one wave would be dealt unevenly.
  GLYD_RETURN_IF_ERROR(queue.Launch(Tally, shape(2, /*extra_blocks=*/1), args));
  return queue.Launch(Draw, shape(1), args);
}

}  // namespace glyd::cuda
