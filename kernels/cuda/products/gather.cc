#include "kernels/cuda/products/gather.h"

#include <algorithm>

namespace glyd::cuda {

void GatherRows(GatherArgs);

absl::Status Gather(Queue& queue, absl::Span<const int> tokens,
                    const std::array<TokenRows<uint32_t>, GatherArgs::kMostBuffers>& buffers) {
  GatherArgs args{.count = static_cast<int>(tokens.size())};
  std::ranges::copy(buffers, args.buffers);
  std::ranges::copy(tokens, args.tokens);
  const int widest = std::ranges::max(buffers, {}, &TokenRows<uint32_t>::stride).stride;
  const dim3 grid(CeilDiv(widest, kLanes), GatherArgs::kMostBuffers);
  return queue.Launch(GatherRows, {grid, kGatherWarps * kLanes}, args);
}

}  // namespace glyd::cuda
