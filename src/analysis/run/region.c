#include "analysis/run/region.h"

#include "analysis/run/borders.h"
#include "analysis/run/markers.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_LISTED_TASKS = 12
};

enum phase {
    PHASE_BEFORE,
    PHASE_INSIDE,
    PHASE_AFTER,
};

// The functions that the gate looks for on the stacks, as bits of struct stack_marks.
enum watch {
    WATCH_FROM = 1 << 0,
    WATCH_TO = 1 << 1,
    WATCH_INSIDE = 1 << 2,
};

// How far one hart has come through the region.
struct hart_progress {
    enum phase phase;
    uint64_t instructions;
    uint64_t section;
    bool at_marker;
    bool at_from, at_to;           // with its latest instruction
    bool reached_from, reached_to; // at any time
    bool is_selected;
    bool in_function;      // that of --inside, or there is none
    bool in_task;          // likewise, of --task
    uint8_t on_stack;      // enum watch, at its latest step
    uint8_t just_returned; // the functions whose exit that step was
};

struct region {
    struct place from, to, inside;
    struct mappings mappings;
    const char *task;
    struct names other_tasks; // the first few
    const char *latest_task;  // the name that was compared last
    bool is_latest_task, has_found_task;
    struct borders borders;
    struct stack_gate gate; // zeroed unless a place needs call stacks
    bool repeat;
    bool has_hart, stops_early;
    uint64_t hart_number;
    bool has_section;
    uint64_t section;
    struct markers markers;

    struct hart_table harts;
    struct hart_progress *latest; // of the latest event that was not text
    uint32_t latest_number;
    bool took_anything;
};

bool region_is_wanted(const struct region_options *options)
{
    return options->from || options->to || options->inside || options->hart || options->task ||
           options->repeat || options->section || options->marker;
}

static bool parse_boundaries(struct region *region, const struct region_options *options,
                             const struct trace *trace, struct program *program,
                             struct error *error)
{
    struct place *from = &region->from, *to = &region->to;
    if ((options->from && !place_parse(from, options->from, trace, program, error)) ||
        (options->to && !place_parse(to, options->to, trace, program, error)))
        return false;
    // An inlined copy never returns, so it cannot start a region that lasts until the return.
    if (from->kind == PLACE_FUNCTION && to->kind == PLACE_RETURN &&
        text_equals(from->name, to->name))
        from->kind = PLACE_ADDRESS;
    return true;
}

static bool parse_inside(struct region *region, const char *words, const struct trace *trace,
                         struct program *program, struct error *error)
{
    if (!place_parse(&region->inside, words, trace, program, error)) {
        if (error->is_no_memory || !(trace_facts(trace)->supplies & CONTENT_CALLERS))
            return false;
        // Call chains bring names of their own, such as the kernel's.
        region->inside.kind = PLACE_FUNCTION;
        region->inside.name = text_of(words);
    }
    return region->inside.kind == PLACE_ADDRESS || region->inside.kind == PLACE_FUNCTION ||
           error_set(error, "--inside takes a function, not '%s'", words);
}

static bool select_hart(struct region *region, uint32_t number)
{
    if (region->latest && region->latest_number == number)
        return true;
    region->latest_number = region->mappings.hart = number;
    if ((region->latest = hart_table_find(&region->harts, number)))
        return true;
    if (!(region->latest = hart_table_add(&region->harts, number, sizeof *region->latest)))
        return false;
    *region->latest = (struct hart_progress){
        .phase = region->from.kind == PLACE_NONE ? PHASE_INSIDE : PHASE_BEFORE,
        .is_selected = !region->has_hart || number == region->hart_number,
        .in_function = region->inside.kind == PLACE_NONE,
        .in_task = !region->task,
    };
    return true;
}

static bool detect_arrival(struct place *place, const struct event *event, uint64_t number,
                           bool *is_there, bool *arrives, struct error *error)
{
    // An exit repeats its function's address, but is no arrival there.
    if (event->kind == EVENT_EXIT && !place_is_moment(place))
        return true;
    bool was_there = *is_there;
    if (!place_holds(place, event, number, is_there, error))
        return false;
    *arrives = *is_there && !(was_there && place_has_extent(place, event));
    return true;
}

static bool check_function(struct region *region, struct hart_progress *hart,
                           const struct event *event, uint8_t on_stack, struct error *error)
{
    hart->in_function = region->inside.kind == PLACE_NONE || (on_stack & WATCH_INSIDE);
    return hart->in_function || region->inside.kind != PLACE_FUNCTION ||
           place_covers(&region->inside, place_translate(&region->inside, event->pc),
                        &hart->in_function, error);
}

