/* A conversation's messages, and the file that holds them, which is that of `glyd run`'s /save. */
#pragma once

#include <glib.h>

typedef struct {
  char* json; /* exactly as Glyd or the file gave it; the rest is for showing */
  char* role;
  char* content;
  char* thinking;
  char* tool_calls;
} Message;

/* Of Message. */
typedef GPtrArray Chat;

Chat* chat_new(void);

/* FALSE unless `json` is an object with a role. */
gboolean chat_add(Chat* chat, const char* json);

char* chat_user_message(const char* text);

/* For glyd_chat: the first `count` messages, and then `next` unless that is NULL. */
char* chat_request(const Chat* chat, guint count, const char* next);

/* Only its owner can read the file, which replaces an earlier one once it is whole. */
gboolean chat_save(const Chat* chat, const char* path, GError** error);

Chat* chat_open(const char* path, GError** error);
