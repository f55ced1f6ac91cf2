// What the server has done, in Prometheus's text format. Any thread may call.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "tools/client/handles.h"
#include "tools/server/generation.h"

namespace glyd::server {

class Metrics {
 public:
  void CountResponse(int status);

  // Once its replies are over, or its client has left.
  void CountGeneration(const Generation& generation);

  void CountEmbeddings(int64_t texts, int64_t tokens);

  // With the gauges, which are of this moment.
  std::string Write(int64_t connections, int64_t replies, const cli::Facts& model) const;

 private:
  static constexpr std::array kFirstTokenBounds = {0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                                   1.0,  2.5,   5.0,  10.0, 30.0, 60.0};

  mutable std::mutex mutex_;
  std::map<int, int64_t> responses_;
  Usage usage_;
  int64_t finished_ = 0;
  int64_t unfinished_ = 0;
  int64_t embedded_texts_ = 0;
  std::array<int64_t, kFirstTokenBounds.size()> first_tokens_within_ = {};
  int64_t first_tokens_ = 0;
  double first_token_seconds_ = 0;
};

}  // namespace glyd::server
