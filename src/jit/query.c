#include "jit/query.h"

#include <ctype.h>
#include <stdlib.h>

struct parser {
    struct jit_query *query;
    struct text whole, rest; // the rest never starts with white space
    unsigned depth;
    struct error *error;
};

static bool expected(const struct parser *parser, const char *what)
{
    if (parser->rest.length == 0)
        return error_set(parser->error, "the query ends where %s should follow", what);
    return error_set(parser->error, "column %zu of the query: expected %s",
                     (size_t)(parser->rest.start - parser->whole.start) + 1, what);
}

static void advance(struct parser *parser, size_t count)
{
    while (count < parser->rest.length && isspace((unsigned char)parser->rest.start[count]))
        count++;
    parser->rest = text_after(parser->rest, count);
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

// A sign, or a whole word.
static bool take(struct parser *parser, const char *token)
{
    struct text after = parser->rest;
    if (!text_take(&after, token) ||
        (is_in_word(*token) && after.length > 0 && is_in_word(*after.start)))
        return false;
    advance(parser, strlen(token));
    return true;
}

static bool emit(struct parser *parser, enum jit_query_kind kind, struct text string)
{
    struct jit_query *query = parser->query;
    if (query->count == JIT_QUERY_MAX_NODES)
        return error_set(parser->error, "the query has more than %d terms and operators",
                         JIT_QUERY_MAX_NODES);
    query->nodes[query->count++] = (struct jit_query_node){kind, string};
    return true;
}

static bool emit_bare(struct parser *parser, enum jit_query_kind kind)
{
    return emit(parser, kind, text_of(""));
}

static bool parse_argument(struct parser *parser, enum jit_query_kind kind)
{
    if (!take(parser, "("))
        return expected(parser, "'('");
    struct text rest = parser->rest;
    bool is_quoted = text_starts_with(rest, "\"") || text_starts_with(rest, "'");
    const char *close = is_quoted ? memchr(rest.start + 1, *rest.start, rest.length - 1) : NULL;
    if (!close)
        return expected(parser, "a name between quotes");
    advance(parser, (size_t)(close + 1 - rest.start));
    return (take(parser, ")") || expected(parser, "')'")) &&
           emit(parser, kind, text_between(rest.start + 1, close));
}

static bool parse_any(struct parser *parser);

static bool parse_term(struct parser *parser)
{
    if (take(parser, "loops"))
        return emit_bare(parser, JIT_QUERY_LOOPS);
    if (take(parser, "bridges"))
        return emit_bare(parser, JIT_QUERY_BRIDGES);
    if (take(parser, "op"))
        return parse_argument(parser, JIT_QUERY_OP);
    if (take(parser, "func"))
        return parse_argument(parser, JIT_QUERY_FUNC);
    if (++parser->depth > JIT_QUERY_MAX_DEPTH)
        return error_set(parser->error, "the query nests deeper than %d", JIT_QUERY_MAX_DEPTH);
    bool done;
    if (take(parser, "!") || take(parser, "~") || take(parser, "not"))
        done = parse_term(parser) && emit_bare(parser, JIT_QUERY_NOT);
    else if (take(parser, "("))
        done = parse_any(parser) && (take(parser, ")") || expected(parser, "'&', '|' or ')'"));
    else
        done = expected(parser, "loops, bridges, op(\"NAME\"), func(\"NAME\"), '!' or '('");
    parser->depth--;
    return done;
}

static bool parse_all(struct parser *parser)
{
    bool done = parse_term(parser);
    while (done && take(parser, "&"))
        done = parse_term(parser) && emit_bare(parser, JIT_QUERY_AND);
    return done;
}

static bool parse_any(struct parser *parser)
{
    bool done = parse_all(parser);
    while (done && take(parser, "|"))
        done = parse_all(parser) && emit_bare(parser, JIT_QUERY_OR);
    return done;
}

bool jit_query_parse(struct jit_query *query, struct text text, struct error *error)
{
    struct parser parser = {query, text, text, .error = error};
    query->count = 0;
    advance(&parser, 0);
    return parser.rest.length == 0 ||
           (parse_any(&parser) && (parser.rest.length == 0 || expected(&parser, "'&' or '|'")));
}

static bool contains(struct text text, struct text needle)
{
    return memmem(text.start, text.length, needle.start, needle.length) != NULL;
}

// `matches` has a flag for each op name, or for each position.
static bool has_match(const struct jit_log *log, const struct jit_trace *trace, bool of_ops,
                      const bool *matches)
{
    for (size_t i = 0; i < trace->stages.count; i++) {
        const struct jit_stage *stage = &trace->stages.items[i];
        for (size_t j = stage->first; j < stage->end; j++) {
            const struct jit_item *item = &log->items.items[j];
            bool is_op = item->role != JIT_MERGE_POINT;
            if (is_op == of_ops && matches[is_op ? item->name : item->position->number])
                return true;
        }
    }
    return false;
}

static bool select_by_name(const struct jit_log *log, struct jit_query_node term, bool *selected)
{
    bool of_ops = term.kind == JIT_QUERY_OP;
    size_t count = of_ops ? log->op_names.list.count : log->positions.count;
    bool *matches = calloc(count + 1, sizeof *matches);
    if (!matches)
        return false;
    for (size_t i = 0; i < count; i++)
        matches[i] =
            contains(of_ops ? log->op_names.list.items[i] : log->positions.items[i]->scope.text,
                     term.string);
    for (size_t i = 0; i < log->traces.count; i++)
        selected[i] = has_match(log, log->traces.items[i], of_ops, matches);
    free(matches);
    return true;
}

// Evaluates the expression that ends before `*end`, and moves `*end` to its start.
static bool evaluate(const struct jit_log *log, const struct jit_query_node **end, bool *selected)
{
    struct jit_query_node node = *--*end;
    size_t count = log->traces.count;
    if (node.kind == JIT_QUERY_OP || node.kind == JIT_QUERY_FUNC)
        return select_by_name(log, node, selected);
    if (node.kind == JIT_QUERY_LOOPS || node.kind == JIT_QUERY_BRIDGES) {
        for (size_t i = 0; i < count; i++)
            selected[i] = log->traces.items[i]->logged_as_loop == (node.kind == JIT_QUERY_LOOPS);
        return true;
    }
    if (!evaluate(log, end, selected))
        return false;
    if (node.kind == JIT_QUERY_NOT) {
        for (size_t i = 0; i < count; i++)
            selected[i] = !selected[i];
        return true;
    }
    bool *left = calloc(count + 1, sizeof *left);
    bool done = left && evaluate(log, end, left);
    for (size_t i = 0; done && i < count; i++)
        selected[i] = node.kind == JIT_QUERY_AND ? left[i] && selected[i] : left[i] || selected[i];
    free(left);
    return done;
}

bool *jit_query_select(const struct jit_query *query, const struct jit_log *log,
                       struct error *error)
{
    bool *selected = malloc((log->traces.count + 1) * sizeof *selected);
    for (size_t i = 0; selected && i < log->traces.count; i++)
        selected[i] = true;
    const struct jit_query_node *end = query->nodes + query->count;
    if (selected && (query->count == 0 || evaluate(log, &end, selected)))
        return selected;
    free(selected);
    error_no_memory(error);
    return NULL;
}
