// Replays record_routing's output through the expert cache's own code, each token as a decode
// step, and prints the hit rate for several sizes of a cache that starts empty.
#include <algorithm>
#include <cstdio>
#include <iostream>
#include <vector>

#include "graphs/model_spec.h"
#include "kernels/cuda/offload/expert_frames.h"

namespace glyd {
namespace {

struct Trace {
  int layers = 0;
  int experts = 0;
  int chosen = 0;
  std::vector<int> choices;  // [token][layer][chosen]
};

bool Read(std::istream& in, Trace& trace) {
  in >> trace.layers >> trace.experts >> trace.chosen;
  const auto within = [](int64_t value, int least, int most) {
    return value >= least && value <= most;
  };
  if (!within(trace.layers, 1, kMaxLayers) || !within(trace.chosen, 1, trace.experts) ||
      !within(int64_t{trace.layers} * trace.experts, 1, kMaxExpertsInModel)) {
    return false;
  }
  for (int expert = 0; in >> expert; trace.choices.push_back(expert)) {
    if (!within(expert, 0, trace.experts - 1)) return false;
  }
  return !trace.choices.empty() &&
         trace.choices.size() % (size_t(trace.layers) * trace.chosen) == 0;
}

double HitRate(const Trace& trace, int frame_count) {
  std::vector<cuda::Frame> frames(frame_count);
  std::vector<int> frame_of(size_t(trace.layers) * trace.experts, cuda::kAbsent);
  uint64_t turn = 0;
  const cuda::ExpertFrames cache{trace.layers,  trace.experts,   frame_count,
                                 frames.data(), frame_of.data(), &turn};
  double misses = 0;
  for (size_t first = 0; first < trace.choices.size(); first += trace.chosen) {
    const auto layer = static_cast<int>(first / trace.chosen % trace.layers);
    misses +=
        cache.Admit<cuda::OneThread>({layer, layer * trace.experts, trace.experts},
                                     &trace.choices[first], trace.chosen, 1, [](int, int, int) {});
  }
  return 1 - misses / static_cast<double>(trace.choices.size());
}

}  // namespace
}  // namespace glyd

int main() {
  glyd::Trace trace;
  if (!glyd::Read(std::cin, trace)) {
    std::fputs("expert_hits: the input is not what record_routing prints\n", stderr);
    return 2;
  }
  std::printf("%zu tokens\n", trace.choices.size() / trace.layers / trace.chosen);
  for (const int percent : {25, 50, 75}) {
    const int frames = std::max(trace.layers * trace.experts * percent / 100, trace.experts);
    std::printf("%d%% cached: %.1f%% hits\n", percent, 100 * glyd::HitRate(trace, frames));
  }
}
