// All the replies that one request asks for, running together.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tools/server/choice.h"
#include "tools/server/order.h"
#include "tools/server/quota.h"

namespace glyd::server {

// The library's failures are thrown as cli::Failure.
class Generation {
 public:
  // Starts the replies, which hold `places` in the server's queue. `settings` are the server's own,
  // and no request overrides them.
  Generation(glyd_model* model, const Order& order, const cli::Settings& settings,
             Quota::Share places);

  // Hands over each choice's deltas as they come, and says whether all choices finished. It calls
  // `go_on` whenever it has caught up, and at least ten times a second.
  bool Run(absl::FunctionRef<void(size_t choice, Delta)> take, absl::FunctionRef<bool()> go_on);

  const Presentation& presentation() const { return presentation_; }
  const std::vector<Choice>& choices() const { return choices_; }

  // A prompt counts once, however many replies it has.
  Usage usage() const;

 private:
  void Wake();
  void AwaitNews();

  const Quota::Share places_;
  const Presentation presentation_;
  const size_t choices_per_prompt_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool has_news_ = false;
  std::vector<Choice> choices_;  // last, since they call Wake until they are destroyed
};

}  // namespace glyd::server
