/* A library with a thread-local variable, for dlopen_host to open. */
__attribute__((visibility("default"))) __thread int plugin_variable = 1;
