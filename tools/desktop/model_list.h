/* The models in the Hugging Face cache, as buttons that load them. */
#pragma once

#include <gtk/gtk.h>

#include "assistant.h"

/* Shows a NEWS_CACHED. A model that is no use for a chat says why, and can still be tried. */
void model_list_add(GtkBox* list, const News* model);

void model_list_clear(GtkBox* list);
