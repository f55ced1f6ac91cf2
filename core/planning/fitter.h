// Chooses how a model is laid out in the memory that there is.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "core/planning/device_choice.h"
#include "core/planning/load_options.h"
#include "core/planning/memory_estimate.h"
#include "graphs/placement.h"

namespace glyd {

// Where no context is asked for, the arrangement is the fastest with room for this much.
inline constexpr int kModestContext = 4096;

struct Arrangement {
  Layout layout;
  bool host_embedding;
  std::optional<int64_t> expert_cache_bytes;  // as in ExecutorOptions
  std::optional<int> offloaded_matrices;      // if set, as few as the context allows
  int resident_expert_layers = 0;             // as few as the host's memory allows
  int context = 0;
};

class Fitter {
 public:
  Fitter(const ModelSpec& spec, std::optional<ModelSpec> draft, const LoadOptions& options,
         const DeviceChoice& device, const Hardware& hardware);

  // The fastest first.
  std::vector<Arrangement> Arrangements(std::optional<Layout> layout,
                                        std::optional<bool> host_embedding, bool offload) const;
  // The first that fits, with the context that was asked for or else as long a one as it can have.
  std::optional<Arrangement> Choose(const std::vector<Arrangement>& list) const;
  std::optional<Arrangement> Roomiest(const std::vector<Arrangement>& list) const;
  Arrangement Smallest(std::vector<Arrangement> list, int context) const;
  Arrangement At(Arrangement arrangement, int context) const;

  ExecutorOptions OwnOptions(const Arrangement& arrangement) const;
  ExecutorOptions DraftOptions(const Arrangement& arrangement) const;
  TypicalBytes Placed(const Arrangement& arrangement) const;
  TrailingPages Trailing(const Arrangement& arrangement) const;
  MemoryEstimate Estimate(const Arrangement& arrangement) const;  // with the draft model's
  MemoryEstimate EstimateDraft(const Arrangement& arrangement) const;

  int64_t Bytes(const Arrangement& arrangement) const {
    return Estimate(arrangement).total_bytes();
  }
  bool FitsDevice(const Arrangement& arrangement) const {
    return Bytes(arrangement) <= available_.value_or(INT64_MAX);
  }
  bool budget_limits() const {
    return available_ == options_.executor.memory_budget && *available_ > 0;
  }
  int Context(int wanted) const { return std::min(wanted, spec_.max_context); }

  bool has_draft() const { return draft_.has_value(); }
  const LoadOptions& options() const { return options_; }
  const Hardware& hardware() const { return hardware_; }
  std::optional<int64_t> available() const { return available_; }

 private:
  Arrangement GrowExpertCache(Arrangement arrangement) const;
  Arrangement Stretch(const Arrangement& arrangement, int64_t most_cache_bytes = INT64_MAX) const;
  ExecutorOptions OptionsFor(const ModelSpec& spec, const Arrangement& arrangement) const;
  bool Fits(const MemoryEstimate& memory) const;

  const ModelSpec& spec_;
  const std::optional<ModelSpec> draft_;
  const Step step_;
  const std::optional<Step> draft_step_;
  const int mixtures_;  // the layers that have experts
  const LoadOptions& options_;
  const int threads_;
  const std::array<Layout, 2> layouts_;
  const Hardware& hardware_;
  const std::optional<int64_t> available_;
  const int requested_;  // the context, or 0
};

}  // namespace glyd
