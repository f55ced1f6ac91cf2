find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)

# mimalloc also defines malloc and operator new. The first library to define a symbol wins, so the
# standard ones go ahead of it, and the process keeps its own allocator.
add_library(glyd_mimalloc INTERFACE)
target_link_libraries(glyd_mimalloc INTERFACE
  "-Wl,--push-state,--no-as-needed,-lstdc++,-lc,--pop-state" ${MIMALLOC_LIBRARY})
