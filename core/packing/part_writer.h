// Encodes parts into a container, a few blocks at a time on several threads.
#pragma once

#include <cstdint>
#include <vector>

#include "core/files/os_output.h"
#include "core/packing/job.h"
#include "core/packing/plan.h"

namespace glyd::packed {

class PartWriter {
 public:
  explicit PartWriter(Job& job);

  // Writes the part at `offset`, sets its checksum, and returns where it ends.
  absl::StatusOr<int64_t> Write(const Origin& origin, Part& part, const OutputFile& out,
                                int64_t offset);

  // In bits a value: the entropy of each weight tensor's 16-bit patterns, averaged by size.
  double entropy() const { return entropy_bits_ / static_cast<double>(weights_); }

 private:
  // One thread's share of a round of blocks.
  struct Lane {
    absl::Status Encode(const Origin& origin, const Part& part, int64_t first, int64_t end);

    std::vector<uint8_t> stored;
    std::vector<BlockEntry> entries;
    std::vector<int64_t> patterns;  // how often each bf16 has occurred in this part; or empty
  };

  void TallyEntropy(int64_t values);

  Job& job_;
  std::vector<Lane> lanes_;
  double entropy_bits_ = 0;
  int64_t weights_ = 0;
};

}  // namespace glyd::packed
