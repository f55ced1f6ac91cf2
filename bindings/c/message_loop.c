/* For Windows: a message loop reads a reply, and never blocks on it. Usage: message_loop MODEL */
#include <windows.h>

#include "check.h"

/* A program with a window would use PostMessage, whose messages also survive a modal dialog. */
static void GLYD_CALL wake(void* thread) { PostThreadMessageW(*(DWORD*)thread, WM_APP, 0, 0); }

/* Glyd takes UTF-8, whereas the arguments of a plain main are in the system's code page. */
int wmain(int argc, wchar_t** argv) {
  char name[4096];
  if (argc != 2) return 2;
  if (!WideCharToMultiByte(CP_UTF8, 0, argv[1], -1, name, sizeof name, NULL, NULL)) return 2;

  /* A thread has no queue of messages until it first looks for one. */
  MSG message;
  DWORD thread = GetCurrentThreadId();
  PeekMessageW(&message, NULL, 0, 0, PM_NOREMOVE);

  glyd_model* model;
  glyd_sequence* sequence;
  glyd_options* options;
  glyd_stream* reply;
  check(glyd_model_load(name, NULL, &model));
  check(glyd_sequence_new(model, &sequence));
  check(glyd_options_new(&options));
  check(glyd_options_set_int(options, "max_tokens", 16));
  check(glyd_options_on_wake(options, wake, &thread));
  check(glyd_complete(sequence, "Once", 4, options, &reply));

  while (glyd_stream_finish(reply) == GLYD_FINISH_NONE && GetMessageW(&message, NULL, 0, 0) > 0) {
    DispatchMessageW(&message);
    if (message.message != WM_APP) continue;
    const glyd_piece* piece;
    while (check(glyd_stream_next(reply, 0, &piece)), piece) {
      fputs(glyd_piece_text(piece, NULL), stdout);
    }
  }
  puts("\nThe reply finished");

  glyd_stream_free(reply);
  glyd_options_free(options);
  glyd_sequence_free(sequence);
  glyd_model_free(model);
  return 0;
}
