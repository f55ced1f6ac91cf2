/* A C program that opens libglyd with dlopen, and then runs out of memory, gets errors and lives.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <glyd.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static void* library;
#define CALL(name) ((__typeof__(&name))dlsym(library, #name))

static const char* folder;
static const char* plugin;
static size_t spared_bytes;
static glyd_options* options;
static glyd_sequence* chat;

/* Every thread's malloc has one arena, so what one takes is gone for all. */
static void use_up_memory(void) {
  void* volatile spared = spared_bytes > 0 ? malloc(spared_bytes) : NULL;
  const struct rlimit nothing_more = {0, RLIM_INFINITY};
  if (setrlimit(RLIMIT_AS, &nothing_more) != 0) _exit(2);
  for (size_t size = 1 << 20; size > 0; size -= size > 1024 ? size / 2 : 8) {
    for (void* volatile taken = &size; taken != NULL;) taken = malloc(size);
  }
  free(spared);
}

/* Enough libraries with thread-local variables to outgrow each thread's table of them. */
static void open_plugins(void) {
  const int original = open(plugin, O_RDONLY);
  for (int i = 0; i < 40; ++i) {
    char path[64];
    off_t start = 0;
    const int copy = memfd_create("plugin", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    if (sendfile(copy, original, &start, 1 << 24) <= 0 || !dlopen(path, RTLD_NOW)) _exit(2);
  }
}

static int code_of(glyd_error* error) {
  const int code = CALL(glyd_error_code)(error);
  if (code != GLYD_OK && code != GLYD_ERROR_MEMORY) {
    fprintf(stderr, "%s\n", CALL(glyd_error_message)(error));
    _exit(3);
  }
  CALL(glyd_error_free)(error);
  return code;
}

static int read_reply(glyd_stream* reply) {
  const glyd_piece* piece = NULL;
  int code;
  do {
    code = code_of(CALL(glyd_stream_next)(reply, GLYD_FOREVER, &piece));
  } while (code == GLYD_OK && piece != NULL);
  CALL(glyd_stream_free)(reply);
  return code;
}

/* This thread has made no call before. */
static void* on_a_new_thread(void* code) {
  const char* request = "{\"messages\":[{\"role\":\"user\",\"content\":\"Hello\"}]}";
  glyd_stream* reply = NULL;
  use_up_memory();
  *(int*)code = code_of(CALL(glyd_chat)(chat, request, NULL, &reply));
  if (reply != NULL) *(int*)code = read_reply(reply);
  return NULL;
}

/* Memory runs out for the host's own thread, or else for the model's threads in mid-reply. */
static int run(const char* path, int in_mid_reply) {
  const int32_t tokens[] = {1, 2, 3};
  glyd_model* model = NULL;
  glyd_options* endless = NULL;
  glyd_stream* reply = NULL;
  const glyd_piece* first = NULL;
  pthread_t thread;
  int code = GLYD_OK;
  library = dlopen(path, RTLD_NOW);
  if (library == NULL || CALL(glyd_options_new)(&options) ||
      CALL(glyd_options_set_text)(options, "device", "cpu") ||
      CALL(glyd_options_set_int)(options, "threads", 2) ||
      CALL(glyd_model_load)(folder, options, &model) || CALL(glyd_sequence_new)(model, &chat)) {
    return 2;
  }
  open_plugins();
  if (in_mid_reply) {
    if (CALL(glyd_options_new)(&endless) || CALL(glyd_options_set_int)(endless, "ignore_end", 1) ||
        CALL(glyd_sequence_set)(chat, tokens, 3) || CALL(glyd_generate)(chat, endless, &reply)) {
      return 2;
    }
    if (CALL(glyd_stream_next)(reply, GLYD_FOREVER, &first)) return 2;
    use_up_memory();
    code = read_reply(reply);
  } else if (pthread_create(&thread, NULL, on_a_new_thread, &code) || pthread_join(thread, NULL)) {
    return 2;
  }
  CALL(glyd_sequence_free)(chat);
  CALL(glyd_model_unload)(model);
  CALL(glyd_model_free)(model);
  return code;
}

int main(int argc, char** argv) {
  int refusals = 0;
  if (argc != 4 || !mallopt(M_ARENA_MAX, 1)) return 2;
  folder = argv[2];
  plugin = argv[3];
  for (int in_mid_reply = 0; in_mid_reply < 2; ++in_mid_reply) {
    for (spared_bytes = 0; spared_bytes < 100000; spared_bytes = spared_bytes * 2 + 64) {
      int status = 0;
      const pid_t child = fork();
      if (child == 0) _exit(run(argv[1], in_mid_reply));
      if (waitpid(child, &status, 0) != child) return 2;
      const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
      if (code != GLYD_OK && code != GLYD_ERROR_MEMORY) {
        printf("with %zu bytes left%s, the host ended with %d\n", spared_bytes,
               in_mid_reply ? " in mid-reply" : "", code);
        return 1;
      }
      refusals += code == GLYD_ERROR_MEMORY;
    }
  }
  printf("%d runs ran out of memory\n", refusals);
  return refusals == 0;
}
