# Finds nvcc and sets GLYD_HAS_CUDA. Without it, the project builds for the CPU alone.
set(GLYD_CUDA_ARCHITECTURES "80-real;86-real;89-real;90a-real;120-real;80-virtual"
    CACHE STRING "GPU architectures to compile for")
set(GLYD_KERNEL_CODE "" CACHE STRING "For Windows: the C file of GPU code that a Linux build made")

set(GLYD_HAS_CUDA OFF)
if(GLYD_CUDA AND (GLYD_KERNEL_CODE OR NOT WIN32))
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(CMAKE_CUDA_COMPILER)
    set(GLYD_HAS_CUDA ON)
  endif()
endif()
if(NOT GLYD_HAS_CUDA)
  message(NOTICE "Glyd: building for the CPU only (no nvcc, or GLYD_CUDA is off)")
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE GLYD_CUDA_VERSION)
string(REGEX MATCH "V[0-9.]+" GLYD_CUDA_VERSION "${GLYD_CUDA_VERSION}")

# Only the toolkit's headers are needed, which are the same on every system.
if(GLYD_KERNEL_CODE)
  file(REAL_PATH ${CMAKE_CUDA_COMPILER} nvcc)
  cmake_path(GET nvcc PARENT_PATH CUDAToolkit_BIN_DIR)
  set(CUDAToolkit_INCLUDE_DIRS ${CUDAToolkit_BIN_DIR}/../include)
  function(glyd_embed_kernels target)
    target_sources(${target} PRIVATE ${GLYD_KERNEL_CODE})
  endfunction()
  return()
endif()

# The kernels' source is the same for all of 8.x, so beside compute_80 the others are only assembled.
set(CMAKE_CUDA_ARCHITECTURES ${GLYD_CUDA_ARCHITECTURES})
set(assembled_flags)
if(80-virtual IN_LIST GLYD_CUDA_ARCHITECTURES)
  foreach(architecture IN LISTS GLYD_CUDA_ARCHITECTURES)
    if(architecture MATCHES "^(8[1-9])-real$")
      list(REMOVE_ITEM CMAKE_CUDA_ARCHITECTURES ${architecture})
      list(APPEND assembled_flags --generate-code=arch=compute_80,code=sm_${CMAKE_MATCH_1})
    endif()
  endforeach()
endif()
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
if(GLYD_UNTYPED_BUILD)
  string(APPEND CMAKE_CUDA_FLAGS " ${CMAKE_CUDA_FLAGS_RELEASE}")
endif()

# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA17_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA17_EXTENSION_COMPILE_OPTION -std=c++20)

# A fused multiply-add rounds differently, and the compiler's choice could differ by layout.
set(cuda_flags --expt-relaxed-constexpr --fmad=false -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers)
list(APPEND cuda_flags ${assembled_flags})
if(GLYD_WERROR)
  list(APPEND cuda_flags --Werror=all-warnings)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CURRENT_LIST_DIR}/refuse_serialised_wgmma.sh)

# Adds the GPU code of every .cu file to a target. nvcc's objects, the target TARGET_code, are never
# linked: they are made in place of bare fatbins because ccache keeps only objects.
#
# With REPLACING NAME WITH FILE, only FILE is compiled, and takes the place of the library's NAME.cu.
function(glyd_embed_kernels target)
  cmake_parse_arguments(arg "" "REPLACING;WITH" "" ${ARGN})
  set(code ${target}_code)
  set(objects $<TARGET_OBJECTS:${code}>)
  if(arg_WITH)
    set(sources ${arg_WITH})
    set(library_code glyd_cuda_kernels_code)
    list(APPEND objects "$<FILTER:$<TARGET_OBJECTS:${library_code}>,EXCLUDE,/${arg_REPLACING}[.]cu>")
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cu)
  endif()
  add_library(${code} OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${code} PROPERTIES CUDA_SEPARABLE_COMPILATION OFF INTERPROCEDURAL_OPTIMIZATION OFF)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.sh)
  add_custom_command(OUTPUT ${code}.c COMMAND ${script} ${code}.c ${objects}
    DEPENDS ${script} ${code} ${library_code} ${objects} COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${code}.c)
  set_source_files_properties(${code}.c PROPERTIES COMPILE_OPTIONS "-fvisibility=hidden;-fno-lto")
endfunction()
