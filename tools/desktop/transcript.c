#include "transcript.h"

#include <string.h>

/* A label is laid out whole at each change, so a long text goes on in a new one: after a line once
 * it is long, and anywhere once it is very long. */
enum { SHORT_BYTES = 160, LONG_BYTES = 1000, VERY_LONG_BYTES = 4000 };

static const struct {
  const char* style;
  const char* name; /* for screen readers */
  GtkAlign side;
} kinds[] = {
    [BUBBLE_QUESTION] = {"question", "Question", GTK_ALIGN_END},
    [BUBBLE_THINKING] = {"thinking", "Thinking", GTK_ALIGN_START},
    [BUBBLE_ANSWER] = {"answer", "Answer", GTK_ALIGN_START},
    [BUBBLE_NOTE] = {"note", "Note", GTK_ALIGN_START},
};

static GtkLabel* add_label(GtkWidget* bubble) {
  GtkWidget* label = g_object_new(GTK_TYPE_LABEL, "wrap", TRUE, "wrap-mode", PANGO_WRAP_WORD_CHAR,
                                  "selectable", TRUE, "xalign", 0.0, NULL);
  gtk_box_append(GTK_BOX(bubble), label);
  return GTK_LABEL(label);
}

static GtkWidget* add_bubble(GtkBox* transcript, BubbleKind kind) {
  GtkWidget* bubble =
      g_object_new(GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL, "halign",
                   kinds[kind].side, "accessible-role", GTK_ACCESSIBLE_ROLE_GROUP, NULL);
  gtk_widget_add_css_class(bubble, kinds[kind].style);
  gtk_accessible_update_property(GTK_ACCESSIBLE(bubble), GTK_ACCESSIBLE_PROPERTY_LABEL,
                                 kinds[kind].name, -1);
  if (kind == BUBBLE_THINKING) {
    GtkLabel* heading = add_label(bubble);
    gtk_label_set_text(heading, kinds[kind].name);
    gtk_widget_add_css_class(GTK_WIDGET(heading), "heading");
  }
  add_label(bubble);
  gtk_box_append(transcript, bubble);
  return bubble;
}

static void extend(GtkLabel* label, const char* text, size_t length) {
  g_autoptr(GString) whole = g_string_new(gtk_label_get_text(label));
  gtk_label_set_text(label, g_string_append_len(whole, text, (gssize)length)->str);
  /* To hug its text, a bubble tries many widths down to one letter's, which is slow for much. */
  if (whole->len > SHORT_BYTES) {
    gtk_label_set_width_chars(label, 30);
    gtk_widget_set_halign(gtk_widget_get_parent(GTK_WIDGET(label)), GTK_ALIGN_FILL);
  }
}

void transcript_append(GtkBox* transcript, BubbleKind kind, const char* text) {
  GtkWidget* bubble = gtk_widget_get_last_child(GTK_WIDGET(transcript));
  /* Two questions are neighbours when the reply between them was empty. */
  if (!bubble || kind == BUBBLE_QUESTION || !gtk_widget_has_css_class(bubble, kinds[kind].style)) {
    bubble = add_bubble(transcript, kind);
  }
  GtkLabel* label = GTK_LABEL(gtk_widget_get_last_child(bubble));
  size_t held = strlen(gtk_label_get_text(label));
  const char* end = text;
  while (*end) {
    const size_t size = held + (size_t)(end - text);
    if (size > (*end == '\n' ? LONG_BYTES : VERY_LONG_BYTES)) {
      extend(label, text, (size_t)(end - text));
      label = add_label(bubble);
      held = 0;
      text = end += *end == '\n';
    } else {
      end = g_utf8_next_char(end);
    }
  }
  extend(label, text, (size_t)(end - text));
}

void transcript_clear(GtkBox* transcript) {
  for (GtkWidget* bubble; (bubble = gtk_widget_get_last_child(GTK_WIDGET(transcript)));) {
    gtk_box_remove(transcript, bubble);
  }
}
