// The kinds of RoPE: default, linear, llama3 and yarn.
#pragma once

#include "core/files/json_field.h"
#include "graphs/model_spec.h"

namespace glyd {

struct ScaledRope {
  Rope rope;
  int max_context;  // max_position_embeddings, or more if the scaling allows it
};

// The last two are the family's values for absent keys. Failures go to `config`.
ScaledRope ReadRope(const JsonField& config, int head_size, double rope_theta,
                    int max_position_embeddings);

}  // namespace glyd
