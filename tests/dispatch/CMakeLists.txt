add_executable(cpu_probe cpu/probe.cc)
target_link_libraries(cpu_probe PRIVATE glyd_cpu_backend glyd_test_support)
set_target_properties(cpu_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME dispatch.cpu COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cpu/check.sh $<TARGET_FILE:cpu_probe>)
set_tests_properties(dispatch.cpu PROPERTIES SKIP_RETURN_CODE 77)

if(GLYD_HAS_CUDA)
  # The test links it, so Glyd's search for libcuda.so.1 finds it already loaded.
  add_library(fake_driver SHARED fake_driver/fake_driver.cc)
  target_include_directories(fake_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(fake_driver PRIVATE -O0)
  set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake_driver)

  glyd_test(dispatch_test FOLDERS gpu LINKS glyd_api fake_driver)
  target_sources(dispatch_test PRIVATE ../graphs/driver.cc ../core/api/harness.cc ../core/api/spy.cc
    ../core/api/allocations.cc)
  # With the old tags, the test's own search path comes before LD_LIBRARY_PATH and a real driver.
  target_link_options(dispatch_test PRIVATE LINKER:--disable-new-dtags,--wrap=dlopen
    LINKER:--wrap=mi_calloc_aligned,--wrap=mi_free)

  add_executable(launch_trace trace/launch_trace.cc gpu/cards.cc gpu/no_cublaslt.cc ../graphs/driver.cc)
  target_link_libraries(launch_trace PRIVATE glyd_cuda_backend glyd_cpu_backend glyd_test_support fake_driver)
  target_compile_options(launch_trace PRIVATE -O0)
  target_link_options(launch_trace PRIVATE LINKER:--disable-new-dtags,--wrap=dlopen)
  set_target_properties(launch_trace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
