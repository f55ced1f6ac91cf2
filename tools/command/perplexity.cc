// `glyd perplexity`: how well the model predicts a text.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"
#include "tools/command/input.h"

namespace glyd::cli {

void Perplexity(const Call& call) {
  const std::string text = ReadProse(*call.file);
  const Model model = LoadModel(call.model, call.load);
  const auto tokens =
      Fill<Tokens>(text.size(), glyd_tokenize, model.get(), text.data(), text.size(), nullptr);
  if (tokens.size() < 2) RefuseFile(*call.file, "a text to score needs at least two tokens");
  const int64_t context = IntFact(Make<Facts>(glyd_model_facts, model.get()), "context");
  const size_t window = std::max<int64_t>(2, std::min<int64_t>(call.window, context));

  // A window starts with the last token of the one before, so every token but the first is scored.
  double sum = 0;
  for (size_t first = 0; first + 1 < tokens.size(); first += window - 1) {
    const size_t count = std::min(window, tokens.size() - first);
    const auto scores =
        Fill<std::vector<float>>(count, glyd_score, model.get(), &tokens[first], count, nullptr);
    sum = std::accumulate(scores.begin(), scores.end(), sum);
  }
  const int64_t scored = std::ssize(tokens) - 1;
  const double perplexity = std::exp(-sum / static_cast<double>(scored));
  if (!std::isfinite(perplexity)) {
    throw Failure(GLYD_ERROR_DAMAGED,
                  call.model + ": the perplexity is not finite; its weights may be damaged");
  }
  if (!call.json) return Print(absl::StrFormat("%.4f over %d tokens\n", perplexity, scored));
  JsonObject result;
  result.Float("perplexity", perplexity).Int("scored_tokens", scored);
  Print(result.Int("window", static_cast<int64_t>(window)).str() + "\n");
}

}  // namespace glyd::cli
