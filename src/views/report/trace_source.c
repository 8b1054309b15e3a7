// The page for a trace: its instructions, and its source files with their costs and coverage.
#include "analysis/profile/coverage.h"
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
    if (!site->assembly && page->disassembly && location.image && !site->stated &&
        !disassembly_get(page->disassembly, site->pc, &assembly, page->page.error))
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
    }
    json_close_array(&page->page.json);
    ranking_free(&ranking);
    return done;
}

static bool add_file_coverage(struct trace_page *page, const struct coverage_file *file)
{
    struct json *json = &page->page.json;
    size_t number;
    if (!names_add(&page->files, text_of(file->path), &number))
        return error_no_memory(page->page.error);
    json_open_object(json, NULL);
    json_unsigned(json, "file", number);
    json_open_array(json, "lines");
    for (size_t i = 0; i < file->line_count; i++) {
        json_unsigned(json, NULL, file->lines[i].number);
        json_unsigned(json, NULL, file->lines[i].hits);
    }
    json_close_array(json);
    json_open_array(json, "branches");
    for (size_t i = 0; i < file->branch_count; i++) {
        json_open_array(json, NULL);
        json_unsigned(json, NULL, file->branches[i].line);
        json_address(json, NULL, file->branches[i].pc);
        json_unsigned(json, NULL, file->branches[i].taken);
        json_unsigned(json, NULL, file->branches[i].not_taken);
        json_close_array(json);
    }
    json_close_array(json);
    json_close_object(json);
    return page_drain(&page->page);
}

static bool add_coverage(struct trace_page *page)
{
    struct coverage coverage = {0};
    // That a line has no sample does not show that it never ran.
    bool done = (page->profile->content & CONTENT_SAMPLES) ||
                coverage_build(&coverage, page->profile, page->page.error);
    json_open_array(&page->page.json, "coverage");
    for (size_t i = 0; done && i < coverage.files.count; i++)
        done = add_file_coverage(page, &coverage.files.items[i]);
    json_close_array(&page->page.json);
    coverage_free(&coverage);
    return done;
}

// Files that ran have the lower numbers, and so the first claim on the room for text.
bool trace_page_add_files(struct trace_page *page)
{
    struct json *json = &page->page.json;
    bool done = add_line_costs(page);
    size_t count_that_ran = page->files.list.count;
    struct folders folders = {0};
    done = done && add_coverage(page) &&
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
