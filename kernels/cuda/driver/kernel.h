// How host code names a kernel, and how the kernel's code gets into a context.
//
// A host file declares the kernel as a plain function, with the template parameters and the
// argument that it has in its .cu file. For each kernel that nvcc compiled, the build defines a
// stand-in under the same mangled name (cmake/embed_kernels.sh). So launching an instance that was
// not compiled, or with another argument struct, does not link.
#pragma once

#include "kernels/cuda/driver/driver.h"

namespace glyd::cuda {

// A stand-in's address, without its argument's type. It is never called.
using KernelId = void (*)();

struct EmbeddedKernel {
  KernelId id;
  const char* name;  // mangled
  const void* fatbin;
};

// Every kernel of the build, and then one whose `id` is null.
extern "C" const EmbeddedKernel glyd_embedded_kernels[];

// Into the current context. The driver loads only the kernels that are asked for.
CUresult LoadKernel(KernelId id, CUfunction& function);

// The architecture whose source the driver picks for the current context's GPU: 90 for compute_90.
CUresult FindCodeCapability(int& capability);

}  // namespace glyd::cuda
