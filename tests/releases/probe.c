/* A program of an earlier release: it is compiled against that release's header.
 *
 *   probe facts MODEL                         lists each group's facts, as tests/abi/list.sh does
 *   probe codes MODEL                         fails unless mistakes give the header's error codes
 *   probe option MODEL SORT TYPE KEY VALUE... sets each value, and makes a call with the first
 *   probe restore MODEL FILE COUNT            prints a saved sequence's tokens, and then COUNT more
 *   probe chat MODEL FILE                     prints a saved chat's count of tokens, and its
 * request
 *
 * RELEASE is that release's number, such as 200 for 0.2.0.
 */
#include <glyd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(code, call) expect(code, call, #call)
#define MUST(call) expect(GLYD_OK, call, #call)

enum { CONTEXT = 128 };

static void expect(int32_t code, glyd_error* error, const char* call) {
  if (glyd_error_code(error) != code) {
    fprintf(stderr, "%s gave code %d, not %d: %s\n", call, (int)glyd_error_code(error), (int)code,
            glyd_error_message(error));
    exit(1);
  }
  glyd_error_free(error);
}

static glyd_options* with(const char* key, int64_t value) {
  glyd_options* options;
  MUST(glyd_options_new(&options));
  MUST(glyd_options_set_int(options, key, value));
  return options;
}

static glyd_model* load_with(const char* name, const glyd_options* options) {
  glyd_model* model;
  MUST(glyd_model_load(name, options, &model));
  return model;
}

static glyd_model* load(const char* name) { return load_with(name, with("context", CONTEXT)); }

static void list(const char* group, const glyd_facts* facts) {
  const char* names[] = {
      [GLYD_TYPE_INT] = "int", [GLYD_TYPE_FLOAT] = "float", [GLYD_TYPE_TEXT] = "text"};
  const char* key;
  int32_t type;
  for (size_t i = 0; (key = glyd_facts_key(facts, i, &type)); ++i) {
    if (type <= GLYD_TYPE_TEXT) printf("key %s facts \"%s\" %s\n", group, key, names[type]);
  }
}

static void list_facts(const char* name) {
  static const int32_t too_many[CONTEXT + 1];
  glyd_model* model = load(name);
  glyd_sequence* sequence;
  glyd_stream* stream;
  glyd_facts* facts;
  size_t count;
  int32_t token;

  MUST(glyd_model_estimate(name, with("memory_budget", 1 << 30), &facts));
  list("estimate", facts);
  MUST(glyd_model_facts(model, &facts));
  list("model", facts);
  MUST(glyd_model_pack(name, "packed", NULL, &facts));
  list("packing", facts);
  MUST(glyd_model_verify(name, NULL, &facts));
  list("verification", facts);
  MUST(glyd_system_facts(&facts));
  list("system", facts);
  MUST(glyd_device_count(&count));
  MUST(glyd_device_facts(count - 1, &facts));
  list("device", facts);

  MUST(glyd_sequence_new(model, &sequence));
  list("error", glyd_error_facts(glyd_sequence_set(sequence, too_many, CONTEXT + 1)));
  list("error", glyd_error_facts(glyd_tokenize(model, "ab", 2, NULL, &token, 1, &count)));
  list("error", glyd_error_facts(glyd_model_load(name, with("memory_budget", 1), &model)));
  MUST(glyd_complete(sequence, "a", 1, with("max_tokens", 1), &stream));
  MUST(glyd_stream_facts(stream, &facts));
  list("stream", facts);

#if RELEASE >= 200
  model = load(name);
  const char* text = "\xff";
  float vector[1024];
  glyd_options* pooled = with("normalize", 1);
  MUST(glyd_options_set_text(pooled, "pooling", "mean"));
  list("error",
       glyd_error_facts(glyd_embed(model, &text, NULL, 1, NULL, pooled, vector, 1024, &count)));
  MUST(glyd_model_estimate(name, with("measure_speed", 1), &facts));
  list("estimate", facts);
  MUST(glyd_model_files(name, &facts));
  list("file", facts);
  MUST(glyd_sequence_new(model, &sequence));
  MUST(glyd_chat_save(sequence, "{\"messages\": []}", "chat", NULL));
  MUST(glyd_chat_restore(model, "chat", NULL, &sequence, &facts));
  list("chat", facts);
#endif
}

