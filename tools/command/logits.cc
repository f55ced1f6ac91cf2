// `glyd logits`: every position's logits, as a NumPy file.
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/files/json_writer.h"
#include "tools/client/console.h"
#include "tools/command/commands.h"
#include "tools/command/output.h"

namespace glyd::cli {
namespace {

Tokens ParseTokens(const std::string& list) {
  Tokens tokens;
  for (const absl::string_view word : absl::StrSplit(list, ',')) {
    if (!absl::SimpleAtoi(word, &tokens.emplace_back())) {
      throw Failure(GLYD_ERROR_ARGUMENT, absl::StrFormat("--tokens: \"%s\" is not an id", word));
    }
  }
  return tokens;
}

// Format 1.0: the magic, the version and the header's length, then the header, padded so that the
// values start at byte 128.
void WriteNpy(const std::string& path, const std::vector<float>& values, size_t rows) {
  constexpr char kStart[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, 118, 0};
  const std::string header = absl::StrFormat(
      "{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }", rows, values.size() / rows);
  WriteOutput(path,
              {{kStart, sizeof kStart},
               absl::StrFormat("%-117s\n", header),
               {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)}});
}

}  // namespace

void Logits(const Call& call) {
  const Tokens tokens = ParseTokens(call.tokens);
  const size_t prefill = call.prefill.value_or(tokens.size());
  if (prefill > tokens.size()) {
    throw Failure(GLYD_ERROR_ARGUMENT, absl::StrFormat("--prefill is %d, but there are %d tokens",
                                                       prefill, tokens.size()));
  }
  const Model model = LoadModel(call.model, call.load);
  const auto logits = Fill<std::vector<float>>(0, glyd_logits, model.get(), tokens.data(),
                                               tokens.size(), prefill, nullptr);
  WriteNpy(call.output, logits, tokens.size());
  if (!call.json) return;
  JsonObject result;
  result.Text("output", call.output).Int("positions", std::ssize(tokens));
  Print(result.Int("vocabulary", std::ssize(logits) / std::ssize(tokens)).str() + "\n");
}

}  // namespace glyd::cli
