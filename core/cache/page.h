// One page of the KV cache, wherever its bytes are.
#pragma once

#include <list>
#include <optional>

#include "graphs/executor.h"
#include "kernels/base/host_buffer.h"

namespace glyd {

struct Prefix;

struct Page {
  bool dropped() const { return !id && parked.size() == 0; }

  std::optional<PageId> id;      // on the device,
  HostBuffer<std::byte> parked;  // or else here, or nowhere
  int owners = 1;
  int pins = 0;
  int holds = 0;
  const Prefix* prefix = nullptr;  // if it is offered to a scope; it is then never written
  std::list<Page>* shelf = nullptr;
};

using PageRef = std::list<Page>::iterator;

}  // namespace glyd
