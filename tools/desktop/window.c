#include "window.h"

#include "transcript.h"

typedef enum { IDLE, LOADING, ASKING, REPLYING } Activity;

struct _ChatWindow {
  GtkApplicationWindow parent;
  Assistant* assistant;
  Activity activity;
  gboolean has_model;
  gboolean follows_reply; /* until the reader scrolls up */
  char* model_name;
  GtkFileChooserNative* chooser;
  /* From window.ui. */
  GtkStack *pages, *buttons;
  GtkLabel *subtitle, *greeting, *problem, *memory, *speed;
  GtkProgressBar* progress;
  GtkRevealer* banner;
  GtkAdjustment* scroll;
  GtkBox* transcript;
  GtkTextView* composer;
};

G_DEFINE_TYPE(ChatWindow, chat_window, GTK_TYPE_APPLICATION_WINDOW)

/* ---- Showing the state ----------------------------------------------------------------------- */

static const char* page_of(const ChatWindow* self) {
  if (self->activity == LOADING) return "loading";
  if (gtk_widget_get_first_child(GTK_WIDGET(self->transcript))) return "conversation";
  return self->has_model ? "ready" : "welcome";
}

static void set_activity(ChatWindow* self, Activity activity) {
  GtkWidget* widget = GTK_WIDGET(self);
  const gboolean idle = activity == IDLE;
  self->activity = activity;
  gtk_widget_action_set_enabled(widget, "chat.choose", idle);
  gtk_widget_action_set_enabled(widget, "chat.new", idle);
  gtk_widget_action_set_enabled(widget, "chat.send", idle && self->has_model);
  gtk_widget_action_set_enabled(widget, "chat.stop", !idle);
  gtk_text_view_set_editable(self->composer, activity != ASKING);
  gtk_stack_set_visible_child_name(self->buttons, idle ? "send" : "stop");
  gtk_stack_set_visible_child_name(self->pages, page_of(self));
  if (!idle) gtk_revealer_set_reveal_child(self->banner, FALSE);
}

G_GNUC_PRINTF(2, 3) static void show(GtkLabel* label, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char* text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  gtk_label_set_text(label, text);
}

static int64_t int_fact(const glyd_facts* facts, const char* key) {
  int64_t value;
  glyd_error* error = glyd_facts_int(facts, key, &value);
  if (error) value = 0;
  glyd_error_free(error);
  return value;
}

static const char* text_fact(const glyd_facts* facts, const char* key) {
  const char* value;
  glyd_error* error = glyd_facts_text(facts, key, &value);
  if (error) value = "";
  glyd_error_free(error);
  return value;
}

static void show_model(ChatWindow* self, const glyd_facts* facts) {
  show(self->subtitle, "%s on %s", self->model_name, text_fact(facts, "device_name"));
  const char* advice = text_fact(facts, "advice");
  show(self->greeting, "%s%s", *advice ? "The model runs on the CPU: " : "", advice);

  const int64_t plain = 2 * int_fact(facts, "parameters");
  const int64_t packed = int_fact(facts, "weight_bytes") + int_fact(facts, "host_weight_bytes");
  g_autofree char* taken = g_format_size((guint64)packed);
  if (packed < plain) {
    g_autofree char* saved = g_format_size((guint64)(plain - packed));
    show(self->memory, "Weights take %s, saving %s (%.0f%%) over bf16", taken, saved,
         100.0 * (double)(plain - packed) / (double)plain);
  } else {
    show(self->memory, "Weights take %s", taken);
  }
}

static void show_speed(ChatWindow* self, const glyd_facts* facts) {
  double seconds;
  glyd_error* error = glyd_facts_float(facts, "decode_seconds", &seconds);
  if (!error && seconds > 0) {
    const int64_t tokens = int_fact(facts, "reply_tokens");
    show(self->speed, "%" G_GINT64_FORMAT " tokens · %.1f tokens/s", tokens,
         (double)(tokens - 1) / seconds);
  }
  glyd_error_free(error);
}

static void show_progress(ChatWindow* self, double fraction) {
  g_autofree char* text = g_strdup_printf("Loading %s: %.0f%%", self->model_name, 100 * fraction);
  gtk_progress_bar_set_fraction(self->progress, fraction);
  gtk_progress_bar_set_text(self->progress, text);
}

static void show_finish(ChatWindow* self, int32_t finish) {
  if (finish == GLYD_FINISH_CANCELLED) {
    transcript_append(self->transcript, BUBBLE_NOTE, "Stopped");
  } else if (finish == GLYD_FINISH_CONTEXT) {
    transcript_append(self->transcript, BUBBLE_NOTE, "The context is full. Start a new chat.");
  } else if (finish != GLYD_FINISH_END) {
    transcript_append(self->transcript, BUBBLE_NOTE, "The reply reached the model's limit.");
  }
}

