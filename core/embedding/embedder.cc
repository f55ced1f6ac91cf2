#include "core/embedding/embedder.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/base/utf8.h"
#include "core/text/tokenizer/limits.h"

namespace glyd {

absl::StatusOr<Embedder> Embedder::For(const EmbeddingRecipe& recipe, const Tokenizer& tokenizer,
                                       int context, const CallOptions& options) {
  const std::optional<Pooling> pooling = options.pooling ? options.pooling : recipe.pooling;
  if (!pooling) {
    return errors::BadArgument(
        "the option \"pooling\" must be given as mean, last or first, since the model has no "
        "pooling of its own (no modules.json)");
  }
  if (options.dimensions > recipe.dimensions) {
    return errors::BadArgument("the option \"dimensions\" is ", options.dimensions,
                               ", and the model's vectors have only ", recipe.dimensions);
  }
  Embedder embedder(recipe, tokenizer);
  embedder.encoding_ = {.parse_special = options.text.parse_special,
                        .add_special = options.text.add_special};
  embedder.max_tokens_ = std::min<int64_t>(recipe.max_tokens, context);
  embedder.truncates_ = options.truncate;
  embedder.pooling_ = *pooling;
  embedder.dimensions_ = options.dimensions > 0 ? options.dimensions : recipe.dimensions;
  embedder.normalizes_ = options.normalize.value_or(recipe.normalizes);
  GLYD_RETURN_IF_ERROR(
      embedder.ChoosePrompt(options.prompt_name.value_or(recipe.default_prompt_name)));
  return embedder;
}

absl::Status Embedder::ChoosePrompt(const std::string& name) {
  if (name.empty()) return absl::OkStatus();
  const auto found = recipe_->prompts.find(name);
  if (found == recipe_->prompts.end()) {
    const std::string known =
        absl::StrJoin(recipe_->prompts, ", ", [](std::string* out, const auto& prompt) {
          absl::StrAppend(out, "\"", Printable(prompt.first), "\"");
        });
    return errors::BadArgument("the option \"prompt_name\" is \"", Printable(name),
                               "\", and the model has ",
                               known.empty() ? "no prompts" : "only " + known);
  }
  prompt_ = found->second;
  if (recipe_->pools_prompt || prompt_.empty()) return absl::OkStatus();
  // sentence-transformers counts the prompt by itself, though its last token may join the text's
  // first.
  GLYD_ASSIGN_OR_RETURN(const std::vector<int32_t> alone, tokenizer_->Encode(prompt_, encoding_));
  unpooled_tokens_ = alone.size() - (!alone.empty() && tokenizer_->IsSpecial(alone.back()));
  return absl::OkStatus();
}

// Truncation keeps the tokens that the tokenizer puts around a text.
absl::Status Embedder::Fit(std::vector<int32_t>& tokens) const {
  if (tokens.size() <= max_tokens_) return absl::OkStatus();
  const size_t before = encoding_.add_special ? tokenizer_->begin_count() : 0;
  const size_t after = encoding_.add_special ? tokenizer_->end_count() : 0;
  if (!truncates_ || before + after >= max_tokens_) {
    const absl::Status status = errors::PastContext(tokens.size(), " tokens are more than the ",
                                                    max_tokens_, " that the model can embed");
    return WithFigure(WithFigure(status, "tokens", std::ssize(tokens)), "context",
                      static_cast<int64_t>(max_tokens_));
  }
  const auto excess = static_cast<ptrdiff_t>(tokens.size() - max_tokens_);
  const auto cut = tokens.begin() +
                   static_cast<ptrdiff_t>(recipe_->truncates_left ? before : max_tokens_ - after);
  tokens.erase(cut, cut + excess);
  return absl::OkStatus();
}

absl::StatusOr<EmbeddingInput> Embedder::Prepare(std::string_view text) const {
  // The tokenizer checks these too, but would count the prompt's bytes.
  GLYD_RETURN_IF_ERROR(CheckLimit("bytes of text", text.size(), kMaxTextBytes));
  if (const size_t valid = ValidUtf8Prefix(text); valid < text.size()) {
    return errors::BadArgument("the text is not UTF-8 at byte ", valid);
  }
  EmbeddingInput input;
  GLYD_ASSIGN_OR_RETURN(input.tokens,
                        tokenizer_->Encode(std::string(prompt_).append(text), encoding_));
  GLYD_RETURN_IF_ERROR(Fit(input.tokens));
  input.tokens.shrink_to_fit();
  const size_t count = input.tokens.size();
  if (count <= unpooled_tokens_) {
    return errors::BadArgument(text.empty() ? "the text is empty, and " : "",
                               "there is no token to pool");
  }
  input.first = pooling_ == Pooling::kLast ? count - 1 : unpooled_tokens_;
  input.end = pooling_ == Pooling::kMean ? count : input.first + 1;
  return input;
}

void Embedder::Finish(std::vector<float> pooled, absl::Span<float> out) const {
  for (const EmbeddingRecipe::Layer& layer : recipe_->layers) {
    if (layer.normalizes_input) Normalize(absl::MakeSpan(pooled));
    pooled = layer.dense.Apply(pooled);
  }
  std::copy_n(pooled.begin(), out.size(), out.begin());
  if (normalizes_) Normalize(out);
}

}  // namespace glyd
