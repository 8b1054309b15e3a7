// The page for a trace: its instructions, and its source files with their costs.
#include "views/report/trace_folders.h"
#include "views/report/trace_page.h"

#include <stdlib.h>

static bool add_instruction(struct trace_page *page, const struct site_sum *sum)
{
    struct json *json = &page->page.json;
    const struct site *site = sum->site;
    struct text assembly = text_of(site->assembly ? site->assembly : "");
    struct location location;
    if (!code_locate(page->profile->code, site, &location, page->page.error))
        return false;
    if (!site->assembly && page->run->disassembly && location.image && !site->stated &&
        !disassembly_get(page->run->disassembly, site->pc, &assembly, page->page.error))
        return false;
    json_open_array(json, NULL);
    json_address_or_null(json, NULL, !site->lacks_pc, site_shown_address(site));
    json_text(json, NULL, assembly);
    bool done = trace_page_add_function(page, sum->function);
    trace_page_add_cost(page, sum->cost);
    for (size_t i = 0; done && i < location.depth; i++)
        done = trace_page_add_place(page, location.frames[i].path, location.frames[i].line);
    json_close_array(json);
    return done && page_drain(&page->page);
}

bool trace_page_add_instructions(struct trace_page *page)
{
    site_sums sums = {0};
    if (!profile_costs_by_site(page->profile, &sums))
        return error_no_memory(page->page.error);
    bool done = true;
    json_open_array(&page->page.json, "instructions");
    for (size_t i = 0; done && i < sums.count; i++)
        done = add_instruction(page, &sums.items[i]);
    json_close_array(&page->page.json);
    free(sums.items);
    return done;
}

// The function that a line is written in, whether or not it was inlined.
static bool add_scope(struct trace_page *page, const struct row *row)
{
    const struct code *code = page->profile->code;
    // A sample may come with its line, and then there is no program.
    const char *name = code->program && row->frame->function ? code_inlined_name(code, row->frame)
                                                             : row->site->function->name;
    size_t number;
    page->scratch.length = 0;
    name_add_shortened(&page->scratch, name, (struct name_detail){0});
    if (page->scratch.failed || !names_add(&page->scopes, buffer_text(&page->scratch), &number))
        return error_no_memory(page->page.error);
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
        trace_page_add_cost(page, row->self);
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
        trace_page_add_cost(page, row->self);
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
