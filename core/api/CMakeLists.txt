# The ABI's objects, which tests and the benchmark link so as to reach inside.
glyd_sources(sources .)
add_library(glyd_api OBJECT ${sources})
target_link_libraries(glyd_api PUBLIC glyd_engine)
set_source_files_properties(machine.cc PROPERTIES
  COMPILE_DEFINITIONS GLYD_VERSION_TEXT="${PROJECT_VERSION}")

add_library(glyd_shared SHARED)
add_library(glyd::glyd ALIAS glyd_shared)
target_include_directories(glyd_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(glyd_shared PRIVATE glyd_api)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/glyd.map)
set_target_properties(glyd_shared PROPERTIES OUTPUT_NAME glyd EXPORT_NAME glyd
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script})
# nodelete: a host may close the library while a model's thread is still running in it.
target_link_options(glyd_shared PRIVATE LINKER:--version-script=${version_script}
  LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
if(NOT GLYD_SANITIZE)
  target_link_options(glyd_shared PRIVATE LINKER:--no-undefined)
endif()
