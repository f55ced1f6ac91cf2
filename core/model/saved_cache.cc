#include "core/model/saved_cache.h"

#include <algorithm>

namespace glyd {
namespace {

// A page, as the executor has it and as a file does. A file holds one position after another, and
// only those that were computed.
class PageBuffers {
 public:
  explicit PageBuffers(const CacheLayout& layout) : layout_(layout) {}

  absl::Status Allocate() {
    const size_t bytes =
        std::max(layout_.page_bytes(PageKind::kLasting), layout_.page_bytes(PageKind::kTrailing));
    GLYD_ASSIGN_OR_RETURN(page_, HostBuffer<std::byte>::Allocate(bytes, From::kSystem));
    GLYD_ASSIGN_OR_RETURN(saved_, HostBuffer<std::byte>::Allocate(bytes, From::kSystem));
    return absl::OkStatus();
  }

  absl::Span<std::byte> page(PageKind kind) const {
    return page_.span().first(layout_.page_bytes(kind));
  }

  absl::Status Write(PageKind kind, int positions, SectionWriter& writer) const {
    return writer.Write(saved_.data(), Rearrange(kind, positions, /*to_file=*/true));
  }

  absl::Status Read(PageKind kind, int positions, SectionReader& reader) const {
    const SavedPageSizes sizes = SavedPageSizes::Of(layout_);
    const size_t bytes =
        kind == PageKind::kLasting
            ? size_t{sizes.position_bytes} * positions
            : size_t{sizes.trailing_position_bytes} * positions + sizes.state_bytes;
    GLYD_RETURN_IF_ERROR(reader.Read(saved_.data(), bytes));
    Rearrange(kind, positions, /*to_file=*/false);
    return absl::OkStatus();
  }

 private:
  // Returns the size in the file.
  size_t Rearrange(PageKind kind, int positions, bool to_file) const {
    std::byte* file = saved_.data();
    for (int position = 0; position < positions; ++position) {
      layout_.ForEachRun(kind, position, [&](size_t offset, size_t size) {
        std::byte* own = page_.data() + offset;
        std::copy_n(to_file ? own : file, size, to_file ? file : own);
        file += size;
      });
    }
    return file - saved_.data();
  }

  const CacheLayout& layout_;
  HostBuffer<std::byte> page_;
  HostBuffer<std::byte> saved_;
};

// Calls `visit(kind, index, positions)` for the pages in a file's order, until it gives false.
absl::StatusOr<bool> ForEachPage(
    const CacheExtent& extent, const CallOptions& options,
    absl::FunctionRef<absl::StatusOr<bool>(PageKind, size_t, int)> visit) {
  for (size_t index = 0; index < PagesFor(extent.positions); ++index) {
    GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
    const int positions = std::min(kPagePositions, extent.positions - PositionsIn(index));
    for (const PageKind kind : kPageKinds) {
      if (kind == PageKind::kTrailing && !std::ranges::binary_search(extent.trailing, index))
        continue;
      GLYD_ASSIGN_OR_RETURN(const bool goes_on, visit(kind, index, positions));
      if (!goes_on) return false;
    }
  }
  return true;
}

}  // namespace

SavedPageSizes SavedPageSizes::Of(const CacheLayout& layout) {
  const auto bytes_at = [&](PageKind kind, size_t position) {
    size_t bytes = 0;
    layout.ForEachRun(kind, position, [&](size_t /*offset*/, size_t size) { bytes += size; });
    return static_cast<uint32_t>(bytes);
  };
  const uint32_t trailing = bytes_at(PageKind::kTrailing, 1);
  return {bytes_at(PageKind::kLasting, 0), trailing, bytes_at(PageKind::kTrailing, 0) - trailing};
}

uint64_t SavedCacheBytes(const SavedPageSizes& sizes, uint32_t positions, uint32_t trailing_pages) {
  const uint64_t lasting = uint64_t{positions} * sizes.position_bytes;
  if (trailing_pages == 0) return lasting;
  const uint64_t trailing_positions =
      uint64_t{trailing_pages - 1} * kPagePositions + (positions - 1) % kPagePositions + 1;
  return lasting + trailing_positions * sizes.trailing_position_bytes +
         uint64_t{trailing_pages} * sizes.state_bytes;
}

absl::StatusOr<bool> WriteCache(Sequence& sequence, const CacheExtent& extent,
                                const CallOptions& options, SectionWriter& writer) {
  PageBuffers buffers(sequence.model().info().cache);
  if (extent.positions > 0) GLYD_RETURN_IF_ERROR(buffers.Allocate());
  const auto write = [&](PageKind kind, size_t index, int positions) -> absl::StatusOr<bool> {
    GLYD_ASSIGN_OR_RETURN(const bool kept, sequence.ReadPage(kind, index, buffers.page(kind)));
    if (kept) GLYD_RETURN_IF_ERROR(buffers.Write(kind, positions, writer));
    return kept;
  };
  GLYD_ASSIGN_OR_RETURN(const bool whole, ForEachPage(extent, options, write));
  GLYD_RETURN_IF_ERROR(writer.EndSection());
  return whole;
}

absl::Status ReadCache(Sequence& sequence, const CacheExtent& extent, const CallOptions& options,
                       SectionReader& reader) {
  PageBuffers buffers(sequence.model().info().cache);
  if (extent.positions > 0) GLYD_RETURN_IF_ERROR(buffers.Allocate());
  bool has_room = true;
  const auto read = [&](PageKind kind, size_t /*index*/, int positions) -> absl::StatusOr<bool> {
    GLYD_RETURN_IF_ERROR(buffers.Read(kind, positions, reader));
    if (!has_room) return true;
    GLYD_ASSIGN_OR_RETURN(has_room, sequence.RestorePage(kind, buffers.page(kind), positions));
    return true;
  };
  GLYD_RETURN_IF_ERROR(ForEachPage(extent, options, read).status());
  return reader.EndSection("cache");
}

absl::Status CheckCache(uint64_t bytes, const CallOptions& options, SectionReader& reader) {
  constexpr uint64_t kBlock = 1 << 20;
  std::vector<std::byte> block(std::min(bytes, kBlock));
  for (uint64_t done = 0; done < bytes; done += kBlock) {
    GLYD_RETURN_IF_ERROR(CheckCancellation(options.cancellation));
    GLYD_RETURN_IF_ERROR(reader.Read(block.data(), std::min(bytes - done, kBlock)));
  }
  return reader.EndSection("cache");
}

}  // namespace glyd
