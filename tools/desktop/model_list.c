#include "model_list.h"

#include "facts.h"

static const char* obstacle_of(const News* model) {
  if (!model->estimate) return "Not supported · ";
  if (int_fact(model->facts, "is_embedding_model")) return "For embeddings, not chat · ";
  if (!int_fact(model->facts, "has_weights")) return "Incomplete · ";
  return int_fact(model->estimate, "fits") ? "" : "Does not fit · ";
}

void model_list_add(GtkBox* list, const News* model) {
  const char* obstacle = obstacle_of(model);
  g_autofree char* size = g_format_size((guint64)int_fact(model->facts, "file_bytes"));
  g_autofree char* details = g_strconcat(obstacle, size, NULL);
  GtkBox* line = GTK_BOX(gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 12));
  gtk_box_append(line, g_object_new(GTK_TYPE_LABEL, "label", model->text, "xalign", 0.0, "hexpand",
                                    TRUE, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, NULL));
  gtk_box_append(line, gtk_label_new(details));
  if (*obstacle) gtk_widget_add_css_class(GTK_WIDGET(line), "dim-label");

  GtkWidget* button = g_object_new(GTK_TYPE_BUTTON, "child", line, NULL);
  gtk_accessible_update_property(GTK_ACCESSIBLE(button), GTK_ACCESSIBLE_PROPERTY_LABEL, model->text,
                                 -1);
  gtk_actionable_set_action_target(GTK_ACTIONABLE(button), "s", model->text);
  gtk_actionable_set_action_name(GTK_ACTIONABLE(button), "chat.load");
  gtk_box_append(list, button);
}

void model_list_clear(GtkBox* list) {
  for (GtkWidget* button; (button = gtk_widget_get_last_child(GTK_WIDGET(list)));) {
    gtk_box_remove(list, button);
  }
}
