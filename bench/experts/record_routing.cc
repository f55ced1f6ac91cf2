// Prints the experts that Glyd chooses on the CPU for the first tokens of a text. The first line
// has the layers, the experts in each, and how many a token chooses. Then each token has a line
// with its experts, layer by layer.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/checkpoint/checkpoint.h"
#include "core/files/json_file.h"
#include "core/text/tokenizer/limits.h"
#include "core/text/tokenizer/tokenizer.h"
#include "graphs/cpu/routing_observer.h"
#include "graphs/step.h"

namespace glyd {
namespace {

// It asks for every token's result, so that no layer leaves any out.
absl::Status ReadTokens(Executor& executor, absl::Span<const int32_t> tokens, int hidden) {
  for (const PageKind kind : kPageKinds) {
    if (executor.cache().page_bytes(kind) == 0) continue;
    for (int entry = 0; entry * kPagePositions < std::ssize(tokens); ++entry) {
      GLYD_ASSIGN_OR_RETURN(const PageId page, executor.AllocatePage(kind));
      GLYD_RETURN_IF_ERROR(executor.SetPages(0, kind, entry, {page}));
    }
  }
  std::vector<float> states(tokens.size() * hidden);
  return executor.Prefill({{PromptChunk{.tokens = tokens, .states = absl::MakeSpan(states)}}});
}

absl::Status Record(const char* folder, const char* file, int most_tokens) {
  GLYD_ASSIGN_OR_RETURN(const auto model, Checkpoint::Open(folder));
  const std::vector<MixExperts> mixes = PlanStep(model->spec()).All<MixExperts>();
  if (mixes.empty()) return errors::BadArgument("the model has no experts");
  GLYD_ASSIGN_OR_RETURN(const auto tokenizer, Tokenizer::Load(folder));
  GLYD_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxTextBytes));
  GLYD_ASSIGN_OR_RETURN(const auto all, tokenizer->Encode(text, {.add_special = true}));
  const auto tokens = absl::MakeSpan(all).subspan(0, most_tokens);
  if (tokens.empty()) return errors::BadArgument("the text is empty");
  if (std::ranges::max(tokens) >= model->spec().vocabulary) {
    return errors::Damaged("the tokenizer has tokens outside the model's vocabulary");
  }

  std::vector<std::vector<int>> experts(tokens.size());
  GLYD_ASSIGN_OR_RETURN(
      const auto executor,
      LoadCpuExecutor(model->spec(), *model, {.context = most_tokens},
                      [&](int position, int expert) { experts[position].push_back(expert); }));
  GLYD_RETURN_IF_ERROR(ReadTokens(*executor, tokens, model->spec().hidden));
  std::printf("%zu %d %d\n", mixes.size(), mixes[0].experts, mixes[0].chosen);
  for (const std::vector<int>& own : experts) std::puts(absl::StrJoin(own, " ").c_str());
  return absl::OkStatus();
}

}  // namespace
}  // namespace glyd

int main(int argc, char** argv) {
  int tokens = 0;
  if (argc != 4 || !absl::SimpleAtoi(argv[3], &tokens) || tokens < 1 || tokens > glyd::kMaxChunk) {
    std::fprintf(stderr, "usage: record_routing FOLDER TEXT_FILE TOKENS, with up to %d tokens\n",
                 glyd::kMaxChunk);
    return 2;
  }
  const absl::Status status = glyd::Record(argv[1], argv[2], tokens);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