static void check_codes(const char* name) {
  static const int32_t too_many[CONTEXT + 1];
  glyd_model *model = load(name), *other;
  glyd_options* options = with("max_tokens", 1);
  glyd_sequence *sequence, *restored;
  glyd_stream* stream;
  glyd_cancel* cancel;
  glyd_facts* facts;
  size_t count;
  int32_t token;
  int64_t number;

  EXPECT(GLYD_ERROR_ARGUMENT, glyd_options_set_int(options, "no_such_key", 1));
  EXPECT(GLYD_ERROR_ARGUMENT, glyd_options_set_text(options, "top_k", "1"));
  EXPECT(GLYD_ERROR_ARGUMENT, glyd_model_load(name, options, &other));
  EXPECT(GLYD_ERROR_NOT_FOUND, glyd_model_load("./no_such_model", NULL, &other));
  EXPECT(GLYD_ERROR_MEMORY, glyd_model_load(name, with("memory_budget", 1), &other));
  EXPECT(GLYD_ERROR_BUFFER, glyd_tokenize(model, "ab", 2, NULL, &token, 1, &count));
  EXPECT(GLYD_ERROR_DAMAGED, glyd_sequence_restore(model, "probe", NULL, &restored));
  MUST(glyd_model_pack(name, "packed", NULL, &facts));
  EXPECT(GLYD_ERROR_FILE, glyd_model_pack(name, "packed", NULL, &facts));
  MUST(glyd_model_facts(model, &facts));
  EXPECT(GLYD_ERROR_NOT_FOUND, glyd_facts_int(facts, "no_such_key", &number));
  EXPECT(GLYD_ERROR_ARGUMENT, glyd_facts_int(facts, "folder", &number));

  MUST(glyd_sequence_new(model, &sequence));
  EXPECT(GLYD_ERROR_CONTEXT, glyd_sequence_set(sequence, too_many, CONTEXT + 1));
  MUST(glyd_complete(sequence, "ab", 2, options, &stream));
  EXPECT(GLYD_ERROR_BUSY, glyd_sequence_rewind(sequence, 0));
  glyd_stream_free(stream);

#if RELEASE >= 200
  const char* text = "a";
  MUST(glyd_sequence_save(sequence, "sequence", NULL));
  EXPECT(GLYD_ERROR_ARGUMENT, glyd_chat_restore(model, "sequence", NULL, &restored, &facts));
  EXPECT(GLYD_ERROR_DAMAGED, glyd_chat_restore(model, "probe", NULL, &restored, &facts));
  EXPECT(GLYD_ERROR_FILE, glyd_chat_save(sequence, "{\"messages\": []}", "sequence", NULL));
  EXPECT(GLYD_ERROR_NOT_FOUND, glyd_model_files("./no_such_model", &facts));
  EXPECT(GLYD_ERROR_ARGUMENT, glyd_embed(model, &text, NULL, 1, NULL, NULL, NULL, 0, &count));
#endif

  MUST(glyd_cancel_new(&cancel));
  MUST(glyd_options_set_cancel(options, cancel));
  glyd_cancel_trigger(cancel);
  EXPECT(GLYD_ERROR_CANCELLED, glyd_sequence_sample(sequence, NULL, 0, options, &token));
  glyd_model_unload(model);
  EXPECT(GLYD_ERROR_UNLOADED, glyd_sequence_sample(sequence, NULL, 0, NULL, &token));
}

static glyd_error* set(glyd_options* options, const char* type, const char* key, const char* text) {
  if (!strcmp(type, "int")) return glyd_options_set_int(options, key, strtoll(text, NULL, 10));
  if (!strcmp(type, "float")) return glyd_options_set_float(options, key, strtod(text, NULL));
  if (!strcmp(type, "text")) return glyd_options_set_text(options, key, text);
  return glyd_options_add_text(options, key, text, strlen(text));
}

static void try_option(const char* name, char** words, int count) {
  const char *sort = words[0], *type = words[1], *key = words[2];
  glyd_options *all, *first;
  MUST(glyd_options_new(&all));
  for (int i = 3; i < count; ++i) MUST(set(all, type, key, words[i]));
  MUST(glyd_options_new(&first));
  MUST(set(first, type, key, words[3]));

  glyd_facts* facts;
  size_t tokens;
  if (!strcmp(sort, "load") || !strcmp(sort, "packing")) {
    MUST(glyd_model_estimate(name, first, &facts));
  } else {
    MUST(glyd_tokenize(load(name), "a", 1, first, NULL, 0, &tokens));
  }
}

/* The penalty makes the tokens depend on where the file says that the reply began. */
static void restore(const char* name, const char* path, int more) {
  glyd_options* greedy = with("top_k", 1);
  glyd_sequence* sequence;
  int32_t tokens[CONTEXT];
  size_t count;
  MUST(glyd_options_set_float(greedy, "presence_penalty", 100));
  MUST(glyd_sequence_restore(load_with(name, NULL), path, NULL, &sequence));
  while (more-- > 0) MUST(glyd_sequence_sample(sequence, NULL, 0, greedy, tokens));
  MUST(glyd_sequence_tokens(sequence, tokens, CONTEXT, &count));
  for (size_t i = 0; i < count; ++i) printf("%d\n", (int)tokens[i]);
}

#if RELEASE >= 200
static void restore_chat(const char* name, const char* path) {
  glyd_sequence* sequence;
  glyd_facts* facts;
  const char* request;
  size_t count;
  MUST(glyd_chat_restore(load_with(name, NULL), path, NULL, &sequence, &facts));
  MUST(glyd_sequence_tokens(sequence, NULL, 0, &count));
  MUST(glyd_facts_text(facts, "request", &request));
  printf("%zu\n%s", count, request);
}
#endif

int main(int argc, char** argv) {
  if (argc == 3 && !strcmp(argv[1], "facts")) {
    list_facts(argv[2]);
  } else if (argc == 3 && !strcmp(argv[1], "codes")) {
    check_codes(argv[2]);
  } else if (argc >= 7 && !strcmp(argv[1], "option")) {
    try_option(argv[2], argv + 3, argc - 3);
  } else if (argc == 5 && !strcmp(argv[1], "restore")) {
    restore(argv[2], argv[3], atoi(argv[4]));
#if RELEASE >= 200
  } else if (argc == 4 && !strcmp(argv[1], "chat")) {
    restore_chat(argv[2], argv[3]);
#endif
  } else {
    return 2;
  }
  return 0;
}
