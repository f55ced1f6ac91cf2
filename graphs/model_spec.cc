#include "graphs/model_spec.h"

#include <algorithm>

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
  for (const LayerSpec& layer : spec.layers) {
    const AttentionSpec& attention = layer.attention;
    const MlpSpec& mlp = layer.mlp;
    add(layer.attention_norm, attention.query.weight, attention.key.weight, attention.value.weight,
        attention.output.weight);
    add(layer.mlp_norm, mlp.gate.weight, mlp.up.weight, mlp.down.weight);
    add(attention.query_norm, attention.key_norm);
    add(attention.query.bias, attention.key.bias, attention.value.bias, attention.output.bias);
    add(mlp.gate.bias, mlp.up.bias, mlp.down.bias);
    add(attention.gate, layer.attention_output_norm, layer.mlp_output_norm, layer.output_scale);
    if (const auto& own = layer.recurrence) {
      add(own->input, own->strength, own->step, own->gate, own->output);
      add(own->filters, own->log_rate, own->step_bias, own->norm);
    }
    if (const auto& own = layer.input) add(own->gate, own->output, own->output_norm);
    if (const auto& own = layer.experts) {
      add(own->router, own->dense_gate, own->router_norm, own->input_norm);
      add(own->scales, own->output_norm, own->dense_norm);
      for (const MlpSpec& each : own->each) add(each.gate.weight, each.up.weight, each.down.weight);
    }
  }
  if (const auto& own = spec.layer_inputs) add(own->table, own->projection, own->norm);
  return tensors;
}

int CountMixtureLayers(const ModelSpec& spec) {
  return static_cast<int>(std::ranges::count_if(
      spec.layers, [](const LayerSpec& layer) { return layer.experts.has_value(); }));
}

int64_t CountParameters(const ModelSpec& spec) {
  int64_t parameters = 0;
  for (const TensorInfo& tensor : ListTensors(spec)) parameters += tensor.size();
  return parameters;
}

int64_t CountParametersInStep(const ModelSpec& spec) {
  int64_t unread = spec.tied_embeddings ? 0 : spec.embedding.size();
  if (spec.layer_inputs) unread += spec.layer_inputs->table.size();
  for (const LayerSpec& layer : spec.layers) {
    if (const auto& own = layer.experts) {
      unread += (std::ssize(own->each) - own->chosen) * 3 * own->each[0].down.weight.size();
    }
  }
  return CountParameters(spec) - unread;
}

}  // namespace glyd
