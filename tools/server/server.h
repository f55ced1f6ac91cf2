// OpenAI's API for one model: which path does what, and for whom.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tools/client/handles.h"
#include "tools/server/access.h"
#include "tools/server/exchange.h"
#include "tools/server/generation.h"
#include "tools/server/metrics.h"
#include "tools/server/os.h"
#include "tools/server/served_model.h"

namespace glyd::server {

struct ServerSettings {
  std::string name;  // the model's, for clients
  Access access;
  cli::Settings reply;
  cli::Settings embedding;  // a request may override them
  int max_replies = 256;
  int max_connections = 512;
};

class Server {
 public:
  // `model` must outlast this.
  Server(glyd_model* model, ServerSettings settings);

  // Serves a listener that is listening. After `stop`, it returns once all replies are sent.
  void Run(Listener listener, const Stop& stop);

 private:
  void Route(Exchange& exchange);
  void DescribeModels(Exchange& exchange) const;
  Quota::Share TakePlaces(int64_t count);
  void Embed(Exchange& exchange);
  std::shared_ptr<Generation> Start(Exchange& exchange, Endpoint endpoint,
                                    const std::string& scope);
  void SendWhole(Exchange& exchange, Generation& generation);
  void SendEvents(const Exchange& exchange, Generation& generation, const Exchange::Send& send);

  // As Generation::Run, but it also counts the replies, however they end.
  bool RunCounted(Generation& generation, absl::FunctionRef<void(size_t, Delta)> take,
                  absl::FunctionRef<bool()> go_on);

  const ServerSettings settings_;
  ServedModel model_;
  Quota connections_;
  Quota replies_;
  Quota embedding_values_;
  Metrics metrics_;
};

}  // namespace glyd::server
