/* Prints the tokens a second of greedy decoding, the median of five replies. The bindings each have
 * the same program. The model needs no tokenizer. Usage: speed MODEL TOKENS */
#include <time.h>

#include "../c/check.h"

enum { kRuns = 5 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  const int count = argc == 3 ? atoi(argv[2]) : 0;
  if (count < 1) return fprintf(stderr, "usage: speed MODEL TOKENS\n"), 2;
  glyd_model* model;
  glyd_options* options;
  check(glyd_model_load(argv[1], NULL, &model));
  check(glyd_options_new(&options));
  check(glyd_options_set_int(options, "max_tokens", count));
  check(glyd_options_set_int(options, "ignore_end", 1));
  check(glyd_options_set_float(options, "temperature", 0));

  double rates[kRuns + 1]; /* the first warms up */
  long long sum = 0;
  for (int run = 0; run <= kRuns; ++run) {
    glyd_sequence* sequence;
    glyd_stream* reply;
    const glyd_piece* piece;
    check(glyd_sequence_new(model, &sequence));
    check(glyd_sequence_set(sequence, (const int32_t[]){1, 2, 3, 4}, 4));
    const double start = now();
    check(glyd_generate(sequence, options, &reply));
    int pieces = 0;
    while (check(glyd_stream_next(reply, GLYD_FOREVER, &piece)), piece) {
      ++pieces;
      sum += glyd_piece_token(piece);
    }
    rates[run] = pieces / (now() - start);
    glyd_stream_free(reply);
    glyd_sequence_free(sequence);
  }
  qsort(rates + 1, kRuns, sizeof *rates, ascending);

  glyd_facts* facts;
  int64_t launches;
  check(glyd_model_facts(model, &facts));
  check(glyd_facts_int(facts, "graph_launches", &launches));
  printf("%.1f tokens a second; graph launches %lld; sum of tokens %lld\n", rates[1 + kRuns / 2],
         (long long)launches, sum);
  glyd_facts_free(facts);
  glyd_options_free(options);
  glyd_model_free(model);
  return 0;
}
