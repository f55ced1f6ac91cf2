/* A model, on a thread of its own. Every call to Glyd that can take time is
 * made there; these functions are for the main loop's thread, and only the last one waits. */
#pragma once

#include <glib.h>
#include <glyd.h>

typedef enum {
  NEWS_LISTING, /* the list of cached models starts afresh */
  NEWS_CACHED,  /* a model named `text`, its files' `facts`, and an `estimate` if it is supported */
  NEWS_UNLOADED, /* the earlier model has made room for the next */
  NEWS_PROGRESS, /* `fraction` of the model is loaded */
  NEWS_LOADED,   /* with the model's `facts` */
  NEWS_ACCEPTED, /* the reply starts, with the stream's `facts` */
  NEWS_TEXT,     /* more `text` of one `piece_kind`, with the stream's `facts` */
  NEWS_MESSAGE,  /* `text` is the reply's JSON, however it ended */
  NEWS_FINISHED, /* for the reason `finish`, with the stream's `facts` */
  NEWS_OPENED,   /* with the chat's `facts` */
  NEWS_SAVED,
  NEWS_STOPPED, /* loading or opening was stopped */
  NEWS_FAILED,  /* `text` says why */
} NewsKind;

typedef struct {
  NewsKind kind;
  double fraction;
  int32_t piece_kind;
  int32_t finish;
  char* text;
  glyd_facts* facts;
  glyd_facts* estimate;
} News;

typedef struct Assistant Assistant;
typedef void (*NewsListener)(void* context, const News* news);

Assistant* assistant_new(void);

/* The listener is called from the main loop. NULL drops all later news. */
void assistant_listen(Assistant* assistant, NewsListener listener, void* context);

void assistant_list(Assistant* assistant);

/* Each of these ends in one NEWS_LOADED, NEWS_FINISHED, NEWS_STOPPED or NEWS_FAILED. A request is
 * glyd_chat's. Asking again samples, so that a model that would not can give another reply. */
void assistant_load(Assistant* assistant, const char* name);
void assistant_ask(Assistant* assistant, const char* request);
void assistant_ask_again(Assistant* assistant, const char* request);

/* These need a model, and end in NEWS_OPENED, NEWS_SAVED, NEWS_STOPPED or NEWS_FAILED. A save
 * cannot be stopped, so closing the window does not lose it. */
void assistant_open(Assistant* assistant, const char* path);
void assistant_save(Assistant* assistant, const char* request, const char* path);

void assistant_stop(Assistant* assistant);

/* Frees the conversation's KV cache. */
void assistant_forget(Assistant* assistant);

/* Stops the work and waits for the thread. Call it once the main loop has ended. */
void assistant_free(Assistant* assistant);
