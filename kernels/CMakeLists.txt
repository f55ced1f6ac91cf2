glyd_library(glyd_base FOLDERS base
  LINKS absl::status absl::statusor absl::strings absl::str_format absl::span absl::synchronization
        absl::flat_hash_map absl::flat_hash_set absl::cleanup Threads::Threads ${CMAKE_DL_LIBS}
        glyd_mimalloc)
glyd_library(glyd_cpu_kernels FOLDERS cpu LINKS glyd_base hwy::hwy)

if(GLYD_HAS_CUDA)
  # cuBLASLt is opened at run time and the driver by the runtime, so neither is linked.
  glyd_library(glyd_cuda_kernels
    FOLDERS cuda cuda/driver cuda/products cuda/attention cuda/packing cuda/sampling cublaslt
    LINKS glyd_base CUDA::cudart_static)
endif()
