// What Gemma 3 and Gemma 4 have in common.
#pragma once

#include "core/families/decoder.h"

namespace glyd {

// A decoder with GELU and scaled embeddings, and without its heads' norms, windows and RoPE.
ModelSpec ReadGemmaDecoder(const JsonField& config, int vocab_size, int num_hidden_layers);

}  // namespace glyd
