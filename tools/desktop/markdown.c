#include "markdown.h"

#include <cmark-gfm-core-extensions.h>
#include <cmark-gfm.h>
#include <string.h>

typedef struct {
  GPtrArray* blocks;
  int lists, quotes;
  int bold, italic, struck; /* how many spans of each are open */
  GArray* numbers;          /* of each open list's next item */
  char* tag;                /* for the next block */
} Walk;

static void clear_styled(void* data) {
  Styled* styled = data;
  g_string_free(styled->text, TRUE);
  g_string_free(styled->styles, TRUE);
}

static void free_block(void* data) {
  Block* block = data;
  g_free(block->tag);
  g_free(block->language);
  g_array_unref(block->cells);
  g_free(block);
}

static Block* last_block(const Walk* walk) { return walk->blocks->pdata[walk->blocks->len - 1]; }

static void add_cell(Walk* walk) {
  const Styled cell = {g_string_new(NULL), g_string_new(NULL)};
  g_array_append_val(last_block(walk)->cells, cell);
}

static Block* add_block(Walk* walk, BlockKind kind) {
  Block* block = g_new(Block, 1);
  *block = (Block){kind, walk->lists, walk->quotes,
                   .tag = walk->tag ? g_steal_pointer(&walk->tag) : g_strdup(""),
                   .cells = g_array_new(FALSE, FALSE, sizeof(Styled))};
  g_array_set_clear_func(block->cells, clear_styled);
  g_ptr_array_add(walk->blocks, block);
  if (kind != BLOCK_TABLE) add_cell(walk);
  return block;
}

static void add_text(Walk* walk, const char* text, int style) {
  GArray* cells = last_block(walk)->cells;
  Styled* cell = &g_array_index(cells, Styled, cells->len - 1);
  style |= (walk->bold ? STYLE_BOLD : 0) | (walk->italic ? STYLE_ITALIC : 0) |
           (walk->struck ? STYLE_STRUCK : 0);
  g_string_append(cell->text, text);
  while (cell->styles->len < cell->text->len) g_string_append_c(cell->styles, (char)style);
}

static void add_literal_block(Walk* walk, cmark_node* node, BlockKind kind) {
  add_block(walk, kind)->language = g_strdup(cmark_node_get_fence_info(node));
  g_autofree char* text = g_strchomp(g_strdup(cmark_node_get_literal(node)));
  add_text(walk, text, 0);
}

static void add_address(Walk* walk, cmark_node* link) {
  cmark_node* words = cmark_node_first_child(link);
  const char* address = cmark_node_get_url(link);
  if (!*address || (words && g_strcmp0(cmark_node_get_literal(words), address) == 0)) return;
  g_autofree char* text = g_strdup_printf(" (%s)", address);
  add_text(walk, text, 0);
}

static void visit_list(Walk* walk, cmark_node* list, gboolean entering) {
  walk->lists += entering ? 1 : -1;
  g_array_set_size(walk->numbers, walk->lists);
  if (entering)
    g_array_index(walk->numbers, int, walk->lists - 1) = cmark_node_get_list_start(list);
}

static void visit_item(Walk* walk, cmark_node* item, gboolean entering) {
  cmark_node* first = cmark_node_first_child(item);
  if (!entering) {
    if (walk->tag) add_block(walk, BLOCK_TEXT);
    return;
  }
  const int number = g_array_index(walk->numbers, int, walk->lists - 1)++;
  const gboolean bullet = cmark_node_get_list_type(cmark_node_parent(item)) == CMARK_BULLET_LIST;
  g_free(walk->tag);
  walk->tag = bullet ? g_strdup("•") : g_strdup_printf("%d.", number);
  if (cmark_node_get_type(first) == CMARK_NODE_LIST) add_block(walk, BLOCK_TEXT);
}

/* The extensions' nodes have no constants. */
static void visit_extension(Walk* walk, cmark_node* node, gboolean entering) {
  const char* type = cmark_node_get_type_string(node);
  if (g_str_equal(type, "strikethrough")) walk->struck += entering ? 1 : -1;
  if (g_str_equal(type, "table_header")) walk->bold += entering ? 1 : -1;
  if (g_str_equal(type, "table_cell") && entering) add_cell(walk);
  if (g_str_equal(type, "table") && entering) {
    add_block(walk, BLOCK_TABLE)->columns = cmark_gfm_extensions_get_table_columns(node);
  }
}

static void visit(Walk* walk, cmark_node* node, gboolean entering) {
  const int step = entering ? 1 : -1;
  switch (cmark_node_get_type(node)) {
    case CMARK_NODE_PARAGRAPH:
      if (entering) add_block(walk, BLOCK_TEXT);
      break;
    case CMARK_NODE_HEADING:
      if (entering) add_block(walk, BLOCK_HEADING);
      break;
    case CMARK_NODE_THEMATIC_BREAK:
      add_block(walk, BLOCK_RULE);
      break;
    case CMARK_NODE_CODE_BLOCK:
      add_literal_block(walk, node, BLOCK_CODE);
      break;
    case CMARK_NODE_HTML_BLOCK:
      add_literal_block(walk, node, BLOCK_TEXT);
      break;
    case CMARK_NODE_BLOCK_QUOTE:
      walk->quotes += step;
      break;
    case CMARK_NODE_LIST:
      visit_list(walk, node, entering);
      break;
    case CMARK_NODE_ITEM:
      visit_item(walk, node, entering);
      break;
    case CMARK_NODE_TEXT:
    case CMARK_NODE_HTML_INLINE:
      add_text(walk, cmark_node_get_literal(node), 0);
      break;
    case CMARK_NODE_CODE:
      add_text(walk, cmark_node_get_literal(node), STYLE_CODE);
      break;
    case CMARK_NODE_SOFTBREAK: /* models mean their line endings, as in a poem */
    case CMARK_NODE_LINEBREAK:
      add_text(walk, "\n", 0);
      break;
    case CMARK_NODE_STRONG:
      walk->bold += step;
      break;
    case CMARK_NODE_EMPH:
      walk->italic += step;
      break;
    case CMARK_NODE_LINK:
    case CMARK_NODE_IMAGE:
      if (!entering) add_address(walk, node);
      break;
    default:
      visit_extension(walk, node, entering);
  }
}

GPtrArray* markdown_parse(const char* text) {
  cmark_gfm_core_extensions_ensure_registered();
  cmark_parser* parser =
      cmark_parser_new(CMARK_OPT_VALIDATE_UTF8 | CMARK_OPT_STRIKETHROUGH_DOUBLE_TILDE);
  cmark_parser_attach_syntax_extension(parser, cmark_find_syntax_extension("table"));
  cmark_parser_attach_syntax_extension(parser, cmark_find_syntax_extension("strikethrough"));
  cmark_parser_feed(parser, text, strlen(text));
  cmark_node* document = cmark_parser_finish(parser);

  g_autoptr(GArray) numbers = g_array_new(FALSE, TRUE, sizeof(int));
  Walk walk = {g_ptr_array_new_with_free_func(free_block), .numbers = numbers};
  cmark_iter* nodes = cmark_iter_new(document);
  for (cmark_event_type event; (event = cmark_iter_next(nodes)) != CMARK_EVENT_DONE;) {
    visit(&walk, cmark_iter_get_node(nodes), event == CMARK_EVENT_ENTER);
  }
  cmark_iter_free(nodes);
  cmark_node_free(document);
  cmark_parser_free(parser);
  return walk.blocks;
}
