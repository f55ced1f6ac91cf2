// Counts the host buffers of one model, and holds them to a budget and to what the system has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "kernels/base/host_buffer.h"
#include "kernels/base/host_room.h"

namespace glyd::cpu {

class MemoryMeter {
 public:
  // A budget of 0 is no limit.
  explicit MemoryMeter(int64_t budget = 0) : MemoryMeter(budget, HostRoom()) {}

  // It counts, leaves each buffer empty, and asks the system nothing.
  static MemoryMeter ForDryRun() { return {0, std::nullopt}; }

  // Whether `bytes` more would fit.
  absl::Status Check(int64_t bytes) const {
    const int64_t needed = used_ + bytes;
    if (budget_ == 0 || needed <= budget_) return absl::OkStatus();
    return NoRoom(absl::StrCat("past the memory budget: ", needed, " bytes are needed, and ",
                               budget_, " are allowed"),
                  needed, budget_);
  }

  // Gives an empty `buffer` that many zeroed items.
  template <class T>
  absl::Status Allocate(HostBuffer<T>& buffer, size_t size) {
    const auto bytes = static_cast<int64_t>(size * sizeof(T));
    GLYD_RETURN_IF_ERROR(Check(bytes));
    if (room_) {
      GLYD_RETURN_IF_ERROR(room_->Claim(bytes));
      GLYD_ASSIGN_OR_RETURN(buffer, HostBuffer<T>::Allocate(size, From::kSystem));
    }
    used_ += bytes;
    peak_ = std::max(peak_, used_);
    ++allocations_;
    return absl::OkStatus();
  }

  // For a buffer that is not filled at once: the system counts only memory that has been written.
  template <class T>
  absl::Status AllocateResident(HostBuffer<T>& buffer, size_t size) {
    GLYD_RETURN_IF_ERROR(Allocate(buffer, size));
    std::fill_n(buffer.data(), buffer.size(), T{});
    return absl::OkStatus();
  }

  template <class T>
  void Free(HostBuffer<T>& buffer) {
    used_ -= static_cast<int64_t>(buffer.bytes());
    buffer = {};
  }

  int64_t used() const { return used_; }
  int64_t peak() const { return peak_; }
  int64_t allocations() const { return allocations_; }

 private:
  MemoryMeter(int64_t budget, std::optional<HostRoom> room) : budget_(budget), room_(room) {}

  int64_t budget_;
  std::optional<HostRoom> room_;  // none in a dry run
  int64_t used_ = 0;
  int64_t peak_ = 0;
  int64_t allocations_ = 0;
};

}  // namespace glyd::cpu
