find_package(GTest REQUIRED)
include(GoogleTest)

glyd_library(glyd_test_support FOLDERS support LINKS glyd_families GTest::gmock)

target_link_libraries(glyd_test_support PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(support/reference_logits.cc PROPERTIES COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS GLYD_REFERENCE_MODELS="tests/data/models")
add_subdirectory(fuzz)
glyd_test(bench_test FOLDERS bench/synthetic bench/kernels bench/witness bench/engine
  LINKS glyd_kernel_rigs glyd_bench_engine)
target_sources(bench_test PRIVATE core/api/spy.cc)
glyd_test(tokenizer_test FOLDERS core/text/tokenizer LINKS glyd_tokenizer)
glyd_test(checkpoint_test FOLDERS core/families core/checkpoint core/packing LINKS glyd_checkpoint)
glyd_test(template_test FOLDERS core/files core/text/jinja core/text/schema core/text/replies
  LINKS glyd_templates glyd_tokenizer)
glyd_test(cpu_kernels_test FOLDERS kernels/cpu LINKS glyd_cpu_kernels)
glyd_test(executor_test FOLDERS graphs
  LINKS glyd_cpu_backend glyd_cuda_backend glyd_checkpoint glyd_witness)

if(GLYD_HAS_CUDA)
  glyd_test(cuda_kernel_test FOLDERS kernels/cuda LINKS glyd_cuda_backend glyd_cpu_backend CUDA::cublasLt)
  glyd_test(cuda_host_test FOLDERS graphs/cuda
    LINKS glyd_api glyd_synthetic CUDA::cudart_static)
  target_sources(cuda_host_test PRIVATE graphs/driver.cc core/api/harness.cc core/api/spy.cc)
endif()
add_subdirectory(dispatch)
add_subdirectory(abi)
add_subdirectory(releases)
add_subdirectory(bindings)
add_test(NAME house COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/house/house_test.py)
add_test(NAME parts COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/parts/parts_test.py)
glyd_test(api_test FOLDERS core/api core/planning core/cache core/verify LINKS glyd_api)
target_link_options(api_test PRIVATE LINKER:--wrap=mi_calloc_aligned,--wrap=mi_free)

glyd_test(command_test FOLDERS tools
  LINKS glyd_cpu_backend glyd_cuda_backend nlohmann_json::nlohmann_json util)
add_dependencies(command_test glyd glyd-bench)
