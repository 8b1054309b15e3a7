// The page for a trace: its summary, functions, stacks and timeline.
#include "views/report/trace_page.h"

#include "analysis/profile/edges.h"
#include "analysis/profile/flame.h"
#include "views/profile/figures.h"

#include <stdlib.h>
#include <sys/param.h>

void trace_page_add_cost(struct trace_page *page, struct cost cost)
{
    json_unsigned(&page->page.json, NULL, cost.instructions);
    json_unsigned(&page->page.json, NULL, cost.cycles);
    json_unsigned(&page->page.json, NULL, cost.time);
}

// By its row in the ranking's index. NO_ROW is "(pruned)".
static bool add_row(struct trace_page *page, uint32_t row)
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
    return list && add_row(page, list->rows[0]);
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
    json_bool(json, "isSum", !page->timeline);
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
    trace_page_add_cost(page, profile->total);
    json_close_array(json);
    page->scratch.length = 0;
    figures_add_stack_counts(&page->scratch, "", &profile->counts);
    struct cost pruned =
        profile_pruned_cost(profile, page->ranking.index.groupings != 1U << GROUP_BY_FUNCTION);
    page->is_pruned = !cost_is_zero(pruned);
    json_bool(json, "isPruned", page->is_pruned);
    if (page->is_pruned) {
        figures_add_pruned(&page->scratch, pruned, profile->total);
        buffer_add_char(&page->scratch, '\n');
    }
    json_text(json, "inferences", buffer_text(&page->scratch));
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
        done = add_row(page, row->number);
        json_signed(json, NULL, row->has_calls ? (int64_t)row->calls : -1);
        trace_page_add_cost(page, row->self);
        trace_page_add_cost(page, row->total);
        done = done && row_index_locate(&page->ranking.index, row->number, &place) &&
               trace_page_add_place(page, place.path, place.line) && page_drain(&page->page);
        json_close_array(json);
    }
    json_close_array(json);
    return done;
}

// Not "(outside)", "(no symbol)" or "(PLT)".
static bool is_function(const struct row *row)
{
    const struct function *function = row->function;
    return !function || function->kind == FUNCTION_NAMED ||
           (function->kind == FUNCTION_DISCOVERED && !function->is_stub);
}

// What is true of the rows as a whole, and which of them a guess has touched.
static bool add_row_facts(struct trace_page *page)
{
    struct json *json = &page->page.json;
    uint64_t calls = 0, functions = 0;
    bool done = true, has_totals = page->ranking.rows.count == 0;
    json_open_array(json, "guessed");
    for (size_t i = 0; done && i < page->ranking.rows.count; i++) {
        const struct row *row = &page->ranking.rows.items[i];
        calls += row->has_calls ? row->calls : 0;
        functions += is_function(row);
        has_totals |= row->has_total;
        done = !row->is_guessed || add_row(page, row->number);
    }
    json_close_array(json);
    json_unsigned(json, "callCount", calls);
    json_unsigned(json, "functionCount", functions);
    json_bool(json, "hasTotals", has_totals);
    return done;
}

// A pruned flame graph lacks some calls, so the page takes their numbers from these.
static bool add_edges(struct trace_page *page, bool shows_inlined)
{
    if (!page->is_pruned || shows_inlined)
        return true;
    struct json *json = &page->page.json;
    edge_list edges = {0};
    bool done = edges_collect(&edges, page->profile, page->page.error);
    json_open_array(json, "edges");
    for (size_t i = 0; done && i < edges.count; i++) {
        done = trace_page_add_function(page, edges.items[i].caller) &&
               trace_page_add_function(page, edges.items[i].callee);
        json_unsigned(json, NULL, edges.items[i].calls);
        done = done && page_drain(&page->page);
    }
    json_close_array(json);
    free(edges.items);
    return done;
}

static bool add_flame(struct trace_page *page)
{
    struct json *json = &page->page.json;
    struct flame flame = {0};
    bool done = flame_build(&flame, &page->ranking.index);
    json_open_array(json, "flame");
    for (size_t i = 0; done && i < flame.nodes.count; i++) {
        const struct flame_node *node = &flame.nodes.items[i];
        done = add_row(page, node->row) && page_drain(&page->page);
        json_unsigned(json, NULL, node->depth);
        trace_page_add_cost(page, node->self);
        json_unsigned(json, NULL, node->calls);
    }
    json_close_array(json);
    flame_free(&flame);
    return done;
}

