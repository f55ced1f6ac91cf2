glyd_library(glyd_base FOLDERS base
  LINKS absl::status absl::statusor absl::strings absl::str_format absl::span absl::synchronization
        absl::flat_hash_map absl::flat_hash_set absl::cleanup Threads::Threads ${CMAKE_DL_LIBS}
        glyd_mimalloc)
if(WIN32)
  # Nothing refers to it by a name that libstdc++ lacks, so each program takes its object whole.
  add_library(glyd_utf8_paths OBJECT base/windows/utf8_paths.cc)
  target_link_libraries(glyd_base PUBLIC ntdll $<TARGET_OBJECTS:glyd_utf8_paths>)
  add_dependencies(glyd_base glyd_utf8_paths)
endif()
glyd_library(glyd_cpu_kernels FOLDERS cpu LINKS glyd_base hwy::hwy)

if(GLYD_HAS_CUDA)
  # The driver and cuBLASLt are opened at run time, so nothing of CUDA's is linked.
  glyd_library(glyd_cuda_kernels
    FOLDERS cuda/driver cuda/products cuda/attention cuda/packing cuda/sampling
            cuda/experts cuda/offload cuda/pointwise cuda/recurrent cublaslt
    LINKS glyd_base)
  target_include_directories(glyd_cuda_kernels SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  glyd_embed_kernels(glyd_cuda_kernels)
endif()