static char* composed_text(ChatWindow* self) {
  char* text;
  g_object_get(gtk_text_view_get_buffer(self->composer), "text", &text, NULL);
  return text;
}

/* A question leaves the composer only now, so one that is refused can be edited. */
static void show_question(ChatWindow* self) {
  g_autofree char* question = composed_text(self);
  transcript_append(self->transcript, BUBBLE_QUESTION, question);
  gtk_text_buffer_set_text(gtk_text_view_get_buffer(self->composer), "", 0);
  self->follows_reply = TRUE;
}

static void on_news(void* context, const News* news) {
  ChatWindow* self = context;
  switch (news->kind) {
    case NEWS_UNLOADED:
      self->has_model = FALSE;
      gtk_label_set_text(self->subtitle, "No model");
      gtk_label_set_text(self->memory, "");
      gtk_label_set_text(self->speed, "");
      return;
    case NEWS_PROGRESS:
      show_progress(self, news->fraction);
      return;
    case NEWS_ACCEPTED:
      show_question(self);
      set_activity(self, REPLYING);
      return;
    case NEWS_TEXT:
      if (news->piece_kind == GLYD_PIECE_ANSWER) {
        transcript_append(self->transcript, BUBBLE_ANSWER, news->text);
      } else if (news->piece_kind == GLYD_PIECE_THINKING) {
        transcript_append(self->transcript, BUBBLE_THINKING, news->text);
      }
      show_speed(self, news->facts);
      return;
    case NEWS_LOADED:
      self->has_model = TRUE;
      show_model(self, news->facts);
      break;
    case NEWS_FINISHED:
      show_speed(self, news->facts);
      show_finish(self, news->finish);
      break;
    case NEWS_STOPPED:
      break;
    case NEWS_FAILED:
      gtk_label_set_text(self->problem, news->text);
      gtk_revealer_set_reveal_child(self->banner, TRUE);
      break;
  }
  set_activity(self, IDLE);
}

/* ---- What the user does ---------------------------------------------------------------------- */

void chat_window_load(ChatWindow* self, const char* name) {
  g_free(self->model_name);
  self->model_name = g_filename_display_basename(name);
  show_progress(self, 0);
  set_activity(self, LOADING);
  gtk_widget_grab_focus(GTK_WIDGET(self->composer));
  assistant_load(self->assistant, name);
}

static void on_chosen(ChatWindow* self, int response) {
  if (response != GTK_RESPONSE_ACCEPT || self->activity != IDLE) return;
  g_autoptr(GFile) folder = gtk_file_chooser_get_file(GTK_FILE_CHOOSER(self->chooser));
  if (folder) chat_window_load(self, g_file_peek_path(folder) ? g_file_peek_path(folder) : "");
}

static void send_question(ChatWindow* self) {
  g_autofree char* question = composed_text(self);
  g_autofree char* stripped = g_strstrip(g_strdup(question));
  if (*stripped == '\0') return;
  set_activity(self, ASKING);
  assistant_ask(self->assistant, question);
}

static void start_again(ChatWindow* self) {
  assistant_forget(self->assistant);
  transcript_clear(self->transcript);
  gtk_label_set_text(self->speed, "");
  gtk_revealer_set_reveal_child(self->banner, FALSE);
  set_activity(self, IDLE);
}

static void on_action(GtkWidget* widget, const char* action, GVariant* parameter G_GNUC_UNUSED) {
  ChatWindow* self = CHAT_WINDOW(widget);
  gtk_widget_grab_focus(GTK_WIDGET(self->composer));
  if (g_str_equal(action, "chat.choose")) gtk_native_dialog_show(GTK_NATIVE_DIALOG(self->chooser));
  if (g_str_equal(action, "chat.new")) start_again(self);
  if (g_str_equal(action, "chat.send")) send_question(self);
  if (g_str_equal(action, "chat.stop")) assistant_stop(self->assistant);
}

/* Enter sends, unless it confirms a character that an input method is composing. */
static gboolean on_key(ChatWindow* self, guint key, guint code G_GNUC_UNUSED,
                       GdkModifierType modifiers, GtkEventController* controller) {
  if ((key != GDK_KEY_Return && key != GDK_KEY_KP_Enter) || modifiers & GDK_SHIFT_MASK) {
    return GDK_EVENT_PROPAGATE;
  }
  GdkEvent* event = gtk_event_controller_get_current_event(controller);
  if (!gtk_text_view_im_context_filter_keypress(self->composer, event)) {
    gtk_widget_activate_action(GTK_WIDGET(self), "chat.send", NULL);
  }
  return GDK_EVENT_STOP;
}

