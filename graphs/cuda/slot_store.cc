#include "graphs/cuda/slot_store.h"

#include <utility>

namespace glyd::cuda {

absl::StatusOr<PageId> SlotStore::AllocatePage() {
  if (free_ids_.empty()) {
    // FreePage must not need memory.
    free_ids_.reserve(RoundUp<size_t>(pages_.size() + 1, 1024));
    pages_.emplace_back();
    free_ids_.push_back(static_cast<PageId>(pages_.size()) - 1);
  }
  const PageId page = free_ids_.back();
  GLYD_RETURN_IF_ERROR(device_.Allocate(pages_[page], workspace_.cache.page_values()));
  free_ids_.pop_back();
  return page;
}

void SlotStore::FreePage(PageId page) {
  pages_[page].reset();
  free_ids_.push_back(page);
}

absl::Status SlotStore::CopyPage(PageId from, PageId to) {
  return device_.Copy(pages_[to].get(), pages_[from].get(), workspace_.cache.page_values());
}

// Here each head's values are padded to a stride, and the caller's are not.
absl::Status SlotStore::ReadPage(PageId page, absl::Span<std::byte> bytes) {
  auto* out = reinterpret_cast<Bf16*>(bytes.data());
  for (const CacheGroup& group : workspace_.cache.groups()) {
    GLYD_RETURN_IF_ERROR(device_.ReadRows(out, group.head_size, pages_[page].get() + group.offset,
                                          group.stride, group.head_size, group.rows()));
    out += group.rows() * group.head_size;
  }
  return absl::OkStatus();
}

absl::Status SlotStore::WritePage(PageId page, absl::Span<const std::byte> bytes) {
  GLYD_RETURN_IF_ERROR(device_.Zero(pages_[page].get(), workspace_.cache.page_values()));
  const auto* in = reinterpret_cast<const Bf16*>(bytes.data());
  for (const CacheGroup& group : workspace_.cache.groups()) {
    GLYD_RETURN_IF_ERROR(device_.CopyRows(pages_[page].get() + group.offset, group.stride, in,
                                          group.head_size, group.head_size, group.rows()));
    in += group.rows() * group.head_size;
  }
  return absl::OkStatus();
}

absl::Status SlotStore::SetPages(int slot, int first, absl::Span<const PageId> pages) {
  std::vector<Bf16*> addresses;
  for (const PageId page : pages) addresses.push_back(pages_[page].get());
  return device_.Copy(workspace_.page_tables[slot] + first, addresses.data(), addresses.size());
}

absl::Status SlotStore::SetSampling(int slot, const Sampling& sampling,
                                    absl::Span<const TokenBias> bias,
                                    absl::Span<const int32_t> history) {
  SamplerArrays arrays;
  GLYD_RETURN_IF_ERROR(device_.AllocateCopy(arrays.bias, bias));
  if (sampling.penalises()) {
    GLYD_RETURN_IF_ERROR(device_.AllocateZeros(arrays.history, context_));
    GLYD_RETURN_IF_ERROR(device_.Copy(arrays.history.get(), history.data(), history.size()));
  }
  const SlotSampler sampler{.sampling = sampling,
                            .bias_count = static_cast<int>(bias.size()),
                            .bias = arrays.bias.get(),
                            .history = arrays.history.get()};
  GLYD_RETURN_IF_ERROR(device_.Copy(&workspace_.slots->samplers[slot], &sampler, 1));
  samplers_[slot] = std::move(arrays);
  return absl::OkStatus();
}

absl::Status SlotStore::SetMask(int slot, absl::Span<const uint32_t> mask) {
  DeviceArray<uint32_t>& words = samplers_[slot].mask;
  if (!words && !mask.empty()) {
    GLYD_RETURN_IF_ERROR(device_.Allocate(words, CeilDiv(step_.vocabulary(), 32)));
  }
  GLYD_RETURN_IF_ERROR(device_.Copy(words.get(), mask.data(), mask.size()));
  if (std::exchange(samplers_[slot].masked, !mask.empty()) == !mask.empty())
    return absl::OkStatus();
  const uint32_t* const address = mask.empty() ? nullptr : words.get();
  return device_.Copy(&workspace_.slots->samplers[slot].mask, &address, 1);
}

}  // namespace glyd::cuda
