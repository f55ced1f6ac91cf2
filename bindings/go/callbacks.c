#include "_cgo_export.h"

static void on_progress(void* context, int64_t done, int64_t total) {
  glydgoProgress((uintptr_t)context, done, total);
}

static void on_log(void* context, int32_t level, const char* line) {
  glydgoLog((uintptr_t)context, level, (char*)line);
}

static void on_wake(void* context) { glydgoWake((uintptr_t)context); }

glyd_error* glydgo_on_progress(glyd_options* options, uintptr_t handle) {
  return glyd_options_on_progress(options, on_progress, (void*)handle);
}

glyd_error* glydgo_on_log(glyd_options* options, uintptr_t handle) {
  return glyd_options_on_log(options, on_log, (void*)handle);
}

glyd_error* glydgo_on_wake(glyd_options* options, uintptr_t handle) {
  return glyd_options_on_wake(options, on_wake, (void*)handle);
}
