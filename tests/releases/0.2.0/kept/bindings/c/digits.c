/* Drives the loop itself, with a mask that allows only digits. Usage: digits MODEL */
#include <string.h>

#include "check.h"

int main(int argc, char** argv) {
  const char* prompt = "Pi is 3.";
  glyd_model* model;
  glyd_facts* facts;
  int64_t vocabulary;
  if (argc != 2) return 2;
  check(glyd_model_load(argv[1], NULL, &model));
  check(glyd_model_facts(model, &facts));
  check(glyd_facts_int(facts, "vocabulary", &vocabulary));
  glyd_facts_free(facts);

  const size_t words = (size_t)(vocabulary + 31) / 32;
  uint32_t* mask = calloc(words, sizeof *mask);
  if (!mask) return 1;
  char bytes[1024];
  size_t count;
  for (int32_t token = 0; token < vocabulary; ++token) {
    check(glyd_token_bytes(model, token, bytes, sizeof bytes, &count));
    if (count == 1 && bytes[0] >= '0' && bytes[0] <= '9') mask[token / 32] |= 1u << token % 32;
  }

  glyd_sequence* sequence;
  int32_t tokens[64];
  check(glyd_sequence_new(model, &sequence));
  check(glyd_tokenize(model, prompt, strlen(prompt), NULL, tokens, 64, &count));
  check(glyd_sequence_set(sequence, tokens, count));
  for (int i = 0; i < 5; ++i) check(glyd_sequence_sample(sequence, mask, words, NULL, &tokens[i]));
  check(glyd_detokenize(model, tokens, 5, NULL, bytes, sizeof bytes, &count));
  printf("%s%.*s\n", prompt, (int)count, bytes);

  free(mask);
  glyd_sequence_free(sequence);
  glyd_model_free(model);
  return 0;
}
