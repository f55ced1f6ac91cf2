# A user's project, which finds the unpacked zip file's CMake package.
cmake_minimum_required(VERSION 3.21)
project(digits C)
find_package(glyd 0.1 REQUIRED)
add_executable(digits ../../../bindings/c/digits.c)
target_link_libraries(digits PRIVATE glyd::glyd)
add_custom_command(TARGET digits POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_RUNTIME_DLLS:digits> $<TARGET_FILE_DIR:digits>
  COMMAND_EXPAND_LISTS)
