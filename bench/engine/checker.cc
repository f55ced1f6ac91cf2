#include "bench/engine/checker.h"

#include "absl/strings/str_format.h"
#include "bench/support/outcome.h"
#include "bench/synthetic/inputs.h"
#include "core/api/handles.h"

namespace glyd::bench {
namespace {

using absl::StrFormat;
using cli::Check;

cli::Tokens TokensOf(const cli::Sequence& sequence) {
  return cli::Fill<cli::Tokens>(0, glyd_sequence_tokens, sequence.get());
}

}  // namespace

Checker::Checker(glyd_model* model, ReferenceLogits& reference)
    : model_(model),
      info_(model->model->info()),
      one_answer_(!info_.plan.executor.asks_for_cublaslt()),
      reference_(reference) {}

Logits Checker::Next(const cli::Sequence& sequence) const {
  return cli::Fill<Logits>(info_.spec.vocabulary, glyd_sequence_logits, sequence.get(), nullptr);
}

// The logits after the sequence's first `tokens`, with the last of them as a decode step.
Logits Checker::StepAgain(const cli::Sequence& sequence, size_t tokens) const {
  const cli::Tokens held = TokensOf(sequence);
  Check(glyd_sequence_rewind(sequence.get(), tokens - 1));
  Check(glyd_sequence_append(sequence.get(), &held[tokens - 1], 1));
  return Next(sequence);
}

// cuBLASLt's bits also depend on which tokens are computed together. That follows from `route`, the
// size of a chunk, and where the cache can resume after a rewind.
double Checker::Compare(const cli::Sequence& sequence, const std::string& route,
                        const Logits& logits) {
  std::string arithmetic = StrFormat("%016x", info_.arithmetic_fingerprint);
  if (!one_answer_) {
    arithmetic += StrFormat("-%s-%d", route, info_.plan.chunk);
    if (info_.cache.trailing().bytes > 0) arithmetic += "-trailing";
  }
  return reference_.Check(static_cast<int>(TokensOf(sequence).size()), arithmetic, logits);
}

Checker::Errors Checker::Probe() {
  constexpr int kTokens = 8;
  const cli::Tokens tokens = SyntheticTokens(info_.spec.vocabulary, 0, kTokens);
  const auto sequence = cli::Make<cli::Sequence>(glyd_sequence_new, model_);
  Logits all, last;
  for (const int32_t token : tokens) {
    Check(glyd_sequence_append(sequence.get(), &token, 1));
    last = Next(sequence);
    all.insert(all.end(), last.begin(), last.end());
  }
  const Errors errors = {reference_.CheckByWitness(info_.spec, tokens, all),
                         Compare(sequence, "steps", last)};
  Check(glyd_sequence_rewind(sequence.get(), 0));
  Check(glyd_sequence_append(sequence.get(), tokens.data(), tokens.size()));
  Prompt(sequence, 0);
  return errors;
}

void Checker::Prompt(const cli::Sequence& sequence, int history) {
  Compare(sequence, StrFormat("after%d", history), Next(sequence));
}

void Checker::PromptAndStep(const cli::Sequence& sequence) {
  Prompt(sequence, 0);
  Compare(sequence, "step", StepAgain(sequence, TokensOf(sequence).size()));
}

void Checker::Choices(const cli::Sequence& sequence, int prompt, int count,
                      const cli::Settings& greedy) {
  const cli::Tokens held = TokensOf(sequence);
  const int end = prompt + count;
  if (!one_answer_) return reference_.CheckLikeliest(held[end - 1], StepAgain(sequence, end - 1));

  // From the start, so that nothing that the batch computed is used again.
  Check(glyd_sequence_rewind(sequence.get(), 0));
  Check(glyd_sequence_append(sequence.get(), held.data(), prompt));
  const cli::Options options = cli::MakeOptions(greedy);
  for (int at = prompt; at < end; ++at) {
    int32_t alone = 0;
    Check(glyd_sequence_sample(sequence.get(), nullptr, 0, options.get(), &alone));
    if (alone == held[at]) continue;
    throw WrongResult(StrFormat(
        "at position %d the batch chose token %d, and its sequence alone %d", at, held[at], alone));
  }
}

}  // namespace glyd::bench
