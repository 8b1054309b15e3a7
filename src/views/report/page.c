#include "views/report/page.h"

enum {
    SOURCE_ROOM = 16 << 20,
    MOST_PRINTED_CHANGES = 5,
};

struct page page_open(const struct report *report, const char *html, struct error *error)
{
    struct page page = {report, {&report->output->buffer}, SOURCE_ROOM, error};
    buffer_add(page.json.buffer, html);
    buffer_add(page.json.buffer, "<script type=\"application/json\" id=\"data\">");
    json_open_object(&page.json, NULL);
    json_string(&page.json, "name", report->name);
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

void page_add_scratch(struct page *page, const char *key)
{
    json_text(&page->json, key, buffer_text(&page->scratch));
    page->json.buffer->failed |= page->scratch.failed;
    page->scratch.length = 0;
}

void page_add_share(struct page *page, const char *key, uint64_t part, uint64_t whole)
{
    // Most shares of a large profile are tiny, and this spares formatting them.
    bool is_tiny = part > 0 && part < whole / 2001;
    if (!is_tiny)
        buffer_add_percent(&page->scratch, part, whole);
    struct text rounded = buffer_text(&page->scratch);
    if (is_tiny || (part > 0 && text_is(rounded, "0.0%")))
        json_string(&page->json, key, "<0.1%");
    else if (part < whole && text_is(rounded, "100.0%"))
        json_string(&page->json, key, ">99.9%");
    else
        page_add_scratch(page, key);
    page->scratch.length = 0;
}

bool page_close(struct page *page, bool done)
{
    buffer_free(&page->scratch);
    if (!done)
        return false;
    tell_of_sources(page);
    json_text(&page->json, "warnings", buffer_text(page->report->warnings));
    page->json.buffer->failed |= page->report->warnings->failed;
    json_close_object(&page->json);
    buffer_add(page->json.buffer, "</script>\n");
    return output_flush(page->report->output, page->error);
}

// The sources themselves tell the terminal of a file that is newer than the program.
static void warn_if_changed(struct page *page, const struct source *source)
{
    const struct report *report = page->report;
    bool is_after_build = report->built.tv_sec && source_is_newer(source, report->built);
    if (!is_after_build && !(report->written.tv_sec && source_is_newer(source, report->written)))
        return;
    static const char doubt[] = "its lines may not be the ones that ran";
    json_bool(&page->json, "hasChanged", true);
    buffer_printf(report->warnings, "%s is newer than the %s; %s\n", basename(source->path),
                  is_after_build ? "program" : "trace", doubt);
    if (!is_after_build && page->changed_count++ < MOST_PRINTED_CHANGES)
        warner_send(report->warner, "%s is newer than the trace; %s", source->path, doubt);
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
    warn_if_changed(page, source);
    json_open_array(&page->json, "text");
    for (size_t i = 0; i < source->line_count; i++)
        json_text(&page->json, NULL, source->lines[i]);
    json_close_array(&page->json);
    return page_drain(page);
}
