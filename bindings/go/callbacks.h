/* The library's callbacks. Their context is a cgo.Handle: a number, and never a Go pointer. */
#include <glyd.h>

glyd_error* glydgo_on_progress(glyd_options* options, uintptr_t handle);
glyd_error* glydgo_on_log(glyd_options* options, uintptr_t handle);
glyd_error* glydgo_on_wake(glyd_options* options, uintptr_t handle);
