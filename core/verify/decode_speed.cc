#include "core/verify/decode_speed.h"

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "core/model/reply.h"
#include "core/verify/model_part.h"
#include "graphs/cuda/cuda_backend.h"

namespace glyd {
namespace {

// More than a processor's cache holds. A GPU gets more, so that a step outweighs its launch.
constexpr int64_t kCpuSampleWeights = 150'000'000;
constexpr int64_t kGpuSampleWeights = 1'000'000'000;
constexpr int kStepsInRound = 8;
constexpr int kRounds = 5;

// Spread as trained weights are, so that they pack alike.
class MadeUpWeights : public WeightSource {
 public:
  MadeUpWeights() : values_(65521) {
    std::mt19937 random;
    std::normal_distribution<float> trained(0, 0.02f);
    for (Bf16& value : values_) value = ToBf16(trained(random));
  }

  absl::Status Read(const TensorInfo& tensor, int64_t first, absl::Span<Bf16> out) const override {
    if (tensor.is_vector) {
      std::fill(out.begin(), out.end(), ToBf16(1));
      return absl::OkStatus();
    }
    for (size_t at = first % values_.size(); !out.empty(); at = 0) {
      const size_t count = std::min(out.size(), values_.size() - at);
      std::copy_n(&values_[at], count, out.begin());
      out.remove_prefix(count);
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Bf16> values_;
};

ModelSpec Sample(ModelSpec whole, const WeightSource& source, int64_t most_weights) {
  for (LayerSpec& layer : whole.layers) {
    if (!layer.experts) continue;
    ExpertsSpec& experts = *layer.experts;  // a step reads only so many
    experts.each.resize(experts.chosen);
    experts.router.rows = experts.chosen;
  }
  if (CountParametersInStep(whole) <= most_weights) return whole;
  const verify::ModelPart least = verify::LeastPart(whole, source, 0);
  const auto layers = static_cast<int>(std::clamp<int64_t>(
      most_weights / CountParametersInStep(least.spec()), 1, std::ssize(whole.layers)));
  return verify::ModelPart(whole, source, {0, layers}, least.tokens()).spec();
}

absl::StatusOr<double> SecondsPerStep(const std::shared_ptr<Model>& model,
                                      const LoadOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const auto sequence, Sequence::New(model));
  GLYD_ASSIGN_OR_RETURN(Sequence::Lease lease, Sequence::Borrow(sequence));
  CallOptions call;
  call.max_tokens = kStepsInRound;
  call.cancellation = options.cancellation;
  const int32_t prompt[] = {0};
  Reply reply;
  GLYD_RETURN_IF_ERROR(reply.Start(std::move(lease), {.tokens = prompt}, call));
  while (reply.finish() == Finish::kNone) GLYD_RETURN_IF_ERROR(reply.Next(std::nullopt).status());
  GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
  // A prompt of one token takes a decode step too.
  return (reply.facts().first_token_seconds + reply.facts().decode_seconds) / kStepsInRound;
}

}  // namespace

absl::StatusOr<double> MeasureDecodeSpeed(const ModelSpec& spec, const LoadPlan& plan,
                                          const LoadOptions& options) {
  const std::optional<int> gpu = plan.device.gpu;
  const MadeUpWeights weights;
  ModelSpec sample = Sample(spec, weights, gpu ? kGpuSampleWeights : kCpuSampleWeights);
  sample.max_context = kPagePositions;
  LoadOptions own{.device = {gpu ? DeviceRequest::kCuda : DeviceRequest::kCpu, gpu},
                  .layout = plan.executor.layout,
                  .host_embedding = plan.executor.host_embedding,
                  .executor = ExecutorOptions(options.executor),
                  .draft = kNoDraft,
                  .cancellation = options.cancellation};
  own.executor.context = 0;
  own.executor.progress = nullptr;
  // The sample may lack a layer that is named.
  std::erase_if(own.executor.fallback,
                [](const auto& name) { return name.starts_with("layers."); });
  GLYD_ASSIGN_OR_RETURN(const auto model, Model::FromSource(sample, weights, own, ModelText()));

  // The median leaves out the first round, which warms up, and a passing disturbance.
  std::array<double, kRounds> seconds;
  for (double& round : seconds) {
    GLYD_ASSIGN_OR_RETURN(round, SecondsPerStep(model, options));
  }
  std::sort(seconds.begin(), seconds.end());
  const double computing = seconds[kRounds / 2] * static_cast<double>(CountParametersInStep(spec)) /
                           static_cast<double>(CountParametersInStep(sample));
  if (plan.placed.fetched_in_step == 0) return 1 / computing;
  GLYD_ASSIGN_OR_RETURN(const double bus, MeasureBusRate(plan.executor.device));
  return 1 / (computing + static_cast<double>(plan.placed.fetched_in_step) / bus);
}

}  // namespace glyd
