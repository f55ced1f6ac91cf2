/* The conversation on the screen: a column of bubbles. Each belongs to a message, by its index. */
#pragma once

#include <gtk/gtk.h>

#include "chat.h"

typedef enum { BUBBLE_QUESTION, BUBBLE_THINKING, BUBBLE_ANSWER, BUBBLE_NOTE } BubbleKind;

/* Goes on in the last bubble if that is of the same message and kind, or else starts one. */
void transcript_append(GtkBox* transcript, guint message, BubbleKind kind, const char* text);

/* Shows the chat's messages from `first` on, in place of any bubbles that they had. */
void transcript_show(GtkBox* transcript, const Chat* chat, guint first);

/* Dims the bubbles from that message on, and no others. */
void transcript_dim(GtkBox* transcript, guint first);
