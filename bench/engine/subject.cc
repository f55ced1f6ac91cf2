#include "bench/engine/subject.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "core/api/model_from_source.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/locate.h"
#include "core/families/config.h"
#include "core/planning/memory_estimate.h"
#include "kernels/cpu/thread_pool.h"
#include "tools/client/console.h"
#include "tools/client/scratch.h"

namespace glyd::bench {
namespace {

// The device that loading would take.
cli::Facts FindDevice(const cli::Settings& load) {
  const std::string wanted =
      load.contains("device") ? std::get<std::string>(load.at("device")) : "auto";
  for (cli::Facts& device : cli::ListDevices()) {
    const std::string name = cli::TextFact(device, "device");
    if (!cli::IntFact(device, "supported")) continue;
    if (wanted == "auto" || wanted == name || name.starts_with(wanted + ":")) {
      return std::move(device);
    }
  }
  throw cli::Failure(GLYD_ERROR_UNAVAILABLE,
                     "there is no usable device " + wanted + "; `glyd doctor` says why");
}

double SampleEntropy(const ModelSpec& spec, const WeightSource& source) {
  constexpr int64_t kBlockValues = 1 << 14;
  constexpr int64_t kMostValues = 1 << 26;
  const int64_t stride = kBlockValues * CeilDiv(CountParameters(spec), kMostValues);

  std::vector<double> counts(1 << 16);
  std::vector<Bf16> block;
  double total = 0;
  int64_t first = 0;
  for (const TensorInfo& tensor : ListTensors(spec)) {
    for (; first < tensor.size(); first += stride) {
      block.resize(std::min(kBlockValues, tensor.size() - first));
      Require(source.Read(tensor, first, absl::MakeSpan(block)));
      for (const Bf16 value : block) ++counts[std::bit_cast<uint16_t>(value)];
      total += static_cast<double>(block.size());
    }
    first = stride == kBlockValues ? 0 : first - tensor.size();
  }
  double bits = 0;
  for (const double count : counts)
    bits -= count > 0 ? count / total * std::log2(count / total) : 0;
  return bits;
}

}  // namespace

Subject::Subject(const Plan& plan)
    : plan(plan),
      config_file(plan.synthetic && std::filesystem::is_regular_file(plan.model)
                      ? std::filesystem::path(plan.model)
                      : Require(LocateModel(plan.model)) / "config.json"),
      spec(Require(ReadModelSpec(config_file))),
      device(FindDevice(plan.load)) {
  if (plan.synthetic) synthetic.emplace(spec, plan.weights);
  const std::string name = cli::TextFact(device, "device");
  if (name != "cpu") gpu = std::stoi(name.substr(name.find(':') + 1));
}

std::unique_ptr<WeightSource> Subject::OpenWeights() const {
  if (synthetic) return std::make_unique<SyntheticWeights>(*synthetic);
  // Loading refuses any rounding that was not asked for.
  return Require(Checkpoint::Open(config_file.parent_path(), {.round_to_bf16 = true}));
}

cli::Model Subject::Load(const cli::Settings& settings) const {
  const auto load = [this](const glyd_options* options, glyd_model** model) {
    const std::filesystem::path folder = config_file.parent_path();
    if (!synthetic) return glyd_model_load(folder.c_str(), options, model);
    return LoadModelFromSource(spec, *synthetic, options, model,
                               plan.cases.contains("schema") ? folder.c_str() : nullptr);
  };
  // A step that accepts draft tokens would be timed as several.
  return cli::MakeWithProgress<cli::Model>("Loading", cli::With({{"draft", "none"}}, settings),
                                           load);
}

cli::Facts Subject::Estimate(const cli::Settings& settings) const {
  std::optional<cli::Scratch> scratch;
  if (synthetic) {
    std::filesystem::copy_file(config_file, scratch.emplace(plan.scratch).path() / "config.json");
  }
  const std::filesystem::path folder = scratch ? scratch->path() : config_file.parent_path();
  return cli::Make<cli::Facts>(glyd_model_estimate, folder.c_str(),
                               cli::MakeOptions(settings).get());
}

cli::Facts Subject::Verify(const cli::Settings& settings) const {
  const cli::Options options = cli::MakeOptions(settings);
  if (!synthetic)
    return cli::Make<cli::Facts>(glyd_model_verify, plan.model.c_str(), options.get());
  return cli::Make<cli::Facts>(VerifyModelFromSource, plan.model.c_str(), std::cref(spec),
                               std::cref(*synthetic), options.get());
}

double Subject::BytesPerWeight(const cli::Facts& model) const {
  double in_tables = cli::TextFact(model, "embedding") == "host" ? spec.embedding.size() : 0;
  if (gpu && spec.layer_inputs) in_tables += spec.layer_inputs->table.size();
  const double bytes = cli::IntFact(model, "weight_bytes") +
                       cli::IntFact(model, "host_weight_bytes") -
                       cli::IntFact(model, "expert_cache_bytes");
  return (bytes - in_tables * sizeof(Bf16)) / (cli::IntFact(model, "parameters") - in_tables);
}

double Subject::Entropy() const { return SampleEntropy(spec, *OpenWeights()); }

double Subject::StepBytes(const cli::Facts& model, int sequences, int context,
                          double experts) const {
  double read = CountParametersInStep(spec);
  double cached = 0;
  for (const LayerSpec& layer : spec.layers) {
    const AttentionSpec& own = layer.attention;
    const int positions = own.window > 0 ? std::min(own.window, context) : context;
    cached += 2.0 * positions * own.kv_heads * own.head_size;
    if (const auto& mix = layer.experts; mix && experts > 0) {
      read +=
          (experts / CountMixtureLayers(spec) - mix->chosen) * 3 * mix->each[0].down.weight.size();
    }
  }
  return read * BytesPerWeight(model) + cached * sequences * sizeof(Bf16);
}

double Subject::UntidyMissRate() const {
  constexpr size_t kMostMatrices = 32;
  const std::vector<TensorInfo> all = synthetic->UntidyTensors();
  const size_t count = std::min(all.size(), kMostMatrices);
  const auto sampled = [&](size_t index) { return all[index * all.size() / count]; };
  std::vector<double> rates(count);
  const auto measure = [&](int index) -> absl::Status {
    GLYD_ASSIGN_OR_RETURN(rates[index], MeasureMissRate(*synthetic, {sampled(index)}));
    return absl::OkStatus();
  };
  Require(Require(cpu::ThreadPool::Start(0))->TryRun(static_cast<int>(count), measure));
  double misses = 0, weights = 0;
  for (size_t index = 0; index < count; ++index) {
    misses += rates[index] * sampled(index).size();
    weights += sampled(index).size();
  }
  return misses / weights;
}

}  // namespace glyd::bench
