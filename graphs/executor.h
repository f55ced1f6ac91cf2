// What the engine asks of a device: hold a model's weights and cache pages, and run its step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "graphs/cache_layout.h"
#include "graphs/model_spec.h"
#include "kernels/base/batch.h"
#include "kernels/base/sampling.h"
#include "kernels/base/status.h"
#include "kernels/layouts/layout.h"

namespace glyd {

enum class Matmul { kGlyd, kCublasLt };

inline const char* MatmulName(Matmul matmul) {
  return matmul == Matmul::kGlyd ? "glyd" : "cublaslt";
}

struct ExecutorOptions {
  Layout layout = Layout::kTwelveBit;
  bool host_embedding = false;  // on a GPU, an untied table stays in host memory
  Matmul matmul = Matmul::kGlyd;
  bool graph = true;
  // Layers with a window shorter than the context keep their keys in trailing pages.
  bool trailing_pages = false;
  int context = 0;  // the most positions that a slot holds; at least 1
  int threads = 0;  // for the CPU's work; 0 for every usable processor
  int device = 0;   // the CUDA device's index

  // Matrices that go through cuBLASLt whatever `matmul` says, by name ("layers.3.down") or by the
  // last part of it ("down"). An entry that names none is an error.
  std::vector<std::string> fallback;
  // Choose kernels as for this compute capability (80 for 8.0) where the device's is higher.
  int max_capability = 0;
  // The most that the executor may allocate on its device, cache pages included; 0 for no limit.
  int64_t memory_budget = 0;
  // If set, a GPU's experts stay in host memory, and the device caches them in this many bytes.
  // The cache is never smaller than one layer's experts, nor larger than all of them.
  std::optional<int64_t> expert_cache_bytes;
  // The experts of so many layers, from the first that has any, stay on the device all the same.
  int resident_expert_layers = 0;
  // This many of the layers' other matrices, from the last one back, stay in host memory too.
  int offloaded_matrices = 0;
  // The most host memory for cache pages that have left the device. PlanLoad() chooses if unset.
  std::optional<int64_t> parking_bytes;
  // Called on the loading thread with the bytes read and their total. A failure ends the load.
  std::function<absl::Status(int64_t done, int64_t total)> progress;

  bool asks_for_cublaslt() const { return matmul == Matmul::kCublasLt || !fallback.empty(); }
};

struct ExecutorFacts {
  std::string device_name;
  bool shares_passes = false;
  int pass_tokens = kMaxChunk;  // the most in a pass; never too few for a chunk or a step's rows
  int64_t weight_bytes = 0;
  int64_t host_weight_bytes = 0;
  int64_t page_bytes = 0;
  int64_t used_bytes = 0;  // all that is allocated on the device now, and the most it has been
  int64_t peak_bytes = 0;
  int64_t patches = 0;     // weights that the layout's code cannot name
  int plain_matrices = 0;  // stored as bf16 because packing would not shrink them
  int fallbacks = 0;       // products of a decode step that go through cuBLASLt
  int graphs = 0;          // built so far, each for a range of batch sizes and contexts
  int graph_nodes = 0;     // in the last one replayed
  int64_t graph_launches = 0;
  int64_t kernel_launches = 0;  // outside graphs
  int64_t allocations = 0;
  int64_t device_nanoseconds = 0;  // spent in the decode steps collected so far
  int64_t expert_cache_bytes = 0;
  int64_t expert_reads = 0;       // by decode steps, in each of which an expert counts once
  int64_t expert_misses = 0;      // those of them that were not on the device
  int64_t fetched_bytes = 0;      // of packed weights, from host memory, by steps and prompts
  int64_t fetch_nanoseconds = 0;  // that decode steps have spent on fetching
  std::string no_graph_reason;    // why steps run launch by launch, if that was not asked for
};

// What an executor allocates on its device, as a dry run of its own code finds.
struct MemoryNeeds {
  int64_t weight_bytes = 0;   // for trained weights
  int64_t working_bytes = 0;  // beside the weights and the cache, with one sequence
  int64_t loading_bytes = 0;  // until the weights are there
  int64_t page_bytes = 0;
  TrailingPages trailing;
  int64_t host_bytes = 0;  // beside a GPU: pinned, at its peak
};

// What the layers remember of kPagePositions positions. Pages of both kinds share these numbers.
using PageId = int32_t;
inline constexpr PageId kNoPage = -1;

// Consecutive tokens of one slot. For a model that is not causal, they are the whole text.
struct PromptChunk {
  int slot;
  int position;
  absl::Span<const int32_t> tokens;  // 1 to kMaxChunk
  bool sample = false;               // sample after the last token, as a step of one row does
  absl::Span<float> logits;          // if not empty, receives [tokens][vocabulary] at once
  // If not empty, receives at once what the final norm gives for its last tokens: [tokens][hidden].
  absl::Span<float> states;

