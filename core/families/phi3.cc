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

void AddRotatedHeads(const TensorInfo& tensor, const AttentionSpec& attention,
                     std::vector<RowRun>& runs) {
  if (std::ssize(attention.rope.frequencies) * 2 == attention.head_size) {
    return runs.push_back(Whole(tensor));
  }
  for (int head = 0; head < tensor.rows / attention.head_size; ++head) {
    AddRotatedHead(tensor, head, attention, runs);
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
  Storage storage;
  for (const LayerSpec& layer : spec.layers) {
    const AttentionSpec& attention = layer.attention;
    std::vector<RowRun> runs;
    AddRotatedHeads(attention.query.weight, attention, runs);
    AddRotatedHeads(attention.key.weight, attention, runs);
    runs.push_back(Whole(attention.value.weight));
    storage.fused.push_back(Fuse("q_proj", "qkv_proj", std::move(runs)));
    storage.fused.push_back(Fuse("gate_proj", "gate_up_proj",
                                 {Whole(layer.mlp.gate.weight), Whole(layer.mlp.up.weight)}));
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
