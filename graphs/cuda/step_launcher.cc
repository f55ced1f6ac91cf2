#include "graphs/cuda/step_launcher.h"

#include <algorithm>

#include "graphs/cuda/layer_input_launcher.h"
#include "graphs/cuda/recurrence_launcher.h"
#include "kernels/cuda/pointwise/pointwise.h"
#include "kernels/cuda/products/gather.h"

namespace glyd::cuda {
namespace {

constexpr int kMostGroupHeads = 512;

std::vector<MatrixShape> ShapesOf(const Step& step) {
  std::vector<MatrixShape> shapes;
  for (const Weights& matrix : step.matrices) shapes.push_back(matrix.shape);
  return shapes;
}

std::vector<WeightsId> MultipliedMatrices(const Step& step) {
  std::vector<WeightsId> ids = {step.head.matrix};
  for (const Product& product : step.All<Product>()) ids.push_back(product.matrix);
  return ids;
}

// The first product from this operation on that is `wanted`, or else the head.
template <class Wanted>
const Product& NextProduct(const Step& step, size_t layer, size_t index, Wanted wanted) {
  for (; layer < step.layers.size(); ++layer, index = 0) {
    for (; index < step.layers[layer].size(); ++index) {
      const auto* product = std::get_if<Product>(&step.layers[layer][index]);
      if (product != nullptr && wanted(*product)) return *product;
    }
  }
  return step.head;
}

}  // namespace

absl::Status StepLauncher::Configure(const ExecutorOptions& options) {
  for (const Attend& attend : step_.All<Attend>()) {
    if (attend.heads <= kMostGroupHeads * attend.kv_heads) continue;
    return errors::Unsupported("a GPU takes at most ", kMostGroupHeads,
                               " query heads for each key/value head; use the device cpu");
  }
  falls_back_.assign(step_.matrices.size(), options.matmul == Matmul::kCublasLt);
  const std::vector<WeightsId> multiplied = MultipliedMatrices(step_);
  for (const std::string& wanted : options.fallback) {
    bool found = false;
    for (const WeightsId id : multiplied) {
      const std::string name = id == step_.head.matrix ? "head" : step_.matrices[id].name;
      if (name == wanted || name.ends_with("." + wanted)) found = falls_back_[id] = true;
    }
    if (!found) {
      return errors::BadArgument(
          "fallback: no matrix is called \"", wanted,
          "\"; there are qkv, output, gate_up, down (as in layers.0.down) and head",
          step_.All<MixExperts>().empty() ? "" : ", but experts always use Glyd's own kernels");
    }
  }
  for (const WeightsId id : multiplied) fallbacks_ += falls_back_[id];
  return absl::OkStatus();
}

absl::Status StepLauncher::AllocateScratch(const ExecutorOptions& options) {
  if (!options.asks_for_cublaslt()) return absl::OkStatus();
  GLYD_ASSIGN_OR_RETURN(exact_,
                        ExactProduct::Create(device_, ShapesOf(step_), MaxTokens(options.context),
                                             options.layout != Layout::kBf16));
  return absl::OkStatus();
}

absl::Status StepLauncher::LaunchEmbed(Queue& queue, const Pass& pass) {
  Epilogue epilogue = residual_.Adding(NextFrom(0, 0).norm);
  epilogue.multiplier = step_.embed.multiplier;
  return EmbedTokens(queue, {.rows = pass.rows,
                             .tokens = pass.tokens,
                             .slots = workspace_.slots,
                             .table = weights_.matrix(step_.embed.table),
                             .epilogue = epilogue,
                             .rope = workspace_.rope,
                             .angles = workspace_.angles});
}

absl::Status StepLauncher::LaunchLayer(Queue& queue, size_t layer, const Pass& pass) {
  for (size_t index = 0; index < step_.layers[layer].size(); ++index) {
    GLYD_RETURN_IF_ERROR(LaunchOperation(queue, layer, index, pass));
  }
  return absl::OkStatus();
}

absl::Status StepLauncher::LaunchLayer(Queue& queue, size_t layer, const Pass& pass,
                                       Narrowing& narrowing) {
  for (size_t index = 0; index < step_.layers[layer].size(); ++index) {
    if (&step_.layers[layer][index] == last_caching_) {
      GLYD_RETURN_IF_ERROR(Narrow(queue, pass, narrowing));
    } else if (const Pass& current = narrowing.begun ? narrowing.pass : pass; current.tokens > 0) {
      GLYD_RETURN_IF_ERROR(LaunchOperation(queue, layer, index, current));
    }
  }
  return absl::OkStatus();
}

// Launches the last operation that writes the cache. Attention proper is only for the kept tokens.
absl::Status StepLauncher::Narrow(Queue& queue, const Pass& pass, Narrowing& narrowing) {
  narrowing.begun = true;
  const auto* attend = std::get_if<Attend>(last_caching_);
  const auto* recur = std::get_if<Recur>(last_caching_);
  GLYD_RETURN_IF_ERROR(attend != nullptr
                           ? attention_.Store(queue, *attend, pass)
                           : LaunchRecurrence(queue, *recur, pass, step_, weights_, workspace_));
  if (narrowing.kept.empty()) return absl::OkStatus();
  // These are all the buffers that the rest of the step reads before it has written them.
  const std::vector<MixLayerInputs> mixed = step_.All<MixLayerInputs>();
  GLYD_RETURN_IF_ERROR(
      Gather(queue, narrowing.kept,
             {AsWords(workspace_.floats[kResidual]), AsWords(workspace_.angles),
              attend != nullptr ? AsWords(workspace_.floats[attend->input])
                                : AsWords(workspace_.rounded[recur->output]),
              AsWords(mixed.empty() ? TokenRows<float>{} : workspace_.floats[mixed[0].output])}));
  return attend != nullptr ? attention_.Launch(queue, *attend, narrowing.pass) : absl::OkStatus();
}

absl::Status StepLauncher::LaunchHead(Queue& queue, absl::Span<const int> tokens) {
  const auto count = static_cast<int>(tokens.size());
  const auto apart = [](int token, int next) { return next != token + 1; };
  if (std::ranges::adjacent_find(tokens, apart) == tokens.end()) {
    return LaunchHead(queue, tokens[0], count);
  }
  GLYD_RETURN_IF_ERROR(
      Gather(queue, tokens, {AsWords(workspace_.normed), AsWords(workspace_.squares)}));
  return LaunchHead(queue, 0, count);
}

absl::Status StepLauncher::LaunchHead(Queue& queue, int first, int tokens) {
  return LaunchProduct(queue, step_.head, {}, first, tokens);
}

absl::Status StepLauncher::LaunchSampler(Queue& queue, Row* rows, int tokens) {
  return Sample(queue, {.rows = rows,
                        .tokens = tokens,
                        .vocabulary = step_.vocabulary(),
                        .logits = workspace_.floats[kLogits],
                        .slots = workspace_.slots,
                        .results = workspace_.results(),
                        .scores = workspace_.scores,
                        .summaries = workspace_.summaries,
                        .tallies = workspace_.tallies});
}

absl::Status StepLauncher::LaunchOperation(Queue& queue, size_t layer, size_t index,
                                           const Pass& pass) {
  const Operation& operation = step_.layers[layer][index];
  if (const auto* product = std::get_if<Product>(&operation)) {
    return LaunchProduct(queue, *product, NextFrom(layer, index + 1), 0, pass.tokens);
  }
  if (const auto* recur = std::get_if<Recur>(&operation)) {
    return LaunchRecurrence(queue, *recur, pass, step_, weights_, workspace_);
  }
  if (std::holds_alternative<MixExperts>(operation))
    return LaunchExperts(queue, layer, index, pass);
  if (const auto* add = std::get_if<AddNormed>(&operation)) {
    if (AddsToResidual(step_.layers[layer], index - 1)) return absl::OkStatus();
    return residual_.Add(queue, *add, NextFrom(layer, index + 1).norm, pass.tokens);
  }
  if (const auto* mix = std::get_if<MixLayerInputs>(&operation)) {
    return LaunchLayerInputs(queue, *mix, pass, step_, weights_, workspace_);
  }
  if (const auto* gate = std::get_if<GateLayerInput>(&operation)) {
    return LaunchLayerInput(queue, *gate, pass, step_, workspace_);
  }
  return attention_.Launch(queue, std::get<Attend>(operation), pass);
}

absl::Status StepLauncher::LaunchExperts(Queue& queue, size_t layer, size_t index,
                                         const Pass& pass) {
  const auto& mix = std::get<MixExperts>(step_.layers[layer][index]);
  GLYD_RETURN_IF_ERROR(residual_.PrepareFor(queue, mix.norm, pass.tokens));
  const Epilogue epilogue = AddsToResidual(step_.layers[layer], index)
                                ? residual_.Adding(NextFrom(layer, index + 2).norm)
                                : Epilogue{.values = workspace_.floats[mix.output]};
  return experts_.Launch(queue, mix, pass.rows, pass.tokens, epilogue);
}

// For `tokens` of the pass's tokens, from `first` on.
absl::Status StepLauncher::LaunchProduct(Queue& queue, const Product& product, Next next, int first,
                                         int tokens) {
  GLYD_RETURN_IF_ERROR(weights_.Fetch(queue, product.matrix));
  ProductArgs args{.matrix = weights_.matrix(product.matrix),
                   .input = workspace_.rounded[product.input],
                   .tokens = tokens};
  if (next.matrix != kNone) args.upcoming = weights_.matrix(next.matrix);
  if (product.input == kResidual) {
    GLYD_RETURN_IF_ERROR(residual_.PrepareFor(queue, product.norm, first + tokens));
    args.input = workspace_.normed.From(first);
  }
  Epilogue& epilogue = args.epilogue;
  const bool gelu = product.activation == Activation::kGeluGate;
  if (product.adds) {
    epilogue = residual_.Adding(next.norm);
  } else if (gelu || product.activation == Activation::kSiluGate) {
    epilogue = {.kind = Epilogue::kGate, .gelu = gelu, .next = workspace_.rounded[product.output]};
  } else {
    epilogue = {.values = workspace_.floats[product.output]};
  }
  epilogue.rows = args.matrix.shape.rows;
  epilogue.bias = weights_.vector(product.bias);
  epilogue.multiplier = product.multiplier;
  if (product.norm != kNone) {
    epilogue.norm = {workspace_.squares.From(first), static_cast<float>(step_.hidden()),
                     step_.norm_epsilon};
  }
  GLYD_RETURN_IF_ERROR(falls_back_[product.matrix]
                           ? exact_->Multiply(queue, args)
                           : Multiply(queue, args, workspace_.product_scratch));
  if (product.activation != Activation::kSoftCap) return absl::OkStatus();
  return Launch(queue, SoftCapArgs{tokens, epilogue.rows, epilogue.values, product.cap});
}

StepLauncher::Next StepLauncher::NextFrom(size_t layer, size_t index) const {
  const auto reads_residual = [](const Product& product) { return product.input == kResidual; };
  return {NextProduct(step_, layer, index, [](const Product&) { return true; }).matrix,
          NextProduct(step_, layer, index, reads_residual).norm};
}

}  // namespace glyd::cuda
