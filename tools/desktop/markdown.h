/* Markdown as a flat list of blocks of styled text. HTML stays text, and a link shows its address.
 */
#pragma once

#include <glib.h>

enum { STYLE_BOLD = 1, STYLE_ITALIC = 2, STYLE_CODE = 4, STYLE_STRUCK = 8 };

typedef enum { BLOCK_TEXT, BLOCK_HEADING, BLOCK_CODE, BLOCK_RULE, BLOCK_TABLE } BlockKind;

typedef struct {
  GString* text;
  GString* styles; /* STYLE_ bits for each byte of the text */
} Styled;

typedef struct {
  BlockKind kind;
  int lists;   /* how many it is inside */
  int quotes;  /* likewise */
  int columns; /* of a table */
  char* tag;   /* the marker of the list item that it starts, or "" */
  char* language;
  GArray* cells; /* of Styled: a table's, row by row, or else one */
} Block;

/* Of Block. */
GPtrArray* markdown_parse(const char* text);
