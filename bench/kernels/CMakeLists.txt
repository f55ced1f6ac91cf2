if(GLYD_HAS_CUDA)
  glyd_sources(sources . cuda)
else()
  glyd_sources(sources . cuda/absent)
endif()
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(glyd_kernel_rigs STATIC ${sources})
target_link_libraries(glyd_kernel_rigs PUBLIC glyd_bench_support)

add_executable(glyd-kernel-bench main.cc)
target_link_libraries(glyd-kernel-bench PRIVATE glyd_kernel_rigs nlohmann_json::nlohmann_json)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)

# The control for compilation that depends on a kernel's name: the same program, with "cutlass" in
# the names of its products and attention. Its own objects come before the library's.
if(GLYD_HAS_CUDA)
  get_target_property(host_sources glyd_cuda_kernels SOURCES)
  list(FILTER host_sources INCLUDE REGEX "\\.cc$")
  set(names NarrowProduct MmaProduct WgmmaProduct StepAttention PromptAttention
    WgmmaPromptAttention WgmmaBandAttention DraftAttention)
  list(TRANSFORM names REPLACE ".+" "\\0=cutlass_\\0")
  add_executable(glyd-kernel-bench-renamed EXCLUDE_FROM_ALL main.cc ${host_sources})
  glyd_embed_kernels(glyd-kernel-bench-renamed)
  target_compile_definitions(glyd-kernel-bench-renamed PRIVATE ${names})
  target_compile_definitions(glyd-kernel-bench-renamed_code PRIVATE ${names})
  target_link_libraries(glyd-kernel-bench-renamed
    PRIVATE glyd_kernel_rigs nlohmann_json::nlohmann_json)
endif()
