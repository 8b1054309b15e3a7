// Decides which bytecode each op belongs to.
//
// That is mostly the last merge point's. But after an inlined call has returned it is the call's
// again; a bridge begins where its guard resumes; and the asm stage, which has no merge points, is
// laid beside the opt stage by the descrs of guards and labels.
#include "jit/origins.h"
#include "jit/reader.h"

#include <stdlib.h>

enum {
    LOOK_AHEAD = 32 // items of the opt stage, for an op of the asm stage that has no descr
};

// A position and the inlined calls that it is in.
struct place {
    const struct jit_position *position;
    const struct place *caller;
    const struct jit_position *outside; // the innermost of the calls that is in no built-in
};

// A guard or label of an opt stage.
struct anchor {
    const struct jit_trace *trace;
    size_t item;
    const struct jit_position *merge_point;
    struct place resume;
};

struct attribution {
    struct jit_log *log;
    ARRAY(struct anchor) anchors;
    struct map latest; // by descr, to a place in `anchors` plus one
    struct arena callers;
};

static bool is_anchor(const struct jit_item *item)
{
    return item->has_descr && (item->role == JIT_GUARD || item->role == JIT_LABEL);
}

static const struct anchor *find_anchor(const struct attribution *state,
                                        const struct jit_trace *trace, uint64_t descr)
{
    uint64_t entry = map_get(&state->latest, descr);
    const struct anchor *anchor = entry ? &state->anchors.items[entry - 1] : NULL;
    return anchor && anchor->trace == trace ? anchor : NULL;
}

static const struct jit_position *outside_built_ins(const struct place *place)
{
    bool is_inside = place->position && jit_is_built_in(place->position);
    return is_inside && place->outside ? place->outside : place->position;
}

static bool follow_merge_points(struct attribution *state, const struct jit_trace *trace,
                                const struct jit_stage *stage, struct place place)
{
    struct anchor anchor = {.trace = trace, .resume = place};
    for (size_t i = stage->first; i < stage->end; i++) {
        struct jit_item *item = &state->log->items.items[i];
        if (item->role == JIT_MERGE_POINT)
            place.position = anchor.merge_point = item->position;
        item->position = place.position;
        if (jit_is_cost(item) && item->text)
            item->text->asked_at = outside_built_ins(&place);
        if (item->role == JIT_ENTER_FRAME) {
            place.caller = arena_copy(&state->callers, &place, sizeof place);
            if (!place.caller)
                return false;
            place.outside = outside_built_ins(&place);
        } else if (item->role == JIT_LEAVE_FRAME && place.caller) {
            place = *place.caller;
        } else if (stage->kind == JIT_OPT && is_anchor(item)) {
            anchor.item = i;
            if (!item->resumes_earlier)
                anchor.resume = place;
            if (!array_push(&state->anchors, anchor) ||
                !map_put(&state->latest, item->descr, state->anchors.count))
                return false;
        }
    }
    return true;
}

// The op of that name in the opt stage, before the next guard or label; else SIZE_MAX.
static size_t find_namesake(const struct jit_item *items, size_t from, size_t end, uint32_t name)
{
    for (size_t i = from; i < end && i < from + LOOK_AHEAD && !is_anchor(&items[i]); i++) {
        if (items[i].role != JIT_MERGE_POINT && items[i].name == name)
            return i;
    }
    return SIZE_MAX;
}

static void follow_opt_stage(const struct attribution *state, const struct jit_trace *trace,
                             const struct jit_stage *stage, const struct jit_stage *opt)
{
    struct jit_item *items = state->log->items.items;
    size_t next = opt->first;
    for (size_t i = stage->first; i < stage->end; i++) {
        if (items[i].role == JIT_MERGE_POINT)
            continue;
        while (next < opt->end && items[next].role == JIT_MERGE_POINT)
            next++;
        const struct anchor *anchor =
            is_anchor(&items[i]) ? find_anchor(state, trace, items[i].descr) : NULL;
        size_t twin = anchor ? anchor->item : find_namesake(items, next, opt->end, items[i].name);
        if (twin != SIZE_MAX) {
            items[i].position = items[twin].position;
            next = twin + 1;
        } else if (next < opt->end) {
            // Most likely what the next op was lowered to.
            items[i].position = items[next].position;
        }
    }
}

// Adds the count to the op of the asm stage, and to the same op in the opt stage.
static bool note_count(struct attribution *state, struct jit_reference op, uint64_t count)
{
    const struct anchor *twin = find_anchor(state, op.trace, op.descr);
    struct map *counts = &state->log->counts;
    jit_add_count(&count, map_get(counts, op.item));
    return count == 0 ||
           (map_put(counts, op.item, count) && (!twin || map_put(counts, twin->item, count)));
}

static bool attribute_trace(struct attribution *state, struct jit_trace *trace)
{
    struct place start = {trace->kind == JIT_BRIDGE ? NULL : trace->first_position};
    if (trace->guard.trace) {
        trace->guard_position = state->log->items.items[trace->guard.item].position;
        const struct anchor *guard = find_anchor(state, trace->guard.trace, trace->guard.descr);
        if (guard) {
            trace->guard_merge_point = guard->merge_point;
            start = guard->resume;
        }
        if (!note_count(state, trace->guard, trace->entry_count))
            return false;
    }
    const struct jit_stage *opt = NULL;
    for (size_t i = 0; i < trace->stages.count; i++) {
        const struct jit_stage *stage = &trace->stages.items[i];
        if (stage->kind == JIT_ASM && opt)
            follow_opt_stage(state, trace, stage, opt);
        else if (!follow_merge_points(state, trace, stage, start))
            return false;
        if (stage->kind == JIT_OPT)
            opt = stage;
    }
    for (size_t i = 0; i < trace->labels.count; i++) {
        if (!note_count(state, trace->labels.items[i].place, trace->labels.items[i].count))
            return false;
    }
    return jit_find_origins(state->log, trace);
}

bool jit_attribute_ops(struct jit_log *log)
{
    struct attribution state = {log};
    bool done = true;
    for (size_t i = 0; done && i < log->traces.count; i++)
        done = attribute_trace(&state, log->traces.items[i]);
    free(state.anchors.items);
    map_free(&state.latest);
    arena_free(&state.callers);
    return done;
}
