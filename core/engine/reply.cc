#include "core/engine/reply.h"

#include <algorithm>
#include <utility>

#include "core/engine/guard.h"

namespace glyd {

Reply::~Reply() {
  if (job_) job_->Abandon();
}

absl::Status Reply::Start(Sequence::Lease sequence, const Prompt& prompt,
                          const CallOptions& options) {
  start_ = Clock::now();
  model_ = sequence->model().shared_from_this();
  GLYD_RETURN_IF_ERROR(model_->CheckUsable());
  if (model_->text().has_tokenizer() || !options.stops.empty()) {
    GLYD_ASSIGN_OR_RETURN(const Tokenizer* tokenizer, model_->text().tokenizer());
    skip_special_ = options.text.skip_special;
    decoder_.emplace(*tokenizer, StreamOptions{.skip_special = skip_special_,
                                               .continues_text = !prompt.is_chat});
    stops_.emplace(options.stops);
  }

  const size_t length = prompt.tokens ? prompt.tokens->size() : sequence->size();
  GLYD_RETURN_IF_ERROR(model_->CheckLength(length));
  facts_.prompt_tokens = static_cast<int>(length);
  const int room = model_->context() - facts_.prompt_tokens;
  if (!options.max_tokens || *options.max_tokens > room) at_limit_ = Finish::kContext;

  GLYD_ASSIGN_OR_RETURN(Request request, model_->NewRequest(options));
  facts_.seed = static_cast<int64_t>(request.sampling.seed);
  request.max_tokens = at_limit_ == Finish::kContext ? room : static_cast<int>(*options.max_tokens);
  request.wake = options.wake;
  if (request.max_tokens > 0) {
    GLYD_ASSIGN_OR_RETURN(job_, sequence->Start(std::move(request), options, prompt.tokens));
    facts_.reused_tokens = job_->request().cached;
  } else {
    if (prompt.tokens) GLYD_RETURN_IF_ERROR(sequence->Set(*prompt.tokens));
    if (options.wake) options.wake();
  }
  sequence_ = std::move(sequence);
  return absl::OkStatus();
}

absl::StatusOr<const Piece*> Reply::Next(std::optional<Clock::time_point> deadline) {
  if (finish_ == Finish::kNone && !job_) End(at_limit_);
  if (finish_ == Finish::kError) return failure_;
  if (finish_ != Finish::kNone) return nullptr;

  const Piece* piece = nullptr;
  failure_ = Guarded([&]() -> absl::Status {
    GLYD_ASSIGN_OR_RETURN(const std::optional<Draw> draw, job_->Next(deadline));
    if (!draw) return absl::OkStatus();
    const Finish finish = MakePiece(*draw);
    sequence_->Accept(piece_.chosen.token);
    piece = &piece_;

    const double seconds = std::chrono::duration<double>(draw->time - start_).count();
    if (facts_.reply_tokens++ == 0) facts_.first_token_seconds = seconds;
    facts_.decode_seconds = seconds - facts_.first_token_seconds;
    if (finish != Finish::kNone) End(finish);
    return absl::OkStatus();
  });
  if (failure_.ok()) return piece;
  End(absl::IsCancelled(failure_) ? Finish::kCancelled : Finish::kError);
  return Next(deadline);
}

Finish Reply::MakePiece(const Draw& draw) {
  const Request& request = job_->request();
  piece_.chosen = draw.sampled.chosen;
  piece_.alternatives = request.sampling.alternatives;
  for (int i = 0; i < piece_.alternatives; ++i) {
    piece_.alternative_tokens[i] = draw.sampled.alternatives[i].token;
    piece_.alternative_log_probabilities[i] = draw.sampled.alternatives[i].log_probability;
  }

  const Finish finish = request.Ends(piece_.chosen.token)               ? Finish::kEnd
                        : facts_.reply_tokens + 1 == request.max_tokens ? at_limit_
                                                                        : Finish::kNone;
  if (!decoder_) return finish;

  // An end token is left out like a special one, whether or not the tokenizer marks it so.
  std::string text;
  if (finish != Finish::kEnd || !skip_special_) text = decoder_->Push(piece_.chosen.token);
  if (finish != Finish::kNone) text += decoder_->Flush();
  piece_.text = stops_->Push(text);
  if (stops_->stopped()) return Finish::kStop;
  if (finish != Finish::kNone) piece_.text += stops_->Flush();
  return finish;
}

void Reply::End(Finish finish) {
  if (job_) job_->Abandon();
  job_.reset();
  sequence_ = Sequence::Lease();
  finish_ = finish;
}

}  // namespace glyd
