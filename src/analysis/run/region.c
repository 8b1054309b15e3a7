#include "analysis/run/region.h"

#include "analysis/run/on_stack.h"

#include <inttypes.h>
#include <stdlib.h>

enum phase {
    PHASE_BEFORE,
    PHASE_INSIDE,
    PHASE_AFTER,
};

// The places that presence follows.
enum watch {
    WATCH_FROM,
    WATCH_TO,
    WATCH_INSIDE,
};

struct boundary {
    struct place place;
    const char *option;
    bool was_reached;
};

// One hart's way through the region.
struct course {
    enum phase phase;
    uint64_t instructions;
    bool at_from, at_to; // by its latest instruction
    bool is_selected;
    bool in_function; // that of --inside, or there is none
};

struct region {
    struct boundary from, to;
    struct place inside;
    struct on_stack *watcher; // NULL unless a place needs call stacks
    const struct stacks_options *stacks;
    bool repeat;
    bool has_hart, stops_early;
    uint64_t hart_number;

    struct map harts;
    struct arena storage;
    struct course *latest; // of the latest event that was not text
    uint32_t latest_number;
    bool took_anything;
};

bool region_is_wanted(const struct region_options *options)
{
    return options->from || options->to || options->inside || options->hart || options->repeat;
}

static bool parse_boundaries(struct region *region, const struct region_options *options,
                             const struct trace *trace, struct program *program,
                             struct error *error)
{
    struct place *from = &region->from.place, *to = &region->to.place;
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
    if (!place_parse(&region->inside, words, trace, program, error))
        return false;
    return region->inside.kind == PLACE_ADDRESS || region->inside.kind == PLACE_FUNCTION ||
           error_set(error, "--inside takes a function, not '%s'", words);
}

static bool watch_stacks(struct region *region, struct program *program, enum isa isa,
                         struct error *error)
{
    struct place *watched[ON_STACK_MAX_PLACES] = {
        [WATCH_FROM] = region->from.place.kind == PLACE_RETURN ? &region->from.place : NULL,
        [WATCH_TO] = region->to.place.kind == PLACE_RETURN ? &region->to.place : NULL,
        [WATCH_INSIDE] = region->inside.kind != PLACE_NONE ? &region->inside : NULL,
    };
    if (!watched[WATCH_FROM] && !watched[WATCH_TO] && !watched[WATCH_INSIDE])
        return true;
    region->watcher = on_stack_create(watched, program, isa, region->stacks, error);
    return region->watcher != NULL;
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
    if ((options->from || options->to || options->inside) &&
        !(facts->supplies & (CONTENT_INSTRUCTIONS | CONTENT_CALLS)))
        return error_set(error,
                         "%s: this trace has neither instructions nor calls, so it has no regions",
                         facts->input->name);
    region->stacks = options->stacks;
    region->repeat = options->repeat;
    region->has_hart = options->hart != NULL;
    region->stops_early = region->has_hart || facts->format->has_one_hart;
    region->from.option = "--from";
    region->to.option = "--to";
    return parse_boundaries(region, options, trace, program, error) &&
           (!options->inside || parse_inside(region, options->inside, trace, program, error)) &&
           watch_stacks(region, program, facts->isa, error);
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
    on_stack_free(region->watcher);
    place_free(&region->inside);
    place_free(&region->from.place);
    place_free(&region->to.place);
    map_free(&region->harts);
    arena_free(&region->storage);
    free(region);
}

unsigned region_needs(const struct region *region)
{
    return place_needs(&region->from.place) | place_needs(&region->to.place) |
           (region->watcher ? stacks_needs(region->stacks) : 0);
}

static bool switch_to_hart(struct region *region, uint32_t number)
{
    region->latest_number = number;
    region->latest = map_get_pointer(&region->harts, number);
    if (region->latest)
        return true;
    struct course hart = {
        .phase = region->from.place.kind == PLACE_NONE ? PHASE_INSIDE : PHASE_BEFORE,
        .is_selected = !region->has_hart || number == region->hart_number,
        .in_function = region->inside.kind == PLACE_NONE,
    };
    region->latest = arena_copy(&region->storage, &hart, sizeof hart);
    return region->latest && map_put_pointer(&region->harts, number, region->latest);
}

