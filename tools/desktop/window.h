/* The window, which window.ui lays out. It passes requests to an assistant and shows its news. */
#pragma once

#include <gtk/gtk.h>

#include "assistant.h"

G_DECLARE_FINAL_TYPE(ChatWindow, chat_window, CHAT, WINDOW, GtkApplicationWindow)

ChatWindow* chat_window_new(GtkApplication* application, Assistant* assistant);

void chat_window_load(ChatWindow* window, const char* name);
void chat_window_list_models(ChatWindow* window);
