#include "graphs/step.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace glyd {
namespace {

constexpr bool kInterleaved = true;

Activation ActivationOf(const MlpSpec& mlp) {
  return mlp.gelu ? Activation::kGeluGate : Activation::kSiluGate;
}

bool WritesCache(const Operation& operation) {
  const auto* attend = std::get_if<Attend>(&operation);
  return attend != nullptr ? attend->source != KeySource::kOtherLayer
                           : std::holds_alternative<Recur>(operation);
}

class StepPlanner {
 public:
  explicit StepPlanner(const ModelSpec& spec)
      : spec_(spec),
        step_{.cache = CacheLayout(spec),
              .norm_epsilon = spec.norm_epsilon,
              .causal = spec.causal,
              .buffers = {{"residual", spec.hidden}, {"logits", spec.vocabulary}}} {}

  Step Plan() && {
    const WeightsId table = Matrix("embedding", {spec_.embedding});
    step_.embed = {table, spec_.embedding_multiplier};
    for (const LayerSpec& layer : spec_.layers) {
      step_.layers.emplace_back();
      if (spec_.layer_inputs && this->layer() == 0) AddLayerInputs(*spec_.layer_inputs);
      layer.recurrence ? AddRecurrence(layer, *layer.recurrence) : AddAttention(layer);
      layer.experts ? AddExperts(layer, *layer.experts) : AddMlp(layer);
      if (layer.input) AddLayerInput(*layer.input);
      if (layer.output_scale.present()) {
        std::get<AddNormed>(step_.layers.back().back()).scale = Vector({layer.output_scale});
      }
    }
    step_.head = {.input = kResidual,
                  .norm = Norm(spec_.final_norm),
                  .matrix = spec_.tied_embeddings ? table : Matrix("head", {spec_.head}),
                  .multiplier = spec_.logits_multiplier,
                  .activation = spec_.logits_cap != 0 ? Activation::kSoftCap : Activation::kNone,
                  .cap = spec_.logits_cap,
                  .output = kLogits};
    return std::move(step_);
  }

 private:
  void AddAttention(const LayerSpec& own) {
    const AttentionSpec& attention = own.attention;
    const Linear &query = attention.query, &key = attention.key, &value = attention.value;
    const BufferId qkv =
        Use({"qkv", query.weight.rows + key.weight.rows + value.weight.rows + attention.gate.rows});
    const BufferId attended = Use({"attended", attention.output.weight.columns, true});
    Add(Product{
        .input = kResidual,
        .norm = Norm(own.attention_norm),
        .matrix = Matrix(InLayer("qkv"), {query.weight, key.weight, value.weight, attention.gate}),
        .bias = Vector({query.bias, key.bias, value.bias}),
        .output = qkv});
    Add(Attend{.input = qkv,
               .heads = attention.heads,
               .kv_heads = attention.kv_heads,
               .head_size = attention.head_size,
               .source = attention.cache_layer    ? KeySource::kOtherLayer
                         : value.weight.present() ? KeySource::kKeysAndValues
                                                  : KeySource::kKeysOnly,
               .query_norm = Norm(attention.query_norm),
               .key_norm = Norm(attention.key_norm),
               .norms_values = attention.norms_values,
               .rope = Use(attention.rope, attention.head_size),
               .cache_layer = attention.cache_layer.value_or(layer()),
               .window = attention.window,
               .multiplier = attention.multiplier,
               .gated = attention.gate.present(),
               .output = attended});
    AddToResidual("output", attention.output, attended, own.attention_output_norm);
  }

  void AddRecurrence(const LayerSpec& own, const RecurrenceSpec& recurrence) {
    const RecurrenceShape& shape = recurrence.shape;
    const BufferId inputs = Use({"qkv", shape.inputs() + shape.values()});
    const BufferId attended = Use({"attended", shape.values(), true});
    Add(Product{.input = kResidual,
                .norm = Norm(own.attention_norm),
                .matrix = Matrix(InLayer("qkv"), {recurrence.input, recurrence.strength,
                                                  recurrence.step, recurrence.gate}),
                .output = inputs});
    Add(Recur{.input = inputs,
              .shape = shape,
              .filters = Vector({recurrence.filters}),
              .log_rates = Vector({recurrence.log_rate}),
              .step_biases = Vector({recurrence.step_bias}),
              .norm = Vector({recurrence.norm}),
              .cache_layer = layer(),
              .output = attended});
    AddToResidual("output", {recurrence.output}, attended, own.attention_output_norm);
  }

