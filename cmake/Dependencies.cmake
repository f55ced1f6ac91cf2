find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
if(WIN32)
  set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_FIND_ROOT_PATH}/lib/pkgconfig)
endif()
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(MIMALLOC_LIBRARY NAMES mimalloc mimalloc-static REQUIRED)

add_library(glyd_mimalloc INTERFACE)
if(WIN32)
  target_link_libraries(glyd_mimalloc INTERFACE ${MIMALLOC_LIBRARY} bcrypt psapi)
else()
  # mimalloc also defines malloc and operator new. The first library to define a symbol wins, so the
  # standard ones go ahead of it, and the process keeps its own allocator.
  target_link_libraries(glyd_mimalloc INTERFACE
    "-Wl,--push-state,--no-as-needed,-lstdc++,-lc,--pop-state" ${MIMALLOC_LIBRARY})
endif()
