glyd_library(glyd_files FOLDERS base files LINKS glyd_base nlohmann_json::nlohmann_json)
glyd_library(glyd_families FOLDERS families LINKS glyd_files glyd_step)
glyd_library(glyd_checkpoint FOLDERS checkpoint packing
  LINKS glyd_families glyd_cpu_kernels PkgConfig::xxhash)
glyd_library(glyd_tokenizer FOLDERS text/tokenizer
  LINKS glyd_files absl::flat_hash_map absl::strings PkgConfig::pcre2 PkgConfig::utf8proc)
glyd_library(glyd_templates FOLDERS text text/jinja text/schema text/replies
  LINKS glyd_tokenizer absl::time)
glyd_library(glyd_engine FOLDERS planning cache engine embedding model verify
  LINKS glyd_checkpoint glyd_templates glyd_cpu_backend glyd_cuda_backend)

# A saved KV cache is used only by the code that computed it.
file(GLOB_RECURSE arithmetic CONFIGURE_DEPENDS ../kernels/*.h ../kernels/*.cc ../kernels/*.cu
  ../kernels/*.cuh ../graphs/*.h ../graphs/*.cc)
set(script ${PROJECT_SOURCE_DIR}/cmake/hash_sources.cmake)
add_custom_command(OUTPUT arithmetic_build.c DEPENDS ${script} ${arithmetic} VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${arithmetic}" -DOUTPUT=arithmetic_build.c
    "-DVERSIONS=${GLYD_CUDA_VERSION} ${hwy_VERSION}" -P ${script})
target_sources(glyd_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/arithmetic_build.c)
set_source_files_properties(arithmetic_build.c PROPERTIES COMPILE_OPTIONS -fvisibility=hidden)

add_subdirectory(api)
