// The kinds of RoPE: default, linear, llama3, yarn, longrope and proportional.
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

// The same for a RoPE that turns only the first part of a head, by default that share of it.
ScaledRope ReadPartialRope(const JsonField& config, int head_size, double part, double rope_theta,
                           int max_position_embeddings);

// For a family whose sliding layers and full layers each have a RoPE: its values for absent keys.
struct RopeByLayerType {
  double full_theta;
  double sliding_theta;
  const char* sliding_theta_key;  // beside rope_theta, in a config of transformers 4; may be null
  double full_part;  // below 1, the full layers' RoPE is proportional, and turns that share
  int max_position_embeddings;
  // Whether rope_parameters may be a single entry: the theta of all layers, and the scaling of the
  // full ones.
  bool may_be_flat = false;
};

ScaledRope ReadRopeOfLayer(const JsonField& config, bool slides, int head_size,
                           const RopeByLayerType& defaults);

// transformers changes from LongRoPE's short factors to its long ones when a sequence outgrows the
// trained context. A cache would not survive that, so here one set serves from the first token on.
enum class LongRopeFactors { kShort, kLong };

// Phi's RoPE, which is default or longrope, and may turn only the first part of a head.
ScaledRope ReadPhiRope(const JsonField& config, int head_size, LongRopeFactors factors);

// rope_scaling, or else rope_parameters.
JsonField RopeParameters(const JsonField& config);

}  // namespace glyd
