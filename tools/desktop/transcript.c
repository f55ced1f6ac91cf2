#include "transcript.h"

#include "text_view.h"

static const struct {
  const char* style;
  const char* name; /* for screen readers */
} kinds[] = {
    [BUBBLE_QUESTION] = {"question", "Question"},
    [BUBBLE_THINKING] = {"thinking", "Thinking"},
    [BUBBLE_ANSWER] = {"answer", "Answer"},
    [BUBBLE_NOTE] = {"note", "Note"},
};

typedef struct {
  guint message;
  BubbleKind kind;
  GString* text;
  GtkBox* view;
  GtkWidget* regenerate; /* an answer's button */
  gboolean is_stale;     /* until the next frame */
} Bubble;

static Bubble* bubble_of(GtkWidget* widget) {
  return g_object_get_data(G_OBJECT(widget), "bubble");
}

static GtkWidget* add_button(GtkBox* actions, const char* label, const char* action) {
  GtkWidget* button = g_object_new(GTK_TYPE_BUTTON, "label", label, "has-frame", FALSE, NULL);
  gtk_actionable_set_detailed_action_name(GTK_ACTIONABLE(button), action);
  gtk_box_append(actions, button);
  return button;
}

static GtkWidget* new_actions(Bubble* bubble) {
  GtkBox* actions = GTK_BOX(gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0));
  gtk_widget_add_css_class(GTK_WIDGET(actions), "actions");
  gtk_box_append(actions, copy_button_new(bubble->text));
  if (bubble->kind == BUBBLE_QUESTION) {
    g_autofree char* edit = g_strdup_printf("chat.edit(uint32 %u)", bubble->message);
    add_button(actions, "Edit", edit);
    gtk_widget_set_halign(GTK_WIDGET(actions), GTK_ALIGN_END);
  } else {
    bubble->regenerate = add_button(actions, "Regenerate", "chat.regenerate");
  }
  return GTK_WIDGET(actions);
}

/* Only the last reply can be regenerated, so that no later turn is lost. */
static void hide_last_regenerate(GtkBox* transcript) {
  GtkWidget* widget = gtk_widget_get_last_child(GTK_WIDGET(transcript));
  while (widget && bubble_of(widget)->kind == BUBBLE_NOTE)
    widget = gtk_widget_get_prev_sibling(widget);
  if (widget && bubble_of(widget)->regenerate)
    gtk_widget_set_visible(bubble_of(widget)->regenerate, FALSE);
}

static GtkWidget* add_bubble(GtkBox* transcript, guint message, BubbleKind kind) {
  GtkWidget* widget = g_object_new(GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL,
                                   "accessible-role", GTK_ACCESSIBLE_ROLE_GROUP, NULL);
  gtk_accessible_update_property(GTK_ACCESSIBLE(widget), GTK_ACCESSIBLE_PROPERTY_LABEL,
                                 kinds[kind].name, -1);
  GtkWidget* view = gtk_box_new(GTK_ORIENTATION_VERTICAL, 0);
  gtk_widget_add_css_class(view, kinds[kind].style);
  if (kind == BUBBLE_QUESTION) gtk_widget_set_halign(view, GTK_ALIGN_END);
  Bubble* bubble = g_new(Bubble, 1);
  *bubble = (Bubble){message, kind, widget_string(widget, "text"), .view = GTK_BOX(view)};
  g_object_set_data_full(G_OBJECT(widget), "bubble", bubble, g_free);

  if (kind == BUBBLE_THINKING) {
    view = g_object_new(GTK_TYPE_EXPANDER, "label", kinds[kind].name, "child", view, NULL);
    gtk_accessible_update_property(GTK_ACCESSIBLE(view), GTK_ACCESSIBLE_PROPERTY_LABEL,
                                   kinds[kind].name, -1);
  }
  gtk_box_append(GTK_BOX(widget), view);
  if (kind == BUBBLE_QUESTION || kind == BUBBLE_ANSWER)
    gtk_box_append(GTK_BOX(widget), new_actions(bubble));
  if (kind != BUBBLE_NOTE) hide_last_regenerate(transcript);
  gtk_box_append(transcript, widget);
  return widget;
}

static gboolean redraw(GtkWidget* widget, GdkFrameClock* clock G_GNUC_UNUSED,
                       void* data G_GNUC_UNUSED) {
  Bubble* bubble = bubble_of(widget);
  bubble->is_stale = FALSE;
  if (bubble->kind == BUBBLE_ANSWER) {
    text_view_show_markdown(bubble->view, bubble->text);
  } else {
    text_view_show_plain(bubble->view, bubble->text);
  }
  return G_SOURCE_REMOVE;
}

void transcript_append(GtkBox* transcript, guint message, BubbleKind kind, const char* text) {
  if (*text == '\0') return;
  GtkWidget* widget = gtk_widget_get_last_child(GTK_WIDGET(transcript));
  const gboolean is_new = !widget || kind == BUBBLE_NOTE || bubble_of(widget)->message != message ||
                          bubble_of(widget)->kind != kind;
  if (is_new) widget = add_bubble(transcript, message, kind);
  Bubble* bubble = bubble_of(widget);
  g_string_append(bubble->text, text);
  if (is_new) {
    redraw(widget, NULL, NULL);
  } else if (!bubble->is_stale) {
    /* The whole text is parsed again, so that is done at most once a frame. */
    bubble->is_stale = TRUE;
    gtk_widget_add_tick_callback(widget, redraw, NULL, NULL);
  }
}

static void append_note(GtkBox* transcript, guint message, const char* topic, const char* text) {
  g_autofree char* note = g_strdup_printf("%s: %s", topic, text);
  if (*text) transcript_append(transcript, message, BUBBLE_NOTE, note);
}

void transcript_show(GtkBox* transcript, const Chat* chat, guint first) {
  for (GtkWidget* last; (last = gtk_widget_get_last_child(GTK_WIDGET(transcript))) &&
                        bubble_of(last)->message >= first;) {
    gtk_box_remove(transcript, last);
  }
  for (guint i = first; i < chat->len; ++i) {
    const Message* message = chat->pdata[i];
    if (g_str_equal(message->role, "user")) {
      transcript_append(transcript, i, BUBBLE_QUESTION, message->content);
    } else if (g_str_equal(message->role, "assistant")) {
      transcript_append(transcript, i, BUBBLE_THINKING, message->thinking);
      transcript_append(transcript, i, BUBBLE_ANSWER, message->content);
      append_note(transcript, i, "tool calls", message->tool_calls);
    } else {
      append_note(transcript, i, message->role, message->content);
    }
  }
}

void transcript_dim(GtkBox* transcript, guint first) {
  for (GtkWidget* widget = gtk_widget_get_first_child(GTK_WIDGET(transcript)); widget;
       widget = gtk_widget_get_next_sibling(widget)) {
    gtk_widget_set_opacity(widget, bubble_of(widget)->message >= first ? 0.4 : 1);
  }
}
