// The page for a JIT log, while it is written. Its JSON refers to traces, positions and files by
// number.
#pragma once

#include "views/report/page.h"

struct jit_page {
    struct page page;
    const struct jit_log *log;
    bool *all;          // selects every trace
    uint64_t *line_ops; // in all compiled traces, plus one, by the `line_key` of a position
};

static inline void jit_page_add_position(struct json *json, const char *key,
                                         const struct jit_position *position)
{
    json_unsigned_or_null(json, key, position != NULL, position ? position->number : 0);
}

// The stage whose ops the page shows: the optimized one, or else the last. NULL if it has none.
const struct jit_stage *jit_page_stage(const struct jit_trace *trace);

// Each adds members to the page's data. The traces come first, and fill `line_ops`.
bool jit_page_add_traces(struct jit_page *page);
bool jit_page_add_source(struct jit_page *page);
bool jit_page_add_rankings(struct jit_page *page);
