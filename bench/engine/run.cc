#include "bench/engine/run.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "bench/engine/cases.h"
#include "graphs/cuda/cuda_backend.h"
#include "tools/client/console.h"

namespace glyd::bench {
namespace {

using absl::StrFormat;

struct Configuration {
  std::string name;
  cli::Settings load;
  CaseNames cases;
};

// "12bit", "bf16+cublaslt", "12bit no-graph"
std::string NameOf(const Subject& subject, const cli::Settings& load) {
  const auto is = [&](const char* key, const cli::Setting& value) {
    return load.contains(key) && load.at(key) == value;
  };
  const cli::Facts estimate = subject.Estimate(load);
  std::string name = cli::TextFact(estimate, "layout");
  if (is("matmul", "cublaslt")) name += "+cublaslt";
  if (is("draft", "lookup")) name += " lookup";
  if (is("graph", 0)) name += " no-graph";
  if (load.contains("max_capability") && !is("max_capability", 0)) {
    name += StrFormat(" sm_%d", std::get<int64_t>(load.at("max_capability")));
  }
  return name;
}

// The one asked for comes first, and then its baselines.
std::vector<Configuration> ListConfigurations(const Plan& plan, const Subject& subject) {
  const bool gpu = subject.gpu.has_value();
  std::vector<Configuration> list;
  const auto add = [&](const cli::Settings& changes, CaseNames cases) {
    const cli::Settings load = cli::With(plan.load, changes);
    std::erase_if(cases, [&](const std::string& name) { return !plan.cases.contains(name); });
    if (cases.empty()) return;
    const std::string name = NameOf(subject, load);
    const auto same = [&](const Configuration& other) { return other.name == name; };
    if (std::none_of(list.begin(), list.end(), same)) list.push_back({name, load, cases});
  };
  CaseNames on_a_model;
  for (const Case& each : Cases()) {
    if (each.stage == Case::kLoaded) on_a_model.insert(each.name);
  }
  add({}, on_a_model);
  add({{"draft", "lookup"}}, {"drafts"});
  if (plan.baselines) {
    const CaseNames repeated = {"step", "batches", "prompts"};
    if (!list.empty() && list[0].name.starts_with("smallest")) add({{"layout", "12bit"}}, repeated);
    add({{"layout", "bf16"}, {"matmul", gpu ? "cublaslt" : "glyd"}}, repeated);
    if (gpu) add({{"graph", 0}}, {"step"});
  }
  if (gpu && plan.cases.contains("portable")) {
    const cli::Settings load = cli::With(plan.load, {{"max_capability", 80}});
    list.push_back({NameOf(subject, load), load, {"step", "prompts"}});
    if (plan.cases.contains("batches")) list.back().cases.insert("batches");
  }
  return list;
}

void RunCases(Bench& bench, Case::Stage stage, const CaseNames& names) {
  for (const Case& each : Cases()) {
    if (each.stage == stage && names.contains(each.name)) each.measure(bench);
  }
}

JsonObject Open(const Bench& bench) {
  const Plan& plan = bench.plan;
  const cli::Facts& device = bench.subject.device;
  bench.report.Line(StrFormat("Glyd %s, %s%s, on %s (%s)", glyd_version(), plan.model,
                              plan.synthetic ? " with synthetic weights" : "",
                              cli::TextFact(device, "device"), cli::TextFact(device, "name")));
  bench.report.Line(
      StrFormat("Wall time through the C API, sampling at temperature %g and top-p %g.\n"
                "Medians after a warm-up, with the 10th and 90th percentiles.\n",
                kTemperature, kTopP));
  return JsonObject()
      .Text("version", glyd_version())
      .Text("model", plan.model)
      .Bool("synthetic", plan.synthetic)
      .Object("device", cli::ToJson(device));
}

void AddMissRate(Bench& bench) {
  const std::string layers = absl::StrJoin(bench.plan.weights.untidy_layers, ",");
  bench.Add("untidy", "untidy MLPs, layers " + layers, [&](Record& record) {
    const double rate = bench.subject.UntidyMissRate();
    record.fields.Float("miss_rate", rate);
    record.Say(StrFormat("%.3f%% of their weights miss the exponent window", 100 * rate));
  });
}

void AddCeiling(Bench& bench, int gpu) {
  bench.Add("ceiling", "read ceiling", [&](Record& record) {
    bench.ceiling = Require(MeasureReadCeiling(gpu)) / 1e9;
    record.fields.Float("gb_per_second", bench.ceiling);
    record.Say(StrFormat("%.0f GB/s", bench.ceiling));
  });
}

void AddBusRate(Bench& bench, int gpu) {
  bench.Add("bus", "bus, by the copy engine", [&](Record& record) {
    bench.bus = Require(MeasureBusRate(gpu)) / 1e9;
    record.fields.Float("gb_per_second", bench.bus);
    record.Say(StrFormat("%.1f GB/s", bench.bus));
  });
}

// `entropy` is worked out once, since every configuration has the same weights.
void DescribeWeights(Bench& bench, const cli::Model& model, std::optional<double>& entropy,
                     Record& record) {
  const Checker::Errors errors = bench.timer->Probe();
  const cli::Facts& facts = bench.facts = cli::Make<cli::Facts>(glyd_model_facts, model.get());
  const int64_t bytes = cli::IntFact(facts, "weight_bytes");
  const int64_t host_bytes = cli::IntFact(facts, "host_weight_bytes");
  const double bits = 8 * bench.subject.BytesPerWeight(facts);
  if (!entropy) entropy = bench.subject.Entropy();
  record.fields.Int("weight_bytes", bytes).Int("host_weight_bytes", host_bytes);
  record.fields.Float("bits_per_weight", bits).Float("entropy", *entropy);
  record.fields.Float("logits_error", errors.from_first)
      .Float("witness_error", errors.from_witness);
  record.fields.Float("most_error", bench.reference.most_error())
      .Object("facts", cli::ToJson(facts));
  record.Say(StrFormat("%.3f GB, %.3f bits each for an entropy of %.3f, %d fallbacks", bytes / 1e9,
                       bits, *entropy, cli::IntFact(facts, "fallbacks")));
  if (host_bytes > 0) record.Say(StrFormat("and %.3f GB on the host", host_bytes / 1e9));
  if (const int64_t cache = cli::IntFact(facts, "expert_cache_bytes")) {
    record.Say(StrFormat("%.3f GB of the first being the expert cache", cache / 1e9));
  }
  const double most_error = bench.reference.most_error();
  record.Say(StrFormat("logits differ by %.2f%% from the plain pass's (%s)",
                       100 * errors.from_witness,
                       most_error < 1 ? StrFormat("%.0f%% is allowed", 100 * most_error)
                                      : "unchecked: these weights magnify rounding too much"));
  if (errors.from_first > 0) {
    record.Say(StrFormat("and by %.2f%% from the first's", 100 * errors.from_first));
  }
  const std::string no_graph = cli::TextFact(facts, "no_graph_reason");
  if (!no_graph.empty()) record.Say("no graph: " + no_graph);
}

void Measure(Bench& bench, const Configuration& configuration, std::optional<double>& entropy) {
  const Plan& plan = bench.plan;
  const bool asked_for = configuration.load == plan.load;
  if (asked_for) bench.estimate = bench.subject.Estimate(plan.load);
  // Without the model that was asked for there is no report, so that failure is the program's.
  cli::Model model = asked_for ? bench.subject.Load(configuration.load) : nullptr;
  bench.configuration = configuration.name;
  bench.report.Line("\n" + configuration.name);
  const bool sound = bench.Add("weights", "weights", [&](Record& record) {
    if (!model) model = bench.subject.Load(configuration.load);
    const int64_t asked =
        plan.load.contains("context") ? std::get<int64_t>(plan.load.at("context")) : 0;
    bench.timer =
        std::make_unique<Timer>(model.get(), asked > 0 ? asked : bench.subject.spec.max_context,
                                plan.seconds, bench.reference);
    DescribeWeights(bench, model, entropy, record);
  });
  if (sound && bench.bus == 0 && cli::IntFact(bench.facts, "fetched_bytes") > 0) {
    AddBusRate(bench, bench.subject.gpu.value_or(0));
  }
  if (sound) RunCases(bench, Case::kLoaded, configuration.cases);
  bench.timer.reset();
}

int RunPlan(const Plan& plan) {
  Bench bench(plan);
  const Subject& subject = bench.subject;
  const std::string asked_for = bench.configuration = NameOf(subject, plan.load);
  const JsonObject opening = Open(bench);
  const std::vector<Configuration> configurations = ListConfigurations(plan, subject);
  // A model that does not fit gets loading's own refusal, before any time is spent on it.
  if (!configurations.empty() && configurations[0].load == plan.load &&
      !cli::IntFact(subject.Estimate(plan.load), "fits")) {
    subject.Load(plan.load);
  }
  RunCases(bench, Case::kBeforeLoading, plan.cases);
  if (subject.synthetic && !subject.synthetic->UntidyTensors().empty()) AddMissRate(bench);
  if (subject.gpu) AddCeiling(bench, *subject.gpu);
  if (!subject.gpu && plan.cases.contains("portable")) {
    bench.Add("portable", "portable kernels",
              [](Record&) { throw cli::Failure(GLYD_ERROR_UNAVAILABLE, "they need a GPU"); });
  }
  std::optional<double> entropy;
  for (const Configuration& each : configurations) Measure(bench, each, entropy);
  bench.configuration = asked_for;
  RunCases(bench, Case::kAfterUnloading, plan.cases);
  return bench.report.Finish(opening);
}

}  // namespace

int Run(const Plan& plan) {
  try {
    return RunPlan(plan);
  } catch (const cli::Failure& failure) {
    // A program must be able to tell a model that does not fit from a fault.
    if (const std::string_view status = StatusOf(failure); plan.json && status != "failed") {
      cli::Print(JsonObject().Text("status", status).Text("reason", failure.what()).str() + "\n");
    }
    throw;
  }
}

}  // namespace glyd::bench
