#include "text_view.h"

#include <string.h>

#include "markdown.h"

/* A label is laid out whole at each change, so a long text goes on in a new one: after a line once
 * it is long, and anywhere once it is very long. */
enum { SHORT_BYTES = 160, LONG_BYTES = 1000, VERY_LONG_BYTES = 4000 };
enum { INDENT_PIXELS = 24, MOST_INDENTS = 6 };

static void free_string(void* string) { g_string_free(string, TRUE); }

GString* widget_string(void* widget, const char* name) {
  if (!g_object_get_data(widget, name)) {
    g_object_set_data_full(widget, name, g_string_new(NULL), free_string);
  }
  return g_object_get_data(widget, name);
}

/* Whether the widget's string was another. */
static gboolean update_string(void* widget, const char* name, const char* bytes, size_t size) {
  GString* held = widget_string(widget, name);
  if (held->len == size && memcmp(held->str, bytes, size) == 0) return FALSE;
  g_string_append_len(g_string_truncate(held, 0), bytes, (gssize)size);
  return TRUE;
}

static void copy(GtkWidget* button, const GString* text) {
  gdk_clipboard_set_text(gtk_widget_get_clipboard(button), text->str);
}

GtkWidget* copy_button_new(const GString* text) {
  GtkWidget* button = g_object_new(GTK_TYPE_BUTTON, "label", "Copy", "has-frame", FALSE,
                                   "focus-on-click", FALSE, NULL);
  g_signal_connect(button, "clicked", G_CALLBACK(copy), (void*)text);
  return button;
}

static GtkWidget* append(void* box, GtkWidget* child) {
  gtk_box_append(box, child);
  return child;
}

static void remove_from(GtkBox* box, GtkWidget* child) {
  for (GtkWidget* next; child; child = next) {
    next = gtk_widget_get_next_sibling(child);
    gtk_box_remove(box, child);
  }
}

/* ---- Styled text ----------------------------------------------------------------------------- */

static GtkWidget* new_label(void) {
  return g_object_new(GTK_TYPE_LABEL, "wrap", TRUE, "wrap-mode", PANGO_WRAP_WORD_CHAR, "selectable",
                      TRUE, "xalign", 0.0, "yalign", 0.0, NULL);
}

static PangoAttrList* attributes_of(const char* styles, guint size) {
  PangoAttrList* list = pango_attr_list_new();
  for (guint start = 0, end = 0; start < size; start = end) {
    const char style = styles[start];
    while (end < size && styles[end] == style) ++end;
    PangoAttribute* attributes[] = {
        style & STYLE_BOLD ? pango_attr_weight_new(PANGO_WEIGHT_BOLD) : NULL,
        style & STYLE_ITALIC ? pango_attr_style_new(PANGO_STYLE_ITALIC) : NULL,
        style & STYLE_CODE ? pango_attr_family_new("monospace") : NULL,
        style & STYLE_STRUCK ? pango_attr_strikethrough_new(TRUE) : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); ++i) {
      if (!attributes[i]) continue;
      attributes[i]->start_index = start;
      attributes[i]->end_index = end;
      pango_attr_list_insert(list, attributes[i]);
    }
  }
  return list;
}

/* `styles` may be NULL. */
static void fill_label(GtkLabel* label, const char* text, const char* styles, size_t size) {
  if (update_string(label, "text", text, size)) {
    gtk_label_set_text(label, widget_string(label, "text")->str);
    /* To hug its text, a label tries many widths down to one letter's, which is slow for much. */
    if (size > SHORT_BYTES) gtk_label_set_width_chars(label, 30);
  }
  if (styles && update_string(label, "styles", styles, size)) {
    g_autoptr(PangoAttrList) attributes = attributes_of(styles, (guint)size);
    gtk_label_set_attributes(label, attributes);
  }
}

static void fill_labels(GtkBox* box, const char* text, const char* styles) {
  GtkWidget* label = gtk_widget_get_first_child(GTK_WIDGET(box));
  const char* start = text;
  do {
    const char* end = start;
    while (*end && end - start <= (*end == '\n' ? LONG_BYTES : VERY_LONG_BYTES)) {
      end = g_utf8_next_char(end);
    }
    if (!label) label = append(box, new_label());
    fill_label(GTK_LABEL(label), start, styles ? styles + (start - text) : NULL, end - start);
    label = gtk_widget_get_next_sibling(label);
    start = end + (*end == '\n');
  } while (*start);
  remove_from(box, label);
}

void text_view_show_plain(GtkBox* view, const GString* text) {
  fill_labels(view, text->str, NULL);
  if (text->len > SHORT_BYTES) gtk_widget_set_halign(GTK_WIDGET(view), GTK_ALIGN_FILL);
}

/* ---- Markdown's blocks ----------------------------------------------------------------------- */

