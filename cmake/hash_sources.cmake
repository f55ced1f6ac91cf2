# cmake -DSOURCES=... -DVERSIONS=... -DOUTPUT=file.c -P this: writes glyd_arithmetic_build, which
# changes whenever the code that computes logits does.
set(hashes "${VERSIONS}")
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
file(WRITE ${OUTPUT} "const char glyd_arithmetic_build[] = \"${hash}\";\n")
