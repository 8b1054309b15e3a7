// What the page for a trace and the page for a JIT log have in common.
#pragma once

#include "base/json.h"
#include "views/report/report.h"

// Made from web/ by the build.
extern const char web_trace_page[], web_jit_page[];

struct page {
    const struct report *report;
    struct json json;
    size_t source_room; // bytes
    struct error *error;
    size_t source_count;  // files whose text it holds
    size_t changed_count; // those of them that are newer than the run
};

// Writes the page's code, and opens the object that holds its data.
struct page page_open(const struct report *report, const char *html, struct error *error);
bool page_close(struct page *page);

// Adds a file's lines as the member "text": null if it is not found, is not wanted, or the page is
// full. Something must have run in the file.
bool page_add_source(struct page *page, const char *path);

static inline bool page_drain(struct page *page)
{
    return output_drain(page->report->output, page->error);
}