static GtkWidget* new_column(const char* style) {
  GtkWidget* column = gtk_box_new(GTK_ORIENTATION_VERTICAL, 0);
  gtk_widget_add_css_class(column, style);
  return column;
}

/* Adds the frame of a block of code, and gives the place for the code. */
static GtkWidget* add_code(GtkWidget* column, const char* language, const GString* code) {
  GtkWidget* frame = append(column, new_column("code"));
  GtkWidget* bar = append(frame, gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0));
  gtk_widget_add_css_class(bar, "actions");
  append(bar, g_object_new(GTK_TYPE_LABEL, "label", language, "xalign", 0.0, "hexpand", TRUE,
                           "ellipsize", PANGO_ELLIPSIZE_END, NULL));
  append(bar, copy_button_new(code));
  return append(frame, new_column("monospace"));
}

static GtkWidget* add_body(GtkWidget* column, const Block* block, const GString* code) {
  if (block->kind == BLOCK_CODE) return add_code(column, block->language, code);
  if (block->kind == BLOCK_RULE)
    return append(column, gtk_separator_new(GTK_ORIENTATION_HORIZONTAL));
  if (block->kind == BLOCK_TABLE) return append(column, gtk_grid_new());
  return append(column, new_column(block->kind == BLOCK_HEADING ? "title-4" : "paragraph"));
}

/* A horizontal box would ask wrapped text for its width at a given height, which is very slow. So
 * an item's marker is laid over the margin of its text. */
static GtkWidget* new_row(const Block* block) {
  GtkWidget* row = gtk_overlay_new();
  GtkWidget* column = gtk_box_new(GTK_ORIENTATION_VERTICAL, 0);
  gtk_overlay_set_child(GTK_OVERLAY(row), column);
  const int indents = block->lists + MAX(block->quotes - 1, 0) - (*block->tag != '\0');
  gtk_widget_set_margin_start(row, INDENT_PIXELS * CLAMP(indents, 0, MOST_INDENTS));
  if (block->quotes) gtk_widget_add_css_class(row, "quote");
  if (*block->tag) {
    GtkWidget* marker = g_object_new(GTK_TYPE_LABEL, "label", block->tag, "halign", GTK_ALIGN_START,
                                     "valign", GTK_ALIGN_START, NULL);
    gtk_overlay_add_overlay(GTK_OVERLAY(row), marker);
    gtk_widget_insert_before(marker, row, column); /* for screen readers */
    int width;
    gtk_widget_measure(marker, GTK_ORIENTATION_HORIZONTAL, -1, NULL, &width, NULL, NULL);
    gtk_widget_set_margin_start(column, MAX(INDENT_PIXELS, width + INDENT_PIXELS / 4));
  }
  g_object_set_data(G_OBJECT(row), "body", add_body(column, block, widget_string(row, "code")));
  return row;
}

static void fill_table(GtkGrid* grid, const Block* block) {
  GtkWidget* label = gtk_widget_get_first_child(GTK_WIDGET(grid));
  for (int i = 0; i < (int)block->cells->len; ++i) {
    if (!label)
      gtk_grid_attach(grid, label = new_label(), i % block->columns, i / block->columns, 1, 1);
    const Styled* cell = &g_array_index(block->cells, Styled, i);
    fill_label(GTK_LABEL(label), cell->text->str, cell->styles->str, cell->text->len);
    label = gtk_widget_get_next_sibling(label);
  }
  for (GtkWidget* next; label; label = next) {
    next = gtk_widget_get_next_sibling(label);
    gtk_grid_remove(grid, label);
  }
}

static void fill_row(GtkWidget* row, const Block* block) {
  void* body = g_object_get_data(G_OBJECT(row), "body");
  if (block->kind == BLOCK_TABLE) {
    fill_table(body, block);
  } else if (block->kind != BLOCK_RULE) {
    const Styled* only = &g_array_index(block->cells, Styled, 0);
    if (block->kind == BLOCK_CODE) update_string(row, "code", only->text->str, only->text->len);
    fill_labels(body, only->text->str, only->styles->str);
  }
}

void text_view_show_markdown(GtkBox* view, const GString* text) {
  g_autoptr(GPtrArray) blocks = markdown_parse(text->str);
  GtkWidget* row = gtk_widget_get_first_child(GTK_WIDGET(view));
  for (guint i = 0; i < blocks->len; ++i) {
    const Block* block = blocks->pdata[i];
    g_autofree char* shape =
        g_strdup_printf("%d %d %d %d %s %s", block->kind, block->lists, block->quotes,
                        block->columns, block->tag, block->language ? block->language : "");
    if (!row || !g_str_equal(widget_string(row, "shape")->str, shape)) {
      remove_from(view, row);
      row = append(view, new_row(block));
      g_string_assign(widget_string(row, "shape"), shape);
    }
    fill_row(row, block);
    row = gtk_widget_get_next_sibling(row);
  }
  remove_from(view, row);
}