  void AddMlp(const LayerSpec& own) {
    AddToResidual("down", own.mlp.down, AddGateUp(own.mlp, Norm(own.mlp_norm)),
                  own.mlp_output_norm);
  }

  BufferId AddGateUp(const MlpSpec& mlp, WeightsId norm) {
    const BufferId gated = Use({"gated", mlp.down.weight.columns, true});
    Add(Product{
        .input = kResidual,
        .norm = norm,
        .matrix = Matrix(InLayer("gate_up"), {mlp.gate.weight, mlp.up.weight}, kInterleaved),
        .bias = Vector({mlp.gate.bias, mlp.up.bias}, kInterleaved),
        .activation = ActivationOf(mlp),
        .output = gated});
    return gated;
  }

  void AddExperts(const LayerSpec& own, const ExpertsSpec& experts) {
    const WeightsId norm = Norm(own.mlp_norm);
    const BufferId change = Use({"change", spec_.hidden});
    const bool has_dense = own.mlp.down.weight.present();
    if (has_dense) AddOutput("down", own.mlp.down, AddGateUp(own.mlp, norm), change);

    const bool has_norms = experts.router_norm.present();
    const BufferId scores = Use({"scores", experts.router.rows + experts.dense_gate.rows});
    Add(Product{.input = kResidual,
                .norm = has_norms ? Norm(experts.router_norm) : norm,
                .matrix = Matrix(InLayer("router"), {experts.router, experts.dense_gate}),
                .multiplier = has_norms ? static_cast<float>(1 / std::sqrt(spec_.hidden)) : 1,
                .output = scores});
    const auto first_matrix = static_cast<WeightsId>(step_.matrices.size());
    for (size_t index = 0; index < experts.each.size(); ++index) {
      const MlpSpec& expert = experts.each[index];
      const std::string name = absl::StrCat(InLayer("experts."), index);
      Matrix(name + ".gate_up", {expert.gate.weight, expert.up.weight}, kInterleaved);
      Matrix(name + ".down", {expert.down.weight});
    }
    Add(MixExperts{.scores = scores,
                   .experts = experts.router.rows,
                   .chosen = experts.chosen,
                   .normalises = experts.normalises,
                   .norm = has_norms ? Norm(experts.input_norm) : norm,
                   .first_matrix = first_matrix,
                   .activation = ActivationOf(experts.each[0]),
                   .multiplier = spec_.residual_multiplier,
                   .gated = Use({"gated", experts.each[0].down.weight.columns, true}),
                   .results = Use({"experts", experts.chosen * spec_.hidden}),
                   .scales = Vector({experts.scales}),
                   .output_norm = Norm(experts.output_norm),
                   .has_dense = has_dense,
                   .dense_norm = Norm(experts.dense_norm),
                   .output = change});
    Add(AddNormed{change, Norm(own.mlp_output_norm)});
  }

  void AddLayerInputs(const LayerInputsSpec& inputs) {
    layer_inputs_ = Use({"layer inputs", inputs.projection.rows});
    Add(Product{.input = kResidual,
                .matrix = Matrix("layer_inputs", {inputs.projection}),
                .multiplier = static_cast<float>(1 / std::sqrt(spec_.hidden)),
                .output = layer_inputs_});
    Add(MixLayerInputs{.output = layer_inputs_,
                       .norm = Norm(inputs.norm),
                       .table = Matrix("layer_embedding", {inputs.table})});
  }