static bool count_section(struct region *region, struct hart_progress *hart,
                          const struct event *instruction, struct error *error)
{
    bool is_marker;
    if (!markers_check(&region->markers, instruction, &hart->at_marker, &is_marker, error))
        return false;
    hart->section += is_marker;
    if (hart->section > region->section)
        hart->phase = PHASE_AFTER;
    return true;
}

// Moves the hart on by a step. A range has been split so that its first instruction speaks for it.
static inline bool advance(struct region *region, struct hart_progress *hart,
                           const struct event *step, struct stack_marks marks, struct error *error)
{
    if (region->has_section && step->kind == EVENT_INSTRUCTION &&
        !count_section(region, hart, step, error))
        return false;
    if (!hart->is_selected || hart->phase == PHASE_AFTER)
        return true;
    bool starts = false, stops = false;
    uint32_t count = event_instruction_count(step);
    uint64_t number = hart->instructions + (count > 0);
    hart->instructions += count;
    bool may_start = hart->phase == PHASE_BEFORE || region->repeat;
    if (!check_function(region, hart, step, marks.open, error) ||
        (may_start &&
         !detect_arrival(&region->from, step, number, &hart->at_from, &starts, error)) ||
        !detect_arrival(&region->to, step, number, &hart->at_to, &stops, error))
        return false;
    starts |= marks.ended & WATCH_FROM;
    stops |= marks.ended & WATCH_TO;
    // A moment that has passed stays passed: no region starts after it.
    if (hart->at_to && place_is_moment(&region->to)) {
        hart->reached_to = true;
        hart->phase = PHASE_AFTER;
    } else if (hart->phase == PHASE_INSIDE && stops) {
        hart->reached_to = true;
        hart->phase = region->repeat ? PHASE_BEFORE : PHASE_AFTER;
    }
    if (hart->phase == PHASE_BEFORE && starts) {
        hart->reached_from = true;
        hart->phase = PHASE_INSIDE;
    }
    return true;
}

static bool sample_is_in(struct place *place, const struct event *frame, bool *is_in,
                         struct error *error)
{
    *is_in = frame->text_length > 0 && text_equals(event_text(frame), place->name);
    if (frame->text_length > 0 || !place->program)
        return true;
    uint64_t pc = place_translate(place, frame->pc);
    struct location location;
    if (!program_locate(place->program, pc, &location, error))
        return false;
    *is_in = location.symbol &&
             (map_get(&place->addresses, location.symbol_start) ||
              map_get(&place->addresses, location.entry) || text_is(place->name, location.symbol));
    return *is_in || place->kind != PLACE_FUNCTION || place_covers(place, pc, is_in, error);
}

// A sample is inside each function of its call chain, and inside the handler that was running.
static bool advance_by_sample(struct region *region, struct hart_progress *hart,
                              const struct event *sample, const struct event *end,
                              struct error *error)
{
    // A named sample's PC means nothing in the program.
    if (!advance(region, hart, sample, (struct stack_marks){WATCH_INSIDE}, error))
        return false;
    hart->in_function = region->inside.kind == PLACE_NONE || (hart->on_stack & WATCH_INSIDE);
    for (const struct event *frame = sample;
         !hart->in_function && frame < end && (frame == sample || frame->kind == EVENT_CALLER);
         frame++) {
        if (!sample_is_in(&region->inside, frame, &hart->in_function, error))
            return false;
    }
    return true;
}

// `hart` is NULL for the text before a trace's first record.
static bool is_inside(const struct region *region, const struct hart_progress *hart)
{
    if (!hart)
        return region->from.kind == PLACE_NONE && region->inside.kind == PLACE_NONE &&
               !region->task && region->section == 0;
    return hart->is_selected && hart->in_function && hart->in_task && hart->phase == PHASE_INSIDE &&
           hart->section == region->section;
}

bool region_is_over(const struct region *region)
{
    return region->stops_early && region->latest && region->latest->phase == PHASE_AFTER;
}

bool region_mark(struct region *region, struct event *events, size_t *count, struct error *error)
{
    for (size_t i = 0; i < *count; i++) {
        struct event *event = &events[i];
        if (event->kind == EVENT_MAPPING && !mappings_apply(&region->mappings, event))
            return error_no_memory(error);
        if (event->kind == EVENT_MAPPING || (event->flags & IS_FOR_ALL_HARTS))
            continue;
        // Text goes with the event before it.
        bool is_text = event->kind == EVENT_TEXT;
        if (!is_text && !select_hart(region, event->hart))
            return error_no_memory(error);
        struct hart_progress *hart = region->latest;
        if ((event_is_step(event) || event->kind == EVENT_RANGE) &&
            !advance(region, hart, event, (struct stack_marks){hart->on_stack}, error))
            return false;
        if (event->kind == EVENT_SAMPLE &&
            !advance_by_sample(region, hart, event, events + *count, error))
            return false;
        if (is_inside(region, hart))
            region->took_anything |= !is_text;
        else
            event->flags |= IS_OUTSIDE;
        if (region_is_over(region))
            *count = i + 1;
    }
    return true;
}

