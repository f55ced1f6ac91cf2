// The cache's pages, and what each slot keeps on the device: its page tables and its sampler.
#pragma once

#include <array>
#include <vector>

#include "graphs/cuda/recurrent_states.h"
#include "graphs/cuda/workspace.h"
#include "graphs/executor.h"

namespace glyd::cuda {

// Each call is Executor's of the same name.
class SlotStore {
 public:
  SlotStore(Device& device, const Step& step, int context, const Workspace& workspace,
            RecurrentStates& states)
      : device_(device), step_(step), context_(context), workspace_(workspace), states_(states) {}

  absl::StatusOr<PageId> AllocatePage(PageKind kind);
  void FreePage(PageId page);
  absl::Status CopyPage(PageId from, PageId to);
  absl::Status ReadPage(PageId id, absl::Span<std::byte> bytes);
  absl::Status WritePage(PageId id, absl::Span<const std::byte> bytes);

  absl::Status SetPages(int slot, PageKind kind, int first, absl::Span<const PageId> pages);
  absl::Status SetSampling(int slot, const Sampling& sampling, absl::Span<const TokenBias> bias,
                           absl::Span<const int32_t> history);
  absl::Status SetMask(int slot, absl::Span<const uint32_t> mask);

 private:
  struct Page {
    DeviceArray<Bf16> values;
    PageKind kind = PageKind::kLasting;
  };

  // Most samplers need none of these.
  struct SamplerArrays {
    DeviceArray<TokenBias> bias;
    DeviceArray<int32_t> history;
    DeviceArray<uint32_t> mask;
    bool masked = false;  // the sampler points to `mask`
  };

  Device& device_;
  const Step& step_;
  const int context_;
  const Workspace& workspace_;
  RecurrentStates& states_;
  std::vector<Page> pages_;
  std::vector<PageId> free_ids_;
  std::array<SamplerArrays, kMaxRows> samplers_;
};

}  // namespace glyd::cuda
