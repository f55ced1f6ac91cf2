/* Shows a text that grows, as labels in a vertical box. A call changes only the labels that differ.
 * Styles are given to Pango as attributes, so no text is ever read as markup. */
#pragma once

#include <gtk/gtk.h>

void text_view_show_plain(GtkBox* view, const GString* text);
void text_view_show_markdown(GtkBox* view, const GString* text);

/* It copies what `text` then holds, which must last as long as the button. */
GtkWidget* copy_button_new(const GString* text);

/* A string that lasts as long as the widget, by name. It starts empty. */
GString* widget_string(void* widget, const char* name);
