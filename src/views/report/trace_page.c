// The page for a trace: its summary, functions and tasks.
#include "views/report/trace_page.h"

#include "views/profile/figures.h"
#include "views/report/folders.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_NAMED_FILES = 1000 // of a sum
};

static void add_figures(struct trace_page *page, struct cost cost, bool with_shares)
{
    for (enum metric unit = 0; unit < METRIC_CALLS; unit++) {
        uint64_t figure = metric_figure(unit, cost, 0);
        uint64_t whole = metric_figure(unit, page->profile->total, 0);
        if (whole > 0)
            json_unsigned(&page->page.json, NULL, figure);
        if (whole > 0 && with_shares)
            page_add_share(&page->page, NULL, figure, whole);
    }
}

void trace_page_add_cost(struct trace_page *page, struct cost cost)
{
    add_figures(page, cost, false);
}

void trace_page_add_portion(struct trace_page *page, struct cost cost)
{
    add_figures(page, cost, true);
}

// Instructions per cycle; empty where `top` shows none.
static void add_rate(struct trace_page *page, const char *key, struct cost cost)
{
    if (cost.cycles && cost.instructions)
        buffer_printf(&page->page.scratch, "%.2f", (double)cost.instructions / (double)cost.cycles);
    page_add_scratch(&page->page, key);
}

bool trace_page_add_row(struct trace_page *page, uint32_t row)
{
    uint64_t number = map_get(&page->function_numbers, row);
    if (!number && !(array_push(&page->functions, row) &&
                     map_put(&page->function_numbers, row, number = page->functions.count)))
        return error_no_memory(page->page.error);
    json_unsigned(&page->page.json, NULL, number - 1);
    return true;
}

bool trace_page_add_function(struct trace_page *page, const struct function *function)
{
    uint32_t number = profile_number_at(&page->profile->function_numbers, function->index);
    const struct row_list *list = rows_of_function(&page->ranking.index, number);
    return list && trace_page_add_row(page, list->rows[0]);
}

bool trace_page_add_place(struct trace_page *page, const char *path, uint32_t line)
{
    size_t number;
    if (!path || line == 0)
        return true;
    if (!names_add(&page->files, text_of(path), &number))
        return error_no_memory(page->page.error);
    json_unsigned(&page->page.json, NULL, number);
    json_unsigned(&page->page.json, NULL, line);
    return true;
}

static void add_summary(struct trace_page *page)
{
    struct json *json = &page->page.json;
    const struct profile *profile = page->profile;
    const struct program *program = profile->code->program;
    json_string(json, "format", profile->provenance.formats);
    json_bool(json, "isSum", !page->run->timeline);
    json_string(json, "region", profile->provenance.region);
    json_open_array(json, "images");
    for (size_t i = 0; program && i < program_image_count(program); i++)
        json_string(json, NULL, basename(program_image(program, i)->path));
    json_close_array(json);
    json_string(json, "kind",
                profile->content & CONTENT_INSTRUCTIONS ? "instructions"
                : profile->content & CONTENT_CALLS      ? "calls"
                                                        : "samples");
    json_open_array(json, "total");
    for (enum metric unit = 0; unit < METRIC_CALLS; unit++)
        json_unsigned(json, NULL, metric_figure(unit, profile->total, 0));
    json_close_array(json);
    add_rate(page, "ipc", profile->total);
    json_unsigned(json, "gaps", profile->provenance.gaps);
    json_unsigned(json, "hartCount", profile_table(profile, TABLE_OF_HARTS)->count);
    struct buffer *scratch = &page->page.scratch;
    provenance_describe_losses(&profile->provenance, scratch);
    page_add_scratch(&page->page, "losses");
    figures_add_stack_counts(scratch, "", &profile->counts);
    struct cost pruned =
        profile_pruned_cost(profile, page->ranking.index.groupings != 1U << GROUP_BY_FUNCTION);
    page->is_pruned = !cost_is_zero(pruned);
    json_bool(json, "isPruned", page->is_pruned);
    if (page->is_pruned) {
        figures_add_pruned(scratch, pruned, profile->total);
        buffer_add_char(scratch, '\n');
    }
    if (profile->content & CONTENT_LACKS_CALLS)
        buffer_add(scratch, FIGURES_UNKNOWN_CALLS "\n");
    page_add_scratch(&page->page, "inferences");
}

