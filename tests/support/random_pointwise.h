// A RandomModel with every operation that runs between products.
#pragma once

#include "core/families/decoder.h"
#include "tests/support/random_model.h"

namespace glyd {

// Its first layer has no norms before, and its second has them before and after.
struct RandomPointwise : RandomModel {
  explicit RandomPointwise(int hidden)
      : RandomModel(
            {.hidden = hidden, .intermediate = 20, .heads = 1, .kv_heads = 1, .vocabulary = 18}) {
    constexpr int kPart = 267;
    spec_.logits_cap = 2;
    spec_.layer_inputs = {MatrixIn(0, "table", spec_.vocabulary, 2 * kPart),
                          MatrixIn(0, "projection", 2 * kPart, hidden),
                          NormIn(0, "inputs_norm", kPart)};
    for (int index = 0; index < 2; ++index) {
      LayerSpec& layer = spec_.layers[index];
      layer.mlp.gelu = true;
      layer.attention_output_norm = NormIn(index, "attention_output_norm", hidden);
      layer.mlp_output_norm = NormIn(index, "mlp_output_norm", hidden);
      layer.input = {index, MatrixIn(index, "input_gate", kPart, hidden),
                     MatrixIn(index, "input", hidden, kPart), NormIn(index, "input_norm", hidden)};
      layer.output_scale = NormIn(index, "scale_norm", 1);
    }
    spec_.layers[0].attention_norm = spec_.layers[0].mlp_norm = {};
  }
};

}  // namespace glyd
