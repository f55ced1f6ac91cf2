// The input is the model.safetensors of a very small Llama. One that starts with {" is instead an
// index on the first line, and then a shard named `shard`. Whatever opens must be readable.
#include <algorithm>
#include <cstdlib>

#include "core/checkpoint/checkpoint.h"
#include "tests/support/testing.h"

namespace glyd {
namespace {

constexpr char kConfig[] = R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 2,
    "intermediate_size": 1, "num_attention_heads": 1, "vocab_size": 3,
    "tie_word_embeddings": true})";

void OpenAndRead(const std::filesystem::path& folder, bool round) {
  const auto checkpoint = Checkpoint::Open(folder, {.round_to_bf16 = round});
  if (!checkpoint.ok()) return;
  for (const TensorInfo& tensor : ListTensors((*checkpoint)->spec())) {
    std::vector<Bf16> values(tensor.size());
    const absl::Status status = (*checkpoint)->Read(tensor, 0, absl::MakeSpan(values));
    if (!status.ok() && (round || status.code() != errors::kUnsupported)) std::abort();
  }
}

void Fuzz(std::string_view input) {
  static const ScratchFolder folder;
  static const std::filesystem::path config = folder.Write("config.json", kConfig);
  std::vector<std::filesystem::path> files;
  if (input.starts_with("{\"")) {
    const size_t line = std::min(input.find('\n'), input.size() - 1) + 1;
    files = {folder.Write("model.safetensors.index.json", input.substr(0, line)),
             folder.Write("shard", input.substr(line))};
  } else {
    files = {folder.Write("model.safetensors", input)};
  }
  OpenAndRead(config.parent_path(), /*round=*/input.size() % 2 == 0);
  for (const std::filesystem::path& file : files) std::filesystem::remove(file);
}

}  // namespace
}  // namespace glyd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  glyd::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
