// Loading, estimating and describing models.
#include "core/api/boundary.h"
#include "core/api/model_from_source.h"
#include "core/checkpoint/locate.h"
#include "core/families/config.h"
#include "core/verify/decode_speed.h"

namespace glyd {
namespace {

template <class Loader>
glyd_error* LoadWith(const glyd_options* options, glyd_model** model, Loader load) {
  return AnswerWith(model, [&](glyd_model& made) -> absl::Status {
    GLYD_ASSIGN_OR_RETURN(const LoadOptions* chosen, LoadOptionsOf(options));
    GLYD_ASSIGN_OR_RETURN(made.model, load(*chosen));
    return absl::OkStatus();
  });
}

using Loaded = absl::StatusOr<std::shared_ptr<Model>>;

void AddPlan(const ModelSpec& spec, const LoadPlan& plan, glyd_facts& facts) {
  const bool chose_cpu = !plan.device.gpu && plan.device.problem == CudaProblem::kNone;
  facts.AddText("device", plan.device.name());
  facts.AddInt("cpu_reason", chose_cpu ? GLYD_CPU_REQUESTED : CpuReason(plan.device.problem));
  facts.AddText("layout", LayoutName(plan.executor.layout));
  facts.AddText("embedding", plan.executor.host_embedding ? "host" : "device");
  facts.AddInt("context", plan.executor.context);
  facts.AddInt("parameters", CountParameters(spec));
}

void AddWeights(const ModelInfo& weights, glyd_facts& facts) {
  const DeviceChoice& device = weights.plan.device;
  facts.AddText("family", weights.family);
  AddPlan(weights.spec, weights.plan, facts);
  facts.AddText("advice", device.advice);
  facts.AddText("matmul", MatmulName(weights.plan.executor.matmul));
  facts.AddInt("trailing_page_bytes", weights.cache.trailing().bytes);
  facts.AddFloat("load_seconds", weights.load_seconds);
}

void AddEngine(const SchedulerFacts& engine, glyd_facts& facts) {
  const ExecutorFacts& executor = engine.executor;
  facts.AddText("device_name", executor.device_name);
  facts.AddInt("weight_bytes", executor.weight_bytes);
  facts.AddInt("host_weight_bytes", executor.host_weight_bytes);
  facts.AddInt("expert_cache_bytes", executor.expert_cache_bytes);
  facts.AddInt("expert_reads", executor.expert_reads);
  facts.AddInt("expert_misses", executor.expert_misses);
  const auto reads = static_cast<double>(std::max<int64_t>(executor.expert_reads, 1));
  facts.AddFloat("expert_hit_rate", 1 - static_cast<double>(executor.expert_misses) / reads);
  facts.AddInt("fetched_bytes", executor.fetched_bytes);
  facts.AddInt("fetch_nanoseconds", executor.fetch_nanoseconds);
  facts.AddInt("used_bytes", executor.used_bytes);
  facts.AddInt("peak_bytes", executor.peak_bytes);
  facts.AddInt("allocations", executor.allocations);
  facts.AddInt("page_bytes", executor.page_bytes);
  facts.AddInt("device_pages", engine.pages.on_device);
  facts.AddInt("kept_pages", engine.pages.kept);
  facts.AddInt("trailing_pages", engine.pages.trailing);
  facts.AddInt("host_pages", engine.pages.on_host);
  facts.AddInt("page_evictions", engine.pages.evictions);
  facts.AddInt("dropped_pages", engine.pages.drops);
  facts.AddInt("running_streams", engine.running);
  facts.AddInt("waiting_streams", engine.waiting);
  facts.AddInt("guessed_tokens", engine.drafts.drafted);
  facts.AddInt("accepted_tokens", engine.drafts.accepted);
  facts.AddInt("patches", executor.patches);
  facts.AddInt("plain_matrices", executor.plain_matrices);
  facts.AddInt("fallbacks", executor.fallbacks);
  facts.AddInt("graphs", executor.graphs);
  facts.AddInt("graph_nodes", executor.graph_nodes);
  facts.AddInt("graph_launches", executor.graph_launches);
  facts.AddInt("kernel_launches", executor.kernel_launches);
  facts.AddInt("device_nanoseconds", executor.device_nanoseconds);
  facts.AddText("no_graph_reason", executor.no_graph_reason);
}

absl::Status Describe(Model& model, glyd_facts& facts) {
  facts.AddText("folder", model.folder().string());
  facts.AddInt("vocabulary", model.vocabulary());
  facts.AddInt("has_tokenizer", model.text().has_tokenizer());
  facts.AddInt("has_chat_template", model.text().has_template());
  facts.AddInt("supports_tools", model.text().style().supports_tools);
  if (!model.has_weights()) return absl::OkStatus();
  AddWeights(model.info(), facts);
  const absl::StatusOr<EmbeddingRecipe>& recipe = model.recipe();
  facts.AddInt("generates", model.generates());
  facts.AddText("pooling", recipe.ok() && recipe->pooling ? PoolingName(*recipe->pooling) : "");
  facts.AddInt("dimensions", recipe.ok() ? recipe->dimensions : 0);
  const absl::StatusOr<SchedulerFacts> engine = model.EngineFacts();
  if (engine.ok()) AddEngine(*engine, facts);
  const bool closed = !model.CheckUsable().ok() && !model.engine().inherited();
  return closed ? absl::OkStatus() : engine.status();
}

absl::Status Estimate(const char* name, const LoadOptions& options, glyd_facts& facts) {
  GLYD_ASSIGN_OR_RETURN(const std::filesystem::path folder, LocateModel(name));
  GLYD_ASSIGN_OR_RETURN(const ModelSpec spec,
                        ReadModelSpec(folder / "config.json", options.executor.context));
  GLYD_ASSIGN_OR_RETURN(const LoadPlan plan, PlanAhead(spec, options));
  const MemoryEstimate& memory = plan.memory;
  facts.AddInt("fits", plan.shortfall.ok());
  facts.AddText("advice", std::string(plan.shortfall.message()));
  AddPlan(spec, plan, facts);
  facts.AddInt("weight_bytes", memory.weight_bytes);
  facts.AddInt("offloaded_bytes", plan.placed.offloaded);
  facts.AddInt("host_expert_bytes", plan.placed.host_experts);
  facts.AddInt("expert_cache_bytes", plan.placed.expert_cache);
  facts.AddInt("working_bytes", memory.working_bytes);
  facts.AddInt("cache_bytes", memory.cache_bytes);
  facts.AddInt("total_bytes", memory.total_bytes());
  facts.AddInt("host_bytes", memory.host_bytes);
  if (plan.available_bytes) facts.AddInt("available_bytes", *plan.available_bytes);
  // A GPU that is only planned for has no capability.
  const bool is_here = !plan.device.gpu || plan.device.capability > 0;
  if (options.measure_speed && is_here && plan.shortfall.ok() && spec.causal) {
    GLYD_ASSIGN_OR_RETURN(const double speed, MeasureDecodeSpeed(spec, plan, options));
    facts.AddFloat("tokens_per_second", speed);
  }
  return absl::OkStatus();
}

}  // namespace

glyd_error* LoadModelFromSource(const ModelSpec& spec, const WeightSource& source,
                                const glyd_options* options, glyd_model** model,
                                const char* text_folder) {
  return LoadWith(options, model, [&](const LoadOptions& chosen) {
    return Model::FromSource(spec, source, chosen,
                             text_folder ? ModelText::Load(text_folder) : ModelText());
  });
}

extern "C" {

GLYD_API glyd_error* glyd_model_load(const char* name, const glyd_options* options,
                                     glyd_model** model) {
  return LoadWith(options, model, [&](const LoadOptions& chosen) -> Loaded {
    GLYD_REQUIRE(name);
    return Model::Load(name, chosen);
  });
}

GLYD_API glyd_error* glyd_model_load_tokenizer(const char* name, const glyd_options* options,
                                               glyd_model** model) {
  return LoadWith(options, model, [&](const LoadOptions& chosen) -> Loaded {
    GLYD_REQUIRE(name);
    return Model::LoadTokenizer(name, chosen);
  });
}

GLYD_API glyd_error* glyd_model_estimate(const char* name, const glyd_options* options,
                                         glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) -> absl::Status {
    GLYD_REQUIRE(name);
    GLYD_ASSIGN_OR_RETURN(const LoadOptions* chosen, LoadOptionsOf(options));
    return Estimate(name, *chosen, made);
  });
}

GLYD_API glyd_error* glyd_model_facts(glyd_model* model, glyd_facts** facts) {
  return AnswerWith(facts, [&](glyd_facts& made) {
    GLYD_REQUIRE(model);
    return Describe(*model->model, made);
  });
}

GLYD_API glyd_error* glyd_model_draw(glyd_model* model, char* out, size_t capacity, size_t* count) {
  return Answer([&] {
    GLYD_REQUIRE(model);
    GLYD_RETURN_IF_ERROR(model->model->CheckUsable());
    return model->model->engine().Call([&](Scheduler& scheduler) -> absl::Status {
      GLYD_ASSIGN_OR_RETURN(const std::string drawing, scheduler.executor().DrawStep());
      return CopyOut(drawing, out, capacity, count);
    });
  });
}

GLYD_API void glyd_model_unload(glyd_model* model) {
  if (model != nullptr) model->model->Unload();
}

GLYD_API void glyd_model_free(glyd_model* model) {
  if (model != nullptr) model->model->log().Silence();
  delete model;
}

}  // extern "C"
}  // namespace glyd
