#include "graphs/cuda/slot_store.h"

#include <utility>

namespace glyd::cuda {
namespace {

// Rows of `width` values, which lie `stride` apart on the device and side by side for the caller.
struct PageRows {
  size_t offset;
  size_t stride;
  size_t width;
  size_t rows;
};

// In the caller's order: the groups' heads, which are padded here, and then the recurrent layers.
std::vector<PageRows> RowsOfPage(const CacheLayout& cache, PageKind kind) {
  std::vector<PageRows> parts;
  size_t end = 0;
  for (const CacheGroup& group : cache.groups()) {
    if (group.kind != kind) continue;
    parts.push_back({group.offset, size_t(group.stride), size_t(group.head_size), group.rows()});
    end = group.offset + group.rows() * group.stride;
  }
  const size_t rest = cache.page_values(kind) - end;
  if (rest > 0) parts.push_back({end, rest, rest, 1});
  return parts;
}

}  // namespace

absl::StatusOr<PageId> SlotStore::AllocatePage(PageKind kind) {
  if (free_ids_.empty()) {
    // FreePage must not need memory.
    free_ids_.reserve(RoundUp<size_t>(pages_.size() + 1, 1024));
    pages_.emplace_back();
    free_ids_.push_back(static_cast<PageId>(pages_.size()) - 1);
  }
  const PageId id = free_ids_.back();
  Page& page = pages_[id];
  states_.ledger().NoteContents(id);
  GLYD_RETURN_IF_ERROR(device_.Allocate(page.values, workspace_.cache.page_values(kind)));
  page.kind = kind;
  free_ids_.pop_back();
  return id;
}

void SlotStore::FreePage(PageId page) {
  pages_[page].values.reset();
  free_ids_.push_back(page);
}

absl::Status SlotStore::CopyPage(PageId from, PageId to) {
  GLYD_RETURN_IF_ERROR(device_.Copy(pages_[to].values.get(), pages_[from].values.get(),
                                    workspace_.cache.page_values(pages_[from].kind)));
  states_.ledger().NoteCopy(from, to);
  return absl::OkStatus();
}

absl::Status SlotStore::ReadPage(PageId id, absl::Span<std::byte> bytes) {
  const Page& page = pages_[id];
  auto* out = reinterpret_cast<Bf16*>(bytes.data());
  for (const PageRows& part : RowsOfPage(workspace_.cache, page.kind)) {
    GLYD_RETURN_IF_ERROR(device_.ReadRows(out, part.width, page.values.get() + part.offset,
                                          part.stride, part.width, part.rows));
    out += part.rows * part.width;
  }
  return absl::OkStatus();
}

absl::Status SlotStore::WritePage(PageId id, absl::Span<const std::byte> bytes) {
  Page& page = pages_[id];
  states_.ledger().NoteContents(id);
  GLYD_RETURN_IF_ERROR(device_.Zero(page.values.get(), workspace_.cache.page_values(page.kind)));
  const auto* in = reinterpret_cast<const Bf16*>(bytes.data());
  for (const PageRows& part : RowsOfPage(workspace_.cache, page.kind)) {
    GLYD_RETURN_IF_ERROR(device_.CopyRows(page.values.get() + part.offset, part.stride, in,
                                          part.width, part.width, part.rows));
    in += part.rows * part.width;
  }
  return absl::OkStatus();
}

absl::Status SlotStore::SetPages(int slot, PageKind kind, int first,
                                 absl::Span<const PageId> pages) {
  if (workspace_.cache.page_bytes(kind) == 0) return absl::OkStatus();
  if (kind == PageKind::kTrailing) GLYD_RETURN_IF_ERROR(states_.SetPages(slot, first, pages));
  std::vector<Bf16*> addresses;
  for (const PageId page : pages) {
    addresses.push_back(page == kNoPage ? nullptr : pages_[page].values.get());
  }
  return device_.Copy(workspace_.page_tables[kind][slot] + first, addresses.data(),
                      addresses.size());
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
