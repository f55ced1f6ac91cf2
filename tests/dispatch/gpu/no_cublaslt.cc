// cuBLASLt is not there, whatever the machine has: it could not run on the fake driver.
#include <cstring>

extern "C" void* __real_dlopen(const char* file, int mode);

extern "C" void* __wrap_dlopen(const char* file, int mode) {
  return __real_dlopen(std::strstr(file, "cublasLt") != nullptr ? "/absent" : file, mode);
}
