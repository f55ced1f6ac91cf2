// glyd-generate: the benchmarks' inputs, for the harness and its peers.
#include <iostream>
#include <map>

#include "absl/strings/numbers.h"
#include "bench/support/outcome.h"
#include "bench/synthetic/checkpoint_writer.h"
#include "bench/synthetic/inputs.h"
#include "bench/synthetic/synthetic_weights.h"
#include "core/families/config.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"

namespace glyd::bench {
namespace {

constexpr char kUsage[] = R"(usage: glyd-generate weights|activations|keys|values ROWS COLUMNS
       glyd-generate tokens VOCABULARY COUNT
       glyd-generate checkpoint CONFIG FOLDER
       glyd-generate shapes CONFIG
       glyd-generate tensors CONFIG NAME...
The first two write raw bf16 and int32 to stdout. Without writing the checkpoint, `shapes` prints
its tensors' names and shapes as JSON, and `tensors` prints those named as raw bf16.)";

int Count(const std::string& word) {
  int count = 0;
  if (absl::SimpleAtoi(word, &count) && count > 0) return count;
  throw cli::Failure(GLYD_ERROR_ARGUMENT, "\"" + word + "\" is not a count above 0");
}

template <class T>
void PrintBytes(const std::vector<T>& values) {
  cli::Print({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

void PrintShapes(const ModelConfig& model) {
  JsonObject shapes;
  for (const auto& [tensor, runs] : ListStored(model.spec, model.storage)) {
    shapes.Ints(tensor.name, tensor.shape());
  }
  cli::Print(shapes.str() + "\n");
}

void PrintTensors(const ModelConfig& model, absl::Span<const std::string> names) {
  const std::vector<FileTensor> tensors = ListStored(model.spec, model.storage);
  std::map<std::string_view, const FileTensor*> by_name;
  for (const FileTensor& tensor : tensors) by_name[tensor.info.name] = &tensor;
  const SyntheticWeights weights(model.spec);
  for (const std::string& name : names) {
    if (!by_name.contains(name)) {
      throw cli::Failure(GLYD_ERROR_ARGUMENT, "the model has no tensor \"" + name + "\"");
    }
    Require(WriteValues(*by_name[name], weights, std::cout));
  }
  if (!std::cout.flush()) cli::ThrowSystemError("cannot write to stdout");
}

int Generate(const std::vector<std::string>& words) {
  const std::map<std::string, Input> inputs = {{"weights", Input::kWeights},
                                               {"activations", Input::kActivations},
                                               {"keys", Input::kKeys},
                                               {"values", Input::kValues}};
  const std::string kind = words.size() == 3 ? words[0] : "";
  if (inputs.contains(kind)) {
    PrintBytes(SyntheticMatrix(inputs.at(kind), Count(words[1]), Count(words[2])));
  } else if (kind == "tokens") {
    PrintBytes(SyntheticTokens(Count(words[1]), 0, Count(words[2])));
  } else if (kind == "checkpoint") {
    const SyntheticWeights weights(Require(ReadModelSpec(words[1])));
    Require(WriteCheckpoint(words[1], weights.spec(), weights, words[2]));
  } else if (words.size() == 2 && words[0] == "shapes") {
    PrintShapes(Require(ReadModelConfig(words[1])));
  } else if (words.size() > 2 && words[0] == "tensors") {
    PrintTensors(Require(ReadModelConfig(words[1])), absl::MakeSpan(words).subspan(2));
  } else {
    cli::Note(kUsage);
    return cli::kExitWrongCall;
  }
  return 0;
}

}  // namespace
}  // namespace glyd::bench

int main(int argc, char** argv) {
  return glyd::cli::RunProgram([&] { return glyd::bench::Generate({argv + 1, argv + argc}); });
}