static double bottom_of(GtkAdjustment* scroll) {
  return gtk_adjustment_get_upper(scroll) - gtk_adjustment_get_page_size(scroll);
}

static void on_scrolled(ChatWindow* self) {
  self->follows_reply = gtk_adjustment_get_value(self->scroll) >= bottom_of(self->scroll) - 1;
}

static gboolean scroll_down(GtkWidget* widget, GdkFrameClock* clock G_GNUC_UNUSED,
                            void* data G_GNUC_UNUSED) {
  ChatWindow* self = CHAT_WINDOW(widget);
  if (self->follows_reply) gtk_adjustment_set_value(self->scroll, bottom_of(self->scroll));
  return G_SOURCE_REMOVE;
}

/* This comes during layout, too late to move anything in the same frame. */
static void on_grown(ChatWindow* self) {
  gtk_widget_add_tick_callback(GTK_WIDGET(self), scroll_down, NULL, NULL);
}

/* ---- The class ------------------------------------------------------------------------------- */

static void chat_window_init(ChatWindow* self) {
  gtk_widget_init_template(GTK_WIDGET(self));
  self->chooser = gtk_file_chooser_native_new("Choose a Model Folder", GTK_WINDOW(self),
                                              GTK_FILE_CHOOSER_ACTION_SELECT_FOLDER, "_Load", NULL);
  gtk_native_dialog_set_modal(GTK_NATIVE_DIALOG(self->chooser), TRUE);
  g_signal_connect_swapped(self->chooser, "response", G_CALLBACK(on_chosen), self);
  set_activity(self, IDLE);
}

static void chat_window_dispose(GObject* object) {
  ChatWindow* self = CHAT_WINDOW(object);
  assistant_listen(self->assistant, NULL, NULL);
  g_clear_object(&self->chooser);
  g_clear_pointer(&self->model_name, g_free);
  G_OBJECT_CLASS(chat_window_parent_class)->dispose(object);
}

static void add_action(GtkWidgetClass* class, const char* name, guint key,
                       GdkModifierType modifiers) {
  gtk_widget_class_install_action(class, name, NULL, on_action);
  gtk_widget_class_add_binding_action(class, key, modifiers, name, NULL);
}

static void chat_window_class_init(ChatWindowClass* window_class) {
  GtkWidgetClass* class = GTK_WIDGET_CLASS(window_class);
  G_OBJECT_CLASS(class)->dispose = chat_window_dispose;
  add_action(class, "chat.choose", GDK_KEY_o, GDK_CONTROL_MASK);
  add_action(class, "chat.new", GDK_KEY_n, GDK_CONTROL_MASK);
  add_action(class, "chat.stop", GDK_KEY_Escape, 0);
  gtk_widget_class_install_action(class, "chat.send", NULL, on_action);

  gtk_widget_class_set_template_from_resource(class, "/glyd/window.ui");
  gtk_widget_class_bind_template_child(class, ChatWindow, pages);
  gtk_widget_class_bind_template_child(class, ChatWindow, buttons);
  gtk_widget_class_bind_template_child(class, ChatWindow, subtitle);
  gtk_widget_class_bind_template_child(class, ChatWindow, greeting);
  gtk_widget_class_bind_template_child(class, ChatWindow, problem);
  gtk_widget_class_bind_template_child(class, ChatWindow, memory);
  gtk_widget_class_bind_template_child(class, ChatWindow, speed);
  gtk_widget_class_bind_template_child(class, ChatWindow, progress);
  gtk_widget_class_bind_template_child(class, ChatWindow, banner);
  gtk_widget_class_bind_template_child(class, ChatWindow, scroll);
  gtk_widget_class_bind_template_child(class, ChatWindow, transcript);
  gtk_widget_class_bind_template_child(class, ChatWindow, composer);
  gtk_widget_class_bind_template_callback(class, on_key);
  gtk_widget_class_bind_template_callback(class, on_scrolled);
  gtk_widget_class_bind_template_callback(class, on_grown);
}

ChatWindow* chat_window_new(GtkApplication* application, Assistant* assistant) {
  ChatWindow* self = g_object_new(chat_window_get_type(), "application", application, NULL);
  self->assistant = assistant;
  assistant_listen(assistant, on_news, self);
  return self;
}