static bool add_interruptions(struct trace_page *page)
{
    struct json *json = &page->page.json;
    json_open_array(json, "interruptions");
    const struct profile *profile = page->profile;
    const struct tallies *traps = profile_table(profile, TABLE_OF_INTERRUPTIONS);
    for (size_t i = 0; i < traps->count; i++) {
        const uint32_t *key = traps->items[i].key.parts;
        if (!trace_page_add_function(page, profile_function(profile, key[INTERRUPTION_FUNCTION])) ||
            !trace_page_add_function(page, profile_function(profile, key[INTERRUPTION_HANDLER])))
            return false;
        json_unsigned(json, NULL, traps->items[i].count);
    }
    json_close_array(json);
    return true;
}

static void add_tracks(struct trace_page *page, const struct timeline *timeline)
{
    struct json *json = &page->page.json;
    uint64_t origin = UINT64_MAX;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        if (timeline_track(timeline, i)->changes.count > 0)
            origin = MIN(origin, timeline_track(timeline, i)->changes.items[0].at);
    }
    json_unsigned(json, "origin", origin);
    json_open_array(json, "tracks");
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        const struct timeline_track *track = timeline_track(timeline, i);
        json_open_array(json, NULL);
        json_unsigned(json, NULL, track->hart);
        uint64_t before = origin;
        for (size_t j = 0; j < track->changes.count; j++) {
            const struct timeline_change *change = &track->changes.items[j];
            json_unsigned(json, NULL, (change->at - before) >> timeline->step_bits);
            before = change->at;
            json_unsigned(json, NULL, change->stack);
        }
        json_close_array(json);
    }
    json_close_array(json);
}

static bool add_timeline(struct trace_page *page)
{
    struct json *json = &page->page.json;
    static const struct timeline empty;
    const struct timeline *timeline = page->timeline ? page->timeline : &empty;
    json_open_object(json, "timeline");
    json_string(json, "clock",
                timeline->clock == CONTENT_CYCLES ? "cycles"
                : timeline->clock == CONTENT_TIME ? "time"
                : timeline->clock                 ? "instructions"
                                                  : "entries and exits");
    json_unsigned(json, "step", (uint64_t)1 << timeline->step_bits);
    json_bool(json, "lacksHarts", timeline->lacks_harts);
    add_tracks(page, timeline);
    json_open_array(json, "stacks");
    bool done = true;
    for (size_t i = 0; done && i < timeline->stacks.count; i++) {
        done = trace_page_add_function(page, timeline->stacks.items[i].function);
        json_unsigned(json, NULL, timeline->stacks.items[i].caller);
    }
    json_close_array(json);
    json_close_object(json);
    return done;
}

static void add_names(struct trace_page *page)
{
    json_open_array(&page->page.json, "names");
    for (size_t i = 0; i < page->functions.count; i++) {
        uint32_t row = page->functions.items[i];
        json_string(&page->page.json, NULL,
                    row == NO_ROW ? PATH_PRUNED_NAME : row_index_label(&page->ranking.index, row));
    }
    json_close_array(&page->page.json);
}

void report_ask_for_detail(bool shows_inlined, struct profile_detail *detail)
{
    ranking_ask_for_detail(&(struct ranking_options){BY_FUNCTION, shows_inlined}, detail);
    ranking_ask_for_detail(&(struct ranking_options){BY_LINE}, detail);
    detail->needs |= CONTENT_ASSEMBLY;
    detail->counts_jumps = true;
    detail->paths = shows_inlined ? PATHS_OF_ADDRESSES : PATHS_OF_FUNCTIONS;
}

bool report_trace(const struct report *report, const struct profile *profile,
                  const struct timeline *timeline, struct disassembly *disassembly,
                  bool shows_inlined, struct error *error)
{
    struct trace_page page = {page_open(report, web_trace_page, error), profile, timeline,
                              disassembly};
    bool done = ranking_build(&page.ranking, profile,
                              &(struct ranking_options){BY_FUNCTION, shows_inlined}, error);
    if (done)
        add_summary(&page);
    done = done && add_functions(&page) && add_row_facts(&page) && add_flame(&page) &&
           add_edges(&page, shows_inlined) && add_interruptions(&page) && add_timeline(&page) &&
           trace_page_add_instructions(&page) && trace_page_add_files(&page);
    if (done)
        add_names(&page);
    ranking_free(&page.ranking);
    map_free(&page.function_numbers);
    free(page.functions.items);
    names_free(&page.files);
    buffer_free(&page.scratch);
    return done && page_close(&page.page);
}
