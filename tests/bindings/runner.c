/* Runs the commands of cases.txt, from standard input. */
#include <glyd.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostStreams = 8, kMostTexts = 8, kKinds = 3 };

typedef struct {
  glyd_stream* stream;
  pthread_t thread;
  glyd_error* error;
  char* tokens;
  char* calls;
  char* texts[kKinds];
} Reply;

static glyd_model* model;
static glyd_sequence* sequence;
static glyd_options* options;
static glyd_cancel* cancel;
static Reply replies[kMostStreams];
static int reply_count;

#define TRY(call)                 \
  do {                            \
    glyd_error* failure = (call); \
    if (failure) return failure;  \
  } while (0)

/* Windows has no open_memstream. */
static void append(char** text, const char* format, ...) {
  char added[4096];
  va_list values;
  va_start(values, format);
  const size_t length = (size_t)vsnprintf(added, sizeof added, format, values);
  va_end(values);
  const size_t held = strlen(*text);
  if (length >= sizeof added || !(*text = realloc(*text, held + length + 1))) abort();
  memcpy(*text + held, added, length + 1);
}

/* Reads up to `count` pieces, or all if that is negative. */
static void gather(Reply* reply, int count) {
  int last_call = 0;
  reply->tokens = calloc(1, 1);
  reply->calls = calloc(1, 1);
  for (int kind = 0; kind < kKinds; ++kind) reply->texts[kind] = calloc(1, 1);
  const glyd_piece* piece;
  while (count-- && !(reply->error = glyd_stream_next(reply->stream, GLYD_FOREVER, &piece)) &&
         piece) {
    size_t length;
    const char* text = glyd_piece_text(piece, &length);
    for (size_t i = 0; i < length; ++i) {
      append(&reply->texts[glyd_piece_kind(piece)], (text[i] & 0xe0) ? "%c" : "^%d", text[i]);
    }
    if (glyd_piece_token(piece) >= 0) append(&reply->tokens, " %d", glyd_piece_token(piece));
    const char *id, *name, *arguments;
    const int call = glyd_piece_call(piece, &id, &name, &arguments);
    if (call > last_call) append(&reply->calls, " %d %s %s ", last_call = call, id, name);
    append(&reply->calls, "%s", arguments);
  }
}

static void* gather_all(void* reply) {
  gather(reply, -1);
  return NULL;
}

static void forget_pieces(Reply* reply) {
  free(reply->tokens);
  free(reply->calls);
  for (int kind = 0; kind < kKinds; ++kind) free(reply->texts[kind]);
  *reply = (Reply){.stream = reply->stream};
}

static glyd_error* describe(const Reply* reply) {
  static const char* const names[kKinds] = {"answer", "thinking", "tool_call"};
  TRY(reply->error);
  printf("tokens%s\n", reply->tokens);
  for (int kind = 0; kind < kKinds; ++kind) {
    printf("%s%s%s\n", names[kind], *reply->texts[kind] ? " " : "", reply->texts[kind]);
  }
  printf("calls%s\n", reply->calls);
  glyd_facts* facts;
  int64_t reused;
  char message[4096];
  size_t length;
  TRY(glyd_stream_facts(reply->stream, &facts));
  TRY(glyd_facts_int(facts, "reused_tokens", &reused));
  glyd_facts_free(facts);
  TRY(glyd_stream_message(reply->stream, message, sizeof message, &length));
  printf("finish %d\nreused %lld\nmessage %.*s\n", glyd_stream_finish(reply->stream),
         (long long)reused, (int)length, message);
  return NULL;
}

static void drop_streams(void) {
  while (reply_count > 0) {
    forget_pieces(&replies[--reply_count]);
    glyd_stream_free(replies[reply_count].stream);
  }
}

static glyd_error* read_streams(void) {
  glyd_error* error = NULL;
  for (int i = 0; i < reply_count; ++i) {
    pthread_create(&replies[i].thread, NULL, gather_all, &replies[i]);
  }
  for (int i = 0; i < reply_count; ++i) pthread_join(replies[i].thread, NULL);
  for (int i = 0; i < reply_count && !error; ++i) error = describe(&replies[i]);
  drop_streams();
  return error;
}

static glyd_error* take(int count) {
  Reply* reply = &replies[reply_count - 1];
  gather(reply, count);
  glyd_error* error = reply->error;
  if (!error) printf("tokens%s\n", reply->tokens);
  forget_pieces(reply);
  return error;
}

