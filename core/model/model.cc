#include "core/model/model.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/guard.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/locate.h"
#include "core/families/config.h"
#include "core/model/draft_model.h"
#include "graphs/cpu/cpu_backend.h"
#include "graphs/cuda/cuda_backend.h"

namespace glyd {
namespace {

absl::StatusOr<std::unique_ptr<Executor>> LoadExecutor(const ModelSpec& spec,
                                                       const WeightSource& source,
                                                       const LoadPlan& plan,
                                                       const LoadOptions& options) {
  ExecutorOptions executor = plan.executor;
  executor.progress = [&](int64_t done, int64_t total) {
    if (options.executor.progress) GLYD_RETURN_IF_ERROR(options.executor.progress(done, total));
    return CheckCancellation(options.cancellation);
  };
  return plan.device.gpu ? LoadCudaExecutor(spec, source, executor)
                         : LoadCpuExecutor(spec, source, executor);
}

// 53 bits, so that it survives a trip through JSON.
int64_t RandomSeed() {
  std::random_device device;
  return std::uniform_int_distribution<int64_t>(0, (int64_t{1} << 53) - 1)(device);
}

}  // namespace

Model::Model(std::filesystem::path folder, ModelText text, Log::Listener log)
    : folder_(std::move(folder)), text_(std::move(text)), log_(std::move(log)) {}

absl::StatusOr<std::shared_ptr<Model>> Model::Load(std::string_view name,
                                                   const LoadOptions& options) {
  const auto start = Clock::now();
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  GLYD_ASSIGN_OR_RETURN(const std::filesystem::path folder, LocateModel(name));
  GLYD_ASSIGN_OR_RETURN(const auto checkpoint,
                        Checkpoint::Open(folder, {.round_to_bf16 = options.round_to_bf16}));
  auto model = std::make_shared<Model>(folder, ModelText::Load(folder), options.log);
  Weights& weights = model->weights_;
  weights.spec = checkpoint->spec();
  weights.family = checkpoint->family();
  GLYD_ASSIGN_OR_RETURN(weights.defaults, ReadGenerationDefaults(folder));
  if (const auto tokenizer = model->text_.tokenizer(); !tokenizer.ok()) {
    model->log_.Write(LogLevel::kWarning, std::string(tokenizer.status().message()));
  } else if (const auto end = (*tokenizer)->end_of_text()) {
    weights.defaults.end_tokens.push_back(*end);
  }
  GLYD_RETURN_IF_ERROR(model->LoadWeights(*checkpoint, options, start));
  return model;
}

absl::StatusOr<std::shared_ptr<Model>> Model::LoadTokenizer(std::string_view name,
                                                            const LoadOptions& options) {
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  GLYD_ASSIGN_OR_RETURN(const std::filesystem::path folder, LocateModel(name));
  auto model = std::make_shared<Model>(folder, ModelText::Load(folder), options.log);
  GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, model->text_.tokenizer());
  // Only the config knows of padding rows, and it need not be there.
  const absl::StatusOr<ModelSpec> spec = ReadModelSpec(folder / "config.json");
  model->vocabulary_ = std::max(tokenizer->size(), spec.ok() ? spec->vocabulary : 0);
  return model;
}

absl::StatusOr<std::shared_ptr<Model>> Model::FromSource(const ModelSpec& spec,
                                                         const WeightSource& source,
                                                         const LoadOptions& options,
                                                         ModelText text) {
  auto model = std::make_shared<Model>("", std::move(text), options.log);
  model->weights_.spec = spec;
  GLYD_RETURN_IF_ERROR(model->LoadWeights(source, options, Clock::now()));
  return model;
}

absl::Status Model::LoadWeights(const WeightSource& source, const LoadOptions& options,
                                Clock::time_point start) {
  const ModelSpec& spec = weights_.spec;
  LoadPlan& plan = weights_.plan;
  vocabulary_ = spec.vocabulary;
  GLYD_ASSIGN_OR_RETURN(plan, PlanLoad(spec, options));
  if (!plan.device.advice.empty()) {
    log_.Write(LogLevel::kWarning, "running on the CPU: " + plan.device.advice);
  }
  GLYD_RETURN_IF_ERROR(plan.shortfall);
  GLYD_ASSIGN_OR_RETURN(DrafterFactory new_drafter, LoadDraft(options));
  const FingerprintedSource fingerprinted(spec, source);
  GLYD_ASSIGN_OR_RETURN(auto executor, LoadExecutor(spec, fingerprinted, plan, options));
  GLYD_ASSIGN_OR_RETURN(weights_.fingerprints, fingerprinted.Finish());
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  if (options.wrap_executor) executor = options.wrap_executor(std::move(executor));

  const ExecutorFacts facts = executor->facts();
  log_.Write(LogLevel::kInfo,
             absl::StrCat("loaded ", facts.weight_bytes, " bytes of weights as ",
                          LayoutName(plan.executor.layout), " on ", plan.device.name(), " (",
                          facts.device_name, "), with a context of ", context()));
  weights_.load_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  const auto page_bytes = static_cast<int64_t>(PageValues(spec) * sizeof(Bf16));
  SchedulerOptions scheduling{
      .vocabulary = spec.vocabulary,
      .page_values = PageValues(spec),
      .chunk = plan.chunk,
      .pages = {*plan.executor.parking_bytes / page_bytes, plan.idle_bytes / page_bytes},
      .new_drafter = std::move(new_drafter)};
  GLYD_ASSIGN_OR_RETURN(engine_, Engine::Start(std::move(executor), std::move(scheduling), log_));
  return absl::OkStatus();
}

absl::StatusOr<DrafterFactory> Model::LoadDraft(const LoadOptions& options) {
  if (options.draft.empty()) return DrafterFactory();
  if (options.draft == "lookup") {
    return DrafterFactory([](const Request&) { return NewLookupDrafter(); });
  }
  auto draft = LoadDraftModel(options, *this);
  if (!draft.ok()) return WithContext(draft.status(), "the draft model");
  draft_ = *std::move(draft);
  return DrafterFactory(
      [this](const Request& reply) { return NewModelDrafter(draft_, reply, vocabulary_); });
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
  const GenerationDefaults& defaults = weights_.defaults;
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
