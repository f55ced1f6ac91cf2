// A RandomModel whose layers are mixtures of experts.
#pragma once

#include "core/families/decoder.h"
#include "core/families/experts.h"
#include "tests/support/random_model.h"

namespace glyd {

// Its layers take turns at the three kinds: experts alone; beside a gated dense MLP, with weights
// that do not add up to 1; and with Gemma's GELU, norms and scales.
class RandomMixture : public RandomModel {
 public:
  RandomMixture(const RandomShape& shape, const ExpertSizes& sizes) : RandomModel(shape) {
    for (int layer = 0; layer < shape.layers; ++layer) {
      ExpertsSpec& experts = AddExperts(spec_, layer, sizes, "mlp.gate", "mlp.experts");
      if (layer % 3 == 0) {
        spec_.layers[layer].mlp = {};
      } else if (layer % 3 == 1) {
        experts.normalises = false;
        experts.dense_gate = MatrixIn(layer, "mlp.shared_expert_gate", 1, shape.hidden);
      } else {
        for (MlpSpec& expert : experts.each) expert.gelu = true;
        experts.scales = NormIn(layer, "scales_norm", sizes.count);
        experts.router_norm = NormIn(layer, "router_norm", shape.hidden);
        experts.input_norm = NormIn(layer, "experts_input_norm", shape.hidden);
        experts.output_norm = NormIn(layer, "experts_output_norm", shape.hidden);
        experts.dense_norm = NormIn(layer, "dense_output_norm", shape.hidden);
        spec_.layers[layer].mlp_output_norm = NormIn(layer, "mlp_output_norm", shape.hidden);
      }
    }
  }
};

}  // namespace glyd
