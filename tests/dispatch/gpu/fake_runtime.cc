// A call that is not faked here goes to the real runtime, which fails for want of a driver.
#include "tests/dispatch/gpu/fake_runtime.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>

#include "kernels/cuda/driver/driver.h"

namespace glyd {
namespace {

constexpr size_t kDefaultSharedBytes = 48 << 10;

struct Kernel {
  std::string name;
  size_t allowed_shared_bytes = kDefaultSharedBytes;
};

// Kernels register themselves before main.
std::map<const void*, Kernel>& Kernels() {
  static std::map<const void*, Kernel> kernels;
  return kernels;
}

Card inserted;
std::vector<Launch> launches;
bool has_primary_context = false;
int other_contexts = 0;
std::atomic<int> spared_launches = -1;
cudaError_t launch_failure = cudaSuccess;

cudaError_t LaunchResult() {
  return spared_launches >= 0 && spared_launches-- == 0 ? launch_failure : cudaSuccess;
}

cudaError_t Note(const void* function, dim3 grid, dim3 block, size_t shared_bytes, bool dependent) {
  const Kernel& kernel = Kernels().at(function);
  if (shared_bytes > kernel.allowed_shared_bytes) return cudaErrorInvalidValue;
  launches.push_back({kernel.name,
                      {grid.x, grid.y, grid.z},
                      block.x * block.y * block.z,
                      shared_bytes,
                      dependent});
  return LaunchResult();
}

// For a handle or device memory: not null, and never read.
template <class T>
cudaError_t Invent(T** address) {
  *address = reinterpret_cast<T*>(uintptr_t{1} << 40);
  return cudaSuccess;
}

template <class... Arguments>
CUresult Succeed(Arguments...) {
  return CUDA_SUCCESS;
}

CUresult CreateContext(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice) {
  other_contexts += inserted.making_a_context == cudaSuccess;
  Invent(context);
  return static_cast<CUresult>(inserted.making_a_context);
}

CUresult DestroyContext(CUcontext) {
  --other_contexts;
  return CUDA_SUCCESS;
}

CUresult GetPrimaryState(CUdevice, unsigned*, int* active) {
  *active = has_primary_context;
  return CUDA_SUCCESS;
}

void* DriverFunction(std::string_view name) {
  if (name == "cuCtxCreate") return reinterpret_cast<void*>(CreateContext);
  if (name == "cuCtxDestroy") return reinterpret_cast<void*>(DestroyContext);
  if (name == "cuDevicePrimaryCtxGetState") return reinterpret_cast<void*>(GetPrimaryState);
#define SUCCEEDS(function, version) \
  if (name == #function) return reinterpret_cast<void*>(PFN_##function##_v##version{Succeed});
  GLYD_DRIVER_FUNCTIONS(SUCCEEDS)
  return nullptr;
}

}  // namespace

int Contexts() { return has_primary_context + other_contexts; }

void FailLaunch(int spared, cudaError_t error) {
  launch_failure = error;
  spared_launches = spared;
}

std::vector<std::string> KernelNames() {
  std::vector<std::string> names;
  for (const auto& [function, kernel] : Kernels()) names.push_back(kernel.name);
  return names;
}

void InsertCard(const Card& card) {
  inserted = card;
  launches.clear();
  has_primary_context = false;
  for (auto& [function, kernel] : Kernels()) kernel.allowed_shared_bytes = kDefaultSharedBytes;
}

const std::vector<Launch>& Launches() { return launches; }

}  // namespace glyd

using glyd::inserted;

extern "C" {

// Neither cuBLASLt nor the driver is there, whatever the machine has.
void* __real_dlopen(const char* file, int mode);
void* __wrap_dlopen(const char*, int mode) { return __real_dlopen("/absent", mode); }

// The card.

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int) {
  *prop = {};
  inserted.name.copy(prop->name, sizeof(prop->name) - 1);
  prop->major = inserted.capability / 10;
  prop->minor = inserted.capability % 10;
  prop->multiProcessorCount = inserted.multiprocessors;
  prop->memoryPoolsSupported = inserted.memory_pools;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int) {
  if (attr == cudaDevAttrMultiProcessorCount) {
    *value = inserted.multiprocessors;
  } else if (attr == cudaDevAttrMaxSharedMemoryPerBlockOptin) {
    *value = static_cast<int>(inserted.shared_bytes);
  } else {
    return cudaErrorNotSupported;
  }
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int) {
  glyd::has_primary_context = inserted.making_a_context == cudaSuccess;
  return inserted.making_a_context;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{16} << 30;
  return cudaSuccess;
}

// As a driver that is a little older than the toolkit.
cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr,
                                             unsigned cudaVersion, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
  if (cudaVersion >= CUDA_VERSION) return cudaErrorInvalidValue;
  *funcPtr = symbol == inserted.missing_function ? nullptr : glyd::DriverFunction(symbol);
  return cudaSuccess;
}

