add_executable(cpu_probe cpu/probe.cc)
target_link_libraries(cpu_probe PRIVATE glyd_cpu_backend glyd_test_support)
set_target_properties(cpu_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME dispatch.cpu COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cpu/check.sh $<TARGET_FILE:cpu_probe>)
set_tests_properties(dispatch.cpu PROPERTIES SKIP_RETURN_CODE 77)

if(GLYD_HAS_CUDA)
  glyd_test(dispatch_test FOLDERS gpu LINKS glyd_api)
  target_sources(dispatch_test PRIVATE ../graphs/driver.cc ../core/api/harness.cc ../core/api/spy.cc)
  # The fake's functions come before the runtime's, and the linker keeps the first of each name.
  target_link_options(dispatch_test PRIVATE LINKER:--allow-multiple-definition,--wrap=dlopen)
endif()
