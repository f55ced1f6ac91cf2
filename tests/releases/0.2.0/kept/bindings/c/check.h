/* The examples' error handling. An application would show the message and carry on. */
#ifndef GLYD_EXAMPLES_CHECK_H_
#define GLYD_EXAMPLES_CHECK_H_

#include <glyd.h>
#include <stdio.h>
#include <stdlib.h>

static void check(glyd_error* error) {
  if (!error) return;
  fprintf(stderr, "error: %s\n", glyd_error_message(error));
  glyd_error_free(error);
  exit(1);
}

#endif
