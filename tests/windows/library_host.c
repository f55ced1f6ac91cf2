/* library_host DLL MODEL free|exit: leaves replies running, and then frees the DLL or just exits.
 */
#include <glyd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

enum { kReplies = 4, kPassed = 7 };

static HMODULE library;

#define CALL(name, ...) ((__typeof__(name)*)(void*)GetProcAddress(library, #name))(__VA_ARGS__)
#define MUST(name, ...)                                                   \
  do {                                                                    \
    glyd_error* failure = CALL(name, __VA_ARGS__);                        \
    if (failure) {                                                        \
      fprintf(stderr, #name ": %s\n", CALL(glyd_error_message, failure)); \
      exit(1);                                                            \
    }                                                                     \
  } while (0)

static volatile LONG wakes;
static glyd_model* model;
static glyd_stream* replies[kReplies];

static void on_wake(void* context) { InterlockedIncrement(context); }

__declspec(dllimport) void call_at_exit(void (*function)(void));

static void free_everything(void) {
  for (int i = 0; i < kReplies; ++i) CALL(glyd_stream_free, replies[i]);
  CALL(glyd_model_free, model);
  DWORD written;
  WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), "freed", 5, &written, NULL);
}

int main(int count, char** words) {
  if (count != 4 || !(library = LoadLibraryA(words[1]))) return 2;
  glyd_options* load;
  glyd_options* reply;
  MUST(glyd_options_new, &load);
  MUST(glyd_options_set_text, load, "device", "cpu");
  MUST(glyd_model_load, words[2], load, &model);
  MUST(glyd_options_new, &reply);
  MUST(glyd_options_set_int, reply, "max_tokens", 4000);
  MUST(glyd_options_set_int, reply, "ignore_end", 1);
  MUST(glyd_options_on_wake, reply, on_wake, (void*)&wakes);
  for (int i = 0; i < kReplies; ++i) {
    glyd_sequence* sequence;
    const int32_t token = i;
    MUST(glyd_sequence_new, model, &sequence);
    MUST(glyd_sequence_append, sequence, &token, 1);
    MUST(glyd_generate, sequence, reply, &replies[i]);
    CALL(glyd_sequence_free, sequence);
  }
  call_at_exit(free_everything);
  while (wakes < 20) Sleep(1);
  if (strcmp(words[3], "free") == 0) {
    FreeLibrary(library);
    /* The replies go on, in code that must still be there. */
    for (const LONG before = wakes; wakes < before + 20;) Sleep(1);
  }
  return kPassed;
}
