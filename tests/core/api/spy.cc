#include "tests/core/api/spy.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace glyd {

class Spy::Wrapper : public Executor {
 public:
  Wrapper(Spy& spy, std::unique_ptr<Executor> real) : spy_(spy), real_(std::move(real)) {
    Note([&] { spy_.executor_lives_ = true; });
  }
  ~Wrapper() override {
    real_.reset();
    Note([&] {
      spy_.executor_lives_ = false;
      spy_.pages_ = spy_.pending_ = 0;
    });
  }

  const CacheLayout& cache() const override { return real_->cache(); }
  absl::StatusOr<PageId> AllocatePage(PageKind kind) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"AllocatePage"}));
    const std::lock_guard lock(spy_.mutex_);
    if (spy_.page_limit_ && spy_.pages_ >= *spy_.page_limit_) {
      return errors::OutOfMemory("out of device memory");
    }
    absl::StatusOr<PageId> page = real_->AllocatePage(kind);
    spy_.pages_ += page.ok();
    return page;
  }
  void FreePage(PageId page) override {
    real_->FreePage(page);
    Note([&] { --spy_.pages_; });
  }
  absl::Status CopyPage(PageId from, PageId to) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"CopyPage"}));
    return real_->CopyPage(from, to);
  }
  absl::Status ReadPage(PageId page, absl::Span<std::byte> bytes) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"ReadPage"}));
    return real_->ReadPage(page, bytes);
  }
  absl::Status WritePage(PageId page, absl::Span<const std::byte> bytes) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"WritePage"}));
    return real_->WritePage(page, bytes);
  }
  absl::Status SetPages(int slot, PageKind kind, int first,
                        absl::Span<const PageId> pages) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"SetPages"}));
    return real_->SetPages(slot, kind, first, pages);
  }
  absl::Status SetSampling(int slot, const Sampling& sampling, absl::Span<const TokenBias> bias,
                           absl::Span<const int32_t> history) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"SetSampling"}));
    return real_->SetSampling(slot, sampling, bias, history);
  }
  absl::Status SetMask(int slot, absl::Span<const uint32_t> mask) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"SetMask"}));
    return real_->SetMask(slot, mask);
  }
  absl::Status Prefill(const PromptPass& pass) override {
    Call call{.name = "Prefill",
              .position = pass.chunks[0].position,
              .chunks = static_cast<int>(pass.chunks.size())};
    for (const PromptChunk& chunk : pass.chunks) call.size += static_cast<int>(chunk.tokens.size());
    GLYD_RETURN_IF_ERROR(spy_.Enter(call, pass.cancelled));
    GLYD_RETURN_IF_ERROR(real_->Prefill(pass));
    Note([&] { spy_.pending_ += std::ranges::any_of(pass.chunks, &PromptChunk::sample); });
    return absl::OkStatus();
  }
  absl::Status Decode(absl::Span<const Row> rows) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"Decode", rows[0].position, static_cast<int>(rows.size())}));
    GLYD_RETURN_IF_ERROR(real_->Decode(rows));
    Note([&] { ++spy_.pending_; });
    return absl::OkStatus();
  }
  absl::Status ComputeLogits(absl::Span<const Row> rows) override {
    GLYD_RETURN_IF_ERROR(
        spy_.Enter({"ComputeLogits", rows[0].position, static_cast<int>(rows.size())}));
    Note([&] { spy_.halfway_ = true; });
    return real_->ComputeLogits(rows);
  }
  absl::Status SampleLogits(absl::Span<const Row> rows) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"SampleLogits"}));
    GLYD_RETURN_IF_ERROR(real_->SampleLogits(rows));
    Note([&] {
      ++spy_.pending_;
      spy_.halfway_ = false;
    });
    return absl::OkStatus();
  }
  absl::Status Collect(std::vector<Sampled>& results) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"Collect"}));
    GLYD_RETURN_IF_ERROR(real_->Collect(results));
    Note([&] {
      --spy_.pending_;
      if (spy_.script_.empty() || spy_.unscripted_-- > 0) return;
      results[0].chosen.token = spy_.script_.front();
      spy_.script_.pop_front();
    });
    return absl::OkStatus();
  }
  absl::Status ReadLogits(int row, absl::Span<float> logits) override {
    GLYD_RETURN_IF_ERROR(spy_.Enter({"ReadLogits"}));
    GLYD_RETURN_IF_ERROR(real_->ReadLogits(row, logits));
    Note([&] {
      if (spy_.change_logits_) spy_.change_logits_(logits);
    });
    return absl::OkStatus();
  }
  ExecutorFacts facts() const override {
    ExecutorFacts facts = real_->facts();
    facts.shares_passes &= spy_.shares_passes_;
    facts.pass_tokens = std::min<int>(facts.pass_tokens, spy_.pass_tokens_);
    return facts;
  }
  absl::StatusOr<std::string> DrawStep() override { return real_->DrawStep(); }

 private:
  template <class Change>
  void Note(Change change) {
    const std::lock_guard lock(spy_.mutex_);
    change();
  }

  Spy& spy_;
  std::unique_ptr<Executor> real_;
};

std::unique_ptr<Executor> Spy::Wrap(std::unique_ptr<Executor> executor) {
  return std::make_unique<Wrapper>(*this, std::move(executor));
}

absl::Status Spy::Enter(Call call, const std::function<bool()>& cancelled) {
  std::unique_lock lock(mutex_);
  call.pending = pending_;
  if (calls_) calls_->push_back(call);
  if (call.name == hold_ && skipped_-- == 0) {
    held_ = true;
    changed_.notify_all();
    while (held_ && !(cancelled && cancelled())) {
      changed_.wait_for(lock, std::chrono::milliseconds(cancelled ? 1 : 1000));
    }
    held_ = false;
  }
  return fault_ ? fault_(call.name) : absl::OkStatus();
}

void Spy::Record() {
  const std::lock_guard lock(mutex_);
  calls_.emplace();
}

std::vector<Spy::Call> Spy::TakeCalls() {
  const std::lock_guard lock(mutex_);
  return std::exchange(calls_, std::nullopt).value();
}

void Spy::SetFault(Fault fault) {
  const std::lock_guard lock(mutex_);
  fault_ = std::move(fault);
}

void Spy::LimitPages(int pages) {
  const std::lock_guard lock(mutex_);
  page_limit_ = pages;
}

void Spy::Script(const std::vector<int32_t>& tokens) {
  const std::lock_guard lock(mutex_);
  script_.assign(tokens.begin(), tokens.end());
  unscripted_ = pending_ + halfway_;
}

void Spy::ChangeLogits(std::function<void(absl::Span<float>)> change) {
  const std::lock_guard lock(mutex_);
  change_logits_ = std::move(change);
}

void Spy::Hold(std::string name, int skipped) {
  const std::lock_guard lock(mutex_);
  hold_ = std::move(name);
  skipped_ = skipped;
}

void Spy::WaitUntilHeld() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return held_; });
}

void Spy::Release() { HoldNext(""); }

void Spy::HoldNext(std::string name) {
  const std::lock_guard lock(mutex_);
  hold_ = std::move(name);
  skipped_ = 0;
  held_ = false;
  changed_.notify_all();
}

int Spy::pages() const {
  const std::lock_guard lock(mutex_);
  return pages_;
}

bool Spy::executor_lives() const {
  const std::lock_guard lock(mutex_);
  return executor_lives_;
}

}  // namespace glyd
