#include "core/model/sequence.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace glyd {
namespace {

constexpr int kLeased = -1;

absl::Status InUse() {
  return errors::Busy("the sequence is in use, by another call or an unfinished stream");
}

}  // namespace

absl::StatusOr<Sequence::Lease> Sequence::Borrow(const std::shared_ptr<Sequence>& sequence) {
  int users = 0;
  if (!sequence->users_.compare_exchange_strong(users, kLeased)) return InUse();
  return Lease(sequence.get(), {sequence});
}

absl::StatusOr<std::shared_ptr<Sequence>> Sequence::New(std::shared_ptr<Model> model) {
  GLYD_RETURN_IF_ERROR(model->CheckGenerates());
  return std::make_shared<Sequence>(std::move(model));
}

Sequence::Sequence(std::shared_ptr<Model> model)
    : model_(std::move(model)), free_cache_(RewindTask(0)) {}

// An engine that has closed has freed every cache already.
Sequence::~Sequence() { model_->engine().Post(free_cache_).IgnoreError(); }

std::list<Engine::Task> Sequence::RewindTask(int positions) const {
  return {{.run = [cache = cache_, positions](Scheduler& scheduler) {
    scheduler.Rewind(*cache, positions);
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
  std::list<Engine::Task> task = RewindTask(std::min(contents_.cached, kept));
  model_->engine().Post(task).IgnoreError();
  contents_.tokens.resize(count);
  contents_.cached = std::min(contents_.cached, kept);
  contents_.reply_start = std::min(contents_.reply_start, kept);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Sequence>> Sequence::Fork() {
  int users = users_;
  do {
    if (users == kLeased) return InUse();
  } while (!users_.compare_exchange_weak(users, users + 1));
  const absl::Cleanup leave = [this] { --users_; };
  GLYD_ASSIGN_OR_RETURN(std::shared_ptr<Sequence> fork, New(model_));
  fork->contents_ = contents_;
  GLYD_RETURN_IF_ERROR(model_->engine().Call([&](Scheduler& scheduler) {
    scheduler.Rewind(*cache_, contents_.cached);
    scheduler.pages().Share(*cache_, *fork->cache_);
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
  if (options.reuse && model_->info().plan.shares_pages) request.scope = options.cache_scope;
  request.sampling.reply_start = next.reply_start;
  request.cancellation = options.cancellation;
  const std::shared_ptr<Job> job(new Job(std::move(request)), DeleteUnlessInherited());
  GLYD_RETURN_IF_ERROR(model_->engine().Submit(job));
  contents_ = std::move(next);
  // If the job is stopped, the next one goes on after its last whole chunk.
  const int chunk = model_->info().plan.chunk;
  contents_.cached += (size() - 1 - contents_.cached) / chunk * chunk;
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
    request.mask = PermittedBy(options, model_->vocabulary());
    if (mask.size() != request.mask.size()) {
      return errors::BadArgument("a mask for ", model_->vocabulary(), " tokens has ",
                                 request.mask.size(), " words, not ", mask.size());
    }
    if (!Intersect(request.mask, mask)) {
      return errors::BadArgument("the mask allows no token that the biases allow");
    }
  }
  GLYD_ASSIGN_OR_RETURN(const int32_t token, DrawOne(std::move(request), options));
  Accept(token);
  return token;
}

absl::Status Sequence::CountCached() {
  if (contents_.cached == 0) return absl::OkStatus();
  return model_->engine().Call([&](Scheduler& scheduler) {
    contents_.cached = scheduler.Rewind(*cache_, contents_.cached);
    return absl::OkStatus();
  });
}

absl::StatusOr<CacheExtent> Sequence::ExtentToSave(int tokens) {
  GLYD_RETURN_IF_ERROR(CountCached());
  if (contents_.cached == 0) return CacheExtent();
  return model_->engine().Ask<CacheExtent>([&](Scheduler& scheduler) {
    return scheduler.pages().ExtentOf(*cache_, std::min(contents_.cached, tokens));
  });
}

absl::StatusOr<bool> Sequence::ReadPage(PageKind kind, size_t index, absl::Span<std::byte> bytes) {
  return model_->engine().Ask<bool>(
      [&](Scheduler& scheduler) { return scheduler.pages().Read(*cache_, kind, index, bytes); });
}

void Sequence::Restore(std::vector<int32_t> tokens, int reply_start) {
  contents_ = {.tokens = std::move(tokens), .reply_start = reply_start};
}

absl::StatusOr<bool> Sequence::RestorePage(PageKind kind, absl::Span<const std::byte> bytes,
                                           int positions) {
  GLYD_ASSIGN_OR_RETURN(const bool kept, model_->engine().Ask<bool>([&](Scheduler& scheduler) {
    cache_->marks.NotePrompt(contents_.reply_start);
    return scheduler.pages().Adopt(kind, bytes, positions, *cache_);
  }));
  if (kept && kind == PageKind::kLasting) contents_.cached += positions;
  return kept;
}

}  // namespace glyd
