// Checks promises 1 to 3 for one model on one device, and writes a log of it.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/planning/load_options.h"
#include "graphs/round_trip.h"
#include "graphs/weight_source.h"

namespace glyd {

struct VerifyOptions {
  // For the head of the report.
  std::string version;
  std::string model;

  // As LoadOptions::wrap_executor, for the check of the weights.
  std::function<std::unique_ptr<RoundTrip>(std::unique_ptr<RoundTrip>)> wrap_round_trip;
};

struct Verdict {
  bool ok = false;
  std::string report;
};

// Of `load` it uses the device, its limits, the threads, the progress and the cancellation.
absl::StatusOr<Verdict> Verify(const ModelSpec& spec, const WeightSource& source,
                               const LoadOptions& load, const VerifyOptions& options);

}  // namespace glyd
