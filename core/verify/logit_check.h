// Promises 2, 3 and 6: the same logits in every layout, with the graph and without, and however
// the tokens are cut into prompts and steps.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/verify/model_part.h"
#include "core/verify/progress.h"

namespace glyd::verify {

inline constexpr int kSteps = 64;

struct LogitFindings {
  std::string difference;  // the first; empty for none
  int64_t logits = 0;      // in one variant's runs
  int64_t not_finite = 0;  // of those
  std::string no_graph_reason;
};

class LogitChecker {
 public:
  // `device` has the executors' device, threads and limits.
  LogitChecker(const LoadOptions& load, ExecutorOptions device, bool gpu);

  int prompt_tokens() const { return prompt_tokens_; }

  // The ways to run a model that must agree. The first is the yardstick.
  std::vector<ExecutorOptions> Variants(const ModelSpec& spec, Matmul matmul) const;

  // It reads the part's MatrixBytes() for each variant, and adds to `findings`.
  absl::Status Check(const ModelPart& part, Matmul matmul, Progress& progress,
                     LogitFindings& findings) const;

 private:
  // Consecutive tokens that are computed together.
  struct Piece {
    int tokens;
    bool prompt;  // or else the rows of one decode step
  };

  std::vector<Piece> PromptThenSteps() const;
  std::vector<Piece> MixedPieces() const;
  absl::StatusOr<std::unique_ptr<Executor>> Load(const ModelPart& part, ExecutorOptions variant,
                                                 Progress& progress) const;
  absl::Status Run(Executor& executor, absl::Span<const Piece> pieces, int vocabulary,
                   const Progress& progress, absl::Span<float> logits) const;
  std::string Name(const ExecutorOptions& variant) const;

  const LoadOptions& load_;
  const ExecutorOptions device_;
  const bool gpu_;
  const int prompt_tokens_;
};

}  // namespace glyd::verify
