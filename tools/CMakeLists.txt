# What `glyd` and the benchmark share. It calls glyd.h, and leaves the choice of library to them.
# glyd_files is only plumbing (sizes, JSON, AtomicFile): models are reached through glyd.h alone.
glyd_library(glyd_client FOLDERS client LINKS glyd_files PkgConfig::utf8proc)
find_package(CLI11 REQUIRED)

glyd_sources(sources command)
add_executable(glyd ${sources})
target_link_libraries(glyd PRIVATE glyd_client glyd_shared CLI11::CLI11)
if(WIN32)
  # Every thread gets as much stack as on Linux.
  target_link_options(glyd_client INTERFACE LINKER:--stack,8388608)
else()
  pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
  target_link_libraries(glyd PRIVATE PkgConfig::libedit)
endif()
# Parsing flags takes no time, and optimising the parser takes half a minute.
set_source_files_properties(command/main.cc PROPERTIES COMPILE_OPTIONS -O0)
