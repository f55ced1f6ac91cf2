// The functions of Model that make one.
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/locate.h"
#include "core/families/config.h"
#include "core/model/arithmetic.h"
#include "core/model/model.h"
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

absl::Status CheckSameTokens(const Model& draft, const Model& target) {
  const auto ours = draft.text().tokenizer();
  const auto theirs = target.text().tokenizer();
  if (!ours.ok() || !theirs.ok()) return absl::OkStatus();
  for (int32_t token = 0; token < std::min((*ours)->size(), (*theirs)->size()); ++token) {
    if ((*ours)->TokenBytes(token) == (*theirs)->TokenBytes(token)) continue;
    return errors::BadArgument("its tokenizer is not the model's: they differ at token ", token);
  }
  return absl::OkStatus();
}

// Loads the model that `options.draft` names, beside `target`, which has its text and its plan.
absl::StatusOr<std::shared_ptr<Model>> LoadDraftModel(const LoadOptions& options,
                                                      const Model& target) {
  ExecutorOptions executor = *target.info().plan.draft;
  executor.progress = nullptr;
  const std::optional<int> gpu = target.info().plan.device.gpu;
  const LoadOptions own{.device = {gpu ? DeviceRequest::kCuda : DeviceRequest::kCpu, gpu},
                        .layout = executor.layout,
                        .host_embedding = executor.host_embedding,
                        .executor = executor,
                        .kept_tokens = options.kept_tokens,
                        .round_to_bf16 = options.round_to_bf16,
                        .draft = kNoDraft,
                        .cancellation = options.cancellation};
  GLYD_ASSIGN_OR_RETURN(std::shared_ptr<Model> draft, Model::Load(options.draft, own));
  GLYD_RETURN_IF_ERROR(draft->CheckGenerates());
  GLYD_RETURN_IF_ERROR(CheckSameTokens(*draft, target));
  return draft;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Model>> Model::Load(std::string_view name,
                                                   const LoadOptions& options) {
  const auto start = Clock::now();
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  GLYD_ASSIGN_OR_RETURN(const std::filesystem::path folder, LocateModel(name));
  GLYD_ASSIGN_OR_RETURN(const auto checkpoint,
                        Checkpoint::Open(folder, {.round_to_bf16 = options.round_to_bf16,
                                                  .context = options.executor.context}));
  auto model = std::make_shared<Model>(folder, ModelText::Load(folder), options.log);
  ModelInfo& info = model->info_;
  info.spec = checkpoint->spec();
  info.family = checkpoint->family();
  GLYD_ASSIGN_OR_RETURN(info.defaults, ReadGenerationDefaults(folder));
  if (const auto tokenizer = model->text_.tokenizer(); !tokenizer.ok()) {
    model->log_.Write(LogLevel::kWarning, std::string(tokenizer.status().message()));
  } else if (const auto end = (*tokenizer)->end_of_text()) {
    info.defaults.end_tokens.push_back(*end);
  }
  GLYD_RETURN_IF_ERROR(model->LoadWeights(*checkpoint, checkpoint->usual_spec(), options, start));
  GLYD_RETURN_IF_ERROR(checkpoint->CheckUnchanged());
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
  model->info_.spec = spec;
  GLYD_RETURN_IF_ERROR(model->LoadWeights(source, spec, options, Clock::now()));
  return model;
}

absl::Status Model::LoadWeights(const WeightSource& source, const ModelSpec& identity,
                                const LoadOptions& options, Clock::time_point start) {
  const ModelSpec& spec = info_.spec;
  LoadPlan& plan = info_.plan;
  vocabulary_ = spec.vocabulary;
  GLYD_RETURN_IF_ERROR(LoadRecipe());
  GLYD_ASSIGN_OR_RETURN(plan, PlanLoad(spec, options));
  if (!plan.device.advice.empty()) {
    log_.Write(LogLevel::kWarning, "running on the CPU: " + plan.device.advice);
  }
  GLYD_RETURN_IF_ERROR(plan.shortfall);
  GLYD_ASSIGN_OR_RETURN(DrafterFactory new_drafter, LoadDraft(options));
  const FingerprintedSource fingerprinted(spec, source);
  GLYD_ASSIGN_OR_RETURN(auto executor, LoadExecutor(spec, fingerprinted, plan, options));
  GLYD_ASSIGN_OR_RETURN(info_.fingerprints, fingerprinted.Finish(identity));
  const Tokenizer* tokenizer = text_.tokenizer().value_or(nullptr);
  info_.vocabulary_fingerprint = tokenizer ? VocabularyFingerprint(*tokenizer) : 0;
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  if (options.wrap_executor) executor = options.wrap_executor(std::move(executor));

  const ExecutorFacts facts = executor->facts();
  info_.arithmetic_fingerprint = ArithmeticFingerprint(spec, DescribeArithmetic(plan, facts));
  log_.Write(LogLevel::kInfo,
             absl::StrCat("loaded ", facts.weight_bytes, " bytes of weights as ",
                          LayoutName(plan.executor.layout), " on ", plan.device.name(), " (",
                          facts.device_name, "), with a context of ", context()));
  info_.load_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  info_.cache = executor->cache();
  SchedulerOptions scheduling{
      .vocabulary = spec.vocabulary,
      .chunk = plan.chunk,
      // The CPU does a step as it is queued, so that would only hold each token back for a step.
      // A wrapped executor stands in for a GPU's.
      .runs_ahead = plan.device.gpu || options.wrap_executor,
      .shares_passes = facts.shares_passes,
      .pass_tokens = facts.pass_tokens,
      .pages = {*plan.executor.parking_bytes, plan.idle_bytes, options.kept_tokens},
      .new_drafter = std::move(new_drafter)};
  GLYD_ASSIGN_OR_RETURN(engine_, Engine::Start(std::move(executor), std::move(scheduling), log_));
  return absl::OkStatus();
}

absl::StatusOr<DrafterFactory> Model::LoadDraft(const LoadOptions& options) {
  if (info_.plan.looks_up_drafts) return [](const Request&) { return NewLookupDrafter(); };
  if (!info_.plan.draft) return DrafterFactory();
  auto draft = LoadDraftModel(options, *this);
  if (!draft.ok()) return WithContext(draft.status(), "the draft model");
  draft_ = *std::move(draft);
  return [this](const Request& reply) { return NewModelDrafter(draft_, reply, vocabulary_); };
}

}  // namespace glyd
