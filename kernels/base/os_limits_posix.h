// The limits that Linux puts on this process, as /proc and the cgroup file systems tell them.
// `root` is what their paths start with, and is empty for the machine's own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace glyd {

// How many processors' time the tightest cgroup allows, if any sets a quota.
std::optional<double> ReadProcessorQuota(const std::string& root);

// The least of the machine's available memory, the room left in each cgroup, and the room left
// under the limits on address space and data. Cached files count as room, and swap does not.
std::optional<int64_t> ReadMemoryRoom(const std::string& root);

}  // namespace glyd
