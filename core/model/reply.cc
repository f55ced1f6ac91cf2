#include "core/model/reply.h"

#include <algorithm>
#include <utility>

#include "core/base/guard.h"

namespace glyd {

Reply::~Reply() {
  if (job_) job_->Abandon();
}

absl::Status Reply::Start(Sequence::Lease sequence, const Prompt& prompt,
                          const CallOptions& options) {
  start_ = Clock::now();
  model_ = sequence->model().shared_from_this();
  GLYD_RETURN_IF_ERROR(model_->CheckUsable());
  GLYD_ASSIGN_OR_RETURN(ReplyGrammar grammar, model_->text().GrammarFor(prompt.chat, options));
  if (model_->text().has_tokenizer() || !options.stops.empty()) {
    GLYD_RETURN_IF_ERROR(StartText(prompt, options, grammar.rules));
  }

  const size_t length = prompt.tokens ? prompt.tokens->size() : sequence->size();
  GLYD_RETURN_IF_ERROR(model_->CheckLength(length));
  facts_.prompt_tokens = static_cast<int>(length);
  facts_.dropped_turns = prompt.chat ? prompt.chat->dropped_turns : 0;
  const int room = model_->context() - facts_.prompt_tokens;
  if (!options.max_tokens || *options.max_tokens > room) at_limit_ = Finish::kContext;

  GLYD_ASSIGN_OR_RETURN(Request request, model_->NewRequest(options));
  if (prompt.chat != nullptr && !options.ignore_end) AddTurnEnds(request);
  GLYD_ASSIGN_OR_RETURN(
      request.masker,
      TokenMasker::For(model_->text(), model_->vocabulary(), std::move(grammar),
                       prompt.chat ? prompt.chat->prefill : "", options, request.end_tokens));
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

absl::Status Reply::StartText(const Prompt& prompt, const CallOptions& options,
                              const SplitRules& rules) {
  const ModelText& text = model_->text();
  const ChatRequest* chat = prompt.chat;
  GLYD_ASSIGN_OR_RETURN(spelling_.tokenizer, text.tokenizer());
  spelling_.skip_special = options.text.skip_special;
  if (chat != nullptr || !options.schema.empty()) spelling_.form = text.style().form;
  const bool continues_text = chat == nullptr || !chat->prefill.empty();
  decoder_.emplace(*spelling_.tokenizer,
                   StreamOptions{.skip_special = false, .continues_text = continues_text});
  stops_.emplace(options.stops);
  if (chat == nullptr || options.raw_text) {
    segmenter_.emplace(SplitRules{});
    return absl::OkStatus();
  }
  segmenter_.emplace(rules);
  for (Segment& segment : segmenter_->Push({.text = chat->prefill, .is_prompt = true}, true)) {
    segment.text.clear();
    if (segment.kind == PieceKind::kToolCall) prefilled_calls_.push_back(std::move(segment));
  }
  // Calls in different turns get different ids.
  uint64_t id_seed = 0;
  for (const int32_t token : chat->prompt) id_seed = Scramble(id_seed + token);
  message_ = MessageBuilder(rules.form, id_seed);
  return absl::OkStatus();
}

void Reply::AddTurnEnds(Request& request) {
  for (const int32_t token : model_->text().style().turn_ends) {
    if (request.Ends(token)) continue;
    request.end_tokens.push_back(token);
    turn_ends_.push_back(token);
  }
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
  End(failure_.code() == errors::kCancelled ? Finish::kCancelled : Finish::kError);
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

  AddUpToStop(std::exchange(prefilled_calls_, {}));
  ReadText(token, finish != Finish::kNone);
  if (finish != Finish::kNone) AddSegment({.text = stops_->Flush()});
  if (segments_.empty()) {
    segments_.push_back({.kind = stops_->stopped() ? PieceKind::kAnswer : segmenter_->kind()});
  }
  return stops_->stopped() ? Finish::kStop : finish;
}

void Reply::ReadText(int32_t token, bool last) {
  const std::string_view bytes = spelling_.tokenizer->TokenBytes(token);
  const bool is_end = job_->request().Ends(token);
  // An end token is left out like a special one, whether or not the tokenizer marks it so.
  const bool shown = is_end ? !spelling_.skip_special : spelling_.Shows(token);
  const bool may_stop = !shown && segmenter_->kind() == PieceKind::kAnswer &&
                        (!is_end || std::count(turn_ends_.begin(), turn_ends_.end(), token) > 0) &&
                        stops_->AnyContains(bytes);

  std::string text = shown && !is_end ? decoder_->Push(token) : "";
  if (last || may_stop) text += decoder_->Flush();
  const size_t marker_bytes =
      shown && !is_end && text.ends_with(bytes) ? spelling_.StretchOf(token).marker_bytes : 0;
  AddUpToStop(segmenter_->Push({text, marker_bytes}, last || may_stop));
  if (shown && is_end) AddUpToStop({{.text = std::string(bytes)}});
  if (may_stop) AddSegment({.text = stops_->Push(bytes, /*hidden=*/true)});
}

void Reply::AddUpToStop(std::vector<Segment> segments) {
  for (Segment& segment : segments) {
    if (stops_->stopped()) return;
    if (segment.kind == PieceKind::kAnswer) {
      segment.text = stops_->Push(segment.text);
    } else {
      AddSegment({.text = stops_->Flush()});
    }
    AddSegment(std::move(segment));
  }
}

void Reply::AddSegment(Segment segment) {
  const bool is_answer = segment.kind == PieceKind::kAnswer;
  if (is_answer && !segments_.empty() && segments_.back().kind == PieceKind::kAnswer) {
    segments_.back().text += segment.text;
  } else if (!is_answer || !segment.text.empty()) {
    segments_.push_back(std::move(segment));
  }
}

void Reply::DeliverSegment() {
  piece_ = {.segment = std::move(segments_.front())};
  segments_.pop_front();
  piece_.call = message_.Add(piece_.segment);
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
  facts_.reused_tokens = job_->reused();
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
