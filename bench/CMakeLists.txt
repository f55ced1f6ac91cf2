glyd_library(glyd_synthetic FOLDERS synthetic LINKS glyd_checkpoint)

find_package(CLI11 REQUIRED)
glyd_sources(sources engine)
add_executable(glyd-bench ${sources})
target_link_libraries(glyd-bench PRIVATE glyd_client glyd_api glyd_synthetic CLI11::CLI11)
set_source_files_properties(engine/main.cc PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(schema)
add_subdirectory(tokenizer)
