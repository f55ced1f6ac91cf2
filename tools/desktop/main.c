/* A chat with a model on this computer. Usage: glyd-chat [MODEL] */
#include "window.h"

static char** arguments;

static void add_style(void) {
  g_autoptr(GtkCssProvider) style = gtk_css_provider_new();
  gtk_css_provider_load_from_resource(style, "/glyd/style.css");
  gtk_style_context_add_provider_for_display(gdk_display_get_default(), GTK_STYLE_PROVIDER(style),
                                             GTK_STYLE_PROVIDER_PRIORITY_APPLICATION);
}

static int check_arguments(void) {
  if (!arguments || g_strv_length(arguments) <= 1) return -1; /* go on */
  g_printerr("usage: glyd-chat [MODEL]\n");
  return 2;
}

static void activate(GtkApplication* application, Assistant* assistant) {
  add_style();
  ChatWindow* window = chat_window_new(application, assistant);
  gtk_window_present(GTK_WINDOW(window));
  if (arguments) {
    chat_window_load(window, arguments[0]);
  } else {
    chat_window_list_models(window);
  }
}

int main(int argc, char** argv) {
  const GOptionEntry options[] = {
      {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments, NULL, "[MODEL]"}, {NULL}};
  g_autoptr(GtkApplication) application = gtk_application_new(NULL, G_APPLICATION_NON_UNIQUE);
  Assistant* assistant = assistant_new();
  g_application_add_main_option_entries(G_APPLICATION(application), options);
  g_signal_connect(application, "handle-local-options", G_CALLBACK(check_arguments), NULL);
  g_signal_connect(application, "activate", G_CALLBACK(activate), assistant);
  const int status = g_application_run(G_APPLICATION(application), argc, argv);
  assistant_free(assistant);
  g_strfreev(arguments);
  return status;
}
