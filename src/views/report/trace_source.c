// The page for a trace: its source files with their costs.
#include "views/report/folders.h"
#include "views/report/trace_page.h"

// The function that a line is written in, whether or not it was inlined.
static bool add_scope(struct trace_page *page, const struct row *row)
{
    const struct code *code = page->profile->code;
    // A sample may come with its line, and then there is no program.
    const char *name = code->program && row->frame->function ? code_inlined_name(code, row->frame)
                                                             : row->site->function->name;
    size_t number;
    struct buffer *scratch = &page->page.scratch;
    name_add_shortened(scratch, name, (struct name_detail){0});
    if (scratch->failed || !names_add(&page->scopes, buffer_text(scratch), &number))
        return error_no_memory(page->page.error);
    scratch->length = 0;
    json_unsigned(&page->page.json, NULL, number);
    return true;
}

static bool add_line_costs(struct trace_page *page)
{
    struct ranking ranking = {0};
    bool done = ranking_build(&ranking, page->profile, &(struct ranking_options){BY_LINE},
                              page->page.error);
    json_open_array(&page->page.json, "lines");
    for (size_t i = 0; done && i < ranking.rows.count; i++) {
        const struct row *row = &ranking.rows.items[i];
        if (!row->frame->path || row->frame->line == 0)
            continue;
        done = trace_page_add_place(page, row->frame->path, row->frame->line) &&
               page_drain(&page->page);
        trace_page_add_portion(page, row->self);
        trace_page_add_cost(page, row->total);
        done = done && add_scope(page, row);
    }
    json_close_array(&page->page.json);
    json_open_array(&page->page.json, "scopes");
    for (size_t i = 0; i < page->scopes.list.count; i++)
        json_text(&page->page.json, NULL, page->scopes.list.items[i]);
    json_close_array(&page->page.json);
    ranking_free(&ranking);
    return done;
}

static bool add_file_costs(struct trace_page *page)
{
    struct ranking ranking = {0};
    bool done = ranking_build(&ranking, page->profile, &(struct ranking_options){BY_FILE},
                              page->page.error);
    json_open_array(&page->page.json, "fileCosts");
    for (size_t i = 0, number; done && i < ranking.rows.count; i++) {
        const struct row *row = &ranking.rows.items[i];
        if (!row->frame->path || !names_find(&page->files, text_of(row->frame->path), &number))
            continue;
        json_unsigned(&page->page.json, NULL, number);
        trace_page_add_portion(page, row->self);
    }
    json_close_array(&page->page.json);
    ranking_free(&ranking);
    return done;
}

// Files that ran have the lower numbers, and so the first claim on the room for text.
bool trace_page_add_files(struct trace_page *page)
{
    struct json *json = &page->page.json;
    bool done = add_line_costs(page) && add_file_costs(page);
    size_t count_that_ran = page->files.list.count;
    struct folders folders = {0};
    done = done && trace_page_add_coverage(page) &&
           (folders_find(&folders, &page->files) || error_no_memory(page->page.error));
    json_open_array(json, "files");
    for (size_t i = 0; done && i < page->files.list.count; i++) {
        const char *path = page->files.list.items[i].start;
        json_open_object(json, NULL);
        json_string(json, "path", folders_shorten(&folders, path));
        if (i < count_that_ran || page->page.report->held_sources == REPORT_ALL_SOURCES)
            done = page_add_source(&page->page, path);
        else
            json_null(json, "text");
        json_close_object(json);
    }
    json_close_array(json);
    folders_free(&folders);
    return done;
}
