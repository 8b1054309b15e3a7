// The page for a trace: which lines, branches and functions ran.
#include "analysis/coverage/coverage.h"
#include "views/report/trace_page.h"

#include <stdlib.h>

// How many there are, and how many of them ran.
struct covered {
    uint64_t all, ran;
};

struct coverage_counts {
    struct covered lines, outcomes, functions;
};

static void count_one(struct covered *covered, uint64_t runs)
{
    covered->all++;
    covered->ran += runs > 0;
}

static void count_file(struct coverage_counts *counts, const struct coverage_file *file)
{
    for (size_t i = 0; i < file->line_count; i++)
        count_one(&counts->lines, file->lines[i].hits);
    for (size_t i = 0; i < file->branch_count; i++) {
        count_one(&counts->outcomes, file->branches[i].taken);
        count_one(&counts->outcomes, file->branches[i].not_taken);
    }
    for (size_t i = 0; i < file->function_count; i++)
        count_one(&counts->functions, file->functions[i].calls);
}

static void add_covered(struct page *page, const char *key, struct covered covered)
{
    json_open_object(&page->json, key);
    json_unsigned(&page->json, "all", covered.all);
    json_unsigned(&page->json, "ran", covered.ran);
    json_unsigned(&page->json, "missed", covered.all - covered.ran);
    page_add_share(page, "share", covered.ran, covered.all);
    json_close_object(&page->json);
}

static void add_counts(struct page *page, const struct coverage_counts *counts)
{
    json_open_object(&page->json, "covered");
    add_covered(page, "lines", counts->lines);
    add_covered(page, "outcomes", counts->outcomes);
    add_covered(page, "functions", counts->functions);
    json_close_object(&page->json);
}

// Stretches of lines that never ran, with none between them that did.
static void add_idle_lines(struct json *json, const struct coverage_file *file)
{
    json_open_array(json, "stretches");
    for (size_t first = 0, end; first < file->line_count; first = end + 1) {
        for (end = first;
             end < file->line_count && !file->lines[end].hits && !file->lines[end].is_untold;)
            end++;
        if (end == first)
            continue;
        json_unsigned(json, NULL, file->lines[first].number);
        json_unsigned(json, NULL, file->lines[end - 1].number);
        json_unsigned(json, NULL, end - first);
    }
    json_close_array(json);
}

// Labels are made among all of the file's functions, since another instance of a template may have
// run.
static bool add_idle_functions(struct trace_page *page, const struct coverage_file *file)
{
    struct json *json = &page->page.json;
    struct program *program = page->profile->code->program;
    struct labels labels = {program_shortens_names(program)};
    bool done = true;
    for (size_t i = 0; done && i < file->function_count; i++)
        done = labels_add(&labels, program_display_name(program, file->functions[i].symbol));
    json_open_array(json, "idle");
    for (size_t i = 0; done && i < file->function_count; i++) {
        if (file->functions[i].calls > 0)
            continue;
        json_open_array(json, NULL);
        json_unsigned(json, NULL, file->functions[i].line);
        const char *name = program_display_name(program, file->functions[i].symbol);
        json_string(json, NULL, labels_get(&labels, i));
        json_string(json, NULL, strcmp(name, labels_get(&labels, i)) != 0 ? name : "");
        json_close_array(json);
    }
    json_close_array(json);
    labels_free(&labels);
    return done || error_no_memory(page->page.error);
}

static bool add_file(struct trace_page *page, const struct coverage_file *file)
{
    struct json *json = &page->page.json;
    struct coverage_counts counts = {0};
    size_t number;
    if (!names_add(&page->files, text_of(file->path), &number))
        return error_no_memory(page->page.error);
    json_open_object(json, NULL);
    json_unsigned(json, "file", number);
    count_file(&counts, file);
    add_counts(&page->page, &counts);
    add_idle_lines(json, file);
    if (!add_idle_functions(page, file))
        return false;
    json_open_array(json, "lines");
    for (size_t i = 0; i < file->line_count; i++) {
        json_unsigned(json, NULL, file->lines[i].number);
        json_signed(json, NULL, file->lines[i].is_untold ? -1 : (int64_t)file->lines[i].hits);
    }
    json_close_array(json);
    json_open_array(json, "branches");
    for (size_t i = 0; i < file->branch_count; i++) {
        json_unsigned(json, NULL, file->branches[i].line);
        json_address(json, NULL, file->branches[i].pc);
        json_unsigned(json, NULL, file->branches[i].taken);
        json_unsigned(json, NULL, file->branches[i].not_taken);
    }
    json_close_array(json);
    json_close_object(json);
    return page_drain(&page->page);
}

// As for lcov, a pattern may match the recorded path or the one where the file was found.
static bool choose_file(struct trace_page *page, const char *path, bool *is_chosen)
{
    struct file_patterns patterns = page->run->covered_files;
    if ((*is_chosen = !patterns.includes && !patterns.excludes))
        return true;
    const struct source *source = sources_get(page->page.report->sources, path, page->page.error);
    char *absolute = source && source->path ? realpath(source->path, NULL) : NULL;
    *is_chosen = file_patterns_choose(patterns, path, absolute ? absolute : path);
    free(absolute);
    return source != NULL;
}

bool trace_page_add_coverage(struct trace_page *page)
{
    struct coverage coverage = {0};
    struct coverage_counts counts = {0};
    bool done = coverage_obstacle(page->profile) ||
                coverage_build(&coverage, page->profile, page->page.error);
    json_open_array(&page->page.json, "coverage");
    for (size_t i = 0; done && i < coverage.files.count; i++) {
        const struct coverage_file *file = &coverage.files.items[i];
        bool is_chosen;
        done = choose_file(page, file->path, &is_chosen);
        if (!done || !is_chosen)
            continue;
        count_file(&counts, file);
        done = add_file(page, file);
    }
    if (done && coverage.files.count > 0 && counts.lines.all == 0)
        done =
            error_set(page->page.error, "--include and --exclude leave none of the source files");
    json_close_array(&page->page.json);
    add_counts(&page->page, &counts);
    coverage_free(&coverage);
    return done;
}
