/* Glyd's facts, read and put into words. The caller frees the words. */
#pragma once

#include <glib.h>
#include <glyd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(glyd_facts, glyd_facts_free)

/* These give 0 or "" for a fact that is absent, and for NULL. */
int64_t int_fact(const glyd_facts* facts, const char* key);
const char* text_fact(const glyd_facts* facts, const char* key);

char* describe_weights(const glyd_facts* model);

/* NULL until there is a speed. */
char* describe_speed(const glyd_facts* stream);
