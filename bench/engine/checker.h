// Checks a loaded model's results before they are timed: exactly wherever docs/exactness.md
// promises the same bits, and otherwise within rounding.
#pragma once

#include <string>

#include "bench/engine/reference_logits.h"
#include "tools/client/handles.h"

namespace glyd {
struct ModelInfo;
}  // namespace glyd

namespace glyd::bench {

// Every check throws WrongResult if it fails.
class Checker {
 public:
  Checker(glyd_model* model, ReferenceLogits& reference);

  // The logits' relative errors in a few decode steps. It comes before the other checks, so that
  // only a model that agrees with the plain forward pass becomes a reference.
  struct Errors {
    double from_witness = 0;
    double from_first = 0;
  };
  Errors Probe();

  // These two compute a sequence that holds the start of the synthetic text. The first reads what
  // follows its cached `history`. For the second nothing is cached, and the last token is read both
  // in the prompt and as a decode step.
  void Prompt(const cli::Sequence& sequence, int history);
  void PromptAndStep(const cli::Sequence& sequence);

  // For the `count` tokens that follow the sequence's first `prompt`, which a batch chose with the
  // options `greedy`, less any cache scope. No call gives a batch's logits.
  void Choices(const cli::Sequence& sequence, int prompt, int count, const cli::Settings& greedy);

 private:
  Logits Next(const cli::Sequence& sequence) const;
  Logits StepAgain(const cli::Sequence& sequence, size_t tokens) const;
  double Compare(const cli::Sequence& sequence, const std::string& route, const Logits& logits);

  glyd_model* model_;
  const ModelInfo& info_;
  bool one_answer_;
  ReferenceLogits& reference_;
};

}  // namespace glyd::bench
