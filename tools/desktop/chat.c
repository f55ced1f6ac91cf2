#include "chat.h"

#include <json-glib/json-glib.h>

#include "tools/client/json_parts.h"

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

char* chat_request(const Chat* chat, guint count, const char* next, const char* variables) {
  g_autofree const char** parts = g_new0(const char*, count + 2);
  for (guint i = 0; i < count; ++i) parts[i] = ((const Message*)chat->pdata[i])->json;
  parts[count] = next;
  g_autofree char* messages = g_strjoinv(",", (char**)parts);
  return g_strconcat("{\"messages\":[", messages, "]", variables ? variables : "", "}", NULL);
}

static void add_part(const char* part, size_t size, void* parts) {
  g_ptr_array_add(parts, g_strndup(part, size));
}

static GPtrArray* parts_of(const char* json) {
  GPtrArray* parts = g_ptr_array_new_with_free_func(g_free);
  ForEachJsonPart(json, strlen(json), add_part, parts);
  return parts;
}

Chat* chat_from_request(const char* request, char** variables) {
  g_autoptr(GPtrArray) members = parts_of(request);
  g_autoptr(GString) others = g_string_new(NULL);
  const char* list = NULL;
  for (guint i = 0; i < members->len; ++i) {
    const char* member = members->pdata[i];
    if (g_str_has_prefix(member, "\"messages\"")) {
      list = member;
    } else {
      g_string_append_printf(others, ",%s", member);
    }
  }
  if (!list) return NULL;
  g_autoptr(GPtrArray) messages = parts_of(list);
  g_autoptr(GPtrArray) chat = chat_new();
  for (guint i = 0; i < messages->len; ++i) {
    if (!chat_add(chat, messages->pdata[i])) return NULL;
  }
  *variables = g_strdup(others->str);
  return g_steal_pointer(&chat);
}
