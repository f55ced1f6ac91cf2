/* What the user does: asks, edits, regenerates, and opens and saves conversations. */
#include "transcript.h"
#include "window_state.h"

static char* composed_text(ChatWindow* self) {
  char* text;
  g_object_get(gtk_text_view_get_buffer(self->composer), "text", &text, NULL);
  return text;
}

static void compose(ChatWindow* self, const char* text) {
  gtk_text_buffer_set_text(gtk_text_view_get_buffer(self->composer), text, -1);
}

static void end_edit(ChatWindow* self) {
  if (self->draft) compose(self, self->draft);
  g_clear_pointer(&self->draft, g_free);
  transcript_dim(self->transcript, G_MAXUINT);
}

/* The chat and the composer change only now, so a question that is refused loses nothing. */
void start_reply(ChatWindow* self, int64_t dropped_turns) {
  g_ptr_array_set_size(self->chat, (int)self->kept);
  if (self->question) {
    chat_add(self->chat, self->question);
    compose(self, "");
    end_edit(self);
  }
  transcript_show(self->transcript, self->chat, self->kept);
  if (dropped_turns > self->dropped_turns) {
    transcript_append(self->transcript, self->chat->len - 1, BUBBLE_NOTE,
                      "The context is nearly full, so the model no longer sees the oldest turns.");
  }
  self->dropped_turns = dropped_turns;
  self->follows_reply = TRUE;
}

static void send_question(ChatWindow* self) {
  g_autofree char* question = composed_text(self);
  g_autofree char* stripped = g_strstrip(g_strdup(question));
  if (*stripped == '\0') return;
  self->kept = self->draft ? self->edited : self->chat->len;
  g_free(self->question);
  self->question = chat_user_message(question);
  g_autofree char* request = chat_request(self->chat, self->kept, self->question, self->variables);
  set_activity(self, ASKING);
  assistant_ask(self->assistant, request);
}

static void regenerate(ChatWindow* self) {
  if (self->chat->len == 0) return;
  const Message* last = self->chat->pdata[self->chat->len - 1];
  self->kept = self->chat->len - g_str_equal(last->role, "assistant");
  g_clear_pointer(&self->question, g_free);
  g_autofree char* request = chat_request(self->chat, self->kept, NULL, self->variables);
  set_activity(self, ASKING);
  assistant_ask_again(self->assistant, request);
}

static void edit_question(ChatWindow* self, guint index) {
  if (index >= self->chat->len) return;
  if (!self->draft) self->draft = composed_text(self);
  self->edited = index;
  compose(self, ((const Message*)self->chat->pdata[index])->content);
  transcript_dim(self->transcript, index);
  set_activity(self, IDLE);
}

/* Takes `chat` and `variables`. */
static void replace_chat(ChatWindow* self, Chat* chat, char* variables) {
  end_edit(self);
  g_ptr_array_unref(self->chat);
  self->chat = chat;
  g_free(self->variables);
  self->variables = variables;
  self->dropped_turns = 0;
  self->shows_models = FALSE;
  self->follows_reply = TRUE;
  transcript_show(self->transcript, chat, 0);
  gtk_label_set_text(self->speed, "");
  gtk_revealer_set_reveal_child(self->banner, FALSE);
  set_activity(self, IDLE);
}

static void new_chat(ChatWindow* self) {
  assistant_forget(self->assistant);
  replace_chat(self, chat_new(), NULL);
}

void open_chat(ChatWindow* self, const char* request) {
  char* variables = NULL;
  Chat* chat = chat_from_request(request, &variables);
  if (chat) {
    replace_chat(self, chat, variables);
  } else {
    assistant_forget(self->assistant);
    show_problem(self, "The file's \"messages\" are not a list of objects with a role.");
  }
}

static void on_chosen(ChatWindow* self, int response, GtkFileChooser* dialog) {
  if (response != GTK_RESPONSE_ACCEPT || self->activity != IDLE) return;
  g_autoptr(GFile) file = gtk_file_chooser_get_file(dialog);
  const char* path = file && g_file_peek_path(file) ? g_file_peek_path(file) : "";
  if (gtk_file_chooser_get_action(dialog) == GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER) {
    chat_window_load(self, path);
  } else if (gtk_file_chooser_get_action(dialog) == GTK_FILE_CHOOSER_ACTION_SAVE) {
    g_autofree char* request = chat_request(self->chat, self->chat->len, NULL, self->variables);
    set_activity(self, ASKING);
    assistant_save(self->assistant, request, path);
  } else {
    set_activity(self, ASKING);
    assistant_open(self->assistant, path);
  }
}

static void choose(ChatWindow* self, GtkFileChooserAction action, const char* title,
                   const char* verb) {
  g_clear_object(&self->dialog);
  self->dialog = gtk_file_chooser_native_new(title, GTK_WINDOW(self), action, verb, NULL);
  if (action == GTK_FILE_CHOOSER_ACTION_SAVE) {
    gtk_file_chooser_set_current_name(GTK_FILE_CHOOSER(self->dialog), "chat.glydchat");
  }
  g_signal_connect_swapped(self->dialog, "response", G_CALLBACK(on_chosen), self);
  gtk_native_dialog_set_modal(GTK_NATIVE_DIALOG(self->dialog), TRUE);
  gtk_native_dialog_show(GTK_NATIVE_DIALOG(self->dialog));
}

/* Stops the work, or else leaves the list of models, or else the edit. */
static void stop(ChatWindow* self) {
  if (self->activity != IDLE) {
    assistant_stop(self->assistant);
    return;
  }
  if (!self->shows_models) end_edit(self);
  self->shows_models = FALSE;
  set_activity(self, IDLE);
}

void on_action(GtkWidget* widget, const char* action, GVariant* parameter) {
  ChatWindow* self = CHAT_WINDOW(widget);
  gtk_widget_grab_focus(GTK_WIDGET(self->composer));
  if (g_str_equal(action, "chat.models")) chat_window_list_models(self);
  if (g_str_equal(action, "chat.load"))
    chat_window_load(self, g_variant_get_string(parameter, NULL));
  if (g_str_equal(action, "chat.new")) new_chat(self);
  if (g_str_equal(action, "chat.send")) send_question(self);
  if (g_str_equal(action, "chat.regenerate")) regenerate(self);
  if (g_str_equal(action, "chat.edit")) edit_question(self, g_variant_get_uint32(parameter));
  if (g_str_equal(action, "chat.stop")) stop(self);
  if (g_str_equal(action, "chat.choose")) {
    choose(self, GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER, "Choose a Model Folder", "_Load");
  }
  if (g_str_equal(action, "chat.open"))
    choose(self, GTK_FILE_CHOOSER_ACTION_OPEN, "Open a Chat", "_Open");
  if (g_str_equal(action, "chat.save"))
    choose(self, GTK_FILE_CHOOSER_ACTION_SAVE, "Save the Chat", "_Save");
}
