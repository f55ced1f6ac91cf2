#include "kernels/cublaslt/library.h"

#include "absl/strings/str_cat.h"
#include "kernels/base/os_process.h"
#include "kernels/cuda/driver/context.h"

namespace glyd::cuda {
namespace {

absl::StatusOr<CublasLtLibrary> Open() {
  const std::string file = CublasLtFile(CUBLAS_VER_MAJOR);
  absl::StatusOr<SharedLibrary> opened = SharedLibrary::Open(file.c_str());
  if (!opened.ok()) {
    return WithContext(opened.status(),
                       "cuBLASLt is needed; install CUDA's cuBLAS and put it on the library path");
  }
  CublasLtLibrary library{};
#define GLYD_FIND(name)                                                    \
  library.name = reinterpret_cast<decltype(&::name)>(opened->Find(#name)); \
  if (library.name == nullptr) return errors::Unavailable(file + " has no " #name);
  GLYD_CUBLASLT_FUNCTIONS(GLYD_FIND)
#undef GLYD_FIND
  return library;
}

}  // namespace

absl::Status CublasLtLibrary::Check(cublasStatus_t status) const {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  // cuBLASLt does not say whether the context has ended, but the driver does.
  if (const absl::Status device = FreeBytes().status(); errors::IsDeviceLost(device)) {
    return WithContext(device, "cuBLASLt");
  }
  const errors::Code code = status == CUBLAS_STATUS_ALLOC_FAILED    ? errors::kOutOfMemory
                            : status == CUBLAS_STATUS_NOT_SUPPORTED ? errors::kUnsupported
                                                                    : errors::kBug;
  return {code, absl::StrCat("cuBLASLt: ", cublasLtGetStatusString(status))};
}

absl::StatusOr<const CublasLtLibrary*> OpenCublasLt() {
  // Never destroyed: an engine thread may still be running as the process exits.
  static const auto& library = *new absl::StatusOr<CublasLtLibrary>(Open());
  if (!library.ok()) return library.status();
  return &*library;
}

}  // namespace glyd::cuda
