#include "core/model/embed.h"

#include <algorithm>
#include <list>

#include "core/model/sequence.h"
#include "kernels/base/host_buffer.h"
#include "kernels/cpu/vectors.h"

namespace glyd {
namespace {

// The hidden states of this many tokens of a text are held at a time.
constexpr size_t kPartTokens = kMaxChunk;

// Enough to keep the engine busy, and few enough to leave places in its batch for other calls. Two
// texts that are read in parts are never there together, to push out each other's cache.
constexpr size_t kTextsAtOnce = 16;
constexpr size_t kTokensAtOnce = 2 * kPartTokens;

// One text on its way through the engine.
class Pooler {
 public:
  Pooler(Model& model, const EmbeddingInput& input, std::shared_ptr<Cancellation> cancellation)
      : sequence_(model.shared_from_this()),
        input_(input),
        call_{.cancellation = std::move(cancellation)},
        sums_(model.info().spec.hidden),
        read_(input.first) {}
  ~Pooler() {
    if (job_) job_->Abandon();
  }

  absl::Status StartPart() {
    // In a model that attends both ways, every state depends on the whole text.
    const size_t end = sequence_.model().info().spec.causal
                           ? std::min(input_.end, read_ + kPartTokens)
                           : input_.tokens.size();
    GLYD_ASSIGN_OR_RETURN(states_, HostBuffer<float>::Allocate((end - read_) * sums_.size()));
    Request request{
        .wants_tokens = false, .states = states_.span(), .first_state = static_cast<int>(read_)};
    GLYD_ASSIGN_OR_RETURN(job_, sequence_.Start(std::move(request), call_,
                                                absl::MakeConstSpan(input_.tokens).first(end)));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<float>> Finish() {
    while (true) {
      GLYD_RETURN_IF_ERROR(job_->Next(std::nullopt).status());
      for (size_t at = 0; at < states_.size() && read_ < input_.end; at += sums_.size(), ++read_) {
        for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += states_[at + i];
      }
      if (read_ == input_.end) break;
      sequence_.Accept(input_.tokens[read_]);  // so all that has been read counts as cached
      GLYD_RETURN_IF_ERROR(StartPart());
    }
    const auto count = static_cast<double>(input_.end - input_.first);
    std::vector<float> mean(sums_.size());
    std::ranges::transform(sums_, mean.begin(),
                           [&](double sum) { return static_cast<float>(sum / count); });
    return mean;
  }

 private:
  Sequence sequence_;
  const EmbeddingInput& input_;
  const CallOptions call_;
  std::vector<double> sums_;
  size_t read_;  // the tokens before this one are in `sums_`, or are not pooled
  HostBuffer<float> states_;
  std::shared_ptr<Job> job_;
};

}  // namespace

absl::Status OfText(const absl::Status& status, size_t index) {
  if (status.ok()) return status;
  return WithFigure(WithContext(status, absl::StrCat("texts[", index, "]")), "text",
                    static_cast<int64_t>(index));
}

absl::StatusOr<Embedding> Embedding::For(Model& model, const CallOptions& options) {
  GLYD_RETURN_IF_ERROR(model.CheckUsable());
  GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, model.text().tokenizer());
  GLYD_RETURN_IF_ERROR(model.recipe().status());
  GLYD_ASSIGN_OR_RETURN(const Embedder embedder,
                        Embedder::For(*model.recipe(), *tokenizer, model.context(), options));
  return Embedding(model, embedder, options);
}

absl::StatusOr<size_t> Embedding::Add(std::string_view text) {
  GLYD_RETURN_IF_ERROR(CheckCancellation(cancellation_));
  absl::StatusOr<EmbeddingInput> input = embedder_.Prepare(text);
  GLYD_RETURN_IF_ERROR(
      OfText(input.ok() ? model_->CheckEncoded(input->tokens) : input.status(), inputs_.size()));
  return inputs_.emplace_back(*std::move(input)).tokens.size();
}

absl::Status Embedding::Compute(const Progress& progress, absl::Span<float> vectors) const {
  std::list<Pooler> running;
  size_t running_tokens = 0;
  for (size_t done = 0, next = 0; done < inputs_.size(); ++done) {
    for (; next < inputs_.size() && running.size() < kTextsAtOnce; ++next) {
      const size_t tokens = inputs_[next].tokens.size();
      if (!running.empty() && running_tokens + tokens > kTokensAtOnce) break;
      running_tokens += tokens;
      GLYD_RETURN_IF_ERROR(running.emplace_back(*model_, inputs_[next], cancellation_).StartPart());
    }
    GLYD_ASSIGN_OR_RETURN(std::vector<float> pooled, running.front().Finish());
    running.pop_front();
    running_tokens -= inputs_[done].tokens.size();

    const absl::Span<float> vector = vectors.subspan(done * dimensions(), dimensions());
    embedder_.Finish(std::move(pooled), vector);
    if (!cpu::AllFinite(vector)) {
      return OfText(errors::Damaged("its vector is not finite: a weight is NaN or infinite, or so "
                                    "large that a sum overflows; check the checkpoint"),
                    done);
    }
    if (progress) {
      GLYD_RETURN_IF_ERROR(progress(static_cast<int64_t>(done + 1), std::ssize(inputs_)));
    }
  }
  return absl::OkStatus();
}

}  // namespace glyd
