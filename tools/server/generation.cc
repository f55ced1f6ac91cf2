#include "tools/server/generation.h"

#include <algorithm>
#include <utility>

#include "tools/server/api_error.h"

namespace glyd::server {
namespace {

using cli::Check;

// The library lets a tool take any object if it cannot enforce the tool's schema, which "strict"
// rules out. A reply of no tokens compiles a schema, and does not use the device.
void RequireEnforceable(glyd_model* model, const std::string& field, const std::string& schema) {
  try {
    const cli::Options options = cli::MakeOptions({{"schema", schema}, {"max_tokens", 0}});
    const Choice empty(model, cli::Tokens{0}, options, /*log_probabilities=*/false);
  } catch (const cli::Failure& failure) {
    if (failure.code() != GLYD_ERROR_ARGUMENT && failure.code() != GLYD_ERROR_UNSUPPORTED &&
        failure.code() != GLYD_ERROR_LIMIT) {
      throw;
    }
    throw BadField(field, std::string("cannot be \"strict\": ") + failure.what());
  }
}

}  // namespace

Generation::Generation(glyd_model* model, const Order& order, const cli::Settings& settings,
                       Quota::Share places)
    : places_(std::move(places)), presentation_(order.presentation), choices_per_prompt_(order.n) {
  const cli::Options options = cli::MakeOptions(cli::With(order.settings, settings));
  for (const auto& [token, bias] : order.biases) {
    Check(glyd_options_set_bias(options.get(), token, bias));
  }
  const auto wake = [](void* generation) { static_cast<Generation*>(generation)->Wake(); };
  Check(glyd_options_on_wake(options.get(), wake, this));
  for (const Order::Prompt& prompt : order.prompts) {
    for (uint64_t i = 0; i < choices_per_prompt_; ++i) {
      if (order.seed) {
        Check(glyd_options_set_int(options.get(), "seed", static_cast<int64_t>(*order.seed + i)));
      }
      choices_.emplace_back(model, prompt, options, presentation_.log_probabilities);
    }
  }
  // By now the library has refused a list of too many tools.
  for (const auto& [field, schema] : order.strict_schemas) RequireEnforceable(model, field, schema);
}

bool Generation::Run(absl::FunctionRef<void(size_t, Delta)> take, absl::FunctionRef<bool()> go_on) {
  // So that a reader who has fallen behind still gets the events in parts of a modest size.
  constexpr int kMostDeltasInARound = 64;
  while (true) {
    bool caught_up = true;
    for (size_t i = 0; i < choices_.size(); ++i) {
      int count = 0;
      for (; count < kMostDeltasInARound; ++count) {
        std::optional<Delta> delta = choices_[i].Next();
        if (!delta) break;
        take(i, *std::move(delta));
      }
      caught_up = caught_up && count < kMostDeltasInARound;
    }
    if (std::ranges::all_of(choices_, &Choice::finished)) return true;
    if (!go_on()) return false;
    if (caught_up) AwaitNews();
  }
}

void Generation::Wake() {
  {
    const std::lock_guard lock(mutex_);
    has_news_ = true;
  }
  woken_.notify_one();
}

void Generation::AwaitNews() {
  std::unique_lock lock(mutex_);
  woken_.wait_for(lock, std::chrono::milliseconds(100), [this] { return has_news_; });
  has_news_ = false;
}

Usage Generation::usage() const {
  Usage total;
  for (size_t first = 0; first < choices_.size(); first += choices_per_prompt_) {
    const Usage of_prompt = choices_[first].usage();
    // The replies to one prompt also reuse each other's work, which is not what "cached" means.
    int64_t cached = of_prompt.cached_tokens;
    for (size_t i = first; i < first + choices_per_prompt_; ++i) {
      const Usage own = choices_[i].usage();
      cached = std::min(cached, own.cached_tokens);
      total.completion_tokens += own.completion_tokens;
      total.reasoning_tokens += own.reasoning_tokens;
    }
    total.prompt_tokens += of_prompt.prompt_tokens;
    total.cached_tokens += cached;
    total.dropped_turns += of_prompt.dropped_turns;
  }
  return total;
}

}  // namespace glyd::server
