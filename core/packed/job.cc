#include "core/packed/job.h"

#include <algorithm>
#include <set>
#include <vector>

namespace glyd::packed {

absl::Status Job::Run(int count, absl::FunctionRef<absl::Status(int task)> task) const {
  std::vector<absl::Status> outcomes(count);
  const auto run_one = [&](int index) { outcomes[index] = task(index); };
  if (options_.run) {
    GLYD_RETURN_IF_ERROR(options_.run(count, run_one));
  } else {
    for (int index = 0; index < count; ++index) run_one(index);
  }
  for (const absl::Status& outcome : outcomes) GLYD_RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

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

}  // namespace glyd::packed
