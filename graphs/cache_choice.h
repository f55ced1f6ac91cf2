// Which of a step's two cache layouts an executor uses.
#pragma once

#include "graphs/executor.h"
#include "graphs/step.h"

namespace glyd {

inline CacheLayout CacheFor(const Step& step, const ExecutorOptions& options) {
  return options.trailing_pages ? step.cache.WithTrailingWindows(options.context) : step.cache;
}

}  // namespace glyd