static bool detect_arrival(struct boundary *boundary, const struct event *event, uint64_t number,
                           bool *is_there, bool *arrives, struct error *error)
{
    // An exit repeats its function's address, but is no arrival there.
    if (event->kind == EVENT_EXIT && !place_is_moment(&boundary->place))
        return true;
    bool was_there = *is_there;
    if (!place_holds(&boundary->place, event, number, is_there, error))
        return false;
    *arrives = *is_there && !(was_there && place_has_extent(&boundary->place, event));
    return true;
}

static bool check_function(struct region *region, struct course *hart, const struct event *event,
                           struct on_stack_bits bits, struct error *error)
{
    hart->in_function = region->inside.kind == PLACE_NONE || bits.on_stack >> WATCH_INSIDE & 1;
    return hart->in_function || region->inside.kind != PLACE_FUNCTION ||
           place_covers(&region->inside, event->pc, &hart->in_function, error);
}

static bool step(struct region *region, struct course *hart, const struct event *event,
                 struct on_stack_bits bits, struct error *error)
{
    bool starts = false, stops = false;
    uint64_t number = hart->instructions += event->kind == EVENT_INSTRUCTION;
    bool may_start = hart->phase == PHASE_BEFORE || region->repeat;
    if (!check_function(region, hart, event, bits, error) ||
        (may_start &&
         !detect_arrival(&region->from, event, number, &hart->at_from, &starts, error)) ||
        !detect_arrival(&region->to, event, number, &hart->at_to, &stops, error))
        return false;
    starts |= bits.returned >> WATCH_FROM & 1;
    stops |= bits.returned >> WATCH_TO & 1;
    // A moment that has passed stays passed: no region starts after it.
    if (hart->at_to && place_is_moment(&region->to.place)) {
        region->to.was_reached = true;
        hart->phase = PHASE_AFTER;
    } else if (hart->phase == PHASE_INSIDE && stops) {
        region->to.was_reached = true;
        hart->phase = region->repeat ? PHASE_BEFORE : PHASE_AFTER;
    }
    if (hart->phase == PHASE_BEFORE && starts) {
        region->from.was_reached = true;
        hart->phase = PHASE_INSIDE;
    }
    return true;
}

static bool is_inside(const struct region *region)
{
    if (!region->latest)
        return region->from.place.kind == PLACE_NONE && region->inside.kind == PLACE_NONE;
    return region->latest->is_selected && region->latest->in_function &&
           region->latest->phase == PHASE_INSIDE;
}

bool region_apply(struct region *region, struct batch *batch, struct error *error)
{
    for (size_t i = 0; i < batch->events.count; i++) {
        struct event *event = &batch->events.items[i];
        if (event->kind == EVENT_MAPPING)
            continue;
        // Text goes with the event before it.
        bool is_text = event->kind == EVENT_TEXT;
        if (!is_text && (!region->latest || event->hart != region->latest_number) &&
            !switch_to_hart(region, event->hart))
            return error_no_memory(error);
        struct course *hart = region->latest;
        struct on_stack_bits bits = {0};
        if (region->watcher && !on_stack_feed(region->watcher, event, &bits, error))
            return false;
        if (event_is_step(event) && hart->is_selected && hart->phase != PHASE_AFTER &&
            !step(region, hart, event, bits, error))
            return false;
        if (is_inside(region))
            region->took_anything |= !is_text;
        else
            event->flags |= IS_OUTSIDE;
        if (hart && hart->phase == PHASE_AFTER && region->stops_early) {
            batch->events.count = i + 1;
            batch->is_last = true;
        }
    }
    return true;
}

bool region_finish(const struct region *region, const struct warner *warner)
{
    const struct boundary *missed = NULL;
    if (region->from.place.kind != PLACE_NONE && !region->from.was_reached)
        missed = &region->from;
    else if (region->to.place.kind != PLACE_NONE && !region->to.was_reached)
        missed = &region->to;
    if (region->has_hart && !map_get(&region->harts, region->hart_number))
        warner_send(warner, "the trace has nothing of hart %" PRIu64, region->hart_number);
    else if (missed == &region->from && region->to.was_reached)
        warner_send(warner, "--from %s was not reached before --to %s", region->from.place.words,
                    region->to.place.words);
    else if (missed)
        warner_send(warner, "%s %s was never reached", missed->option, missed->place.words);
    else if (!region->took_anything)
        warner_send(warner, "the region is empty");
    return region->took_anything;
}
