# Each fuzzer has a folder of seeds.
file(GLOB fuzzers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz_*.cc)
list(TRANSFORM fuzzers REPLACE "\\.cc$" "")
foreach(name IN LISTS fuzzers)
  glyd_fuzzer(${name} LINKS glyd_checkpoint glyd_tokenizer glyd_templates glyd_test_support)
endforeach()

# Only the readers of input report coverage, which would slow the other tests of the same build.
if(GLYD_FUZZ)
  foreach(library glyd_files glyd_checkpoint glyd_tokenizer glyd_templates)
    target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
