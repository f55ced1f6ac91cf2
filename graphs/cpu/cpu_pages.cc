#include "graphs/cpu/cpu_pages.h"

#include <algorithm>

namespace glyd::cpu {

CacheHead LocateInPage(const CacheLayout& cache, int layer, int kv_head) {
  const CacheGroup& group = cache.GroupOf(layer);
  const size_t head_values = size_t{kPagePositions} * group.head_size;
  const size_t keys = cache.LayerOffset(layer) + kv_head * head_values;
  return {keys, keys + group.kv_heads * head_values, group.head_size};
}

absl::StatusOr<PageId> PageStore::AllocatePage(PageKind kind) {
  if (free_pages_.empty()) {
    pages_.emplace_back();
    free_pages_.reserve(pages_.capacity());  // so that FreePage cannot fail
    free_pages_.push_back(static_cast<PageId>(pages_.size() - 1));
  }
  const PageId id = free_pages_.back();
  Page& page = pages_[id];
  ledger_.NoteContents(id);
  GLYD_RETURN_IF_ERROR(memory_.AllocateResident(page.values, layout_.page_values(kind)));
  page.kind = kind;
  free_pages_.pop_back();
  return id;
}

void PageStore::FreePage(PageId page) {
  memory_.Free(pages_[page].values);
  free_pages_.push_back(page);
}

void PageStore::CopyPage(PageId from, PageId to) {
  std::copy_n(pages_[from].values.data(), pages_[from].values.size(), pages_[to].values.data());
  ledger_.NoteCopy(from, to);
}

void PageStore::ReadPage(PageId page, absl::Span<std::byte> bytes) const {
  CopyTransposingKeys(pages_[page].kind, pages_[page].values.data(),
                      reinterpret_cast<Bf16*>(bytes.data()), /*in=*/false);
}

void PageStore::WritePage(PageId page, absl::Span<const std::byte> bytes) {
  CopyTransposingKeys(pages_[page].kind, reinterpret_cast<const Bf16*>(bytes.data()),
                      pages_[page].values.data(), /*in=*/true);
  ledger_.NoteContents(page);
}

absl::Status PageStore::SetPages(int slot, PageKind kind, int first,
                                 absl::Span<const PageId> pages) {
  SequenceMemory& own = slots_[slot];
  std::vector<Bf16*>& table = own.pages[kind];
  table.resize(std::max(table.size(), first + pages.size()));
  if (kind == PageKind::kTrailing && layout_.state_values() > 0) {
    if (pages.empty() && first == 0) {
      memory_.Free(own.states);
      ledger_.Forget(slot);
    } else if (own.states.size() == 0) {
      GLYD_RETURN_IF_ERROR(memory_.AllocateResident(own.states, layout_.state_values()));
    }
    ledger_.NoteTable(slot, first, pages);
  }
  for (const PageId page : pages) {
    table[first++] = page == kNoPage ? nullptr : pages_[page].values.data();
  }
  return absl::OkStatus();
}

SequenceMemory& PageStore::BeginWriting(int slot, int first, int end) {
  SequenceMemory& own = slots_[slot];
  own.has_states = layout_.state_values() > 0 && ledger_.BeginWriting(slot, first, end) == first;
  return own;
}

void PageStore::EndWriting(int slot, int end) {
  if (layout_.state_values() > 0) ledger_.EndWriting(slot, end);
}

// In these pages, a head's keys are [dimension][position].
void PageStore::CopyTransposingKeys(PageKind kind, const Bf16* from, Bf16* to, bool in) const {
  std::copy_n(from, layout_.page_values(kind), to);
  for (const CacheGroup& group : layout_.groups()) {
    if (group.kind != kind) continue;
    const int rows = in ? kPagePositions : group.head_size;
    const int columns = in ? group.head_size : kPagePositions;
    for (const int layer : group.layers) {
      for (int kv_head = 0; kv_head < group.kv_heads; ++kv_head) {
        const size_t keys = LocateInPage(layout_, layer, kv_head).keys;
        for (int i = 0; i < rows * columns; ++i) {
          to[keys + i % columns * rows + i / columns] = from[keys + i];
        }
      }
    }
  }
}

}  // namespace glyd::cpu
