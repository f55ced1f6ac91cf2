#include "facts.h"

int64_t int_fact(const glyd_facts* facts, const char* key) {
  int64_t value;
  glyd_error* error = glyd_facts_int(facts, key, &value);
  if (error) value = 0;
  glyd_error_free(error);
  return value;
}

const char* text_fact(const glyd_facts* facts, const char* key) {
  const char* value;
  glyd_error* error = glyd_facts_text(facts, key, &value);
  if (error) value = "";
  glyd_error_free(error);
  return value;
}

char* describe_weights(const glyd_facts* model) {
  const int64_t plain = 2 * int_fact(model, "parameters");
  const int64_t packed = int_fact(model, "weight_bytes") + int_fact(model, "host_weight_bytes") -
                         int_fact(model, "expert_cache_bytes");
  g_autofree char* taken = g_format_size((guint64)packed);
  if (packed >= plain) return g_strdup_printf("Weights take %s", taken);
  g_autofree char* saved = g_format_size((guint64)(plain - packed));
  return g_strdup_printf("Weights take %s, saving %s (%.0f%%) over bf16", taken, saved,
                         100.0 * (double)(plain - packed) / (double)plain);
}

char* describe_speed(const glyd_facts* stream) {
  double seconds;
  glyd_error* error = glyd_facts_float(stream, "decode_seconds", &seconds);
  if (error) seconds = 0;
  glyd_error_free(error);
  if (seconds <= 0) return NULL;
  const int64_t tokens = int_fact(stream, "reply_tokens");
  return g_strdup_printf("%" G_GINT64_FORMAT " tokens · %.1f tokens/s", tokens,
                         (double)(tokens - 1) / seconds);
}