// A frame is the function's own, or was called from a copy of it that was inlined.
static bool frame_is_of(struct place *place, const struct stack_frame *frame, bool *is_of)
{
    struct error unused;
    *is_of = map_get(&place->addresses, frame->function->start);
    return *is_of || place->kind != PLACE_FUNCTION || !frame->call_site ||
           place_covers(place, frame->call_site->pc, is_of, &unused);
}

static bool mark_frame(void *context, const struct stack_frame *frame, uint8_t *marks)
{
    struct region *region = context;
    bool is_from = false, is_to = false, is_inside = false;
    bool done =
        (region->from.kind != PLACE_RETURN || frame_is_of(&region->from, frame, &is_from)) &&
        (region->to.kind != PLACE_RETURN || frame_is_of(&region->to, frame, &is_to)) &&
        frame_is_of(&region->inside, frame, &is_inside);
    *marks = (is_from ? WATCH_FROM : 0) | (is_to ? WATCH_TO : 0) | (is_inside ? WATCH_INSIDE : 0);
    return done;
}

static bool is_wanted_task(struct region *region, const char *name)
{
    if (!name || name == region->latest_task)
        return name && region->is_latest_task;
    region->latest_task = name;
    region->is_latest_task = strcmp(name, region->task) == 0;
    region->has_found_task |= region->is_latest_task;
    // Only for a message, so running out of memory does no harm.
    if (!region->has_found_task && *name && region->other_tasks.list.count < MAX_LISTED_TASKS)
        names_add(&region->other_tasks, text_of(name), &(size_t){0});
    return region->is_latest_task;
}

static bool admit_step(void *context, const struct event *step, struct stack_marks marks,
                       bool is_final, bool *is_admitted)
{
    struct region *region = context;
    if (!select_hart(region, step->hart))
        return false;
    struct hart_progress hart = *region->latest;
    // An exit still belongs to the call that it ends, so the return counts from the next step.
    uint8_t leaving = step->kind == EVENT_EXIT ? hart.on_stack & ~marks.open : 0;
    struct stack_marks seen = {marks.open | leaving, (marks.ended | hart.just_returned) & ~leaving};
    hart.on_stack = marks.open;
    hart.in_task = !region->task || is_wanted_task(region, marks.task);
    hart.just_returned = leaving;
    struct error unused;
    if (!advance(region, &hart, step, seen, &unused))
        return false;
    *is_admitted = is_inside(region, &hart);
    if (is_final) {
        *region->latest = hart;
        region->took_anything |= *is_admitted;
    }
    return true;
}

static bool parse_section(struct region *region, const struct region_options *options,
                          const struct trace *trace, struct program *program, struct error *error)
{
    if (!options->section)
        return !options->marker || error_set(error, "--marker needs --section");
    struct text digits = text_of(options->section);
    if (!text_take_number(&digits, &region->section) || digits.length > 0)
        return error_set(error, "--section takes a whole number, not '%s'", options->section);
    region->has_section = true;
    if (!markers_open(&region->markers, options->marker, trace, program, error))
        return false;
    region->markers.place.mappings = &region->mappings;
    return true;
}

static bool is_time_or_none(const char *words)
{
    return !words || text_starts_with(text_of(words), "time:") ||
           text_starts_with(text_of(words), "cycle:");
}

// Samples do not show when the run arrives somewhere.
static bool check_order(const struct region_options *options, const struct trace_facts *facts,
                        struct error *error)
{
    if (!(facts->supplies & CONTENT_SAMPLES) &&
        (facts->supplies & (CONTENT_INSTRUCTIONS | CONTENT_CALLS)))
        return true;
    bool has_stacks = facts->supplies & (CONTENT_CALLERS | CONTENT_CALLS);
    if (is_time_or_none(options->from) && is_time_or_none(options->to) && !options->task &&
        (!options->inside || has_stacks))
        return true;
    if (!has_stacks && !(facts->supplies & CONTENT_TIME))
        return error_set(error,
                         "%s: this trace has neither instructions nor calls, so it has no regions",
                         facts->input->name);
    return error_set(error,
                     "%s: a region of samples is given by --from and --to time:N%s or --hart",
                     facts->input->name, has_stacks ? ", --inside" : "");
}

