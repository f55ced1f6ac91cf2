# Most of a file's time in the compiler or the linter goes to its headers and their templates. CI's
# checks and tools/run pay that once for a batch of files. What is shipped is compiled file by file.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(glyd_batch_target target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^/.*\\.cc$")
  # An edit may add a name that clashes with another in its batch.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  execute_process(
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/batch_sources.py ${sources}
    OUTPUT_VARIABLE batches COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]*\\|[^\n]*" batches "${batches}")
  foreach(batch IN LISTS batches)
    string(REPLACE "|" ";" batch "${batch}")
    list(GET batch 0 first)
    file(RELATIVE_PATH first ${PROJECT_SOURCE_DIR} ${first})
    string(MAKE_C_IDENTIFIER ${first} name)
    set_source_files_properties(${batch} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${name})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

function(glyd_batch_folder folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX ${GLYD_BATCH})
  foreach(target IN LISTS targets)
    glyd_batch_target(${target})
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    glyd_batch_folder(${child})
  endforeach()
endfunction()

glyd_batch_folder(${PROJECT_SOURCE_DIR})
