/* A C program that links libglyd and loads a model still has the standard malloc and operator new.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glyd.h>
#include <stdio.h>
#include <string.h>

static const char* provider(const char* symbol) {
  Dl_info info;
  return dladdr(dlsym(RTLD_DEFAULT, symbol), &info) ? info.dli_fname : NULL;
}

int main(int argc, char** argv) {
  glyd_model* model;
  if (argc != 2 || glyd_model_load(argv[1], NULL, &model)) return 2;

  /* The last four are operator new and delete, plain and for arrays. */
  const char* symbols[] = {"malloc",         "calloc", "realloc", "free",   "aligned_alloc",
                           "posix_memalign", "_Znwm",  "_Znam",   "_ZdlPv", "_ZdaPv"};
  int taken = 0;
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; ++i) {
    const char* file = provider(symbols[i]);
    printf("%s comes from %s\n", symbols[i], file ? file : "nowhere");
    taken += !file || strstr(file, "libmimalloc") || strstr(file, "libglyd");
  }
  glyd_model_free(model);
  return taken != 0;
}