static bool configure(struct region *region, const struct region_options *options,
                      const struct trace *trace, struct program *program, struct error *error)
{
    const struct trace_facts *facts = trace_facts(trace);
    struct text digits = text_of(options->hart ? options->hart : "0");
    if (!text_take_number(&digits, &region->hart_number) || digits.length > 0)
        return error_set(error, "--hart takes a whole number, not '%s'", options->hart);
    if (options->repeat && !(options->from && options->to))
        return error_set(error, "--repeat needs --from and --to");
    if (!check_order(options, facts, error))
        return false;
    region->repeat = options->repeat;
    region->task = options->task;
    region->borders = (struct borders){{&region->from, &region->to, &region->inside}};
    region->has_hart = options->hart != NULL;
    region->stops_early = region->has_hart || facts->format->has_one_hart;
    if (!parse_boundaries(region, options, trace, program, error) ||
        !parse_section(region, options, trace, program, error) ||
        (options->inside && !parse_inside(region, options->inside, trace, program, error)))
        return false;
    if (!mappings_start(&region->mappings, program) ||
        !mappings_start(&region->borders.mappings, program))
        return error_no_memory(error);
    region->from.mappings = region->to.mappings = region->inside.mappings = &region->mappings;
    if ((facts->supplies & (CONTENT_INSTRUCTIONS | CONTENT_CALLS)) &&
        (options->inside || options->task || region->from.kind == PLACE_RETURN ||
         region->to.kind == PLACE_RETURN))
        region->gate = (struct stack_gate){region, mark_frame, admit_step};
    return true;
}

struct region *region_create(const struct region_options *options, const struct trace *trace,
                             struct program *program, struct error *error)
{
    struct region *region = calloc(1, sizeof *region);
    if (region ? configure(region, options, trace, program, error) : error_no_memory(error))
        return region;
    region_free(region);
    return NULL;
}

void region_free(struct region *region)
{
    if (!region)
        return;
    place_free(&region->inside);
    markers_free(&region->markers);
    mappings_free(&region->mappings);
    place_free(&region->from);
    place_free(&region->to);
    hart_table_free(&region->harts);
    names_free(&region->other_tasks);
    borders_free(&region->borders);
    free(region);
}

unsigned region_needs(const struct region *region)
{
    return place_needs(&region->from) | place_needs(&region->to) | region->markers.needs |
           (region->inside.kind != PLACE_NONE ? CONTENT_CALLERS : 0);
}

bool region_takes_ranges(const struct region *region)
{
    return !region->has_section && !(region_needs(region) & (CONTENT_CYCLES | CONTENT_TIME));
}

bool region_split_ranges(struct region *region, struct batch *batch, struct error *error)
{
    return borders_split(&region->borders, batch, error);
}

const struct stack_gate *region_gate(const struct region *region)
{
    return region->gate.admits ? &region->gate : NULL;
}

static void warn_of_task(const struct region *region, const struct warner *warner)
{
    struct error message;
    error_format(&message, "no task '%s' ran", region->task);
    for (size_t i = 0; i < region->other_tasks.list.count; i++)
        error_format(&message, "%s%s'%s'", message.message, i == 0 ? "; the tasks are " : ", ",
                     region->other_tasks.list.items[i].start);
    warner_send(warner, "%s%s", message.message,
                region->other_tasks.list.count == MAX_LISTED_TASKS ? " and maybe more" : "");
}

bool region_finish(const struct region *region, const struct warner *warner)
{
    bool reached_from = false, reached_to = false, has_hart = false;
    uint64_t last_section = 0;
    for (size_t i = 0; i < region->harts.count; i++) {
        const struct hart_progress *hart = region->harts.items[i].state;
        reached_from |= hart->reached_from;
        reached_to |= hart->reached_to;
        has_hart |= hart->is_selected;
        if (hart->is_selected && hart->section > last_section)
            last_section = hart->section;
    }
    bool missed_from = region->from.kind != PLACE_NONE && !reached_from;
    if (region->has_hart && !has_hart)
        warner_send(warner, "the trace has nothing of hart %" PRIu64, region->hart_number);
    else if (last_section < region->section && !reached_to)
        warner_send(warner, "there is no section %" PRIu64 "; the last is %" PRIu64,
                    region->section, last_section);
    else if (region->task && !region->has_found_task)
        warn_of_task(region, warner);
    else if (missed_from && reached_to)
        warner_send(warner, "--from %s was not reached before --to %s", region->from.words,
                    region->to.words);
    else if (missed_from)
        warner_send(warner, "--from %s was never reached", region->from.words);
    else if (region->to.kind != PLACE_NONE && !reached_to)
        warner_send(warner, "--to %s was never reached", region->to.words);
    else if (!region->took_anything)
        warner_send(warner, "the region is empty");
    return region->took_anything;
}
