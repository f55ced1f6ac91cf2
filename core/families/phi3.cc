// Phi-3 and Phi-4: fused tensors, and RoPE that may be LongRoPE and may turn only part of a head.
#include "absl/strings/str_replace.h"
#include "core/families/decoder.h"
#include "core/families/family.h"
#include "core/families/rope.h"

namespace glyd {
namespace {

template <LongRopeFactors kFactors>
ModelSpec ReadPhi3(const JsonField& config) {
  const int window = ReadWindow(config, 0);
  ModelSpec spec = ReadDecoderWithoutRope(
      config,
      {.vocab_size = 32064, .hidden_size = 3072, .intermediate_size = 8192, .rms_norm_eps = 1e-5},
      window);
  SetRope(spec, ReadPhiRope(config, spec.layers[0].attention.head_size, kFactors));
  for (LayerSpec& layer : spec.layers)
    layer.attention.window = window;  // whatever layer_types says
  return spec;
}

// Phi turns dimension i with i + pairs, where Glyd turns it with i + head_size / 2. Queries and
// keys meet only in dot products, so both may have their dimensions in any one order.
void AddRotatedHeads(const TensorInfo& tensor, const AttentionSpec& attention,
                     std::vector<RowRun>& runs) {
  const int half = attention.head_size / 2;
  const int pairs = static_cast<int>(attention.rope.frequencies.size());
  if (pairs == half) return runs.push_back({tensor, 0, tensor.rows});
  for (int head = 0; head < tensor.rows; head += attention.head_size) {
    for (const int first : {head, head + half}) runs.push_back({tensor, first, pairs});
    for (const int first : {head, head + half})
      runs.push_back({tensor, first + pairs, half - pairs});
  }
}

FileTensor Fuse(const char* first_part, const char* name, std::vector<RowRun> runs) {
  TensorInfo info = runs[0].tensor;
  info.name = absl::StrReplaceAll(info.name, {{first_part, name}});
  info.rows = 0;
  for (const RowRun& run : runs) info.rows += run.count;
  return {std::move(info), std::move(runs)};
}

Storage StorePhi3(const JsonField&, const ModelSpec& spec) {
  const auto whole = [](const Linear& linear) {
    return RowRun{linear.weight, 0, linear.weight.rows};
  };
  Storage storage;
  for (const LayerSpec& layer : spec.layers) {
    const AttentionSpec& attention = layer.attention;
    std::vector<RowRun> runs;
    AddRotatedHeads(attention.query.weight, attention, runs);
    AddRotatedHeads(attention.key.weight, attention, runs);
    runs.push_back(whole(attention.value));
    storage.fused.push_back(Fuse("q_proj", "qkv_proj", std::move(runs)));
    storage.fused.push_back(
        Fuse("gate_proj", "gate_up_proj", {whole(layer.mlp.gate), whole(layer.mlp.up)}));
  }
  return storage;
}

}  // namespace

extern const Family kPhi3 = {.model_type = "phi3",
                             .architectures = {"Phi3ForCausalLM"},
                             .read = ReadPhi3<LongRopeFactors::kShort>,
                             .read_long = ReadPhi3<LongRopeFactors::kLong>,
                             .store = StorePhi3};

}  // namespace glyd