  void AddLayerInput(const LayerInputSpec& input) {
    const BufferId gates = Use({"input gates", input.gate.rows});
    const BufferId gated = Use({"gated input", input.gate.rows, true});
    Add(Product{.input = kResidual,
                .matrix = Matrix(InLayer("input_gate"), {input.gate}),
                .output = gates});
    Add(GateLayerInput{gates, layer_inputs_, input.part, gated});
    AddToResidual("input", {input.output}, gated, input.output_norm);
  }

  void AddToResidual(const char* name, const Linear& linear, BufferId input,
                     const TensorInfo& norm) {
    const BufferId output = norm.present() ? Use({"change", spec_.hidden}) : kResidual;
    AddOutput(name, linear, input, output);
    if (norm.present()) Add(AddNormed{output, Norm(norm)});
  }

  void AddOutput(const char* name, const Linear& linear, BufferId input, BufferId output) {
    Add(Product{.input = input,
                .matrix = Matrix(InLayer(name), {linear.weight}),
                .bias = Vector({linear.bias}),
                .multiplier = spec_.residual_multiplier,
                .adds = output == kResidual,
                .output = output});
  }

  int layer() const { return static_cast<int>(step_.layers.size()) - 1; }
  std::string InLayer(const char* name) const {
    return absl::StrCat("layers.", layer(), ".", name);
  }
  void Add(const Operation& operation) { step_.layers.back().push_back(operation); }

  WeightsId Matrix(std::string name, std::vector<TensorInfo> parts, bool interleaved = false) {
    std::erase_if(parts, [](const TensorInfo& part) { return !part.present(); });
    MatrixShape shape{0, parts[0].columns};
    for (const TensorInfo& part : parts) shape.rows += part.rows;
    step_.matrices.push_back({std::move(name), std::move(parts), interleaved, shape});
    return static_cast<WeightsId>(step_.matrices.size()) - 1;
  }

  WeightsId Vector(std::vector<TensorInfo> parts, bool interleaved = false) {
    std::erase_if(parts, [](const TensorInfo& part) { return !part.present(); });
    if (parts.empty()) return kNone;
    MatrixShape shape{0, 1};
    for (const TensorInfo& part : parts) shape.rows += part.rows * part.columns;
    step_.vectors.push_back({"", std::move(parts), interleaved, shape});
    return static_cast<WeightsId>(step_.vectors.size()) - 1;
  }

  WeightsId Norm(const TensorInfo& weights) {
    const WeightsId id = Vector({weights});
    if (id != kNone) step_.vectors[id].offset = spec_.norm_offset;
    return id;
  }

  // Layers share a buffer only at the same width, since a GPU counts on zeros after a row's end.
  BufferId Use(const Buffer& wanted) {
    return FindOrAdd(step_.buffers, wanted, [&](const Buffer& buffer) {
      return std::string_view(buffer.name) == wanted.name && buffer.width == wanted.width;
    });
  }

  int Use(const Rope& rope, int head_size) {
    std::vector<RopePair> wanted;
    for (const float frequency : rope.frequencies) wanted.push_back({frequency, rope.scale});
    wanted.resize(head_size / 2);
    return FindOrAdd(step_.ropes, wanted, [&](const auto& pairs) { return pairs == wanted; });
  }

  template <class T>
  static int FindOrAdd(std::vector<T>& list, const T& wanted, auto matches) {
    const auto index = std::find_if(list.begin(), list.end(), matches) - list.begin();
    if (index == std::ssize(list)) list.push_back(wanted);
    return static_cast<int>(index);
  }

  const ModelSpec& spec_;
  Step step_;
  BufferId layer_inputs_ = 0;
};

}  // namespace

int Step::FirstAngle(size_t rope) const {
  size_t first = 0;
  for (size_t before = 0; before < rope; ++before) first += ropes[before].size();
  return static_cast<int>(first);
}

const Operation* Step::LastToWriteCache() const {
  const Operation* last = nullptr;
  for (const std::vector<Operation>& layer : layers) {
    for (const Operation& operation : layer) {
      if (WritesCache(operation)) last = &operation;
    }
  }
  return last;
}

Step PlanStep(const ModelSpec& spec) { return StepPlanner(spec).Plan(); }

}  // namespace glyd
