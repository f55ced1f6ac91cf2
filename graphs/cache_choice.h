// Which of a step's two cache layouts an executor uses.
#pragma once

#include "graphs/executor.h"
#include "graphs/step.h"

namespace glyd {

inline CacheLayout CacheFor(const Step& step, const ExecutorOptions& options) {
  if (!options.trailing_pages) return step.cache;
  // Each chunk fetches the experts again, which costs more than the pages for a longer one.
  return step.cache.WithTrailingWindows(options.context,
                                        options.expert_cache_bytes ? kMaxChunk : 0);
}

}  // namespace glyd
