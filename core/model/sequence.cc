#include "core/model/sequence.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace glyd {
namespace {

constexpr int kMaskWordBits = 32;

absl::StatusOr<std::vector<uint32_t>> CheckedMask(absl::Span<const uint32_t> mask, int vocabulary,
                                                  absl::Span<const TokenBias> biases) {
  const size_t words = CeilDiv(vocabulary, kMaskWordBits);
  if (mask.size() != words) {
    return errors::BadArgument("a mask for ", vocabulary, " tokens has ", words, " words, not ",
                               mask.size());
  }
  std::vector<uint32_t> checked(mask.begin(), mask.end());
  checked.back() &= ~uint32_t{0} >> (words * kMaskWordBits - vocabulary);
  for (const auto& [token, bias] : biases) {
    if (std::isinf(bias)) checked[token / kMaskWordBits] &= ~(uint32_t{1} << token % kMaskWordBits);
  }
  if (std::all_of(checked.begin(), checked.end(), [](uint32_t word) { return word == 0; })) {
    return errors::BadArgument("the mask allows no token that the biases allow");
  }
  return checked;
}

}  // namespace

absl::StatusOr<Sequence::Lease> Sequence::Borrow(const std::shared_ptr<Sequence>& sequence) {
  if (!sequence->busy_.exchange(true)) return Lease(sequence.get(), {sequence});
  return errors::Busy("the sequence is in use, by another call or an unfinished stream");
}

absl::StatusOr<std::shared_ptr<Sequence>> Sequence::New(std::shared_ptr<Model> model) {
  GLYD_RETURN_IF_ERROR(model->CheckUsable());
  return std::make_shared<Sequence>(std::move(model));
}

Sequence::Sequence(std::shared_ptr<Model> model)
    : model_(std::move(model)), cache_(model_->engine().NewCache()), free_cache_(TruncateTask(0)) {}

// An engine that has closed has freed every cache already.
Sequence::~Sequence() { model_->engine().Post(free_cache_).IgnoreError(); }

std::list<Engine::Task> Sequence::TruncateTask(int positions) const {
  return {{.run = [cache = cache_, positions](Scheduler& scheduler) {
    scheduler.Truncate(cache, positions);
    return absl::OkStatus();
  }}};
}

absl::StatusOr<Sequence::Contents> Sequence::Replaced(absl::Span<const int32_t> tokens) const {
  GLYD_RETURN_IF_ERROR(model_->CheckLength(tokens.size()));
  GLYD_RETURN_IF_ERROR(model_->CheckTokens(tokens));
  const auto old = contents_.tokens.begin();
  const auto differs = std::mismatch(old, old + contents_.cached, tokens.begin(), tokens.end());
  return Contents{.tokens = {tokens.begin(), tokens.end()},
                  .cached = static_cast<int>(differs.first - old),
                  .reply_start = static_cast<int>(tokens.size())};
}

absl::Status Sequence::Set(absl::Span<const int32_t> tokens) {
  GLYD_ASSIGN_OR_RETURN(contents_, Replaced(tokens));
  return absl::OkStatus();
}

absl::Status Sequence::Append(absl::Span<const int32_t> tokens) {
  // The first check keeps the sum in the second from wrapping.
  if (tokens.size() > kMaxContext) return model_->CheckLength(tokens.size());
  GLYD_RETURN_IF_ERROR(model_->CheckLength(contents_.tokens.size() + tokens.size()));
  GLYD_RETURN_IF_ERROR(model_->CheckTokens(tokens));
  contents_.tokens.insert(contents_.tokens.end(), tokens.begin(), tokens.end());
  contents_.reply_start = size();
  return absl::OkStatus();
}

