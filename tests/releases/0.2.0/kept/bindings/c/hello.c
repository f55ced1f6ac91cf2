/* Streams one reply. Usage: hello MODEL */
#include "check.h"

int main(int argc, char** argv) {
  glyd_model* model;
  glyd_sequence* chat;
  glyd_stream* reply;
  const glyd_piece* piece;

  check(glyd_model_load(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-135M-Instruct", NULL, &model));
  check(glyd_sequence_new(model, &chat));
  check(
      glyd_chat(chat, "{\"messages\":[{\"role\":\"user\",\"content\":\"Hello\"}]}", NULL, &reply));
  while (check(glyd_stream_next(reply, GLYD_FOREVER, &piece)), piece) {
    fputs(glyd_piece_text(piece, NULL), stdout);
    fflush(stdout);
  }

  glyd_stream_free(reply);
  glyd_sequence_free(chat);
  glyd_model_free(model);
  return 0;
}
