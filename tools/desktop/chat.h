/* A conversation's messages, and the request that holds them. */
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

/* For glyd_chat: the first `count` messages, and then `next` and `variables` unless NULL. */
char* chat_request(const Chat* chat, guint count, const char* next, const char* variables);

/* The messages of a request that glyd_chat_restore gave, or NULL unless each has a role. Its other
 * members, such as tools, go in `variables`, which the caller frees. */
Chat* chat_from_request(const char* request, char** variables);
