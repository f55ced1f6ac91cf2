#include "bench/synthetic/inputs.h"

#include <thread>

#include "bench/synthetic/synthetic_weights.h"
#include "kernels/base/os_process.h"
#include "kernels/base/sampling.h"

namespace glyd {

std::vector<Bf16> SyntheticMatrix(Input input, int rows, int columns) {
  const SyntheticWeights source({}, {.seed = static_cast<uint64_t>(input)});
  const TensorInfo tensor{"input", -1, rows, columns};
  std::vector<Bf16> values(tensor.size());
  const int threads = UsableProcessors();
  const auto fill = [&](int thread) {
    const int64_t first = tensor.size() * thread / threads;
    const auto part =
        absl::MakeSpan(values).subspan(first, tensor.size() * (thread + 1) / threads - first);
    source.Read(tensor, first, part).IgnoreError();  // it refuses only what is outside the tensor
    if (input == Input::kWeights) return;
    for (Bf16& value : part) value = ToBf16(50 * ToFloat(value));
  };
  std::vector<std::jthread> fillers(threads);
  for (int thread = 0; thread < threads; ++thread) fillers[thread] = std::jthread(fill, thread);
  fillers.clear();
  return values;
}

std::vector<int32_t> SyntheticTokens(int64_t vocabulary, int64_t first, int64_t count) {
  std::vector<int32_t> tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(Scramble(++first) % vocabulary);
  return tokens;
}

}  // namespace glyd
