// The kinds of RoPE: default, linear, llama3, yarn and longrope.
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

// transformers changes from LongRoPE's short factors to its long ones when a sequence outgrows the
// trained context. A cache would not survive that, so here one set serves from the first token on.
enum class LongRopeFactors { kShort, kLong };

// Phi's RoPE, which is default or longrope, and may turn only the first part of a head.
ScaledRope ReadPhiRope(const JsonField& config, int head_size, LongRopeFactors factors);

// rope_scaling, or else rope_parameters.
JsonField RopeParameters(const JsonField& config);

}  // namespace glyd
