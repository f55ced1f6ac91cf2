// Layers whose MLP is a mixture of experts.
#pragma once

#include "core/families/storage.h"
#include "core/files/json_field.h"

namespace glyd {

struct ExpertSizes {
  int count;
  int chosen;  // for each token
  int width;
};

// From those three keys of a config, for a model with that many layers.
ExpertSizes ReadExpertSizes(const JsonField& count, const JsonField& chosen, const JsonField& width,
                            const ExpertSizes& defaults, size_t layers);

// transformers saves num_experts as num_local_experts, and reads either.
JsonField NumberOfExperts(const JsonField& config);

// Gives a layer experts beside its MLP, in modules with those names. Their weights are normalised.
ExpertsSpec& AddExperts(ModelSpec& spec, int layer, const ExpertSizes& sizes, const char* router,
                        std::string_view experts);

// Lets the files hold all of a layer's experts in two tensors, [expert][gate, then up][hidden] and
// [expert][hidden][width], with those names in the layer.
void StackExperts(const ModelSpec& spec, const char* gate_up, const char* down, Storage& storage);

}  // namespace glyd
