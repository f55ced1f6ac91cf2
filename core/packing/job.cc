#include "core/packing/job.h"

#include <algorithm>
#include <set>

namespace glyd::packed {

absl::Status Job::Advance(int64_t bytes) {
  done_ = std::min(done_ + bytes, total_);
  return options_.progress ? options_.progress(done_, total_) : absl::OkStatus();
}

PackFacts FactsOf(const Manifest& manifest) {
  PackFacts facts{.parameters = manifest.parameters,
                  .packed_bytes = std::ssize(WriteManifest(manifest))};
  std::set<int> containers;
  for (const PackedFile& file : manifest.files) {
    if (!file.weights) continue;
    facts.source_bytes += manifest.SourceBytes(file);
    for (const int part : file.parts) containers.insert(manifest.parts[part].container);
  }
  for (const int container : containers) facts.packed_bytes += manifest.containers[container].bytes;
  return facts;
}

absl::StatusOr<bool> MatchesCopy(const std::filesystem::path& folder, const CopiedFile& copy,
                                 Job& job) {
  const auto poll = [&](int64_t, absl::Span<const uint8_t>) { return job.Advance(0); };
  GLYD_ASSIGN_OR_RETURN(const CopiedFile found, DescribeCopy(folder, copy.name, poll));
  return found.bytes == copy.bytes && found.checksum == copy.checksum;
}

}  // namespace glyd::packed
