/* Computes a prompt once, saves it, and goes on from the file. Usage: resume MODEL FILE */
#include <inttypes.h>
#include <string.h>

#include "check.h"

static void prepare(glyd_model* model, const char* text, const char* path) {
  int32_t tokens[256];
  size_t count;
  glyd_sequence* sequence;
  check(glyd_tokenize(model, text, strlen(text), NULL, tokens, 256, &count));
  check(glyd_sequence_new(model, &sequence));
  check(glyd_sequence_set(sequence, tokens, count));
  check(glyd_sequence_compute(sequence, NULL));
  check(glyd_sequence_save(sequence, path, NULL));
  glyd_sequence_free(sequence);
}

int main(int argc, char** argv) {
  const char* question = "Paris is the capital of France.\nThe capital of Italy is";
  glyd_model* model;
  if (argc != 3) return 2;
  check(glyd_model_load(argv[1], NULL, &model));
  prepare(model, "Paris is the capital of France.", argv[2]);

  glyd_sequence* sequence;
  glyd_options* options;
  glyd_stream* reply;
  const glyd_piece* piece;
  check(glyd_sequence_restore(model, argv[2], NULL, &sequence));
  check(glyd_options_new(&options));
  check(glyd_options_set_int(options, "max_tokens", 16));
  check(glyd_options_add_text(options, "stop", ".", 1));
  check(glyd_complete(sequence, question, strlen(question), options, &reply));
  while (check(glyd_stream_next(reply, GLYD_FOREVER, &piece)), piece) {
    fputs(glyd_piece_text(piece, NULL), stdout);
  }

  glyd_facts* facts;
  int64_t reused;
  check(glyd_stream_facts(reply, &facts));
  check(glyd_facts_int(facts, "reused_tokens", &reused));
  printf("\n%" PRId64 " tokens came from the file\n", reused);

  glyd_facts_free(facts);
  glyd_stream_free(reply);
  glyd_options_free(options);
  glyd_sequence_free(sequence);
  glyd_model_free(model);
  return 0;
}
