glyd_library(glyd_step FOLDERS . LINKS glyd_base)

if(GLYD_HAS_CUDA)
  glyd_library(glyd_cuda_backend FOLDERS cuda LINKS glyd_step glyd_cuda_kernels glyd_cpu_kernels)
else()
  glyd_library(glyd_cuda_backend FOLDERS cuda/absent LINKS glyd_step)
endif()

glyd_library(glyd_cpu_backend FOLDERS cpu LINKS glyd_step glyd_cpu_kernels)
