// One page of the KV cache, wherever its bytes are.
#pragma once

#include <list>
#include <optional>

#include "graphs/executor.h"
#include "kernels/base/host_buffer.h"

namespace glyd {

struct Prefix;
struct Shelf;

struct Page {
  bool dropped() const { return !id && parked.size() == 0; }
  // Whether a cache has to copy it before it writes.
  bool read_only() const { return owners > 1 || prefix != nullptr; }

  PageKind kind = PageKind::kLasting;
  std::optional<PageId> id;      // on the device,
  HostBuffer<std::byte> parked;  // or else here, or nowhere
  int owners = 1;
  int pins = 0;
  int holds = 0;
  bool spare = false;   // a trailing page that no owner expects to need; it is never parked or kept
  bool sought = false;  // a trailing page that its scope has had a use for; it is never spare
  bool passed = false;  // a trailing page before the marks of its last owner's prompt
  int worth = 0;        // of a kept trailing page, when it was last appraised
  const Prefix* prefix = nullptr;  // if it is offered to a scope
  Shelf* shelf = nullptr;
};

using PageRef = std::list<Page>::iterator;

inline size_t PagesFor(int positions) { return CeilDiv(positions, kPagePositions); }
inline int PositionsIn(size_t pages) { return static_cast<int>(pages) * kPagePositions; }

}  // namespace glyd
