#include "tests/dispatch/fake_driver/fake_driver.h"

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "kernels/cuda/driver/driver.h"

struct CUctx_st {};

struct CUfunc_st {
  std::string name;
  size_t allowed_shared_bytes = 48 << 10;
};

namespace glyd {
namespace {

DriverTraits installed;
Card inserted;
std::map<std::string, CUfunc_st> kernels;
std::vector<Launch> launches;
std::function<void(const Launch&, const void*)> watcher;
std::map<uint64_t, size_t> pinned;
std::mutex pinned_mutex;
CUctx_st primary_context, other_context;
thread_local CUcontext current_context = nullptr;
bool has_primary_context = false;
int other_contexts = 0;
std::atomic<int64_t> copies = 0;
std::atomic<int> spared_launches = -1;
CUresult launch_failure = CUDA_SUCCESS;

// Unlike the CUDA runtime, a driver never supplies a context by itself.
CUresult InContext(CUresult result = CUDA_SUCCESS) {
  if (current_context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (current_context == &primary_context && !has_primary_context) {
    return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  }
  return result;
}

CUresult LaunchResult() {
  return InContext(spared_launches >= 0 && spared_launches-- == 0 ? launch_failure : CUDA_SUCCESS);
}

// A launch's configuration and a graph's node have these fields under the same names.
CUresult Note(CUfunction kernel, const auto& shape, bool dependent, void** arguments) {
  if (shape.sharedMemBytes > kernel->allowed_shared_bytes) return CUDA_ERROR_INVALID_VALUE;
  launches.push_back({kernel->name,
                      {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                      shape.blockDimX * shape.blockDimY * shape.blockDimZ,
                      shape.sharedMemBytes,
                      dependent});
  if (watcher) watcher(launches.back(), arguments[0]);
  return LaunchResult();
}

template <class T, class Value>
CUresult Give(T* out, Value value) {
  *out = value;
  return CUDA_SUCCESS;
}

// For a handle or device memory: not null, and never read.
template <class T, class... Others>
CUresult Invent(T* out, Others...) {
  const uint64_t address = uint64_t{1} << 40;
  std::memcpy(out, &address, sizeof address);
  return InContext();
}

template <class... Arguments>
CUresult Succeed(Arguments...) {
  return CUDA_SUCCESS;
}

void PlayTheCard(cuda::DriverFunctions& fake) {
  fake.cuInit = [](unsigned) { return installed.initialising; };
  fake.cuDeviceGetCount = [](int* count) { return Give(count, 1); };
  fake.cuDeviceGetName = [](char* name, int room, CUdevice) {
    return Give(name + inserted.name.copy(name, room - 1), '\0');
  };
  fake.cuDeviceGetAttribute = [](int* value, CUdevice_attribute attribute, CUdevice) {
    const auto if_known = [&](int known) {
      return known > 0 ? Give(value, known) : CUDA_ERROR_NOT_SUPPORTED;
    };
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return Give(value, inserted.capability / 10);
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return Give(value, inserted.capability % 10);
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return Give(value, inserted.multiprocessors);
      case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return Give(value, inserted.shared_bytes);
      case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
        return if_known(1000 * inserted.megahertz);
      case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
        return if_known(1000 * inserted.memory_megahertz);
      case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
        return if_known(inserted.memory_bus_bits);
      case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        return Give(value, inserted.memory_pools);
      default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
  };
}

void PlayContexts(cuda::DriverFunctions& fake) {
  fake.cuDevicePrimaryCtxRetain = [](CUcontext* context, CUdevice) {
    has_primary_context = inserted.making_a_context == CUDA_SUCCESS;
    return has_primary_context ? Give(context, &primary_context) : inserted.making_a_context;
  };
  fake.cuDevicePrimaryCtxGetState = [](CUdevice, unsigned*, int* active) {
    return Give(active, has_primary_context);
  };
  fake.cuCtxCreate = [](CUcontext* context, CUctxCreateParams*, unsigned, CUdevice) {
    if (inserted.making_a_context != CUDA_SUCCESS) return inserted.making_a_context;
    ++other_contexts;
    return Give(context, &other_context);
  };
  fake.cuCtxDestroy = [](CUcontext) { return Give(&other_contexts, other_contexts - 1); };
  fake.cuCtxGetCurrent = [](CUcontext* context) { return Give(context, current_context); };
  fake.cuCtxSetCurrent = [](CUcontext context) { return Give(&current_context, context); };
  fake.cuThreadExchangeStreamCaptureMode = [](CUstreamCaptureMode* mode) {
    thread_local CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return Give(mode, std::exchange(own, *mode));
  };
}

void PlayKernels(cuda::DriverFunctions& fake) {
  fake.cuLibraryLoadData = [](CUlibrary*, const void* code, auto...) {
    constexpr uint32_t kFatbinMagic = 0xba55ed50;
    return std::memcmp(code, &kFatbinMagic, 4) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
  };
  fake.cuLibraryGetKernel = [](CUkernel* kernel, CUlibrary, const char* name) {
    kernels[name].name = name;
    return Give(kernel, reinterpret_cast<CUkernel>(&kernels[name]));
  };
  fake.cuKernelGetFunction = [](CUfunction* function, CUkernel kernel) {
    *function = reinterpret_cast<CUfunction>(kernel);
    return InContext(inserted.loading_code);
  };
  fake.cuFuncGetAttribute = [](int* value, CUfunction_attribute attribute, CUfunction) {
    return Give(value, attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION ? inserted.ptx : 0);
  };
  fake.cuFuncSetAttribute = [](CUfunction kernel, CUfunction_attribute attribute, int value) {
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_SUCCESS;
    if (static_cast<unsigned>(value) > inserted.shared_bytes) return CUDA_ERROR_INVALID_VALUE;
    return Give(&kernel->allowed_shared_bytes, value);
  };
  fake.cuLaunchKernelEx = [](const CUlaunchConfig* config, CUfunction kernel, void** arguments,
                             void**) {
    bool dependent = false;
    for (unsigned i = 0; i < config->numAttrs; ++i) {
      dependent |= config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    }
    return Note(kernel, *config, dependent, arguments);
  };
  fake.cuTensorMapEncodeTiled = [](CUtensorMap* map, CUtensorMapDataType type, cuuint32_t,
                                   void* data, const cuuint64_t* sizes, const cuuint64_t* strides,
                                   const cuuint32_t* box, auto...) {
    return Give(map, CUtensorMap{{type, reinterpret_cast<uintptr_t>(data), sizes[0], sizes[1],
                                  strides[0], box[0], box[1]}});
  };
  fake.cuGraphCreate = Invent;
  fake.cuGraphAddNode = [](CUgraphNode* added, CUgraph, const CUgraphNode*,
                           const CUgraphEdgeData* edge, size_t, CUgraphNodeParams* node) {
    Invent(added);
    return Note(node->kernel.func, node->kernel,
                edge != nullptr && edge->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
                node->kernel.kernelParams);
  };
  fake.cuGraphInstantiateWithFlags = Invent;
  fake.cuGraphLaunch = [](CUgraphExec, CUstream) { return LaunchResult(); };
}

void PlayMemory(cuda::DriverFunctions& fake) {
  fake.cuStreamCreate = Invent;
  fake.cuEventCreate = Invent;
  fake.cuMemAllocFromPoolAsync = Invent;
  fake.cuMemcpyAsync = [](auto...) {
    ++copies;
    return CUDA_SUCCESS;
  };
  fake.cuMemGetInfo = [](size_t* free, size_t* total) {
    *free = *total = size_t{16} << 30;
    return InContext();
  };
  fake.cuMemHostAlloc = [](void** memory, size_t bytes, unsigned) {
    const std::lock_guard lock(pinned_mutex);
    if (pinned.size() >= inserted.pinned_allocations) return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = std::calloc(bytes, 1);
    pinned[reinterpret_cast<uintptr_t>(*memory)] = bytes;
    return InContext(*memory != nullptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
  };
  fake.cuMemFreeHost = [](void* memory) {
    const std::lock_guard lock(pinned_mutex);
    pinned.erase(reinterpret_cast<uintptr_t>(memory));
    std::free(memory);
    return CUDA_SUCCESS;
  };
}

// A function that is not played succeeds and does nothing.
void* Function(std::string_view wanted) {
  cuda::DriverFunctions fake;
#define SUCCEEDS(name, version) fake.name = Succeed;
  GLYD_DRIVER_FUNCTIONS(SUCCEEDS)
  PlayTheCard(fake);
  PlayContexts(fake);
  PlayKernels(fake);
  PlayMemory(fake);
#define RETURNS(name, version) \
  if (wanted == #name) return reinterpret_cast<void*>(fake.name);
  GLYD_DRIVER_FUNCTIONS(RETURNS)
  return nullptr;
}

}  // namespace

void InstallDriver(const DriverTraits& traits) { installed = traits; }

void InsertCard(const Card& card) {
  inserted = card;
  launches.clear();
  has_primary_context = false;
  kernels.clear();
}

int Contexts() { return has_primary_context + other_contexts; }

int64_t Copies() { return copies; }

void FailLaunch(int spared, CUresult error) {
  launch_failure = error;
  spared_launches = spared;
}

void WatchArguments(std::function<void(const Launch&, const void*)> watch) {
  watcher = std::move(watch);
}

int64_t OffsetInPinnedMemory(uint64_t address) {
  const std::lock_guard lock(pinned_mutex);
  for (const auto& [start, bytes] : pinned) {
    if (address - start < bytes) return static_cast<int64_t>(address - start);
  }
  return -1;
}

const std::vector<Launch>& Launches() { return launches; }

}  // namespace glyd

// The two functions that Glyd looks up by name.
extern "C" {

GLYD_API CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = glyd::installed.version;
  return glyd::installed.stub ? CUDA_ERROR_STUB_LIBRARY : CUDA_SUCCESS;
}

// As a driver that is a little older than the toolkit.
GLYD_API CUresult cuGetProcAddress(const char* symbol, void** pfn, int cudaVersion, cuuint64_t,
                                   CUdriverProcAddressQueryResult*) {
  if (cudaVersion >= CUDA_VERSION) return CUDA_ERROR_INVALID_VALUE;
  *pfn = symbol == glyd::installed.missing_function ? nullptr : glyd::Function(symbol);
  return CUDA_SUCCESS;
}

}  // extern "C"
