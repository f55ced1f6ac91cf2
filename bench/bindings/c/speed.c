/* Times greedy replies, after one that warms up. Each binding has the same program, and the model
 * needs no tokenizer. It prints one line of JSON: "samples", the milliseconds a token of each timed
 * reply, and over all the replies, "token_sum" and "graph_launches". */
#include <time.h>

#include "../../../bindings/c/check.h"

static double milliseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec * 1e-6;
}

int main(int argc, char** argv) {
  const int tokens = argc == 5 ? atoi(argv[3]) : 0, replies = argc == 5 ? atoi(argv[4]) : 0;
  if (tokens < 1 || replies < 1) {
    return fprintf(stderr, "usage: speed MODEL DEVICE TOKENS REPLIES\n"), 2;
  }
  glyd_model* model;
  glyd_options *loading, *options;
  check(glyd_options_new(&loading));
  check(glyd_options_set_text(loading, "device", argv[2]));
  check(glyd_options_set_text(loading, "draft", "none"));
  check(glyd_model_load(argv[1], loading, &model));
  check(glyd_options_new(&options));
  check(glyd_options_set_int(options, "max_tokens", tokens));
  check(glyd_options_set_int(options, "ignore_end", 1));
  check(glyd_options_set_float(options, "temperature", 0));

  double* samples = malloc((replies + (size_t)1) * sizeof *samples);
  if (!samples) return perror("speed"), 1;
  long long sum = 0;
  for (int run = 0; run <= replies; ++run) {
    glyd_sequence* sequence;
    glyd_stream* reply;
    const glyd_piece* piece;
    check(glyd_sequence_new(model, &sequence));
    check(glyd_sequence_set(sequence, (const int32_t[]){1, 2, 3, 4}, 4));
    const double start = milliseconds();
    check(glyd_generate(sequence, options, &reply));
    int count = 0;
    while (check(glyd_stream_next(reply, GLYD_FOREVER, &piece)), piece) {
      if (glyd_piece_token(piece) < 0) continue;
      ++count;
      sum += glyd_piece_token(piece);
    }
    samples[run] = (milliseconds() - start) / count;
    glyd_stream_free(reply);
    glyd_sequence_free(sequence);
  }

  glyd_facts* facts;
  int64_t launches;
  check(glyd_model_facts(model, &facts));
  check(glyd_facts_int(facts, "graph_launches", &launches));
  printf("{\"samples\": [");
  for (int run = 1; run <= replies; ++run) printf("%s%.9g", run > 1 ? ", " : "", samples[run]);
  printf("], \"token_sum\": %lld, \"graph_launches\": %lld}\n", sum, (long long)launches);
  free(samples);
  glyd_facts_free(facts);
  glyd_options_free(options);
  glyd_options_free(loading);
  glyd_model_free(model);
  return 0;
}
