# Its own table of kernels comes before the library's.
add_executable(glyd-geforce main.cc)
glyd_embed_kernels(glyd-geforce REPLACING mma_product WITH slow_cores.cu)
target_link_libraries(glyd-geforce PRIVATE glyd_kernel_rigs)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
