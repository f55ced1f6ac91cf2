// A very small Llama, whose files a test may alter before it opens them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/checkpoint/checkpoint.h"
#include "core/families/decoder.h"
#include "tests/support/testing.h"

namespace glyd {

inline constexpr char kEmbeddingName[] = "model.embed_tokens.weight";
inline constexpr char kFinalNormName[] = "model.norm.weight";
inline constexpr char kHeadName[] = "lm_head.weight";

struct TestTensor {
  std::vector<int> shape;
  std::string bytes;
  std::string dtype = "BF16";
};
using TestTensors = std::map<std::string, TestTensor>;

template <class T>
std::string BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string Safetensors(const std::string& header, const std::string& data) {
  return BytesOf<uint64_t>({header.size()}) + header + data;
}

inline std::string Safetensors(const TestTensors& tensors) {
  std::string header = R"({"__metadata__": {"format": "pt"})";
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    absl::StrAppend(&header, ", \"", name, R"(": {"dtype": ")", tensor.dtype, R"(", "shape": [)",
                    absl::StrJoin(tensor.shape, ","), R"(], "data_offsets": [)", data.size(), ",",
                    data.size() + tensor.bytes.size(), "]}");
    data += tensor.bytes;
  }
  return Safetensors(header + "}", data);
}

// One layer, 4 wide, with every weight 0.
class TestFolder : public ScratchFolder {
 public:
  explicit TestFolder(bool tied = false, int vocabulary = 3) {
    Write("config.json",
          absl::StrCat(R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 4,
              "intermediate_size": 6, "num_attention_heads": 2, "vocab_size": )",
                       vocabulary, R"(, "tie_word_embeddings": )", tied ? "true}" : "false}"));
    const ModelSpec spec = PlainDecoder({.vocab_size = vocabulary,
                                         .hidden_size = 4,
                                         .intermediate_size = 6,
                                         .num_hidden_layers = 1,
                                         .num_attention_heads = 2,
                                         .num_key_value_heads = 2,
                                         .head_dim = 2});
    for (const TensorInfo& info : ListTensors(spec)) {
      tensors[info.name] = {
          info.is_vector ? std::vector{info.columns} : std::vector{info.rows, info.columns},
          BytesOf(std::vector<Bf16>(info.size()))};
    }
  }

  absl::StatusOr<std::unique_ptr<Checkpoint>> Open(CheckpointOptions options = {}) const {
    return Checkpoint::Open(path(), options);
  }

  absl::StatusOr<std::unique_ptr<Checkpoint>> SaveAndOpen(CheckpointOptions options = {}) const {
    Write("model.safetensors", Safetensors(tensors));
    return Open(options);
  }

  TestTensors tensors;
};

inline absl::StatusOr<std::vector<Bf16>> ReadWhole(const Checkpoint& checkpoint,
                                                   const std::string& name) {
  TensorInfo info = name == kHeadName ? checkpoint.spec().head : TensorInfo{name};
  for (const TensorInfo& tensor : ListTensors(checkpoint.spec())) {
    if (tensor.name == name) info = tensor;
  }
  std::vector<Bf16> values(info.size());
  GLYD_RETURN_IF_ERROR(checkpoint.Read(info, 0, absl::MakeSpan(values)));
  return values;
}

}  // namespace glyd
