/* What window.c, which shows the news, shares with actions.c, which does what the user asks. */
#pragma once

#include "chat.h"
#include "window.h"

typedef enum { IDLE, LOADING, ASKING, REPLYING } Activity;

struct _ChatWindow {
  GtkApplicationWindow parent;
  Assistant* assistant;
  Activity activity;
  gboolean has_model;
  gboolean follows_reply; /* until the reader scrolls up */
  gboolean shows_models;
  char* model_name;
  Chat* chat;
  char* variables; /* those of an opened chat, for chat_request */
  /* Once the reply starts, the chat is its first `kept` messages and the `question`, if any. */
  guint kept;
  char* question;
  int64_t dropped_turns;
  /* While a question is edited: its index, and what the composer held before. */
  guint edited;
  char* draft;
  GtkFileChooserNative* dialog;
  /* From window.ui. */
  GtkStack *pages, *buttons;
  GtkLabel *subtitle, *greeting, *problem, *memory, *speed;
  GtkProgressBar* progress;
  GtkRevealer *banner, *edit_hint;
  GtkAdjustment* scroll;
  GtkBox *transcript, *models;
  GtkTextView* composer;
};

void set_activity(ChatWindow* self, Activity activity);
void show_problem(ChatWindow* self, const char* problem);

/* For each of the actions that are called "chat.*". */
void on_action(GtkWidget* widget, const char* action, GVariant* parameter);

/* Completes a question or a regeneration, once the assistant has accepted it. */
void start_reply(ChatWindow* self, int64_t dropped_turns);

/* Shows the chat that the assistant has opened. */
void open_chat(ChatWindow* self, const char* request);
