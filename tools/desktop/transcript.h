/* The conversation on the screen: a column of bubbles. Text is never read as markup. */
#pragma once

#include <gtk/gtk.h>

typedef enum { BUBBLE_QUESTION, BUBBLE_THINKING, BUBBLE_ANSWER, BUBBLE_NOTE } BubbleKind;

/* Goes on in the last bubble if that is of the same kind and no question, or else starts one. */
void transcript_append(GtkBox* transcript, BubbleKind kind, const char* text);

void transcript_clear(GtkBox* transcript);
