#include "core/model/model.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace glyd {
namespace {

// 53 bits, so that it survives a trip through JSON.
int64_t RandomSeed() {
  std::random_device device;
  return std::uniform_int_distribution<int64_t>(0, (int64_t{1} << 53) - 1)(device);
}

}  // namespace

absl::Status Model::LoadRecipe() {
  const int hidden = info_.spec.hidden;
  recipe_ = folder_.empty() ? EmbeddingRecipe{.dimensions = hidden}
                            : ReadEmbeddingRecipe(folder_, hidden);
  if (recipe_.ok() || errors::IsOutOfMemory(recipe_.status())) return recipe_.status();
  log_.Write(LogLevel::kWarning,
             absl::StrCat("the model cannot give embeddings: ", recipe_.status().message()));
  return absl::OkStatus();
}

absl::StatusOr<SchedulerFacts> Model::EngineFacts() {
  const auto ask = [](Scheduler& scheduler) { return scheduler.facts(); };
  GLYD_ASSIGN_OR_RETURN(SchedulerFacts facts, engine_->Ask<SchedulerFacts>(ask));
  if (!draft_) return facts;
  GLYD_ASSIGN_OR_RETURN(const SchedulerFacts draft, draft_->EngineFacts());
  facts.executor.used_bytes += draft.executor.used_bytes;
  facts.executor.peak_bytes += draft.executor.peak_bytes;
  return facts;
}

void Model::Unload() {
  if (engine_) engine_->Unload();
  if (draft_) draft_->Unload();
}

absl::Status Model::CheckUsable() const {
  if (has_weights()) return engine_->status();
  return {errors::kUnloaded, "only the model's tokenizer was loaded"};
}

absl::Status Model::CheckGenerates() const {
  GLYD_RETURN_IF_ERROR(CheckUsable());
  if (generates()) return absl::OkStatus();
  return errors::Unsupported("the model only gives embeddings: it ",
                             info_.spec.causal ? "has no LM head" : "attends both ways",
                             ", so it cannot generate text, score it or give logits");
}

absl::Status Model::CheckTokens(absl::Span<const int32_t> tokens) const {
  for (const int32_t token : tokens) {
    if (token >= 0 && token < vocabulary_) continue;
    return errors::BadArgument("token ", token, " is outside the model's vocabulary, 0 to ",
                               vocabulary_ - 1);
  }
  return absl::OkStatus();
}

absl::Status Model::CheckEncoded(absl::Span<const int32_t> tokens) const {
  const absl::Status status = CheckTokens(tokens);
  if (status.ok()) return status;
  return errors::Damaged((folder_ / "tokenizer.json").string(),
                         ": it does not fit vocab_size in config.json: ", status.message());
}

absl::Status Model::CheckLength(size_t tokens) const {
  if (tokens <= static_cast<size_t>(context())) return absl::OkStatus();
  return PastContext(tokens, context());
}

absl::StatusOr<Request> Model::NewRequest(const CallOptions& options) const {
  const GenerationDefaults& defaults = info_.defaults;
  const int64_t top_k = options.top_k.value_or(defaults.top_k);
  Request request;
  request.sampling = {
      .temperature = options.temperature.value_or(defaults.temperature),
      .top_k = top_k < vocabulary_ ? static_cast<int>(top_k) : 0,
      .top_p = options.top_p.value_or(defaults.top_p),
      .min_p = options.min_p.value_or(defaults.min_p),
      .repetition_penalty = options.repetition_penalty.value_or(defaults.repetition_penalty),
      .presence_penalty = options.presence_penalty,
      .frequency_penalty = options.frequency_penalty,
      .seed = static_cast<uint64_t>(options.seed ? *options.seed : RandomSeed()),
      .alternatives = std::min(options.alternatives, vocabulary_)};
  int forbidden = 0;
  for (const auto& [token, bias] : options.bias) {
    forbidden += std::isinf(bias);
    GLYD_RETURN_IF_ERROR(WithContext(CheckTokens({&token, 1}), "a bias"));
    request.bias.push_back({token, bias});
  }
  if (forbidden == vocabulary_) return errors::BadArgument("the biases allow no token");
  if (!options.ignore_end) request.end_tokens = defaults.end_tokens;
  return request;
}

}  // namespace glyd
