#include "chat.h"

#include <glib/gstdio.h>
#include <json-glib/json-glib.h>
#include <stdlib.h>
#include <string.h>

enum { VERSION = 1, MAX_FILE_BYTES = 256 << 20 };

static void free_message(void* data) {
  Message* message = data;
  g_free(message->json);
  g_free(message->role);
  g_free(message->content);
  g_free(message->thinking);
  g_free(message->tool_calls);
  g_free(message);
}

Chat* chat_new(void) { return g_ptr_array_new_with_free_func(free_message); }

static JsonObject* parse_object(const char* json) {
  g_autoptr(JsonNode) node = json_from_string(json, NULL);
  return node && JSON_NODE_HOLDS_OBJECT(node) ? json_node_dup_object(node) : NULL;
}

/* A string's text, any other value's JSON, or "" for none. */
static char* shown_member(JsonObject* object, const char* name) {
  JsonNode* node = json_object_get_member(object, name);
  if (!node || JSON_NODE_HOLDS_NULL(node)) return g_strdup("");
  g_autofree char* text = json_node_get_value_type(node) == G_TYPE_STRING
                              ? json_node_dup_string(node)
                              : json_to_string(node, FALSE);
  return g_utf8_make_valid(text, -1);
}

gboolean chat_add(Chat* chat, const char* json) {
  g_autoptr(JsonObject) object = parse_object(json);
  if (!object || !json_object_has_member(object, "role")) return FALSE;
  const Message message = {
      g_strdup(json), shown_member(object, "role"), shown_member(object, "content"),
      shown_member(object, "reasoning_content"), shown_member(object, "tool_calls")};
  g_ptr_array_add(chat, g_memdup2(&message, sizeof message));
  return TRUE;
}

char* chat_user_message(const char* text) {
  GString* json = g_string_new("{\"role\":\"user\",\"content\":\"");
  /* json-glib 1.6 leaves U+001F unescaped. */
  for (const char* c = text; *c; ++c) {
    if (*c == '"' || *c == '\\' || g_ascii_iscntrl(*c)) {
      g_string_append_printf(json, "\\u%04x", *c);
    } else {
      g_string_append_c(json, *c);
    }
  }
  return g_string_free(g_string_append(json, "\"}"), FALSE);
}

static char* join(const Chat* chat, guint count, const char* next, const char* separator) {
  g_autofree const char** parts = g_new0(const char*, count + 2);
  for (guint i = 0; i < count; ++i) parts[i] = ((const Message*)chat->pdata[i])->json;
  parts[count] = next;
  return g_strjoinv(separator, (char**)parts);
}

char* chat_request(const Chat* chat, guint count, const char* next) {
  g_autofree char* messages = join(chat, count, next, ",");
  return g_strconcat("{\"messages\":[", messages, "]}", NULL);
}

gboolean chat_save(const Chat* chat, const char* path, GError** error) {
  g_autofree char* lines = join(chat, chat->len, "", "\n");
  g_autofree char* text = g_strdup_printf("{\"glyd_chat\":%d}\n%s", VERSION, lines);
  g_autofree char* target = realpath(path, NULL); /* of a link */
  return g_file_set_contents_full(target ? target : path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, error);
}

static Chat* refuse(GError** error, const char* path, const char* fault) {
  g_autofree char* name = g_filename_display_name(path);
  g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s: %s", name, fault);
  return NULL;
}

static gint64 version_of(const char* line) {
  g_autoptr(JsonObject) header = parse_object(line);
  JsonNode* version = header ? json_object_get_member(header, "glyd_chat") : NULL;
  return version && json_node_get_value_type(version) == G_TYPE_INT64 ? json_node_get_int(version)
                                                                      : 0;
}

Chat* chat_open(const char* path, GError** error) {
  GStatBuf status;
  if (g_stat(path, &status) == 0 && status.st_size > MAX_FILE_BYTES) {
    return refuse(error, path, "larger than the limit of 256 MiB");
  }
  g_autofree char* text = NULL;
  gsize size = 0;
  if (!g_file_get_contents(path, &text, &size, error)) return NULL;
  if (!g_utf8_validate_len(text, size, NULL))
    return refuse(error, path, "not a saved chat in UTF-8");

  g_auto(GStrv) lines =
      g_strsplit(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), "\n", 0);
  g_autoptr(GPtrArray) chat = chat_new();
  gint64 version = 0;
  for (int i = 0; lines[i]; ++i) {
    if (*g_strstrip(lines[i]) == '\0') continue;
    if (version == 0) {
      version = version_of(lines[i]);
      if (version != VERSION) break;
    } else if (!chat_add(chat, lines[i])) {
      g_autofree char* fault = g_strdup_printf("line %d is not a message with a role", i + 1);
      return refuse(error, path, fault);
    }
  }
  if (version > VERSION) return refuse(error, path, "this chat needs a later version of Glyd");
  return version == VERSION ? g_steal_pointer(&chat) : refuse(error, path, "not a saved chat");
}
