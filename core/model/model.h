// A loaded model: its text, and the engine that holds its weights. Any thread may use it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/call_options.h"
#include "core/cache/fingerprint.h"
#include "core/checkpoint/generation_config.h"
#include "core/embedding/recipe.h"
#include "core/engine/engine.h"
#include "core/planning/load_options.h"
#include "core/planning/load_plan.h"
#include "core/text/model_text.h"
#include "graphs/weight_source.h"

namespace glyd {

// What is known of a model once its weights have been loaded.
struct ModelInfo {
  ModelSpec spec;
  std::string family;
  LoadPlan plan;
  CacheLayout cache{spec};  // the executor's
  GenerationDefaults defaults;
  Fingerprints fingerprints;
  uint64_t vocabulary_fingerprint = 0;  // 0 without a tokenizer
  uint64_t arithmetic_fingerprint = 0;
  double load_seconds = 0;
};

class Model : public std::enable_shared_from_this<Model> {
 public:
  static absl::StatusOr<std::shared_ptr<Model>> Load(std::string_view name,
                                                     const LoadOptions& options);
  static absl::StatusOr<std::shared_ptr<Model>> LoadTokenizer(std::string_view name,
                                                              const LoadOptions& options);
  // A model with no end tokens. `source` is not used after this returns.
  static absl::StatusOr<std::shared_ptr<Model>> FromSource(const ModelSpec& spec,
                                                           const WeightSource& source,
                                                           const LoadOptions& options,
                                                           ModelText text);

  Model(std::filesystem::path folder, ModelText text, Log::Listener log)
      : folder_(std::move(folder)), text_(std::move(text)), log_(std::move(log)) {}

  const std::filesystem::path& folder() const { return folder_; }
  const ModelText& text() const { return text_; }
  int vocabulary() const { return vocabulary_; }
  Log& log() { return log_; }

  void Unload();

  // Fails if there never were weights, if they have been unloaded, or if the device is lost.
  absl::Status CheckUsable() const;
  // The same, and also for a model that only gives embeddings.
  absl::Status CheckGenerates() const;
  absl::Status CheckTokens(absl::Span<const int32_t> tokens) const;
  // The same for what the tokenizer made, where the fault is not the caller's.
  absl::Status CheckEncoded(absl::Span<const int32_t> tokens) const;

  // The rest is for a model that was loaded with weights.
  bool has_weights() const { return engine_ != nullptr; }
  const ModelInfo& info() const { return info_; }
  int context() const { return info_.plan.executor.context; }
  bool generates() const { return info_.spec.has_head && info_.spec.causal; }
  // Or why its files cannot be used, which only glyd_embed reports.
  const absl::StatusOr<EmbeddingRecipe>& recipe() const { return recipe_; }
  Engine& engine() { return *engine_; }

  // Its memory includes a draft model's.
  absl::StatusOr<SchedulerFacts> EngineFacts();

  absl::Status CheckLength(size_t tokens) const;

  // A request that samples as `options` and the model's own settings say.
  absl::StatusOr<Request> NewRequest(const CallOptions& options) const;

 private:
  // Saved sequences know the model by the architecture of `identity`.
  absl::Status LoadWeights(const WeightSource& source, const ModelSpec& identity,
                           const LoadOptions& options, Clock::time_point start);
  absl::Status LoadRecipe();
  absl::StatusOr<DrafterFactory> LoadDraft(const LoadOptions& options);

  const std::filesystem::path folder_;
  const ModelText text_;
  int vocabulary_ = 0;
  ModelInfo info_;
  absl::StatusOr<EmbeddingRecipe> recipe_;
  Log log_;
  std::shared_ptr<Model> draft_;
  Engine::Owner engine_;  // last, because its thread uses the others
};

// Drafts with the model `draft` for `reply`, whose own model has `vocabulary` tokens.
std::unique_ptr<Drafter> NewModelDrafter(std::shared_ptr<Model> draft, const Request& reply,
                                         int vocabulary);

}  // namespace glyd
