#include "kernels/cuda/driver/kernel.h"

#include <map>
#include <mutex>

#include "kernels/cuda/driver/read_kernels.h"

namespace glyd::cuda {

void FillWithNoise(ReadArgs);

namespace {

// A library belongs to no context, so each fatbin is opened once, and stays.
CUresult OpenFatbin(const void* fatbin, CUlibrary& library) {
  struct Libraries {
    std::mutex mutex;
    std::map<const void*, CUlibrary> by_fatbin;
  };
  static Libraries& libraries = *new Libraries;
  const std::lock_guard lock(libraries.mutex);
  CUlibrary& opened = libraries.by_fatbin[fatbin];
  library = opened;
  if (opened != nullptr) return CUDA_SUCCESS;
  CUlibraryOption no_copy = CU_LIBRARY_BINARY_IS_PRESERVED;
  void* yes = reinterpret_cast<void*>(1);
  const CUresult error =
      TheDriver().cuLibraryLoadData(&library, fatbin, nullptr, nullptr, 0, &no_copy, &yes, 1);
  if (error == CUDA_SUCCESS) opened = library;
  return error;
}

}  // namespace

CUresult LoadKernel(KernelId id, CUfunction& function) {
  const EmbeddedKernel* embedded = glyd_embedded_kernels;
  while (embedded->id != id && embedded->id != nullptr) ++embedded;
  if (embedded->id == nullptr) return CUDA_ERROR_NOT_FOUND;
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  CUresult error = OpenFatbin(embedded->fatbin, library);
  if (error == CUDA_SUCCESS)
    error = TheDriver().cuLibraryGetKernel(&kernel, library, embedded->name);
  return error == CUDA_SUCCESS ? TheDriver().cuKernelGetFunction(&function, kernel) : error;
}

CUresult FindCodeCapability(int& capability) {
  // Any kernel would tell. This one has the least code beside it, should the driver compile PTX.
  CUfunction function = nullptr;
  const CUresult error = LoadKernel(reinterpret_cast<KernelId>(FillWithNoise), function);
  if (error != CUDA_SUCCESS) return error;
  return TheDriver().cuFuncGetAttribute(&capability, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
}

}  // namespace glyd::cuda
