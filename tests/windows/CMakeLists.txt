# The tests that are built for Windows. tests/windows/run runs them under Wine.
find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_options(-O0)

glyd_library(glyd_test_support FOLDERS ../support LINKS glyd_families GTest::gmock)
target_link_libraries(glyd_test_support PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(glyd_test_support PRIVATE GLYD_REFERENCE_MODELS="tests/data/models")

glyd_sources(sources ../core/api ../core/files)
add_executable(api_test ${sources} ${CMAKE_CURRENT_SOURCE_DIR}/paths_windows_test.cc)
target_link_libraries(api_test PRIVATE glyd_api glyd_test_support GTest::gmock_main)
target_link_options(api_test PRIVATE LINKER:--wrap=mi_calloc_aligned,--wrap=mi_free)

add_library(neighbour SHARED neighbour.c)
add_executable(library_host library_host.c)
target_link_libraries(library_host PRIVATE neighbour)
add_dependencies(library_host glyd_shared)

# In a folder of their own, so that no other program finds the fake driver.
if(GLYD_HAS_CUDA)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake_driver)
  add_library(fake_driver SHARED ../dispatch/fake_driver/fake_driver.cc)
  target_include_directories(fake_driver SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
    ${CMAKE_FIND_ROOT_PATH}/include)
  target_compile_options(fake_driver PRIVATE -DGLYD_BUILDING -Wno-dll-attribute-on-redeclaration)
  set_target_properties(fake_driver PROPERTIES OUTPUT_NAME nvcuda PREFIX "")

  add_executable(launch_trace ../dispatch/trace/launch_trace.cc ../dispatch/gpu/cards.cc
    ../graphs/driver.cc)
  target_link_libraries(launch_trace PRIVATE glyd_cuda_backend glyd_cpu_backend glyd_test_support
    fake_driver)
  add_executable(budget_test budget_test.cc)
  target_link_libraries(budget_test PRIVATE glyd_engine glyd_test_support fake_driver GTest::gmock_main)
endif()
