// Moves some tokens' rows of a few buffers to the front, so that later kernels can skip the others.
#pragma once

#include <array>

#include "kernels/cuda/driver/queue.h"
#include "kernels/cuda/products/gather_kernels.h"

namespace glyd::cuda {

template <class T>
TokenRows<uint32_t> AsWords(TokenRows<T> rows) {
  return {reinterpret_cast<uint32_t*>(rows.data),
          static_cast<int>(rows.stride * sizeof(T) / sizeof(uint32_t))};
}

// Row i of each buffer becomes what row tokens[i] was, for up to kMaxRows tokens. The next kernel
// does not start before the earlier ones have ended.
absl::Status Gather(Queue& queue, absl::Span<const int> tokens,
                    const std::array<TokenRows<uint32_t>, GatherArgs::kMostBuffers>& buffers);

}  // namespace glyd::cuda
