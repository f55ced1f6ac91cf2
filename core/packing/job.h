// What packing and unpacking share: threads, progress, and the facts at the end.
#pragma once

#include <cstdint>

#include "core/checkpoint/manifest.h"
#include "core/packing/packing.h"
#include "kernels/cpu/thread_pool.h"

namespace glyd::packed {

class Job {
 public:
  Job(const PackOptions& options, cpu::ThreadPool& pool, int64_t total_bytes)
      : options_(options), pool_(pool), total_(total_bytes) {}

  cpu::ThreadPool& pool() const { return pool_; }

  // Also where the caller may cancel.
  absl::Status Advance(int64_t bytes);

 private:
  const PackOptions& options_;
  cpu::ThreadPool& pool_;
  const int64_t total_;
  int64_t done_ = 0;
};

PackFacts FactsOf(const Manifest& manifest);

// Whether the file is the one that was packed. It fails only if the job is cancelled, or the file
// cannot be read.
absl::StatusOr<bool> MatchesCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                                 Job& job);

}  // namespace glyd::packed
