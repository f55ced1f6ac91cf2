# A C99 program that knows nothing of Glyd but glyd.h and libglyd.so.
function(glyd_c_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE glyd_shared)
  target_compile_options(${name} PRIVATE -pedantic)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

glyd_c_program(host_allocator host_allocator.c)
target_link_libraries(host_allocator PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME abi.host_allocator COMMAND host_allocator ${PROJECT_SOURCE_DIR}/tests/data/chat_model)

# A sanitizer cannot run with its address space used up.
if(NOT GLYD_SANITIZE)
  add_executable(dlopen_host dlopen_host.c)
  target_link_libraries(dlopen_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_library(dlopen_plugin MODULE plugin.c)
  add_dependencies(dlopen_host glyd_shared dlopen_plugin)
  set_target_properties(dlopen_host dlopen_plugin PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME abi.dlopen_host
    COMMAND dlopen_host $<TARGET_FILE:glyd_shared> ${PROJECT_SOURCE_DIR}/tests/data/chat_model
      $<TARGET_FILE:dlopen_plugin>)
endif()

add_test(NAME abi.generated WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND python3 -B -m unittest tests.abi.generated_test)

foreach(check header library baseline baseline_notices_changes)
  add_test(NAME abi.${check} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND bash tests/abi/check.sh ${check} $<TARGET_FILE:glyd_shared>)
  set_tests_properties(abi.${check} PROPERTIES
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endforeach()
