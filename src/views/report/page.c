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

bool page_close(struct page *page)
{
    json_close_object(&page->json);
    buffer_add(page->json.buffer, "</script>\n");
    return output_flush(page->report->output, page->error);
}

bool page_add_source(struct page *page, const char *path)
{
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
    json_open_array(&page->json, "text");
    for (size_t i = 0; i < source->line_count; i++)
        json_text(&page->json, NULL, source->lines[i]);
    json_close_array(&page->json);
    return page_drain(page);
}
