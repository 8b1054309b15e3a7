// The page for a trace: its summary, functions, stacks and timeline.
#include "views/report/trace_page.h"

#include "analysis/profile/flame.h"
#include "analysis/profile/ranking.h"
#include "views/profile/figures.h"

#include <stdlib.h>
#include <sys/param.h>

void trace_page_add_cost(struct trace_page *page, struct cost cost)
{
    json_unsigned(&page->page.json, NULL, cost.instructions);
    json_unsigned(&page->page.json, NULL, cost.cycles);
    json_unsigned(&page->page.json, NULL, cost.time);
}

// Tells functions apart as the ranking does, so that each of its rows has a number.
bool trace_page_add_function(struct trace_page *page, const char *name,
                             const struct function *function)
{
    struct buffer *key = &page->scratch;
    key->length = 0;
    buffer_add(key, name);
    if (!page->shows_inlined && function && function->kind == FUNCTION_NAMED) {
        buffer_add_char(key, '\0');
        buffer_add_decimal(key, function->index);
    }
    size_t number;
    if (key->failed || !names_add(&page->functions, buffer_text(key), &number))
        return error_no_memory(page->page.error);
    json_unsigned(&page->page.json, NULL, number);
    return true;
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
    json_open_array(json, "images");
    for (size_t i = 0; program && i < program_image_count(program); i++)
        json_string(json, NULL, program_image(program, i)->path);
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
    json_text(json, "inferences", buffer_text(&page->scratch));
}

static bool add_definition(struct trace_page *page, const struct row *row)
{
    const struct function *function = row->function;
    if (!function && row->frame)
        return trace_page_add_place(page, row->frame->path, row->frame->line);
    if (!function || !function->image || function->kind != FUNCTION_NAMED)
        return true;
    struct location location;
    if (!program_locate(page->profile->code->program, function->start, &location, page->page.error))
        return false;
    const struct frame *outermost = &location.frames[location.depth - 1];
    return location.declared_path && location.declared_line
               ? trace_page_add_place(page, location.declared_path, location.declared_line)
               : trace_page_add_place(page, outermost->path, outermost->line);
}

static bool add_functions(struct trace_page *page)
{
    struct json *json = &page->page.json;
    struct ranking ranking = {0};
    struct ranking_options options = {BY_FUNCTION, .splits_inlined = page->shows_inlined};
    bool done = ranking_build(&ranking, page->profile, &options, page->page.error);
    json_open_array(json, "functions");
    for (size_t i = 0; done && i < ranking.rows.count; i++) {
        const struct row *row = &ranking.rows.items[i];
        json_open_array(json, NULL);
        done = trace_page_add_function(page, row->name, row->function);
        json_signed(json, NULL, row->has_calls ? (int64_t)row->calls : -1);
        trace_page_add_cost(page, row->self);
        trace_page_add_cost(page, row->total);
        done = done && add_definition(page, row) && page_drain(&page->page);
        json_close_array(json);
    }
    json_close_array(json);
    ranking_free(&ranking);
    return done;
}

static bool add_flame(struct trace_page *page)
{
    struct json *json = &page->page.json;
    struct flame flame = {0};
    bool done = flame_build(&flame, page->profile, page->shows_inlined, page->page.error);
    json_open_array(json, "flame");
    for (size_t i = 0; done && i < flame.nodes.count; i++) {
        const struct flame_node *node = &flame.nodes.items[i];
        done = trace_page_add_function(page, node->name, node->function) && page_drain(&page->page);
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
    for (size_t i = 0; i < page->profile->interruptions.count; i++) {
        const struct profile_interruption *trap = &page->profile->interruptions.items[i];
        if (!trace_page_add_function(page, trap->function->name, trap->function) ||
            !trace_page_add_function(page, trap->handler->name, trap->handler))
            return false;
        json_unsigned(json, NULL, trap->count);
    }
    json_close_array(json);
    return true;
}

// The profile's nodes that the timeline needs, numbered from 1.
struct stack_table {
    ARRAY(const struct profile_node *) nodes;
    struct map numbers;
};

static bool add_stack(struct trace_page *page, struct stack_table *table,
                      const struct profile_node *node)
{
    if (node && node->function->is_stub && node->parent)
        node = node->parent;
    if (node && !map_get(&table->numbers, node->index) &&
        !(array_push(&table->nodes, node) &&
          map_put(&table->numbers, node->index, table->nodes.count)))
        return error_no_memory(page->page.error);
    json_unsigned(&page->page.json, NULL, node ? map_get(&table->numbers, node->index) : 0);
    return true;
}

static bool add_tracks(struct trace_page *page, const struct timeline *timeline,
                       struct stack_table *table)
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
            if (!add_stack(page, table, change->node))
                return false;
        }
        json_close_array(json);
    }
    json_close_array(json);
    return true;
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
    struct stack_table table = {0};
    bool done = add_tracks(page, timeline, &table);
    json_open_array(json, "stacks");
    for (size_t i = 0; done && i < table.nodes.count; i++) {
        const struct profile_node *node = table.nodes.items[i];
        done = trace_page_add_function(page, node->function->name, node->function) &&
               add_stack(page, &table, node->parent);
    }
    json_close_array(json);
    json_close_object(json);
    free(table.nodes.items);
    map_free(&table.numbers);
    return done;
}

static void add_names(struct trace_page *page)
{
    json_open_array(&page->page.json, "names");
    for (size_t i = 0; i < page->functions.list.count; i++)
        json_string(&page->page.json, NULL, page->functions.list.items[i].start);
    json_close_array(&page->page.json);
}

bool report_trace(const struct report *report, const struct profile *profile,
                  const struct timeline *timeline, struct disassembly *disassembly,
                  bool shows_inlined, struct error *error)
{
    struct trace_page page = {page_open(report, web_trace_page, error), profile, timeline,
                              disassembly, shows_inlined};
    add_summary(&page);
    bool done = add_functions(&page) && add_flame(&page) && add_interruptions(&page) &&
                add_timeline(&page) && trace_page_add_instructions(&page) &&
                trace_page_add_files(&page);
    if (done)
        add_names(&page);
    names_free(&page.functions);
    names_free(&page.files);
    buffer_free(&page.scratch);
    return done && page_close(&page.page);
}
