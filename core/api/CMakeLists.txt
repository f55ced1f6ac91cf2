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
set_target_properties(glyd_shared PROPERTIES OUTPUT_NAME glyd EXPORT_NAME glyd
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(WIN32)
  target_compile_definitions(glyd_api PUBLIC GLYD_BUILDING)
  set_target_properties(glyd_shared PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # glyd.lib is in MSVC's format. MinGW's own is made from the same list of exports.
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/glyd.def)
  target_link_options(glyd_shared PRIVATE LINKER:--output-def,${exports})
  add_custom_command(TARGET glyd_shared POST_BUILD COMMAND ${CMAKE_C_COMPILER_TARGET}-dlltool
    --input-def ${exports} --dllname glyd.dll --output-lib ${PROJECT_BINARY_DIR}/libglyd.dll.a)
  return()
endif()
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/glyd.map)
set_target_properties(glyd_shared PROPERTIES LINK_DEPENDS ${version_script})
# nodelete: a host may close the library while a model's thread is still running in it.
target_link_options(glyd_shared PRIVATE LINKER:--version-script=${version_script}
  LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
if(NOT GLYD_SANITIZE)
  target_link_options(glyd_shared PRIVATE LINKER:--no-undefined)
endif()
