// The page for a trace, while it is written. Its JSON refers to functions and files by number.
#pragma once

#include "analysis/profile/ranking.h"
#include "views/report/page.h"

struct trace_page {
    struct page page;
    const struct report_run *run;
    const struct profile *profile; // the run's
    uint64_t calls;                // of the run

    struct ranking ranking;      // by function
    struct map function_numbers; // plus one, by row
    ARRAY(uint32_t) functions;   // their rows
    struct names files;
    struct names scopes; // short names of the functions that lines are written in
    bool is_pruned;      // some call paths were left out, to stay within --max-paths
};

// Each adds elements to the open array. A cost has one for each clock of the run.
void trace_page_add_cost(struct trace_page *page, struct cost cost);
// The same, with its share of the run after each.
void trace_page_add_portion(struct trace_page *page, struct cost cost);
// By its row in the ranking's index. NO_ROW is "(pruned)".
bool trace_page_add_row(struct trace_page *page, uint32_t row);
bool trace_page_add_function(struct trace_page *page, const struct function *function);
// A file and a line; nothing without a path.
bool trace_page_add_place(struct trace_page *page, const char *path, uint32_t line);

// Each adds members to the page's data, in this order. trace_page_add_files comes last, since no
// place may be added after it.
bool trace_page_add_stacks(struct trace_page *page);
bool trace_page_add_timeline(struct trace_page *page);
bool trace_page_add_instructions(struct trace_page *page);
bool trace_page_add_changes(struct trace_page *page);
bool trace_page_add_files(struct trace_page *page);

// A part of the last, once the files that ran have their numbers.
bool trace_page_add_coverage(struct trace_page *page);
