# What `glyd` and the benchmark share. It calls glyd.h, and leaves the choice of library to them.
glyd_library(glyd_client FOLDERS client LINKS absl::strings absl::str_format)
target_link_libraries(glyd_client PRIVATE nlohmann_json::nlohmann_json PkgConfig::utf8proc)
find_package(CLI11 REQUIRED)

glyd_sources(sources command)
add_executable(glyd ${sources})
# glyd_files only for AtomicFile: models are reached through glyd.h alone.
target_link_libraries(glyd PRIVATE glyd_client glyd_shared glyd_files CLI11::CLI11
  PkgConfig::utf8proc)
# Parsing flags takes no time, and optimising the parser takes half a minute.
set_source_files_properties(command/main.cc PROPERTIES COMPILE_OPTIONS -O0)
