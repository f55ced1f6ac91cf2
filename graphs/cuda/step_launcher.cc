#include "graphs/cuda/step_launcher.h"

#include <algorithm>

#include "graphs/cuda/recurrence_launcher.h"
#include "kernels/cuda/products/gather.h"

namespace glyd::cuda {
namespace {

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
  Epilogue epilogue = AddingToResidual(NextNorm(0, 0));
  epilogue.rows = step_.hidden();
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

absl::Status StepLauncher::LaunchLastLayer(Queue& queue, const Pass& pass,
                                           absl::Span<const int> kept, const Pass& narrowed) {
  const size_t layer = step_.layers.size() - 1;
  const Pass* current = &pass;
  for (size_t index = 0; index < step_.layers[layer].size(); ++index) {
    if (const auto* attend = std::get_if<Attend>(&step_.layers[layer][index])) {
      GLYD_RETURN_IF_ERROR(attention_.Store(queue, *attend, pass));
      if (kept.empty()) break;
      // These are all the buffers that the rest of the layer reads before it has written them.
      GLYD_RETURN_IF_ERROR(
          Gather(queue, kept,
                 {AsWords(workspace_.floats[kResidual]), AsWords(workspace_.floats[attend->input]),
                  AsWords(workspace_.angles)}));
      current = &narrowed;
    }
    GLYD_RETURN_IF_ERROR(LaunchOperation(queue, layer, index, *current));
  }
  return absl::OkStatus();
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
  return LaunchProduct(queue, step_.head, kNone, kNone, first, tokens);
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
    return LaunchProduct(queue, *product, NextNorm(layer, index + 1), NextMatrix(layer, index + 1),
                         0, pass.tokens);
  }
  if (const auto* recur = std::get_if<Recur>(&operation)) {
    return LaunchRecurrence(queue, *recur, pass, step_, weights_, workspace_);
  }
  if (std::holds_alternative<MixExperts>(operation))
    return LaunchExperts(queue, layer, index, pass);
  if (index > 0 && AddsToResidual(step_.layers[layer], index - 1)) return absl::OkStatus();
  return attention_.Launch(queue, std::get<Attend>(operation), pass);
}

absl::Status StepLauncher::LaunchExperts(Queue& queue, size_t layer, size_t index,
                                         const Pass& pass) {
  const auto& mix = std::get<MixExperts>(step_.layers[layer][index]);
  const Epilogue epilogue = AddsToResidual(step_.layers[layer], index)
                                ? AddingToResidual(NextNorm(layer, index + 2))
                                : Epilogue{.values = workspace_.floats[mix.output]};
  return experts_.Launch(queue, mix, pass.rows, pass.tokens, epilogue);
}

// For `tokens` of the pass's tokens, from `first` on.
absl::Status StepLauncher::LaunchProduct(Queue& queue, const Product& product, WeightsId next_norm,
                                         WeightsId upcoming, int first, int tokens) {
  ProductArgs args{.matrix = weights_.matrix(product.matrix),
                   .input = workspace_.rounded[product.input],
                   .tokens = tokens};
  if (upcoming != kNone) args.upcoming = weights_.matrix(upcoming);
  Epilogue& epilogue = args.epilogue;
  if (product.adds) {
    epilogue = AddingToResidual(next_norm);
  } else if (product.activation == Activation::kSiluGate) {
    epilogue = {.kind = Epilogue::kGate, .next = workspace_.rounded[product.output]};
  } else {
    epilogue = {.values = workspace_.floats[product.output]};
  }
  epilogue.rows = args.matrix.shape.rows;
  epilogue.bias = weights_.vector(product.bias);
  epilogue.multiplier = product.multiplier;
  if (product.norm != kNone) {
    args.input = workspace_.normed.From(first);
    epilogue.norm = {workspace_.squares.From(first), static_cast<float>(step_.hidden()),
                     step_.norm_epsilon};
  }
  if (falls_back_[product.matrix]) return exact_->Multiply(queue, args);
  return Multiply(queue, args, workspace_.product_scratch);
}

// The first that is multiplied from this operation on.
WeightsId StepLauncher::NextMatrix(size_t layer, size_t index) const {
  return NextProduct(step_, layer, index, [](const Product&) { return true; }).matrix;
}

// An RMS norm needs no kernel of its own, since W (x * g / rms(x)) = W (x * g) / rms(x). The kernel
// that writes x also writes x * g and the sum of its squares, and so has to know the g of the first
// norm from this operation on.
WeightsId StepLauncher::NextNorm(size_t layer, size_t index) const {
  const auto has_norm = [](const Product& product) { return product.norm != kNone; };
  return NextProduct(step_, layer, index, has_norm).norm;
}

Epilogue StepLauncher::AddingToResidual(WeightsId next_norm) const {
  return {.kind = Epilogue::kResidual,
          .values = workspace_.floats[kResidual],
          .next = workspace_.normed,
          .next_norm = weights_.vector(next_norm),
          .next_squares = workspace_.squares};
}

}  // namespace glyd::cuda
