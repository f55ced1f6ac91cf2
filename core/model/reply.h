// A stream's reader side: it turns the engine's tokens into pieces of text, on the reader's thread.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/model/sequence.h"
#include "core/text/replies/message.h"
#include "core/text/spelling.h"
#include "core/text/tokenizer/decoder.h"
#include "core/text/tokenizer/stop_strings.h"

namespace glyd {

enum class Finish { kNone, kEnd, kStop, kMaxTokens, kContext, kCancelled, kError };

struct Piece {
  RankedToken chosen{-1, 0};  // of a token's several pieces, the last has the token
  Segment segment;
  CallIdentity call;
  int alternatives = 0;
  std::array<int32_t, kMaxAlternatives> alternative_tokens{};
  std::array<float, kMaxAlternatives> alternative_log_probabilities{};
};

struct ReplyFacts {
  int prompt_tokens = 0;
  int reused_tokens = 0;
  int dropped_turns = 0;
  int reply_tokens = 0;
  int64_t seed = 0;
  double first_token_seconds = 0;
  double decode_seconds = 0;
};

// One thread at a time uses it, except that any may ask for finish().
class Reply {
 public:
  struct Prompt {
    std::optional<absl::Span<const int32_t>> tokens;  // none for what the sequence holds
    const ChatRequest* chat = nullptr;  // if set, the reply is a text of its own, and has parts
  };

  ~Reply();

  // Called once, first. The lease ends when the reply finishes.
  absl::Status Start(Sequence::Lease sequence, const Prompt& prompt, const CallOptions& options);

  // Null if `deadline` passes first, or if the reply is over.
  absl::StatusOr<const Piece*> Next(std::optional<Clock::time_point> deadline);

  Finish finish() const { return finish_; }
  const ReplyFacts& facts() const { return facts_; }
  std::string Message() const { return message_.ToJson(); }

 private:
  absl::Status StartText(const Prompt& prompt, const CallOptions& options, const SplitRules& rules);
  void AddTurnEnds(Request& request);
  // Fills `segments_`, and gives the reason to finish after them, if there is one.
  Finish Read(const Draw& draw);
  void ReadText(int32_t token, bool last);
  // Stop strings are looked for in each unbroken stretch of the answer.
  void AddUpToStop(std::vector<Segment> segments);
  void AddSegment(Segment segment);
  void DeliverSegment();
  void End(Finish finish);

  std::shared_ptr<Model> model_;
  Sequence::Lease sequence_;
  std::shared_ptr<Job> job_;
  Finish at_limit_ = Finish::kMaxTokens;

  std::optional<StreamDecoder> decoder_;
  std::optional<StopStrings> stops_;
  std::optional<Segmenter> segmenter_;
  Spelling spelling_;
  MessageBuilder message_;
  std::vector<int32_t> turn_ends_;        // the end tokens that only the template names
  std::vector<Segment> prefilled_calls_;  // what the prompt has of them

  // The last token that was read, and what has yet to be delivered of it.
  Draw draw_{};
  std::deque<Segment> segments_;
  Finish after_segments_ = Finish::kNone;

  Piece piece_;
  std::atomic<Finish> finish_ = Finish::kNone;
  absl::Status failure_;
  Clock::time_point start_;
  ReplyFacts facts_;
};

}  // namespace glyd
