#include "graphs/model_spec.h"

namespace glyd {

std::vector<TensorInfo> ListTensors(const ModelSpec& spec) {
  std::vector<TensorInfo> tensors;
  const auto add = [&](const auto&... each) {
    for (const TensorInfo* tensor : {&each...}) {
      if (tensor->present()) tensors.push_back(*tensor);
    }
  };
  add(spec.embedding, spec.final_norm);
  if (!spec.tied_embeddings) add(spec.head);
  for (const auto& [attention_norm, attention, mlp_norm, mlp] : spec.layers) {
    add(attention_norm, attention.query.weight, attention.key.weight, attention.value.weight,
        attention.output.weight);
    add(mlp_norm, mlp.gate.weight, mlp.up.weight, mlp.down.weight);
    add(attention.query_norm, attention.key_norm);
    add(attention.query.bias, attention.key.bias, attention.value.bias, attention.output.bias);
    add(mlp.gate.bias, mlp.up.bias, mlp.down.bias);
  }
  return tensors;
}

int64_t CountParameters(const ModelSpec& spec) {
  int64_t parameters = 0;
  for (const TensorInfo& tensor : ListTensors(spec)) parameters += tensor.size();
  return parameters;
}

}  // namespace glyd
