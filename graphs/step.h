// The forward pass, written once: a list of operations over fixed buffers. An executor knows a
// model by this alone.
#pragma once

#include <variant>
#include <vector>

#include "graphs/cache_layout.h"
#include "graphs/weights.h"

namespace glyd {

// An index into Step::matrices or Step::vectors.
using WeightsId = int;
inline constexpr WeightsId kNone = -1;

// It holds a row of `width` values for each token.
struct Buffer {
  const char* name;
  int width;
  bool feeds_product = false;  // so a GPU keeps it as bf16
};

// An index into Step::buffers. The first two are in every step.
using BufferId = int;
inline constexpr BufferId kResidual = 0;
inline constexpr BufferId kLogits = 1;

// kResidual = multiplier x the token's row of the table
struct Embed {
  WeightsId table;
  float multiplier;
};

enum class Activation {
  kNone,
  kSiluGate,  // silu(y[2i]) x y[2i + 1], so half as many outputs as the matrix has rows
  kGeluGate,  // the same with GELU
  kSoftCap,   // cap x tanh(y / cap)
};

// y = multiplier x (matrix . norm(input) + bias); output = activation(y), or output += y
struct Product {
  BufferId input;
  WeightsId norm = kNone;  // an RMS norm's weights, where the input is kResidual
  WeightsId matrix;
  WeightsId bias = kNone;
  float multiplier = 1;
  Activation activation = Activation::kNone;
  float cap = 0;
  bool adds = false;  // where the output is kResidual
  BufferId output;
};

// kResidual = (kResidual + norm(input)) x scale
struct AddNormed {
  BufferId input;
  WeightsId norm;           // may be kNone
  WeightsId scale = kNone;  // one value
};

// What follows the queries in an Attend's input.
enum class KeySource {
  kKeysAndValues,
  kKeysOnly,    // which give the values too
  kOtherLayer,  // nothing: they are in the cache already
};

// Norms and rotates the queries and keys, adds the keys and values to the cache, and attends to it.
struct Attend {
  BufferId input;  // queries, keys, values and gates
  int heads;
  int kv_heads;
  int head_size;
  KeySource source;
  WeightsId query_norm;
  WeightsId key_norm;
  bool norms_values;
  int rope;         // an index into Step::ropes
  int cache_layer;  // whose part of each page it uses
  int window;
  float multiplier;
  bool gated;  // the output is multiplied by the sigmoids of the gates
  BufferId output;
};

// Advances a recurrent layer's state, and gives the normed and gated result of reading it.
struct Recur {
  BufferId input;  // RecurrenceShape::inputs(), and then the gates
  RecurrenceShape shape;
  WeightsId filters;
  WeightsId log_rates;
  WeightsId step_biases;
  WeightsId norm;
  int cache_layer;
  BufferId output;
};

// In place, each part of the buffer becomes (norm(part) + sqrt(its width) x the same part of the
// token's row of the table) / sqrt(2).
struct MixLayerInputs {
  BufferId output;
  WeightsId norm;
  WeightsId table;
};

// output = gelu(gates) x one part of `inputs`
struct GateLayerInput {
  BufferId gates;
  BufferId inputs;
  int part;
  BufferId output;
};

// Chooses each token's experts, runs them on the normed residual stream, and adds up their results
// as ExpertsSpec says.
struct MixExperts {
  BufferId scores;  // one for each expert, and then the dense MLP's gate if it has one
  int experts;
  int chosen;
  bool normalises;
  WeightsId norm;
  WeightsId first_matrix;  // each expert's gate and up, and then its down
  Activation activation;
  float multiplier;
  BufferId gated;    // scratch, for one expert
  BufferId results;  // scratch, for all the chosen ones
  WeightsId scales;
  WeightsId output_norm;
  bool has_dense;  // whose result is in `output` beforehand
  WeightsId dense_norm;
  BufferId output;
};

struct RopePair {
  float frequency = 0;
  float scale = 1;

  bool operator==(const RopePair&) const = default;
};

using Operation =
    std::variant<Product, AddNormed, Attend, Recur, MixLayerInputs, GateLayerInput, MixExperts>;

struct Step {
  CacheLayout cache;
  float norm_epsilon;
  bool causal;
  std::vector<Weights> matrices;
  std::vector<Weights> vectors;
  std::vector<Buffer> buffers;
  // Each lists every pair of its heads. Their angles are worked out once a token, and lie side by
  // side.
  std::vector<std::vector<RopePair>> ropes;

  Embed embed;
  std::vector<std::vector<Operation>> layers;
  Product head;  // only for the tokens whose logits are wanted

  int hidden() const { return buffers[kResidual].width; }
  int vocabulary() const { return buffers[kLogits].width; }

  // How many of a token's angles come before those of that RoPE, and how many it has in all.
  int FirstAngle(size_t rope) const;
  int angles() const { return FirstAngle(ropes.size()); }

  // After this operation, only the tokens whose results are wanted need go on.
  const Operation* LastToWriteCache() const;

  // The layers' operations of one kind, in order.
  template <class Kind>
  std::vector<Kind> All() const {
    std::vector<Kind> found;
    for (const std::vector<Operation>& layer : layers) {
      for (const Operation& operation : layer) {
        if (const Kind* one = std::get_if<Kind>(&operation)) found.push_back(*one);
      }
    }
    return found;
  }
};

Step PlanStep(const ModelSpec& spec);

}  // namespace glyd
