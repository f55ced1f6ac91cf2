glyd_library(glyd_synthetic FOLDERS synthetic LINKS glyd_checkpoint)
glyd_library(glyd_witness FOLDERS witness LINKS glyd_cpu_kernels)
glyd_library(glyd_bench_support FOLDERS support LINKS glyd_client glyd_api glyd_synthetic)
# glyd_api is objects, which reach only the targets that name it.
target_link_libraries(glyd_bench_support INTERFACE $<TARGET_OBJECTS:glyd_api>)

find_package(CLI11 REQUIRED)
glyd_sources(sources engine)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(glyd_bench_engine STATIC ${sources})
target_link_libraries(glyd_bench_engine PUBLIC glyd_bench_support glyd_witness)
add_executable(glyd-bench engine/main.cc)
target_link_libraries(glyd-bench PRIVATE glyd_bench_engine CLI11::CLI11)
set_source_files_properties(engine/main.cc PROPERTIES COMPILE_OPTIONS -O0)

glyd_sources(sources generate)
add_executable(glyd-generate ${sources})
target_link_libraries(glyd-generate PRIVATE glyd_bench_support)

add_subdirectory(experts)
add_subdirectory(kernels)
if(GLYD_HAS_CUDA)
  add_subdirectory(geforce)
endif()
add_subdirectory(schema)
add_subdirectory(tokenizer)

# A record names the commit and the toolkit that were built, wherever the build folder is taken.
add_custom_target(glyd_origin ALL VERBATIM WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND sh -c "echo `git describe --always --dirty --exclude '*' 2> /dev/null || echo unknown` $1 > \"$0\""
          ${PROJECT_BINARY_DIR}/origin ${CUDAToolkit_VERSION})
