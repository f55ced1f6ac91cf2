// Tiny models whose caches have trailing pages.
#pragma once

#include <ostream>
#include <vector>

#include "core/api/model_from_source.h"
#include "tests/core/api/harness.h"
#include "tests/support/random_model.h"

namespace glyd {

struct TrailingModel {
  RandomModel Weights() const {
    return RandomModel({.layers = layers,
                        .hidden = 32,
                        .intermediate = 32,
                        .heads = 1,
                        .kv_heads = 1,
                        .head_size = 16,
                        .vocabulary = kVocabulary,
                        .window = window,
                        .recurrent = recurrent});
  }
  Owned<glyd_model> Load(const glyd_options* options, const char* text = kChatModel) const {
    const RandomModel weights = Weights();
    Owned<glyd_model> model;
    Must(LoadModelFromSource(weights.spec(), weights, options, model.out(), text));
    return model;
  }

  // Every device then takes the same chunks and steps.
  Settings ToLoad() const {
    return {{"device", device.cuda ? "cuda" : "cpu"},
            {"threads", 1},
            {"chunk", 256},
            {"draft", "none"}};
  }

  const char* name;
  int layers;
  int window;
  bool recurrent;
  int most_pages;    // trailing ones, of one sequence
  int pages_to_run;  // the fewest of both kinds, for 1,024 tokens
  TestDevice device = kTestCpu;
};

inline void PrintTo(const TrailingModel& model, std::ostream* out) {
  *out << model.name << "_" << model.device.name;
}

// The first and the last have no lasting pages.
inline constexpr TrailingModel kTrailingModels[] = {{"windowed", 1, 70, false, 10, 7},
                                                    {"mixed", 2, 20, false, 8, 16 + 6},
                                                    {"recurrent", 2, 0, true, 5, 16 + 2},
                                                    {"both", 3, 65, true, 10, 7}};

// Tests that share a GPU take turns at each step, which is slow, so it gets fewer models.
inline std::vector<TrailingModel> OnDevices(absl::Span<const TrailingModel> cpu,
                                            absl::Span<const TrailingModel> gpu) {
  std::vector<TrailingModel> all(cpu.begin(), cpu.end());
  for (const TrailingModel& model : gpu) all.emplace_back(model).device = kTestCuda;
  return all;
}

}  // namespace glyd
