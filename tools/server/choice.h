// One of a request's replies, read as deltas.
#pragma once

#include <optional>
#include <string>

#include "tools/client/handles.h"
#include "tools/server/delta.h"
#include "tools/server/order.h"

namespace glyd::server {

// The library's failures are thrown as cli::Failure.
class Choice {
 public:
  // Starts the reply. Destroying this stops it.
  Choice(glyd_model* model, const Order::Prompt& prompt, const cli::Options& options,
         bool log_probabilities);

  // Never waits. The finish reason comes last, in a delta of its own.
  std::optional<Delta> Next();

  bool finished() const { return finished_; }

  // These cover what has been read.
  Usage usage() const;
  double first_token_seconds() const;

 private:
  Delta Read(const glyd_piece* piece);
  void ReadCall(const glyd_piece* piece, const std::string& text, Delta& delta);
  void ReadToken(const glyd_piece* piece, const std::string& text, Delta& delta);
  Delta Finish();
  std::string BytesOf(int32_t token) const;

  glyd_model* model_;
  cli::Stream stream_;
  bool log_probabilities_;
  bool finished_ = false;
  int calls_ = 0;
  std::string unnamed_call_;  // the text of a call whose name has not come yet
  int64_t characters_ = 0;
  int64_t reasoning_tokens_ = 0;
};

}  // namespace glyd::server
