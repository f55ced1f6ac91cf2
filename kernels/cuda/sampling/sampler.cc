#include "kernels/cuda/sampling/sampler.h"

#include <algorithm>

namespace glyd::cuda {

void Score(SamplerArgs);
void Cut(CutArgs);
void Draw(SamplerArgs);

absl::Status Sample(Queue& queue, const SamplerArgs& args) {
  // Score opens a tally and a turn at the results, which only Draw closes.
  GLYD_RETURN_IF_ERROR(queue.Prepare(Cut));
  GLYD_RETURN_IF_ERROR(queue.Prepare(Draw));
  const int slices = args.summaries.stride;
  GLYD_RETURN_IF_ERROR(queue.Launch(Score, {dim3(slices, args.tokens), kSamplerThreads}, args));
  // No more blocks than run at once: most of these kernels find that they have nothing to do.
  const int blocks = std::clamp(4 * queue.capabilities().multiprocessors / args.tokens, 1, slices);
  const LaunchShape shape{dim3(blocks, args.tokens), kSamplerThreads};
  for (const bool by_mass : {false, true}) {
    for (int shift = kFirstShift; shift >= 0; shift -= kDigitBits) {
      GLYD_RETURN_IF_ERROR(queue.Launch(Cut, shape, CutArgs{args, by_mass, shift}));
    }
  }
  return queue.Launch(Draw, shape, args);
}

}  // namespace glyd::cuda
