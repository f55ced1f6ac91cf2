/* A program for MSVC's ABI, without the C run time, which only Microsoft's SDK has. It exits with
 * the number of tokens in a reply of seven. */
#include <glyd.h>

__declspec(dllimport) __declspec(noreturn) void ExitProcess(unsigned status);

/* The compiler refers to this wherever a program uses floating point. */
int _fltused;

static void check(glyd_error* error) {
  if (error) ExitProcess(100 + glyd_error_code(error));
}

void start(void) {
  glyd_model* model;
  glyd_sequence* sequence;
  glyd_options* options;
  glyd_stream* reply;
  const glyd_piece* piece;
  unsigned tokens = 0;
  check(glyd_model_load("模型 é", NULL, &model));
  check(glyd_sequence_new(model, &sequence));
  check(glyd_options_new(&options));
  check(glyd_options_set_float(options, "temperature", 0.5));
  check(glyd_options_set_int(options, "ignore_end", 1));
  check(glyd_options_set_int(options, "max_tokens", 7));
  check(glyd_complete(sequence, "a", 1, options, &reply));
  while (check(glyd_stream_next(reply, GLYD_FOREVER, &piece)), piece) {
    tokens += glyd_piece_token(piece) >= 0;
  }
  ExitProcess(tokens);
}
