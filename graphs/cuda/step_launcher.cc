#include "graphs/cuda/step_launcher.h"

namespace glyd::cuda {
namespace {

// Without wgmma, unpacking for cuBLASLt pays from about here.
constexpr int kLongPrompt = 256;

std::vector<MatrixShape> ShapesOf(const Step& step) {
  std::vector<MatrixShape> shapes;
  for (const Weights& matrix : step.matrices) shapes.push_back(matrix.shape);
  return shapes;
}

std::vector<WeightsId> MultipliedMatrices(const Step& step) {
  std::vector<WeightsId> ids = {step.head.matrix};
  for (const Operation& operation : step.body) {
    if (const auto* product = std::get_if<Product>(&operation)) ids.push_back(product->matrix);
  }
  return ids;
}

bool PromptsPreferCublasLt(const ExecutorOptions& options, bool wgmma) {
  return MaxTokens(options.context) > kLongPrompt && !wgmma;
}

}  // namespace

int64_t StepLauncher::ScratchBytes(const Step& step, const ExecutorOptions& options) {
  const bool packed = options.layout != Layout::kBf16;
  size_t bytes = 0;
  if (options.asks_for_cublaslt()) {
    bytes = ExactProduct::ScratchBytes(ShapesOf(step), MaxTokens(options.context), packed);
  } else if (PromptsPreferCublasLt(options, options.max_capability == 90)) {
    bytes = PromptProduct::ScratchBytes(ShapesOf(step), packed);
  }
  return static_cast<int64_t>(bytes);
}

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
          "\"; there are qkv, output, gate_up, down (as in layers.0.down) and head");
    }
  }
  for (const WeightsId id : multiplied) fallbacks_ += falls_back_[id];

  // The scratch is taken now, so that a long prompt never takes room from another stream's cache.
  const bool packed = options.layout != Layout::kBf16;
  long_prompts_fall_back_ =
      PromptsPreferCublasLt(options, device_.capabilities().wgmma) && OpenCublasLt().ok();
  if (options.asks_for_cublaslt()) {
    GLYD_ASSIGN_OR_RETURN(
        exact_, ExactProduct::Create(device_, ShapesOf(step_), MaxTokens(options.context), packed));
  } else if (long_prompts_fall_back_) {
    GLYD_ASSIGN_OR_RETURN(prompts_, PromptProduct::Create(device_, ShapesOf(step_), packed));
  }
  return absl::OkStatus();
}

absl::Status StepLauncher::Launch(Queue& queue, const Operation& operation, const Pass& pass) {
  return std::visit([&](const auto& one) { return LaunchOne(queue, one, pass); }, operation);
}

absl::Status StepLauncher::LaunchHead(Queue& queue, int first, int tokens) {
  return LaunchOne(queue, step_.head, {.tokens = tokens}, first);
}

absl::Status StepLauncher::LaunchSampler(Queue& queue, Row* rows, int tokens) {
  return Sample(queue, {.rows = rows,
                        .tokens = tokens,
                        .vocabulary = spec_.vocabulary,
                        .logits = workspace_.logits,
                        .slots = workspace_.slots,
                        .results = workspace_.results(),
                        .scores = workspace_.scores,
                        .summaries = workspace_.summaries,
                        .tallies = workspace_.tallies});
}

absl::Status StepLauncher::LaunchOne(Queue& queue, const Embed& embed, const Pass& pass) {
  return EmbedTokens(queue, {.rows = pass.rows,
                             .tokens = pass.tokens,
                             .slots = workspace_.slots,
                             .table = weights_.matrix(embed.table),
                             .epilogue = EpilogueInto(Buffer::kResidual, spec_.hidden,
                                                      embed.multiplier, embed.next_norm),
                             .rope = workspace_.rope,
                             .angles = workspace_.angles});
}

absl::Status StepLauncher::LaunchOne(Queue& queue, const Attend& attend, const Pass& pass) {
  const AttentionArgs args{.rows = pass.rows,
                           .tokens = pass.tokens,
                           .shape = HeadsOf(spec_),
                           .page_offset = attend.layer * HeadsOf(spec_).layer_values(),
                           .window = attend.window,
                           .multiplier = spec_.attention_multiplier,
                           .qkv = workspace_.qkv,
                           .angles = workspace_.angles,
                           .query_norm = weights_.vector(attend.query_norm),
                           .key_norm = weights_.vector(attend.key_norm),
                           .epsilon = spec_.norm_epsilon,
                           .page_tables = workspace_.page_tables,
                           .out = workspace_.attended,
                           .parts = workspace_.parts,
                           .arrivals = workspace_.arrivals,
                           .queries = workspace_.queries.data};
  return pass.prompt ? AttendInPrompt(queue, args) : AttendInStep(queue, args);
}

absl::Status StepLauncher::LaunchOne(Queue& queue, const Product& product, const Pass& pass,
                                     int first) {
  ProductArgs args{.matrix = weights_.matrix(product.matrix), .tokens = pass.tokens};
  args.epilogue =
      EpilogueInto(product.output, args.matrix.shape.rows, product.multiplier, product.next_norm);
  args.epilogue.bias = weights_.vector(product.bias);
  if (product.input == Buffer::kResidual) {
    args.input = workspace_.normed.From(first);
    args.epilogue.norm = {workspace_.squares.From(first), static_cast<float>(spec_.hidden),
                          spec_.norm_epsilon};
  } else {
    args.input = product.input == Buffer::kGated ? workspace_.gated : workspace_.attended;
  }

  if (falls_back_[product.matrix] || (long_prompts_fall_back_ && pass.tokens > kLongPrompt)) {
    return exact_ ? exact_->Multiply(queue, args)
                  : prompts_->Multiply(queue, args, workspace_.product_scratch);
  }
  return Multiply(queue, args, workspace_.product_scratch);
}

Epilogue StepLauncher::EpilogueInto(Buffer output, int rows, float multiplier,
                                    WeightsId next_norm) const {
  Epilogue epilogue{.rows = rows, .multiplier = multiplier};
  if (output == Buffer::kResidual) {
    epilogue.kind = Epilogue::kResidual;
    epilogue.values = workspace_.residual;
    epilogue.next = workspace_.normed;
    epilogue.next_norm = weights_.vector(next_norm);
    epilogue.next_squares = workspace_.squares;
  } else if (output == Buffer::kGated) {
    epilogue.kind = Epilogue::kGate;
    epilogue.next = workspace_.gated;
  } else {
    epilogue.values = output == Buffer::kQkv ? workspace_.qkv : workspace_.logits;
  }
  return epilogue;
}

}  // namespace glyd::cuda
