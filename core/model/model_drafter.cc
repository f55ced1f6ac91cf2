// Draft tokens from a smaller model of the same tokenizer.
#include <algorithm>
#include <utility>

#include "core/model/sequence.h"

namespace glyd {
namespace {

// It samples as the reply does, with the same seed. Both models then add the same noise to each
// token, and agree far more often than two independent draws would.
class ModelDrafter : public Drafter {
 public:
  ModelDrafter(std::shared_ptr<Model> model, const Request& reply, int vocabulary)
      : sequence_(std::move(model)), vocabulary_(vocabulary) {
    const int own_vocabulary = sequence_.model().vocabulary();
    options_.cache_scope = reply.scope;
    like_reply_.sampling = reply.sampling;
    like_reply_.sampling.alternatives = 0;
    if (reply.sampling.top_k >= own_vocabulary) like_reply_.sampling.top_k = 0;
    for (const TokenBias& bias : reply.bias) {
      if (bias.token < own_vocabulary) like_reply_.bias.push_back(bias);
    }
  }

  // After a failure it drafts no more. Without drafts the reply is only slower.
  bool BeginPredicting(absl::Span<const int32_t> tokens, int count) override {
    drafting_.reset();
    if (!failed_) failed_ = !Start(tokens, count).ok();
    return drafting_ != nullptr;
  }

  std::vector<int32_t> Predict(absl::Span<const int32_t> /*tokens*/, int count) override {
    std::vector<int32_t> drafts;
    const std::shared_ptr<Job> job = std::move(drafting_);
    while (job && std::ssize(drafts) < std::min(count, job->request().max_tokens)) {
      const absl::StatusOr<std::optional<Draw>> draw = job->Next(std::nullopt);
      failed_ = !draw.ok();
      if (failed_) break;
      const int32_t token = (*draw)->sampled.chosen.token;
      sequence_.Accept(token);
      drafts.push_back(std::min(token, vocabulary_ - 1));  // it may have more padding rows
    }
    return drafts;
  }

 private:
  // The target's thread waits while the draft model reads this many tokens, but not for more.
  static constexpr int kShortRead = 16;

  absl::Status Start(absl::Span<const int32_t> tokens, int count) {
    if (catching_up_) {
      GLYD_ASSIGN_OR_RETURN(const std::optional<Draw> draw, catching_up_->Next(Clock::now()));
      if (!draw) return absl::OkStatus();
      sequence_.Accept(draw->sampled.chosen.token);
      catching_up_.reset();
    }
    GLYD_RETURN_IF_ERROR(sequence_.model().CheckLength(tokens.size() + count));
    GLYD_RETURN_IF_ERROR(sequence_.Set(tokens));
    Request request = like_reply_;
    const bool far_behind = sequence_.size() - sequence_.contents().cached > kShortRead;
    request.max_tokens = far_behind ? 1 : count;
    std::shared_ptr<Job>& job = far_behind ? catching_up_ : drafting_;
    GLYD_ASSIGN_OR_RETURN(job, sequence_.Start(std::move(request), options_, std::nullopt));
    return absl::OkStatus();
  }

  Sequence sequence_;
  const int vocabulary_;
  Request like_reply_;
  CallOptions options_;
  std::shared_ptr<Job> catching_up_;
  std::shared_ptr<Job> drafting_;
  bool failed_ = false;
};

}  // namespace

std::unique_ptr<Drafter> NewModelDrafter(std::shared_ptr<Model> draft, const Request& reply,
                                         int vocabulary) {
  return std::make_unique<ModelDrafter>(std::move(draft), reply, vocabulary);
}

}  // namespace glyd
