// For programs that link the ABI's objects: a model whose weights come from no file.
#pragma once

#include "glyd.h"
#include "graphs/model_spec.h"
#include "graphs/weight_source.h"

namespace glyd {

// As glyd_model_load. The model has no end tokens, and is greedy by default. Its tokenizer is the
// one in `text_folder`, or none. `source` is not used after this returns.
glyd_error* LoadModelFromSource(const ModelSpec& spec, const WeightSource& source,
                                const glyd_options* options, glyd_model** model,
                                const char* text_folder = nullptr);

// As glyd_model_verify. The report calls the model `name`.
glyd_error* VerifyModelFromSource(const char* name, const ModelSpec& spec,
                                  const WeightSource& source, const glyd_options* options,
                                  glyd_facts** facts);

}  // namespace glyd