static glyd_error* print_held(void) {
  int32_t tokens[4096];
  size_t count;
  TRY(glyd_sequence_tokens(sequence, tokens, sizeof tokens / sizeof *tokens, &count));
  printf("held");
  for (size_t i = 0; i < count; ++i) printf(" %d", tokens[i]);
  printf("\n");
  return NULL;
}

static glyd_error* embed(char* rest) {
  const char* texts[kMostTexts] = {rest};
  size_t text_count = 1, token_counts[kMostTexts], count;
  for (; (rest = strchr(rest, '|')); texts[text_count++] = ++rest) {
    if (text_count == kMostTexts) abort();
    *rest = '\0';
  }
  float values[4096];
  TRY(glyd_embed(model, texts, NULL, text_count, token_counts, options, values,
                 sizeof values / sizeof *values, &count));
  const float* value = values;
  for (size_t text = 0; text < text_count; ++text) {
    printf("vector %d:", (int)token_counts[text]);
    for (size_t i = 0; i < count / text_count; ++i) {
      uint32_t bits;
      memcpy(&bits, value++, sizeof bits);
      printf(" %08x", bits);
    }
    printf("\n");
  }
  return NULL;
}

static glyd_error* start_case(const char* name) {
  printf("case %s\n", name);
  drop_streams();
  glyd_options_free(options);
  glyd_cancel_free(cancel);
  TRY(glyd_options_new(&options));
  TRY(glyd_cancel_new(&cancel));
  return glyd_options_set_cancel(options, cancel);
}

/* A new sequence, or with a path, a restored one. */
static glyd_error* start_sequence(const char* path) {
  glyd_sequence* next;
  TRY(path ? glyd_sequence_restore(model, path, options, &next) : glyd_sequence_new(model, &next));
  glyd_sequence_free(sequence);
  sequence = next;
  return NULL;
}

static glyd_error* load(const char* folder) {
  glyd_model* next;
  TRY(glyd_model_load(folder, NULL, &next));
  glyd_model_free(model);
  model = next;
  return start_sequence(NULL);
}

/* Ends the first word of `line`, and returns the rest. */
static char* cut(char* line) {
  char* space = strchr(line, ' ');
  if (!space) return line + strlen(line);
  *space = '\0';
  return space + 1;
}

static int is(const char* word, const char* expected) { return strcmp(word, expected) == 0; }

static glyd_error* set(char* key) {
  const char* value = cut(key);
  if (is(key, "temperature")) return glyd_options_set_float(options, key, atof(value));
  if (is(key, "forbid")) return glyd_options_set_bias(options, atoi(value), -INFINITY);
  if (is(key, "stop")) return glyd_options_add_text(options, key, value, strlen(value));
  if (is(key, "schema") || is(key, "tool_choice") || is(key, "pooling") || is(key, "prompt_name")) {
    return glyd_options_set_text(options, key, value);
  }
  return glyd_options_set_int(options, key, atoll(value));
}

static glyd_error* started(glyd_error* error) {
  reply_count += !error;
  return error;
}

static glyd_error* run(char* command) {
  char* rest = cut(command);
  if (reply_count == kMostStreams) abort();
  glyd_stream** stream = &replies[reply_count].stream;
  if (is(command, "case")) return start_case(rest);
  if (is(command, "load")) return load(rest);
  if (is(command, "sequence")) return start_sequence(NULL);
  if (is(command, "set")) return set(rest);
  if (is(command, "chat")) return started(glyd_chat(sequence, rest, options, stream));
  if (is(command, "complete")) {
    return started(glyd_complete(sequence, rest, strlen(rest), options, stream));
  }
  if (is(command, "generate")) return started(glyd_generate(sequence, options, stream));
  if (is(command, "take")) return take(atoi(rest));
  if (is(command, "read")) return read_streams();
  if (is(command, "drop")) return drop_streams(), NULL;
  if (is(command, "cancel")) return glyd_cancel_trigger(cancel), NULL;
  if (is(command, "compute")) return glyd_sequence_compute(sequence, options);
  if (is(command, "save")) return glyd_sequence_save(sequence, rest, options);
  if (is(command, "restore")) return start_sequence(rest);
  if (is(command, "embed")) return embed(rest);
  if (is(command, "held")) return print_held();
  fprintf(stderr, "unknown command: %s\n", command);
  exit(2);
}

int main(void) {
  char line[4096];
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\r\n")] = '\0';
    if (strchr("#>", line[0])) continue; /* or an empty line */
    glyd_error* error = run(line);
    if (error) printf("error %d %s\n", glyd_error_code(error), glyd_error_message(error));
    glyd_error_free(error);
  }
  return 0;
}
