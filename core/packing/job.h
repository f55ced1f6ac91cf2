// What packing and unpacking share: threads, progress, and the facts at the end.
#pragma once

#include <cstdint>

#include "core/checkpoint/manifest.h"
#include "core/packing/packing.h"

namespace glyd::packed {

class Job {
 public:
  Job(const PackOptions& options, int64_t total_bytes) : options_(options), total_(total_bytes) {}

  int threads() const { return options_.threads; }

  // Gives the failure of the first task that has one.
  absl::Status Run(int count, absl::FunctionRef<absl::Status(int task)> task) const;

  // Also where the caller may cancel.
  absl::Status Advance(int64_t bytes);

 private:
  const PackOptions& options_;
  const int64_t total_;
  int64_t done_ = 0;
};

PackFacts FactsOf(const Manifest& manifest);

// Whether the file is the one that was packed. It fails only if the job is cancelled, or the file
// cannot be read.
absl::StatusOr<bool> MatchesCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                                 Job& job);

}  // namespace glyd::packed
