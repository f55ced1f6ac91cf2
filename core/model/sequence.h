// A list of tokens, and how much of its cache the engine holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "core/model/model.h"

namespace glyd {

// One user at a time calls its functions, other than Fork: the holder of its lease, where it is
// shared. A failed call leaves the tokens as they were.
class Sequence {
 public:
  struct Contents {
    std::vector<int32_t> tokens;
    // The cache is valid for this many tokens. It counts a prompt's last chunk and a reply's tokens
    // only once the caller has seen them end, so the bits that follow do not depend on how far the
    // engine had run ahead. It is an upper bound: the engine goes on from
    // its resume point.
    int cached = 0;
    int reply_start = 0;  // the tokens from here on were generated
  };

  struct EndLease {
    std::shared_ptr<Sequence> sequence;
    void operator()(Sequence* leased) const { leased->users_ = 0; }
  };
  using Lease = std::unique_ptr<Sequence, EndLease>;

  // kBusy while there is another lease, or a Fork.
  static absl::StatusOr<Lease> Borrow(const std::shared_ptr<Sequence>& sequence);

  static absl::StatusOr<std::shared_ptr<Sequence>> New(std::shared_ptr<Model> model);
  explicit Sequence(std::shared_ptr<Model> model);
  ~Sequence();

  Model& model() const { return *model_; }
  const Contents& contents() const { return contents_; }
  int size() const { return static_cast<int>(contents_.tokens.size()); }

  absl::Status Set(absl::Span<const int32_t> tokens);
  absl::Status Append(absl::Span<const int32_t> tokens);
  absl::Status Rewind(size_t count);
  // Any number of threads may call it at once. kBusy while there is a lease.
  absl::StatusOr<std::shared_ptr<Sequence>> Fork();

  // These wait for the engine. Logits fills whichever of its spans is not empty, as in a Request.
  absl::Status Compute(const CallOptions& options);
  absl::Status Logits(const CallOptions& options, absl::Span<float> prompt_logits,
                      absl::Span<float> next_logits);
  absl::StatusOr<int32_t> Sample(const CallOptions& options, absl::Span<const uint32_t> mask);

  // Hands `request` to the engine, for `prompt` or else for the tokens that are here. Each token
  // that the job draws is then either accepted, in order, or dropped along with the job.
  absl::StatusOr<std::shared_ptr<Job>> Start(Request request, const CallOptions& options,
                                             std::optional<absl::Span<const int32_t>> prompt);
  void Accept(int32_t token);

  // Lowers `cached` to the cache's resume point.
  absl::Status CountCached();

  // What a file should hold of the cache for the first so many `tokens`.
  absl::StatusOr<CacheExtent> ExtentToSave(int tokens);
  // A page of that, in the executor's own arrangement. False is for one that has been dropped.
  absl::StatusOr<bool> ReadPage(PageKind kind, size_t index, absl::Span<std::byte> bytes);

  // These fill a new sequence: the tokens, and then pages in order until there is no room for one.
  // A trailing page follows the lasting page of the same positions.
  void Restore(std::vector<int32_t> tokens, int reply_start);
  absl::StatusOr<bool> RestorePage(PageKind kind, absl::Span<const std::byte> bytes, int positions);

 private:
  absl::StatusOr<Contents> Replaced(absl::Span<const int32_t> tokens) const;
  absl::StatusOr<int32_t> DrawOne(Request request, const CallOptions& options);
  std::list<Engine::Task> RewindTask(int positions) const;

  const std::shared_ptr<Model> model_;
  const std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();  // for the engine's thread
  Contents contents_;
  std::atomic<int> users_ = 0;          // the calls of Fork, or kLeased
  std::list<Engine::Task> free_cache_;  // made in advance, so that freeing needs no memory
};

}  // namespace glyd
