# A program of its own, so that no other command loads cpp-httplib and the OpenSSL that it links.
# http.cc calls a protected function, whose parameters differ in other versions.
if(WIN32)
  # There cpp-httplib is only a header.
  set(http_library ws2_32)
else()
  pkg_check_modules(httplib IMPORTED_TARGET cpp-httplib>=0.11.4 cpp-httplib<0.15)
  if(NOT httplib_FOUND)
    message(NOTICE "Glyd: not building the server (no cpp-httplib from 0.11.4 to 0.14)")
    return()
  endif()
  set(http_library PkgConfig::httplib)
endif()
find_package(CLI11 REQUIRED)

glyd_sources(sources .)
add_executable(glyd-serve ${sources})
target_link_libraries(glyd-serve PRIVATE glyd_client glyd_shared CLI11::CLI11 ${http_library})
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(glyd glyd-serve)
