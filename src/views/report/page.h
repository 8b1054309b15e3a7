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
    struct buffer scratch;
};

// Writes the page's code, and opens the object that holds its data.
struct page page_open(const struct report *report, const char *html, struct error *error);
// Must follow, even on failure: `done` tells whether all went well.
bool page_close(struct page *page, bool done);

// Adds a file's lines as the member "text": null if it is not found, is not wanted, or the page is
// full. Something must have run in the file.
bool page_add_source(struct page *page, const char *path);

// "38.6%", as the commands have it, but "<0.1%" and ">99.9%" where they round to none or all.
void page_add_share(struct page *page, const char *key, uint64_t part, uint64_t whole);

// Adds the text that was put into `scratch`, and empties that.
void page_add_scratch(struct page *page, const char *key);

static inline bool page_drain(struct page *page)
{
    return output_drain(page->report->output, page->error);
}
