// A mixture of experts. Each expert multiplies all its tokens together, and each token then adds up
// its experts' results in the order of their rank, so no token depends on another.
#include <algorithm>
#include <numeric>

#include "graphs/cpu/cpu_forward.h"
#include "graphs/cpu/cpu_runs.h"
#include "kernels/cpu/product.h"
#include "kernels/cpu/vectors.h"

namespace glyd::cpu {

absl::Status Forward::Run(const MixExperts& mix) {
  const size_t hidden = step_.hidden();
  const absl::Span<Choice> choices(choices_.data(), size_t(tokens()) * mix.chosen);
  GLYD_RETURN_IF_ERROR(ForEachToken(tokens(), [&](int token) {
    RmsNorm(Values(kResidual, token), weights_.vector(mix.norm), step_.norm_epsilon,
            normed_ + token * hidden);
    ChooseExperts(Values(mix.scores, token).first(mix.experts), mix.normalises,
                  choices.subspan(size_t(token) * mix.chosen, mix.chosen));
  }));
  for (size_t i = 0; observer_ && i < choices.size(); ++i) {
    observer_(batch_[i / mix.chosen].position, choices[i].expert);
  }

  // The results lie expert by expert.
  const absl::Span<int> by_expert(choices_by_expert_.data(), choices.size());
  std::iota(by_expert.begin(), by_expert.end(), 0);
  std::ranges::sort(by_expert, {}, [&](int i) { return std::pair(choices[i].expert, i); });
  for (size_t row = 0; row < by_expert.size(); ++row)
    result_rows_[by_expert[row]] = static_cast<int>(row);
  const auto same_expert = [&](int a, int b) { return choices[a].expert == choices[b].expert; };
  for (int first = 0, end = 0; first < std::ssize(by_expert); first = end) {
    end = EndOfRun(by_expert, first, same_expert);
    const int expert = choices[by_expert[first]].expert;
    GLYD_RETURN_IF_ERROR(RunExpert(mix, expert, by_expert.subspan(first, end - first),
                                   buffers_[mix.results] + first * hidden));
  }
  return ForEachToken(tokens(), [&](int token) { AddUpExperts(mix, token); });
}

absl::Status Forward::RunExpert(const MixExperts& mix, int expert, absl::Span<const int> choices,
                                float* results) {
  const int count = static_cast<int>(choices.size());
  const auto multiply = [&](WeightsId id, auto input_of, Epilogue epilogue, float multiplier,
                            float* output) -> absl::Status {
    const Matrix& matrix = weights_.matrices[id];
    const size_t width = matrix.shape().columns;
    const ProductInput input(matrix, count, arranged_);
    GLYD_RETURN_IF_ERROR(ForEachToken(count, [&](int i) {
      input.Set(i, {input_of(i, width), width});
    }));
    return Multiply({.matrix = matrix,
                     .input = input,
                     .output = output,
                     .epilogue = epilogue,
                     .multiplier = multiplier},
                    pool_);
  };
  const WeightsId gate_up = mix.first_matrix + 2 * expert;
  float* gated = buffers_[mix.gated];
  GLYD_RETURN_IF_ERROR(multiply(
      gate_up, [&](int i, size_t width) { return normed_ + choices[i] / mix.chosen * width; },
      mix.activation == Activation::kGeluGate ? Epilogue::kGeluGate : Epilogue::kSiluGate, 1,
      gated));
  return multiply(
      gate_up + 1, [&](int i, size_t width) { return gated + i * width; }, Epilogue::kStore,
      mix.multiplier, results);
}

void Forward::AddUpExperts(const MixExperts& mix, int token) {
  const size_t hidden = step_.hidden();
  const absl::Span<float> sum(normed_ + token * hidden, hidden);  // the input is no longer needed
  std::fill(sum.begin(), sum.end(), 0.0f);
  for (int index = token * mix.chosen; index < (token + 1) * mix.chosen; ++index) {
    const Choice& choice = choices_[index];
    const float scale = mix.scales == kNone ? 1 : weights_.vector(mix.scales)[choice.expert];
    AddScaled(sum, buffers_[mix.results] + result_rows_[index] * hidden, choice.weight * scale);
  }
  NormRuns(sum, mix.output_norm);

  const absl::Span<float> output = Values(mix.output, token);
  if (mix.has_dense) {
    NormRuns(output, mix.dense_norm);
    float share = 1;
    if (const absl::Span<float> scores = Values(mix.scores, token);
        std::ssize(scores) > mix.experts) {
      MultiplyByGates({&share, 1}, &scores.back(), GateKind::kSigmoid);
    }
    AddScaled(sum, output.data(), share);
  }
  std::copy(sum.begin(), sum.end(), output.begin());
}

}  // namespace glyd::cpu
