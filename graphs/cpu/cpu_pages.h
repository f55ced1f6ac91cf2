// The CPU's cache: its pages, and what each slot has of them.
#pragma once

#include <array>
#include <vector>

#include "graphs/executor.h"
#include "graphs/state_ledger.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/memory_meter.h"

namespace glyd::cpu {

// One sequence, as the forward pass sees it.
struct SequenceMemory {
  ByPageKind<std::vector<Bf16*>> pages;  // null where there is none
  // The recurrent layers' states. They only save making them again from the pages.
  HostBuffer<Bf16> states;
  bool has_states = false;  // they are those before the sequence's first token of this batch
};

CacheHead LocateInPage(const CacheLayout& cache, int layer, int kv_head);

// Most calls are Executor's of the same name.
class PageStore {
 public:
  PageStore(const CacheLayout& layout, MemoryMeter& memory) : layout_(layout), memory_(memory) {}

  absl::StatusOr<PageId> AllocatePage(PageKind kind);
  void FreePage(PageId page);
  void CopyPage(PageId from, PageId to);
  void ReadPage(PageId page, absl::Span<std::byte> bytes) const;
  void WritePage(PageId page, absl::Span<const std::byte> bytes);
  absl::Status SetPages(int slot, PageKind kind, int first, absl::Span<const PageId> pages);

  // Around the computing of a slot's positions [first, end). If it fails, EndWriting is left out.
  SequenceMemory& BeginWriting(int slot, int first, int end);
  void EndWriting(int slot, int end);

 private:
  struct Page {
    HostBuffer<Bf16> values;
    PageKind kind = PageKind::kLasting;
  };

  void CopyTransposingKeys(PageKind kind, const Bf16* from, Bf16* to, bool in) const;

  const CacheLayout& layout_;
  MemoryMeter& memory_;
  std::vector<Page> pages_;
  std::vector<PageId> free_pages_;
  std::array<SequenceMemory, kMaxRows> slots_;
  StateLedger ledger_;
};

}  // namespace glyd::cpu
