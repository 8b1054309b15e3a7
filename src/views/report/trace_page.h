// The page for a trace, while it is written. Its JSON refers to functions and files by number.
#pragma once

#include "analysis/profile/ranking.h"
#include "views/report/page.h"

struct trace_page {
    struct page page;
    const struct profile *profile;
    const struct timeline *timeline; // NULL for a sum of runs
    struct disassembly *disassembly;

    struct ranking ranking;      // by function
    struct map function_numbers; // plus one, by row
    ARRAY(uint32_t) functions;   // their rows
    struct names files;
    struct buffer scratch;
    bool is_pruned; // some call paths were left out, to stay within --max-paths
};

// Each adds elements to the open array.
void trace_page_add_cost(struct trace_page *page, struct cost cost);
bool trace_page_add_function(struct trace_page *page, const struct function *function);
// A file and a line; nothing without a path.
bool trace_page_add_place(struct trace_page *page, const char *path, uint32_t line);

// The members "instructions" and "files". No place may be added after the second.
bool trace_page_add_instructions(struct trace_page *page);
bool trace_page_add_files(struct trace_page *page);