absl::Status Sequence::Rewind(size_t count) {
  if (count > contents_.tokens.size()) {
    return errors::BadArgument("cannot keep ", count, " tokens of a sequence that has ", size());
  }
  const int kept = static_cast<int>(count);
  std::list<Engine::Task> task = TruncateTask(std::min(contents_.cached, kept));
  model_->engine().Post(task).IgnoreError();
  contents_.tokens.resize(count);
  contents_.cached = std::min(contents_.cached, kept);
  contents_.reply_start = std::min(contents_.reply_start, kept);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Sequence>> Sequence::Fork() {
  GLYD_ASSIGN_OR_RETURN(std::shared_ptr<Sequence> fork, New(model_));
  fork->contents_ = contents_;
  GLYD_RETURN_IF_ERROR(model_->engine().Call([&](Scheduler& scheduler) {
    scheduler.Fork(cache_, contents_.cached, fork->cache_);
    return absl::OkStatus();
  }));
  return fork;
}

absl::StatusOr<std::shared_ptr<Job>> Sequence::Start(
    Request request, const CallOptions& options, std::optional<absl::Span<const int32_t>> prompt) {
  GLYD_ASSIGN_OR_RETURN(Contents next, prompt ? Replaced(*prompt) : contents_);
  if (next.tokens.empty()) return errors::BadArgument("the prompt has no tokens");
  // The last token is read again even if it is cached: the cache does not hold its logits.
  next.cached = options.reuse ? std::min(next.cached, static_cast<int>(next.tokens.size()) - 1) : 0;

  request.cache = cache_;
  request.tokens = next.tokens;
  request.cached = next.cached;
  request.sampling.reply_start = next.reply_start;
  request.cancellation = options.cancellation;
  const std::shared_ptr<Job> job(new Job(std::move(request)), DeleteUnlessInherited());
  GLYD_RETURN_IF_ERROR(model_->engine().Submit(job));
  contents_ = std::move(next);
  // A cancellation that came before the job had nobody to tell.
  if (job->stopped()) job->Announce();
  return job;
}

void Sequence::Accept(int32_t token) {
  contents_.tokens.push_back(token);
  contents_.cached = size() - 1;
}

absl::StatusOr<int32_t> Sequence::DrawOne(Request request, const CallOptions& options) {
  GLYD_ASSIGN_OR_RETURN(const auto job, Start(std::move(request), options, std::nullopt));
  const absl::Cleanup abandon = [&job] { job->Abandon(); };
  GLYD_ASSIGN_OR_RETURN(const std::optional<Draw> draw, job->Next(std::nullopt));
  contents_.cached = size();
  return draw->sampled.chosen.token;
}

absl::Status Sequence::Compute(const CallOptions& options) {
  GLYD_RETURN_IF_ERROR(CountCached());
  if (size() == 0 || (contents_.cached == size() && options.reuse)) return model_->CheckUsable();
  return DrawOne({.wants_tokens = false}, options).status();
}

absl::Status Sequence::Logits(const CallOptions& options, absl::Span<float> prompt_logits,
                              absl::Span<float> next_logits) {
  return DrawOne(
             {.wants_tokens = false, .prompt_logits = prompt_logits, .next_logits = next_logits},
             options)
      .status();
}

absl::StatusOr<int32_t> Sequence::Sample(const CallOptions& options,
                                         absl::Span<const uint32_t> mask) {
  GLYD_RETURN_IF_ERROR(model_->CheckLength(contents_.tokens.size() + 1));
  GLYD_ASSIGN_OR_RETURN(Request request, model_->NewRequest(options));
  if (!mask.empty()) {
    GLYD_ASSIGN_OR_RETURN(request.mask, CheckedMask(mask, model_->vocabulary(), request.bias));
  }
  GLYD_ASSIGN_OR_RETURN(const int32_t token, DrawOne(std::move(request), options));
  Accept(token);
  return token;
}

absl::Status Sequence::CountCached() {
  if (contents_.cached == 0) return absl::OkStatus();
  return model_->engine().Call([&](Scheduler& scheduler) {
    contents_.cached = scheduler.Truncate(cache_, contents_.cached);
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> Sequence::ReadPage(size_t index, absl::Span<Bf16> values) {
  return model_->engine().Ask<bool>(
      [&](Scheduler& scheduler) { return scheduler.ReadPage(cache_, index, values); });
}

void Sequence::Restore(std::vector<int32_t> tokens, int reply_start) {
  contents_ = {.tokens = std::move(tokens), .reply_start = reply_start};
}

absl::StatusOr<bool> Sequence::RestorePage(absl::Span<const Bf16> values, int positions) {
  GLYD_ASSIGN_OR_RETURN(const bool kept, model_->engine().Ask<bool>([&](Scheduler& scheduler) {
    return scheduler.Adopt(values, positions, cache_);
  }));
  if (kept) contents_.cached += positions;
  return kept;
}

}  // namespace glyd
