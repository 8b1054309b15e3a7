#include "views/report/page.h"

enum {
    SOURCE_ROOM = 16 << 20
};

struct page page_open(const struct report *report, const char *html, struct error *error)
{
    struct page page = {report, {&report->output->buffer}, SOURCE_ROOM, error};
    buffer_add(page.json.buffer, html);
    buffer_add(page.json.buffer, "<script type=\"application/json\" id=\"data\">");
    json_open_object(&page.json, NULL);
    json_string(&page.json, "name", report->name);
    json_text(&page.json, "warnings", report->warnings);
    return page;
}

// A page is passed on, so its maker and its reader should know what went in.
static void tell_of_sources(struct page *page)
{
    const struct report *report = page->report;
    size_t count = page->source_count;
    struct error line;
    if (count == 0)
        error_format(&line, "the page holds no source text");
    else
        error_format(&line, "the page holds the text of %zu source file%s%s", count,
                     count == 1 ? "" : "s",
                     report->held_sources == REPORT_ALL_SOURCES ? ", whether it ran or not"
                                                                : " in which something ran");
    json_string(&page->json, "contents", line.message);
    if (count > 0)
        warner_note(report->warner, "%s; --no-source leaves it out", line.message);
}

bool page_close(struct page *page)
{
    tell_of_sources(page);
    json_close_object(&page->json);
    buffer_add(page->json.buffer, "</script>\n");
    return output_flush(page->report->output, page->error);
}

bool page_add_source(struct page *page, const char *path)
{
    if (page->report->held_sources == REPORT_NO_SOURCES) {
        json_null(&page->json, "text");
        return true;
    }
    const struct source *source = sources_get(page->report->sources, path, page->error);
    if (!source)
        return false;
    size_t size = 0;
    for (size_t i = 0; i < source->line_count; i++)
        size += source->lines[i].length + 1;
    if (!source->path || size > page->source_room) {
        json_null(&page->json, "text");
        return true;
    }
    page->source_room -= size;
    page->source_count++;
    json_open_array(&page->json, "text");
    for (size_t i = 0; i < source->line_count; i++)
        json_text(&page->json, NULL, source->lines[i]);
    json_close_array(&page->json);
    return page_drain(page);
}
