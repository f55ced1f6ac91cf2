// The loan of a cuBLASLt handle. Handles are kept for the next model and never destroyed, because
// cublasLtDestroy synchronises the whole context, and would void a capture that is open in it.
#pragma once

#include <cstdint>
#include <list>

#include "kernels/cublaslt/library.h"

namespace glyd::cuda {

class CublasLtHandle {
 public:
  CublasLtHandle() = default;
  CublasLtHandle(const CublasLtHandle&) = delete;
  CublasLtHandle& operator=(const CublasLtHandle&) = delete;
  ~CublasLtHandle();

  // Called once, for the current context.
  absl::Status Borrow(const CublasLtLibrary& library);

  cublasLtHandle_t get() const { return held_.front().handle; }

 private:
  struct Entry {
    uint64_t context = 0;
    cublasLtHandle_t handle = nullptr;
  };
  struct Spares;
  static Spares& TheSpares();

  std::list<Entry> held_;  // one at most; a list, so that giving it back needs no memory
};

}  // namespace glyd::cuda