static void add_worst_cases(struct json *json, const struct worst_cases *worst)
{
    static const char *const keys[] = {"times", "stacks", "faults"};
    json_open_object(json, "worst");
    json_bool(json, "hasFaults", worst->has_faults);
    json_bool(json, "nestsTraps", worst->nests_traps);
    for (size_t i = 0; i < WORST_CASE_PARTS; i++) {
        json_open_object(json, keys[i]);
        json_text(json, "output", buffer_text(&worst->parts[i].output));
        json_text(json, "notes", buffer_text(&worst->parts[i].notes));
        json_close_object(json);
    }
    json_close_object(json);
}

static bool add_functions(struct trace_page *page)
{
    struct json *json = &page->page.json;
    bool done = true;
    json_open_array(json, "functions");
    for (size_t i = 0; done && i < page->ranking.rows.count; i++) {
        const struct row *row = &page->ranking.rows.items[i];
        struct frame place;
        json_open_array(json, NULL);
        done = trace_page_add_row(page, row->number);
        json_signed(json, NULL, row->has_calls ? (int64_t)row->calls : -1);
        trace_page_add_portion(page, row->self);
        trace_page_add_portion(page, row->total);
        add_rate(page, NULL, row->self);
        done = done && row_index_locate(&page->ranking.index, row->number, &place) &&
               trace_page_add_place(page, place.path, place.line) && page_drain(&page->page);
        json_close_array(json);
    }
    json_close_array(json);
    return done;
}

// Not "(outside)", "(no symbol)", "(PLT)" or another stub.
static bool is_function(const struct row *row)
{
    const struct function *function = row->function;
    return !function || (!function->is_stub && (function->kind == FUNCTION_NAMED ||
                                                function->kind == FUNCTION_DISCOVERED));
}

// What is true of the rows as a whole, and which of them a guess has touched.
static bool add_row_facts(struct trace_page *page)
{
    struct json *json = &page->page.json;
    uint64_t functions = 0;
    bool done = true, has_totals = page->ranking.rows.count == 0;
    json_open_array(json, "guessed");
    for (size_t i = 0; done && i < page->ranking.rows.count; i++) {
        const struct row *row = &page->ranking.rows.items[i];
        page->calls += row->has_calls ? row->calls : 0;
        functions += is_function(row);
        has_totals |= row->has_total;
        done = !row->is_guessed || trace_page_add_row(page, row->number);
    }
    json_close_array(json);
    json_unsigned(json, "callCount", page->calls);
    json_unsigned(json, "functionCount", functions);
    json_bool(json, "hasTotals", has_totals);
    return done;
}

// Functions that have no row, because they were inlined wherever they ran.
static bool add_inlined(struct trace_page *page)
{
    struct json *json = &page->page.json;
    struct ranking ranking = {0};
    bool done = page->run->shows_inlined ||
                ranking_build(&ranking, page->profile, &(struct ranking_options){BY_FUNCTION, true},
                              page->page.error);
    json_open_array(json, "inlined");
    for (size_t i = 0; done && i < ranking.rows.count; i++) {
        const struct row *row = &ranking.rows.items[i];
        struct frame place;
        if (row->function)
            continue;
        json_open_array(json, NULL);
        json_string(json, NULL, row_index_label(&ranking.index, row->number));
        trace_page_add_portion(page, row->self);
        trace_page_add_portion(page, row->total);
        done = row_index_locate(&ranking.index, row->number, &place) &&
               trace_page_add_place(page, place.path, place.line) && page_drain(&page->page);
        json_close_array(json);
    }
    json_close_array(json);
    ranking_free(&ranking);
    return done;
}

