// The model that is measured, with its own weights or synthetic ones, and the device that runs it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "bench/engine/plan.h"
#include "bench/support/outcome.h"
#include "bench/synthetic/synthetic_weights.h"
#include "tools/client/handles.h"

namespace glyd::bench {

struct Subject {
  explicit Subject(const Plan& plan);

  std::unique_ptr<WeightSource> OpenWeights() const;
  cli::Model Load(const cli::Settings& settings) const;
  cli::Facts Estimate(const cli::Settings& settings) const;
  cli::Facts Verify(const cli::Settings& settings) const;

  // By a loaded model's facts, wherever they are kept, but without the tables in host memory.
  double BytesPerWeight(const cli::Facts& model) const;

  // Of the weights' 16-bit values, in bits. A large model's are sampled evenly.
  double Entropy() const;

  // What a decode step must read: the matrices, less an embedding table of its own, and the cache.
  // `experts` is how many it reads in all layers together, or 0 for those of one token.
  double StepBytes(const cli::Facts& model, int sequences, int context, double experts) const;

  // The measured share of the untidy matrices' weights that miss the exponent window. A
  // mixture's many matrices are sampled evenly.
  double UntidyMissRate() const;

  const Plan& plan;
  std::filesystem::path config_file;
  ModelSpec spec;
  std::optional<SyntheticWeights> synthetic;
  cli::Facts device;
  std::optional<int> gpu;  // its index
};

}  // namespace glyd::bench
