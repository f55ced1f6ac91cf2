#include "bench/engine/subject.h"

#include <algorithm>
#include <future>
#include <vector>

#include "core/api/boundary.h"
#include "core/api/model_from_source.h"
#include "core/checkpoint/config.h"
#include "core/checkpoint/locate.h"
#include "tools/client/console.h"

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

}  // namespace

void Require(const absl::Status& status) {
  cli::Check(Answer([&] { return status; }));
}

Subject::Subject(const Plan& plan)
    : config_file(plan.synthetic && std::filesystem::is_regular_file(plan.model)
                      ? std::filesystem::path(plan.model)
                      : Require(LocateModel(plan.model)) / "config.json"),
      spec(Require(ReadModelSpec(config_file))),
      device(FindDevice(plan.load)) {
  if (plan.synthetic) synthetic.emplace(spec, plan.weights);
  const std::string name = cli::TextFact(device, "device");
  if (name != "cpu") gpu = std::stoi(name.substr(name.find(':') + 1));
}

cli::Model Subject::Load(const cli::Settings& settings) const {
  return cli::LoadWithProgress(settings, [this](const glyd_options* options, glyd_model** model) {
    return synthetic ? LoadModelFromSource(spec, *synthetic, options, model)
                     : glyd_model_load(config_file.parent_path().c_str(), options, model);
  });
}

double Subject::StepBytes(int64_t weight_bytes, int sequences, int context) const {
  double parameters = 0;
  for (const TensorInfo& tensor : ListTensors(spec)) parameters += tensor.size();
  const double unread = spec.tied_embeddings ? 0 : Describe(spec, Role::kEmbedding).size();
  double positions = 0;
  for (const int window : spec.windows) positions += window ? std::min(window, context) : context;
  return weight_bytes * (1 - unread / parameters) +
         positions * sequences * 2 * spec.kv_heads * spec.head_size * sizeof(Bf16);
}

double Subject::UntidyMissRate() const {
  // The matrices are all of one size, so the mean of their rates is the rate of the whole.
  std::vector<std::future<double>> rates;
  for (const TensorInfo& tensor : synthetic->UntidyTensors()) {
    rates.push_back(std::async(std::launch::async, [this, tensor] {
      return Require(MeasureMissRate(*synthetic, {tensor}));
    }));
  }
  double mean = 0;
  for (std::future<double>& rate : rates) mean += rate.get() / std::ssize(rates);
  return mean;
}

}  // namespace glyd::bench