// The rows of `top --by task` or `--by hart`, if there are several.
static bool add_runners(struct trace_page *page, enum ranking_key by)
{
    struct json *json = &page->page.json;
    const struct profile *profile = page->profile;
    size_t count = by == BY_TASK ? profile->data.names.list.count
                                 : profile_table(profile, TABLE_OF_HARTS)->count;
    struct ranking ranking = {0};
    bool done = count < 2 || profile->provenance.has_unknown_part ||
                ranking_build(&ranking, profile, &(struct ranking_options){by}, page->page.error);
    json_open_array(json, by == BY_TASK ? "tasks" : "harts");
    for (size_t i = 0; done && i < ranking.rows.count; i++) {
        json_string(json, NULL, ranking.rows.items[i].name);
        trace_page_add_portion(page, ranking.rows.items[i].self);
        json_unsigned(json, NULL, ranking.rows.items[i].sleeps);
        done = page_drain(&page->page);
    }
    json_close_array(json);
    ranking_free(&ranking);
    return done;
}

// Like source files, they lose their common folder.
static bool add_summed_files(struct trace_page *page)
{
    struct json *json = &page->page.json;
    size_t count = page->run->timeline ? 0 : MIN(page->run->file_count, MOST_NAMED_FILES), number;
    struct names paths = {0};
    struct folders folders = {0};
    bool done = true;
    for (size_t i = 0; done && i < count; i++)
        done = names_add(&paths, text_of(page->run->files[i]), &number);
    done = done && folders_find(&folders, &paths);
    json_unsigned(json, "summedCount", page->run->file_count);
    json_open_array(json, "summed");
    for (size_t i = 0; done && i < count; i++)
        json_string(json, NULL, folders_shorten(&folders, page->run->files[i]));
    json_close_array(json);
    folders_free(&folders);
    names_free(&paths);
    return done || error_no_memory(page->page.error);
}

static void add_names(struct trace_page *page)
{
    struct json *json = &page->page.json;
    struct row_index *index = &page->ranking.index;
    json_open_array(json, "names");
    for (size_t i = 0; i < page->functions.count; i++) {
        uint32_t row = page->functions.items[i];
        json_string(json, NULL, row == NO_ROW ? PATH_PRUNED_NAME : row_index_label(index, row));
    }
    json_close_array(json);
    json_open_array(json, "fullNames");
    for (size_t i = 0; i < page->functions.count; i++) {
        uint32_t row = page->functions.items[i];
        const char *name = row == NO_ROW ? "" : index->rows.items[row].name;
        bool is_shortened = row != NO_ROW && !strstr(row_index_label(index, row), name);
        json_string(json, NULL, is_shortened ? name : "");
    }
    json_close_array(json);
}

void report_ask_for_detail(bool shows_inlined, bool compares, struct profile_detail *detail)
{
    ranking_ask_for_detail(&(struct ranking_options){BY_FUNCTION, true}, detail);
    ranking_ask_for_detail(&(struct ranking_options){BY_FUNCTION, shows_inlined, compares}, detail);
    ranking_ask_for_detail(&(struct ranking_options){BY_LINE}, detail);
    detail->needs |= CONTENT_ASSEMBLY;
    detail->counts_jumps = true;
    detail->paths = shows_inlined ? PATHS_OF_ADDRESSES : PATHS_OF_FUNCTIONS;
}

bool report_trace(const struct report *report, const struct report_run *run, struct error *error)
{
    struct trace_page page = {page_open(report, web_trace_page, error), run, run->profile};
    bool done = ranking_build(&page.ranking, run->profile,
                              &(struct ranking_options){BY_FUNCTION, run->shows_inlined}, error);
    if (done)
        add_summary(&page);
    if (run->worst_cases)
        add_worst_cases(&page.page.json, run->worst_cases);
    done = done && add_summed_files(&page) && add_functions(&page) && add_row_facts(&page) &&
           add_inlined(&page) && add_runners(&page, BY_TASK) && add_runners(&page, BY_HART) &&
           trace_page_add_stacks(&page) && trace_page_add_timeline(&page) &&
           trace_page_add_instructions(&page) && trace_page_add_changes(&page) &&
           trace_page_add_files(&page);
    if (done)
        add_names(&page);
    ranking_free(&page.ranking);
    map_free(&page.function_numbers);
    free(page.functions.items);
    names_free(&page.files);
    names_free(&page.scopes);
    return page_close(&page.page, done);
}
