// Selects traces by a query in vmprof's terms, with negation added:
//
//     any  = all ("|" all)*
//     all  = term ("&" term)*
//     term = ("!" | "~" | "not") term | "(" any ")" | "loops" | "bridges"
//          | "op" "(" STRING ")" | "func" "(" STRING ")"
#pragma once

#include "jit/log.h"

enum {
    JIT_QUERY_MAX_NODES = 1024, // terms and operators
    JIT_QUERY_MAX_DEPTH = 100
};

enum jit_query_kind {
    JIT_QUERY_LOOPS,
    JIT_QUERY_BRIDGES,
    JIT_QUERY_OP,
    JIT_QUERY_FUNC,
    JIT_QUERY_NOT,
    JIT_QUERY_AND,
    JIT_QUERY_OR,
};

// In postfix order. A zeroed query selects every trace.
struct jit_query {
    size_t count;
    struct jit_query_node {
        enum jit_query_kind kind;
        struct text string;
    } nodes[JIT_QUERY_MAX_NODES];
};

// The text is borrowed for as long as the query is used.
bool jit_query_parse(struct jit_query *query, struct text text, struct error *error);

// A flag for each of the log's traces, to be freed. NULL when memory runs out. The log must have
// been read with JIT_ALL_OPS or more, unless the query is empty.
bool *jit_query_select(const struct jit_query *query, const struct jit_log *log,
                       struct error *error);
