# Every folder is one static library, or one test program, made of the sources in it. A name that
# ends in _posix or _windows is for that system alone.

function(glyd_sources out)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  if(WIN32)
    list(FILTER found EXCLUDE REGEX "_posix(_test)?\\.cc$")
  else()
    list(FILTER found EXCLUDE REGEX "_windows(_test)?\\.cc$")
  endif()
  set(${out} ${found} PARENT_SCOPE)
endfunction()

# glyd_library(NAME FOLDERS folder... LINKS library...)
function(glyd_library name)
  cmake_parse_arguments(arg "" "" "FOLDERS;LINKS" ${ARGN})
  glyd_sources(sources ${arg_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
endfunction()

# glyd_test(NAME FOLDERS folder... LINKS library...)
function(glyd_test name)
  cmake_parse_arguments(arg "" "" "FOLDERS;LINKS" ${ARGN})
  glyd_sources(sources ${arg_FOLDERS})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${arg_LINKS} glyd_test_support GTest::gmock_main)
  # Tests spend their time in the library, and compile three times as fast unoptimised.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  if(GLYD_SANITIZE MATCHES undefined)
    # It would double the time to compile a test, to check the test's own arithmetic.
    target_compile_options(${name} PRIVATE -fno-sanitize=undefined)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# glyd_fuzzer(NAME LINKS library...), from NAME.cc. Any compiler checks the source; clang links it.
function(glyd_fuzzer name)
  cmake_parse_arguments(arg "" "" "LINKS" ${ARGN})
  if(GLYD_FUZZ)
    add_executable(${name} ${name}.cc)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${name}.cc)
  endif()
  target_link_libraries(${name} PRIVATE ${arg_LINKS})
endfunction()
