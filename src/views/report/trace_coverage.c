// The page for a trace: which lines, branches and functions ran.
#include "analysis/profile/coverage.h"
#include "views/report/trace_page.h"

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

static void add_counts(struct json *json, const struct coverage_counts *counts)
{
    json_open_object(json, "covered");
    json_unsigned(json, "lines", counts->lines.all);
    json_unsigned(json, "linesRun", counts->lines.ran);
    json_unsigned(json, "outcomes", counts->outcomes.all);
    json_unsigned(json, "outcomesSeen", counts->outcomes.ran);
    json_unsigned(json, "functions", counts->functions.all);
    json_unsigned(json, "functionsRun", counts->functions.ran);
    json_close_object(json);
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
    add_counts(json, &counts);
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

bool trace_page_add_coverage(struct trace_page *page)
{
    struct coverage coverage = {0};
    struct coverage_counts counts = {0};
    // That a line has no sample does not show that it never ran.
    bool done = (page->profile->content & CONTENT_SAMPLES) ||
                coverage_build(&coverage, page->profile, page->page.error);
    json_open_array(&page->page.json, "coverage");
    for (size_t i = 0; done && i < coverage.files.count; i++) {
        count_file(&counts, &coverage.files.items[i]);
        done = add_file(page, &coverage.files.items[i]);
    }
    json_close_array(&page->page.json);
    add_counts(&page->page.json, &counts);
    coverage_free(&coverage);
    return done;
}
