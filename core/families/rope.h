// The kinds of RoPE: default, linear, llama3 and yarn.
#pragma once

#include "core/families/families.h"
#include "core/files/json_field.h"
#include "graphs/model_spec.h"

namespace glyd {

// Sets rope_frequencies, rope_scale and max_context, given head_size. Failures go to `config`.
void ReadRope(const JsonField& config, const Family& family, ModelSpec& spec);

}  // namespace glyd
