#include "assistant.h"

#include "facts.h"

/* A GPU makes tokens faster than a screen shows them, so they are passed on in bunches. */
enum { BUNCH_MILLISECONDS = 30 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(glyd_options, glyd_options_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(glyd_stream, glyd_stream_free)

#define TRY(call)                 \
  do {                            \
    glyd_error* failure = (call); \
    if (failure) return failure;  \
  } while (0)

struct Assistant {
  /* The main loop's. */
  GThreadPool* thread;
  glyd_cancel* cancel; /* of the latest job */
  NewsListener listener;
  void* context;
  /* The thread's. */
  glyd_model* model;
  glyd_sequence* sequence;
  int percent_loaded;
};

/* ---- From the thread to the main loop -------------------------------------------------------- */

typedef struct {
  Assistant* assistant;
  News news;
} Letter;

static gboolean deliver(void* data) {
  Letter* letter = data;
  const Assistant* assistant = letter->assistant;
  if (assistant->listener) assistant->listener(assistant->context, &letter->news);
  g_free(letter->news.text);
  glyd_facts_free(letter->news.facts);
  glyd_facts_free(letter->news.estimate);
  g_free(letter);
  return G_SOURCE_REMOVE;
}

/* Takes the news's text and facts. Idle sources run in order, and after input and drawing. */
static void post(Assistant* assistant, News news) {
  const Letter letter = {assistant, news};
  g_idle_add(deliver, g_memdup2(&letter, sizeof letter));
}

/* ---- The thread's work ----------------------------------------------------------------------- */

typedef struct Job Job;
typedef glyd_error* (*Work)(Assistant* assistant, const Job* job);

struct Job {
  Work work;
  char* name; /* of a model or a file */
  char* request;
  glyd_options* options;
};

static void on_progress(void* context, int64_t done, int64_t total) {
  Assistant* assistant = context;
  const int percent = total > 0 ? (int)(100 * done / total) : 0;
  if (percent == assistant->percent_loaded) return;
  assistant->percent_loaded = percent;
  post(assistant, (News){NEWS_PROGRESS, .fraction = percent / 100.0});
}

static void release_model(Assistant* assistant) {
  g_clear_pointer(&assistant->sequence, glyd_sequence_free);
  g_clear_pointer(&assistant->model, glyd_model_free);
}

static glyd_error* load(Assistant* assistant, const Job* job) {
  /* Two models may not fit together, but a wrong folder should not cost the one that is there. */
  g_autoptr(glyd_facts) estimate = NULL;
  TRY(glyd_model_estimate(job->name, NULL, &estimate));
  release_model(assistant);
  post(assistant, (News){NEWS_UNLOADED});

  glyd_facts* facts;
  assistant->percent_loaded = 0;
  TRY(glyd_options_on_progress(job->options, on_progress, assistant));
  TRY(glyd_model_load(job->name, job->options, &assistant->model));
  TRY(glyd_sequence_new(assistant->model, &assistant->sequence));
  TRY(glyd_model_facts(assistant->model, &facts));
  post(assistant, (News){NEWS_LOADED, .facts = facts});
  return NULL;
}

static glyd_error* list(Assistant* assistant, const Job* job G_GNUC_UNUSED) {
  size_t length;
  TRY(glyd_cached_models(NULL, 0, &length));
  g_autofree char* lines = g_malloc0(length + 1);
  TRY(glyd_cached_models(lines, length, &length));
  post(assistant, (News){NEWS_LISTING});
  g_auto(GStrv) names = g_strsplit(lines, "\n", 0);
  for (char** name = names; *name; ++name) {
    News news = {NEWS_CACHED, .text = g_strdup(*name)};
    glyd_error_free(glyd_model_files(*name, &news.facts));
    glyd_error_free(glyd_model_estimate(*name, NULL, &news.estimate));
    post(assistant, news);
  }
  return NULL;
}

static glyd_error* post_text(Assistant* assistant, glyd_stream* reply, int32_t kind,
                             GString* text) {
  if (text->len == 0) return NULL;
  News news = {NEWS_TEXT, .piece_kind = kind};
  TRY(glyd_stream_facts(reply, &news.facts));
  news.text = g_utf8_make_valid(text->str, (gssize)text->len); /* a label would end at a NUL */
  post(assistant, news);
  g_string_truncate(text, 0);
  return NULL;
}

static glyd_error* relay(Assistant* assistant, glyd_stream* reply) {
  g_autoptr(GString) bunch = g_string_new(NULL);
  int32_t kind = GLYD_PIECE_ANSWER;
  int64_t due = 0;
  while (glyd_stream_finish(reply) == GLYD_FINISH_NONE) {
    const glyd_piece* piece;
    glyd_error* error = glyd_stream_next(reply, BUNCH_MILLISECONDS, &piece);
    if (error) {
      glyd_error_free(post_text(assistant, reply, kind, bunch));
      return error;
    }
    if (piece) {
      if (glyd_piece_kind(piece) != kind) TRY(post_text(assistant, reply, kind, bunch));
      kind = glyd_piece_kind(piece);
      size_t length;
      const char* text = glyd_piece_text(piece, &length);
      g_string_append_len(bunch, text, (gssize)length);
    }
    if (g_get_monotonic_time() >= due) {
      TRY(post_text(assistant, reply, kind, bunch));
      due = g_get_monotonic_time() + BUNCH_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
    }
  }
  return post_text(assistant, reply, kind, bunch);
}

static glyd_error* post_message(Assistant* assistant, glyd_stream* reply) {
  size_t length;
  TRY(glyd_stream_message(reply, NULL, 0, &length));
  g_autofree char* message = g_malloc0(length + 1);
  TRY(glyd_stream_message(reply, message, length, &length));
  post(assistant, (News){NEWS_MESSAGE, .text = g_steal_pointer(&message)});
  return NULL;
}

static glyd_error* ask(Assistant* assistant, const Job* job) {
  g_autoptr(glyd_stream) reply = NULL;
  News accepted = {NEWS_ACCEPTED};
  TRY(glyd_options_set_int(job->options, "drop_turns", 1));
  TRY(glyd_chat(assistant->sequence, job->request, job->options, &reply));
  TRY(glyd_stream_facts(reply, &accepted.facts));
  post(assistant, accepted);

  /* What is on the screen is part of the conversation, however the reply ended. */
  glyd_error* error = relay(assistant, reply);
  if (error) {
    glyd_error_free(post_message(assistant, reply));
    return error;
  }
  TRY(post_message(assistant, reply));
  News news = {NEWS_FINISHED, .finish = glyd_stream_finish(reply)};
  TRY(glyd_stream_facts(reply, &news.facts));
  post(assistant, news);
  return NULL;
}

static glyd_error* ask_again(Assistant* assistant, const Job* job) {
  TRY(glyd_options_set_float(job->options, "temperature", 0.7));
  return ask(assistant, job);
}

static glyd_error* restore(Assistant* assistant, const Job* job) {
  glyd_sequence* sequence;
  News news = {NEWS_OPENED};
  TRY(glyd_chat_restore(assistant->model, job->name, job->options, &sequence, &news.facts));
  glyd_sequence_free(assistant->sequence);
  assistant->sequence = sequence;
  post(assistant, news);
  return NULL;
}

static glyd_error* save(Assistant* assistant, const Job* job) {
  TRY(glyd_chat_save(assistant->sequence, job->request, job->name, NULL));
  post(assistant, (News){NEWS_SAVED});
  return NULL;
}

static glyd_error* forget(Assistant* assistant, const Job* job G_GNUC_UNUSED) {
  return assistant->sequence ? glyd_sequence_rewind(assistant->sequence, 0) : NULL;
}

/* ---- From the main loop to the thread -------------------------------------------------------- */

static void report(Assistant* assistant, glyd_error* error) {
  if (glyd_error_code(error) == GLYD_ERROR_CANCELLED) {
    post(assistant, (News){NEWS_STOPPED});
  } else if (error) {
    post(assistant, (News){NEWS_FAILED, .text = g_utf8_make_valid(glyd_error_message(error), -1)});
  }
  glyd_error_free(error);
}

static void run(void* data, void* assistant) {
  Job* job = data;
  report(assistant, job->work(assistant, job));
  glyd_options_free(job->options);
  g_free(job->name);
  g_free(job->request);
  g_free(job);
}

/* A cancellation serves once, so each job has its own. The job's options keep it alive. */
static glyd_error* submit(Assistant* assistant, Work work, const char* name, const char* request) {
  g_autoptr(glyd_options) options = NULL;
  g_clear_pointer(&assistant->cancel, glyd_cancel_free);
  TRY(glyd_cancel_new(&assistant->cancel));
  TRY(glyd_options_new(&options));
  TRY(glyd_options_set_cancel(options, assistant->cancel));
  const Job job = {work, g_strdup(name), g_strdup(request), g_steal_pointer(&options)};
  g_thread_pool_push(assistant->thread, g_memdup2(&job, sizeof job), NULL);
  return NULL;
}

Assistant* assistant_new(void) {
  Assistant* assistant = g_new0(Assistant, 1);
  assistant->thread = g_thread_pool_new(run, assistant, 1, FALSE, NULL);
  return assistant;
}

void assistant_listen(Assistant* assistant, NewsListener listener, void* context) {
  assistant->listener = listener;
  assistant->context = context;
}

void assistant_list(Assistant* assistant) {
  report(assistant, submit(assistant, list, NULL, NULL));
}

void assistant_load(Assistant* assistant, const char* name) {
  report(assistant, submit(assistant, load, name, NULL));
}

void assistant_ask(Assistant* assistant, const char* request) {
  report(assistant, submit(assistant, ask, NULL, request));
}

void assistant_ask_again(Assistant* assistant, const char* request) {
  report(assistant, submit(assistant, ask_again, NULL, request));
}

void assistant_open(Assistant* assistant, const char* path) {
  report(assistant, submit(assistant, restore, path, NULL));
}

void assistant_save(Assistant* assistant, const char* request, const char* path) {
  report(assistant, submit(assistant, save, path, request));
}

void assistant_stop(Assistant* assistant) { glyd_cancel_trigger(assistant->cancel); }

void assistant_forget(Assistant* assistant) {
  report(assistant, submit(assistant, forget, NULL, NULL));
}

void assistant_free(Assistant* assistant) {
  assistant_stop(assistant);
  g_thread_pool_free(assistant->thread, FALSE, TRUE);
  release_model(assistant);
  glyd_cancel_free(assistant->cancel);
  g_free(assistant);
}