// Kernels.

void __cudaRegisterFunction(void**, const char* function, char*, const char* name, int, uint3*,
                            uint3*, dim3*, dim3*, int*) {
  glyd::Kernels()[function].name = name;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void*) {
  *attr = {};
  attr->ptxVersion = inserted.ptx;
  attr->binaryVersion = inserted.capability;
  return inserted.loading_code;
}

cudaError_t cudaFuncSetAttribute(const void* func, cudaFuncAttribute attr, int value) {
  if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (static_cast<unsigned>(value) > inserted.shared_bytes) return cudaErrorInvalidValue;
  glyd::Kernels().at(func).allowed_shared_bytes = value;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void**) {
  bool dependent = false;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    dependent |= config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization;
  }
  return glyd::Note(func, config->gridDim, config->blockDim, config->dynamicSmemBytes, dependent);
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* pGraphNode, cudaGraph_t, const cudaGraphNode_t*,
                             const cudaGraphEdgeData* dependencyData, size_t,
                             cudaGraphNodeParams* nodeParams) {
  glyd::Invent(pGraphNode);
  const cudaKernelNodeParamsV2& node = nodeParams->kernel;
  return glyd::Note(node.func, node.gridDim, node.blockDim, node.sharedMemBytes,
                    dependencyData && dependencyData->type == cudaGraphDependencyTypeProgrammatic);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return glyd::LaunchResult(); }

// Memory and handles. Those that are left null are never destroyed.

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned) {
  *pHost = std::calloc(size, 1);
  return *pHost ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void* ptr) {
  std::free(ptr);
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t, cudaMemPool_t, cudaStream_t) {
  return glyd::Invent(ptr);
}

cudaError_t cudaGraphCreate(cudaGraph_t* pGraph, unsigned) { return glyd::Invent(pGraph); }

#define DOES_NOTHING(function, ...) \
  cudaError_t function(__VA_ARGS__) { return cudaSuccess; }

DOES_NOTHING(cudaStreamCreateWithFlags, cudaStream_t*, unsigned)
DOES_NOTHING(cudaStreamSynchronize, cudaStream_t)
DOES_NOTHING(cudaEventCreateWithFlags, cudaEvent_t*, unsigned)
DOES_NOTHING(cudaEventRecord, cudaEvent_t, cudaStream_t)
DOES_NOTHING(cudaEventSynchronize, cudaEvent_t)
DOES_NOTHING(cudaMemPoolCreate, cudaMemPool_t*, const cudaMemPoolProps*)
DOES_NOTHING(cudaMemPoolGetAttribute, cudaMemPool_t, cudaMemPoolAttr, void*)
DOES_NOTHING(cudaMemPoolSetAttribute, cudaMemPool_t, cudaMemPoolAttr, void*)
DOES_NOTHING(cudaFreeAsync, void*, cudaStream_t)
DOES_NOTHING(cudaMemsetAsync, void*, int, size_t, cudaStream_t)
DOES_NOTHING(cudaMemcpyAsync, void*, const void*, size_t, cudaMemcpyKind, cudaStream_t)
DOES_NOTHING(cudaMemcpy2DAsync, void*, size_t, const void*, size_t, size_t, size_t, cudaMemcpyKind,
             cudaStream_t)
DOES_NOTHING(cudaGraphInstantiate, cudaGraphExec_t*, cudaGraph_t, unsigned long long)
DOES_NOTHING(cudaGraphDestroy, cudaGraph_t)

}  // extern "C"
