#include "window.h"

#include "facts.h"
#include "model_list.h"
#include "transcript.h"
#include "window_state.h"

G_DEFINE_TYPE(ChatWindow, chat_window, GTK_TYPE_APPLICATION_WINDOW)

/* ---- Showing the state ----------------------------------------------------------------------- */

static const char* page_of(const ChatWindow* self) {
  if (self->activity == LOADING) return "loading";
  if (self->shows_models) return "welcome";
  if (self->chat->len > 0) return "conversation";
  return self->has_model ? "ready" : "welcome";
}

void set_activity(ChatWindow* self, Activity activity) {
  GtkWidget* widget = GTK_WIDGET(self);
  const gboolean idle = activity == IDLE;
  self->activity = activity;
  if (!idle) self->shows_models = FALSE;
  const char* const when_idle[] = {"chat.models", "chat.choose", "chat.load", "chat.new",
                                   "chat.edit"};
  for (size_t i = 0; i < G_N_ELEMENTS(when_idle); ++i) {
    gtk_widget_action_set_enabled(widget, when_idle[i], idle);
  }
  gtk_widget_action_set_enabled(widget, "chat.open", idle && self->has_model);
  gtk_widget_action_set_enabled(widget, "chat.save",
                                idle && self->has_model && self->chat->len > 0);
  gtk_widget_action_set_enabled(widget, "chat.send", idle && self->has_model);
  gtk_widget_action_set_enabled(widget, "chat.regenerate", idle && self->has_model && !self->draft);
  gtk_revealer_set_reveal_child(self->edit_hint, self->draft != NULL);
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

static void show_model(ChatWindow* self, const glyd_facts* facts) {
  show(self->subtitle, "%s on %s", self->model_name, text_fact(facts, "device_name"));
  const char* advice = text_fact(facts, "advice");
  show(self->greeting, "%s%s", *advice ? "The model runs on the CPU: " : "", advice);
  g_autofree char* weights = describe_weights(facts);
  gtk_label_set_text(self->memory, weights);
}

static void show_speed(ChatWindow* self, const glyd_facts* facts) {
  g_autofree char* speed = describe_speed(facts);
  if (speed) gtk_label_set_text(self->speed, speed);
}

void show_problem(ChatWindow* self, const char* problem) {
  gtk_label_set_text(self->problem, problem);
  gtk_revealer_set_reveal_child(self->banner, TRUE);
}

static void show_progress(ChatWindow* self, double fraction) {
  g_autofree char* text = g_strdup_printf("Loading %s: %.0f%%", self->model_name, 100 * fraction);
  gtk_progress_bar_set_fraction(self->progress, fraction);
  gtk_progress_bar_set_text(self->progress, text);
}

static void show_finish(ChatWindow* self, int32_t finish) {
  if (finish == GLYD_FINISH_END) return;
  transcript_append(self->transcript, self->chat->len - 1, BUBBLE_NOTE,
                    finish == GLYD_FINISH_CANCELLED ? "Stopped"
                    : finish == GLYD_FINISH_CONTEXT ? "The reply filled the model's context."
                                                    : "The reply reached the model's limit.");
}

/* Its text is on the screen already, but not its calls to an opened chat's tools. */
static void add_reply(ChatWindow* self, const char* json) {
  const guint index = self->chat->len;
  if (chat_add(self->chat, json) && *((const Message*)self->chat->pdata[index])->tool_calls) {
    transcript_show(self->transcript, self->chat, index);
  }
}

static void on_news(void* context, const News* news) {
  ChatWindow* self = context;
  switch (news->kind) {
    case NEWS_LISTING:
      model_list_clear(self->models);
      return;
    case NEWS_CACHED:
      model_list_add(self->models, news);
      return;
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
      start_reply(self, int_fact(news->facts, "dropped_turns"));
      set_activity(self, REPLYING);
      return;
    case NEWS_TEXT:
      if (news->piece_kind == GLYD_PIECE_ANSWER) {
        transcript_append(self->transcript, self->chat->len, BUBBLE_ANSWER, news->text);
      } else if (news->piece_kind == GLYD_PIECE_THINKING) {
        transcript_append(self->transcript, self->chat->len, BUBBLE_THINKING, news->text);
      }
      show_speed(self, news->facts);
      return;
    case NEWS_MESSAGE:
      add_reply(self, news->text);
      return;
    case NEWS_LOADED:
      self->has_model = TRUE;
      show_model(self, news->facts);
      break;
    case NEWS_FINISHED:
      show_speed(self, news->facts);
      show_finish(self, news->finish);
      break;
    case NEWS_OPENED:
      open_chat(self, text_fact(news->facts, "request"));
      break;
    case NEWS_SAVED:
    case NEWS_STOPPED:
      break;
    case NEWS_FAILED:
      show_problem(self, news->text);
      break;
  }
  /* A first load that comes to nothing leads to the list of models. */
  const gboolean has_list = gtk_widget_get_first_child(GTK_WIDGET(self->models)) != NULL;
  if (self->activity == LOADING && !self->has_model && !has_list) assistant_list(self->assistant);
  set_activity(self, IDLE);
}

void chat_window_load(ChatWindow* self, const char* name) {
  g_free(self->model_name);
  self->model_name = g_filename_display_basename(name);
  show_progress(self, 0);
  set_activity(self, LOADING);
  gtk_widget_grab_focus(GTK_WIDGET(self->composer));
  assistant_load(self->assistant, name);
}

void chat_window_list_models(ChatWindow* self) {
  self->shows_models = TRUE;
  set_activity(self, IDLE);
  assistant_list(self->assistant);
}

/* ---- Keys and scrolling ---------------------------------------------------------------------- */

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
  self->chat = chat_new();
  set_activity(self, IDLE);
}

static void chat_window_dispose(GObject* object) {
  ChatWindow* self = CHAT_WINDOW(object);
  assistant_listen(self->assistant, NULL, NULL);
  g_clear_object(&self->dialog);
  g_clear_pointer(&self->chat, g_ptr_array_unref);
  g_clear_pointer(&self->variables, g_free);
  g_clear_pointer(&self->question, g_free);
  g_clear_pointer(&self->draft, g_free);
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
  add_action(class, "chat.models", GDK_KEY_o, GDK_CONTROL_MASK);
  add_action(class, "chat.open", GDK_KEY_o, GDK_CONTROL_MASK | GDK_SHIFT_MASK);
  add_action(class, "chat.save", GDK_KEY_s, GDK_CONTROL_MASK);
  add_action(class, "chat.regenerate", GDK_KEY_r, GDK_CONTROL_MASK);
  add_action(class, "chat.new", GDK_KEY_n, GDK_CONTROL_MASK);
  add_action(class, "chat.stop", GDK_KEY_Escape, 0);
  gtk_widget_class_install_action(class, "chat.send", NULL, on_action);
  gtk_widget_class_install_action(class, "chat.choose", NULL, on_action);
  gtk_widget_class_install_action(class, "chat.load", "s", on_action);
  gtk_widget_class_install_action(class, "chat.edit", "u", on_action);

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
  gtk_widget_class_bind_template_child(class, ChatWindow, edit_hint);
  gtk_widget_class_bind_template_child(class, ChatWindow, models);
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
