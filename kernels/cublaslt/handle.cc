#include "kernels/cublaslt/handle.h"

#include <algorithm>
#include <mutex>

#include "kernels/cuda/driver/context.h"

namespace glyd::cuda {

struct CublasLtHandle::Spares {
  std::mutex mutex;
  std::list<Entry> entries;
};

CublasLtHandle::Spares& CublasLtHandle::TheSpares() {
  static Spares& spares = *new Spares;
  return spares;
}

CublasLtHandle::~CublasLtHandle() {
  if (held_.empty()) return;
  Spares& spares = TheSpares();
  const std::lock_guard lock(spares.mutex);
  spares.entries.splice(spares.entries.end(), held_);
}

absl::Status CublasLtHandle::Borrow(const CublasLtLibrary& library) {
  GLYD_ASSIGN_OR_RETURN(const uint64_t context, CurrentContextId());
  Spares& spares = TheSpares();
  const std::lock_guard lock(spares.mutex);
  const auto spare = std::ranges::find(spares.entries, context, &Entry::context);
  if (spare != spares.entries.end()) {
    held_.splice(held_.end(), spares.entries, spare);
    return absl::OkStatus();
  }
  std::list<Entry> made = {{.context = context}};
  GLYD_RETURN_IF_ERROR(library.Check(library.cublasLtCreate(&made.front().handle)));
  held_.swap(made);
  return absl::OkStatus();
}

}  // namespace glyd::cuda
