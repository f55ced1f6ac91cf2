#include "core/engine/reply.h"

#include <algorithm>
#include <utility>

#include "core/engine/guard.h"
#include "core/engine/guide.h"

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
    GLYD_RETURN_IF_ERROR(StartText(prompt, options));
  }

  const size_t length = prompt.tokens ? prompt.tokens->size() : sequence->size();
  GLYD_RETURN_IF_ERROR(model_->CheckLength(length));
  facts_.prompt_tokens = static_cast<int>(length);
  const int room = model_->context() - facts_.prompt_tokens;
  if (!options.max_tokens || *options.max_tokens > room) at_limit_ = Finish::kContext;

  GLYD_ASSIGN_OR_RETURN(Request request, model_->NewRequest(options));
  GLYD_ASSIGN_OR_RETURN(request.guide, Guide::For(model_->text(), model_->vocabulary(), prompt.chat,
                                                  options, request));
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

absl::Status Reply::StartText(const Prompt& prompt, const CallOptions& options) {
  const ModelText& text = model_->text();
  GLYD_ASSIGN_OR_RETURN(spelling_.tokenizer, text.tokenizer());
  spelling_.skip_special = options.text.skip_special;
  if (prompt.chat != nullptr || !options.schema.empty()) spelling_.form = text.form();
  decoder_.emplace(*spelling_.tokenizer,
                   StreamOptions{.skip_special = false, .continues_text = prompt.chat == nullptr});
  stops_.emplace(options.stops);
  if (prompt.chat == nullptr || options.raw_text) {
    splitter_.emplace(SplitRules{});
    return absl::OkStatus();
  }
  splitter_.emplace(RulesFor(text.form(), *prompt.chat, options));
  // Calls in different turns get different ids.
  uint64_t id_seed = 0;
  for (const int32_t token : prompt.chat->prompt) id_seed = Scramble(id_seed + token);
  message_ = MessageBuilder(text.form(), prompt.chat->tools, id_seed);
  return absl::OkStatus();
}

absl::StatusOr<const Piece*> Reply::Next(std::optional<Clock::time_point> deadline) {
  if (finish_ == Finish::kNone && !job_) End(at_limit_);
  if (finish_ == Finish::kError) return failure_;
  if (finish_ != Finish::kNone) return nullptr;

  const Piece* piece = nullptr;
  failure_ = Guarded([&]() -> absl::Status {
    if (segments_.empty()) {
      GLYD_ASSIGN_OR_RETURN(const std::optional<Draw> draw, job_->Next(deadline));
      if (!draw) return absl::OkStatus();
      draw_ = *draw;
      after_segments_ = Read(draw_);
    }
    DeliverSegment();
    piece = &piece_;
    return absl::OkStatus();
  });
  if (failure_.ok()) return piece;
  End(absl::IsCancelled(failure_) ? Finish::kCancelled : Finish::kError);
  return Next(deadline);
}

Finish Reply::Read(const Draw& draw) {
  const Request& request = job_->request();
  const int32_t token = draw.sampled.chosen.token;
  const Finish finish = draw.ends                                       ? Finish::kEnd
                        : facts_.reply_tokens + 1 == request.max_tokens ? at_limit_
                                                                        : Finish::kNone;
  if (!decoder_) {
    segments_.emplace_back();
    return finish;
  }

  // An end token is left out like a special one, whether or not the tokenizer marks it so.
  std::string text;
  if (request.Ends(token) ? !spelling_.skip_special : spelling_.Shows(token)) {
    text = decoder_->Push(token);
  }
  if (finish != Finish::kNone) text += decoder_->Flush();

  // Stop strings are looked for in each unbroken stretch of the answer.
  const auto add = [&](Segment segment) {
    if (segment.text.empty() && !segment.starts_call) return;
    if (segment.kind == PieceKind::kAnswer && !segments_.empty() &&
        segments_.back().kind == PieceKind::kAnswer) {
      segments_.back().text += segment.text;
    } else {
      segments_.push_back(std::move(segment));
    }
  };
  for (Segment& segment : splitter_->Push(text, finish != Finish::kNone)) {
    if (segment.kind == PieceKind::kAnswer) {
      segment.text = stops_->Push(segment.text);
    } else {
      add({.text = stops_->Flush()});
    }
    add(std::move(segment));
    if (stops_->stopped()) break;
  }
  if (finish != Finish::kNone) add({.text = stops_->Flush()});
  if (segments_.empty()) {
    segments_.push_back({.kind = stops_->stopped() ? PieceKind::kAnswer : splitter_->kind()});
  }
  return stops_->stopped() ? Finish::kStop : finish;
}

void Reply::DeliverSegment() {
  piece_ = {.segment = std::move(segments_.front())};
  segments_.pop_front();
  message_.Add(piece_.segment);
  if (!segments_.empty()) return;

  const Sampled& sampled = draw_.sampled;
  sequence_->Accept(sampled.chosen.token);
  piece_.chosen = sampled.chosen;
  piece_.alternatives = job_->request().sampling.alternatives;
  for (int i = 0; i < piece_.alternatives; ++i) {
    piece_.alternative_tokens[i] = sampled.alternatives[i].token;
    piece_.alternative_log_probabilities[i] = sampled.alternatives[i].log_probability;
  }
  const double seconds = std::chrono::duration<double>(draw_.time - start_).count();
  if (facts_.reply_tokens++ == 0) facts_.first_token_seconds = seconds;
  facts_.decode_seconds = seconds - facts_.first_token_seconds;
  if (after_segments_ != Finish::kNone) End(after_segments_);
}

void Reply::End(Finish finish) {
  if (job_) job_->Abandon();
  job_.reset();
  sequence_ = Sequence::Lease();
  finish_ = finish;
}

}  // namespace glyd