  int end() const { return position + static_cast<int>(tokens.size()); }
};

// Chunks of different slots, with at most the fact `pass_tokens` in all, for which the weights are
// read together. Those that sample are the rows of one pending result, in their order.
struct PromptPass {
  absl::Span<const PromptChunk> chunks;  // one, unless the executor shares passes
  std::function<bool()> cancelled;       // if set, asked between layers; true gives kCancelled
};

// A slot is a sequence's seat on the device: its page table, its sampler and its last token.
//
// One thread at a time makes the calls, and they take effect in order, so a page or a slot may be
// changed or freed while a step that uses it is pending. Arguments are copied, and are trusted:
// ids, slots and positions are in range, and each position has the pages that cache() asks for. A
// failure of kDeviceLost
// means that the device is lost; after any other, the executor is as usable as before.
class Executor {
 public:
  virtual ~Executor() = default;

  // Any thread may ask.
  virtual const CacheLayout& cache() const = 0;

  virtual absl::StatusOr<PageId> AllocatePage(PageKind kind) = 0;
  virtual void FreePage(PageId page) = 0;
  virtual absl::Status CopyPage(PageId from, PageId to) = 0;
  // `bytes` is a page as cache() arranges it. Positions that were never written hold anything.
  virtual absl::Status ReadPage(PageId page, absl::Span<std::byte> bytes) = 0;
  virtual absl::Status WritePage(PageId page, absl::Span<const std::byte> bytes) = 0;

  // Sets the slot's table of that kind from entry `first` on. Entry i is for the positions from
  // i x kPagePositions on. One that the work does not take may be stale, but one that it skips must
  // be kNoPage. With recurrent layers, a slot that has trailing pages also takes memory for its
  // states, which this call allocates, and frees when it is given an empty list at entry 0.
  virtual absl::Status SetPages(int slot, PageKind kind, int first,
                                absl::Span<const PageId> pages) = 0;
  // Also clears the mask. Penalties see `history`, the tokens at positions 0 onwards, and every
  // token that the slot reads later, up to the row's own position. `bias` names no token twice.
  virtual absl::Status SetSampling(int slot, const Sampling& sampling,
                                   absl::Span<const TokenBias> bias,
                                   absl::Span<const int32_t> history) = 0;
  // Bit t % 32 of word t / 32 allows token t. Empty allows all.
  virtual absl::Status SetMask(int slot, absl::Span<const uint32_t> mask) = 0;

  // These queue their work and may return before it ends. A decode step, and a pass that samples,
  // is pending until it is collected; at most kMaxPending are.
  virtual absl::Status Prefill(const PromptPass& pass) = 0;
  virtual absl::Status Decode(absl::Span<const Row> rows) = 0;

  // Decode in two halves, with the same bits, so that masks can be made while the first half runs.
  // The second takes the same rows, and makes the step pending. Only Collect, SetMask and FreePage
  // come between them. A first half that is left without its second has no effect on later steps.
  virtual absl::Status ComputeLogits(absl::Span<const Row> rows) = 0;
  virtual absl::Status SampleLogits(absl::Span<const Row> rows) = 0;

  // Sleeps until the oldest pending work ends, and gives one result for each of its rows.
  virtual absl::Status Collect(std::vector<Sampled>& results) = 0;
  // The logits of a row of the last work that sampled, which no Prefill has followed.
  virtual absl::Status ReadLogits(int row, absl::Span<float> logits) = 0;

  virtual ExecutorFacts facts() const = 0;
  // The step for one row, in Graphviz's DOT.
  virtual absl::StatusOr<std::string> DrawStep() = 0;
};

}  // namespace glyd
