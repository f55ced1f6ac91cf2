/* Four replies share each step, and one poll() loop reads them all. Usage: event_loop MODEL */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { STREAMS = 4 };

/* A pipe that is full will wake the loop anyway. */
static void wake(void* descriptor) {
  const ssize_t written = write(*(int*)descriptor, "", 1);
  (void)written;
}

int main(int argc, char** argv) {
  const char* prompt = "Once upon a time";
  int ends[2];
  if (argc != 2 || pipe(ends) != 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0) return 2;

  glyd_model* model;
  glyd_options* options;
  check(glyd_model_load(argv[1], NULL, &model));
  check(glyd_options_new(&options));
  check(glyd_options_set_int(options, "max_tokens", 16));
  check(glyd_options_set_float(options, "temperature", 0.8));
  check(glyd_options_on_wake(options, wake, &ends[1]));

  glyd_stream* streams[STREAMS];
  for (int i = 0; i < STREAMS; ++i) {
    glyd_sequence* sequence;
    check(glyd_sequence_new(model, &sequence));
    check(glyd_options_set_int(options, "seed", i));
    check(glyd_complete(sequence, prompt, strlen(prompt), options, &streams[i]));
    glyd_sequence_free(sequence); /* the stream keeps it alive */
  }

  for (int finished = 0; finished < STREAMS;) {
    struct pollfd news = {.fd = ends[0], .events = POLLIN};
    char drained[256];
    if (poll(&news, 1, -1) < 0 || read(ends[0], drained, sizeof drained) < 0) return 1;

    finished = 0;
    for (int i = 0; i < STREAMS; ++i) {
      const glyd_piece* piece;
      while (check(glyd_stream_next(streams[i], 0, &piece)), piece) {
        printf("%d: %s\n", i, glyd_piece_text(piece, NULL));
      }
      finished += glyd_stream_finish(streams[i]) != GLYD_FINISH_NONE;
    }
  }
  printf("%d replies finished\n", STREAMS);

  for (int i = 0; i < STREAMS; ++i) glyd_stream_free(streams[i]);
  glyd_options_free(options);
  glyd_model_free(model);
  return 0;
}
