// The page for a JIT log: its bytecodes, and its Python files with the figures of their lines.
#include "jit/line_runs.h"
#include "views/jit/phrases.h"
#include "views/jit/python.h"
#include "views/report/folders.h"
#include "views/report/jit_page.h"

#include <stdlib.h>

struct source_lister {
    struct jit_page *page;
    struct jit_runs *line_runs; // by position
    struct names files;
    ARRAY(struct jit_runs) file_runs; // the sum of each file's lines
};

static void add_name(struct page *page, const char *key, struct jit_name name)
{
    jit_add_name(&page->scratch, STYLE_PLAIN, name);
    page_add_scratch(page, key);
}

static bool number_file(struct source_lister *lister, struct jit_name path, size_t *file)
{
    struct page *page = &lister->page->page;
    jit_add_name(&page->scratch, STYLE_PLAIN, path);
    bool done =
        names_add(&lister->files, buffer_text(&page->scratch), file) &&
        (*file < lister->file_runs.count || array_push(&lister->file_runs, (struct jit_runs){0}));
    page->scratch.length = 0;
    return done || error_no_memory(page->error);
}

// The first position on each compiled line bears that line's figures.
static void add_line_figures(struct source_lister *lister, const struct jit_position *position,
                             size_t file)
{
    struct json *json = &lister->page->page.json;
    uint64_t *ops = &lister->page->line_ops[position->line_key];
    if (*ops == 0 || position->line < 0)
        return;
    struct jit_runs runs = lister->line_runs[position->number];
    json_unsigned_or_null(json, "lineRuns", runs.counted, runs.count);
    json_unsigned(json, "lineOps", *ops - 1);
    *ops = 0;
    lister->file_runs.items[file].counted |= runs.counted;
    jit_add_count(&lister->file_runs.items[file].count, runs.count);
}

static bool add_position(struct source_lister *lister, const struct jit_position *position)
{
    struct page *page = &lister->page->page;
    const struct jit_log *log = lister->page->log;
    struct text text;
    size_t file;
    if (!jit_source_text(log, page->report->sources, position, &text, page->error) ||
        !number_file(lister, position->file, &file))
        return false;
    const struct jit_source_line *embedded =
        jit_embedded_line(log, position->file.text, position->line);
    json_open_object(&page->json, NULL);
    json_unsigned(&page->json, "file", file);
    json_signed(&page->json, "line", position->line);
    json_signed(&page->json, "offset", position->offset);
    add_name(page, "scope", position->scope);
    add_name(page, "opcode", position->opcode);
    json_unsigned(&page->json, "indent", embedded ? embedded->indent : 0);
    json_text(&page->json, "text",
              page->report->held_sources == REPORT_NO_SOURCES ? text_of("") : text);
    add_line_figures(lister, position, file);
    json_close_object(&page->json);
    return page_drain(page);
}

static bool add_files(struct source_lister *lister)
{
    struct page *page = &lister->page->page;
    struct folders folders = {0};
    bool done = folders_find(&folders, &lister->files) || error_no_memory(page->error);
    json_open_array(&page->json, "files");
    for (size_t i = 0; done && i < lister->file_runs.count; i++) {
        const char *path = lister->files.list.items[i].start;
        struct jit_runs runs = lister->file_runs.items[i];
        json_open_object(&page->json, NULL);
        json_string(&page->json, "path", folders_shorten(&folders, path));
        json_unsigned_or_null(&page->json, "runs", runs.counted, runs.count);
        done = page_add_source(page, path);
        json_close_object(&page->json);
    }
    json_close_array(&page->json);
    folders_free(&folders);
    return done;
}

bool jit_page_add_source(struct jit_page *page)
{
    struct source_lister lister = {page, jit_count_line_runs(page->log)};
    bool done = lister.line_runs || error_no_memory(page->page.error);
    json_open_array(&page->page.json, "positions");
    for (size_t i = 0; done && i < page->log->positions.count; i++)
        done = add_position(&lister, page->log->positions.items[i]);
    json_close_array(&page->page.json);
    done = done && add_files(&lister);
    free(lister.line_runs);
    names_free(&lister.files);
    free(lister.file_runs.items);
    return done;
}
