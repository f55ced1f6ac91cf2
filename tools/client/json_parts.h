/* Splits JSON without parsing it, which would round long numbers. It is C, for the desktop app. */
#pragma once

#include <stddef.h>

/* Gives `take` each member or item of a valid JSON object or list, spelt as it is there. */
static inline void ForEachJsonPart(const char* json, size_t size,
                                   void (*take)(const char* part, size_t size, void* context),
                                   void* context) {
  int depth = 0;
  for (size_t at = 0, start = 0; at < size; ++at) {
    const char sign = json[at];
    if (sign == '"') {
      while (json[++at] != '"') at += json[at] == '\\';
    } else if (sign == '{' || sign == '[') {
      if (++depth == 1) start = at + 1;
    } else if (sign == ',' ? depth == 1 : (sign == '}' || sign == ']') && --depth == 0) {
      size_t end = at;
      while (start < end && json[start] <= ' ') ++start;
      while (start < end && json[end - 1] <= ' ') --end;
      if (start < end) take(json + start, end - start, context);
      start = at + 1;
    }
  }
}
