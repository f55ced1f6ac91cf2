// The section of a saved sequence that holds its KV cache.
#pragma once

#include <cstdint>

#include "core/model/saved_sections.h"
#include "core/model/sequence.h"

namespace glyd {

// What a page takes in a file.
struct SavedPageSizes {
  static SavedPageSizes Of(const CacheLayout& layout);

  bool operator==(const SavedPageSizes&) const = default;

  uint32_t position_bytes = 0;           // for each position of a lasting page
  uint32_t trailing_position_bytes = 0;  // and of a trailing one,
  uint32_t state_bytes = 0;              // which also has these
};

// The section's size, for `positions` and so many trailing pages, which include the last.
uint64_t SavedCacheBytes(const SavedPageSizes& sizes, uint32_t positions, uint32_t trailing_pages);

// False if a page has been dropped meanwhile.
absl::StatusOr<bool> WriteCache(Sequence& sequence, const CacheExtent& extent,
                                const CallOptions& options, SectionWriter& writer);

// Hands the sequence as many pages as there is room for, and checks them all.
absl::Status ReadCache(Sequence& sequence, const CacheExtent& extent, const CallOptions& options,
                       SectionReader& reader);

// Only checks a section of that size.
absl::Status CheckCache(uint64_t bytes, const CallOptions& options, SectionReader& reader);

}  // namespace glyd
