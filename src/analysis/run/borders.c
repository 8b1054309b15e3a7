#include "analysis/run/borders.h"

#include "trace/range.h"

#include <stdlib.h>

enum verdict {
    VERDICT_NONE,
    VERDICT_UNIFORM, // no place in the program begins or ends within the range
    VERDICT_HAS_BORDER,
};

// Two bits for each place: that it holds, and that it names this one instruction.
enum {
    HOLDS = 1,
    IS_EXACT = 2,
    ANY_EXACT = IS_EXACT | IS_EXACT << 2 | IS_EXACT << 4,
};

// Of instruction `n` of the reader's range. `number` is its hart's count, or 0 to leave moments
// out.
static bool signature_of(const struct borders *borders, const struct instruction_range *range,
                         size_t n, uint64_t number, unsigned *signature, struct error *error)
{
    struct event event = {EVENT_RANGE, .first = (uint16_t)n, .count = 1,
                          .pc = range->instructions[n].pc, .range = range};
    *signature = 0;
    for (size_t i = 0; i < BORDER_PLACES; i++) {
        struct place *place = borders->places[i];
        bool holds;
        if (!place_holds(place, &event, number, &holds, error))
            return false;
        if (holds)
            *signature |= (place_has_extent(place, &event) ? HOLDS : IS_EXACT) << 2 * i;
    }
    return true;
}

static bool is_border(unsigned before, unsigned after)
{
    return before != after || (before & ANY_EXACT);
}

static bool judge(struct borders *borders, const struct instruction_range *range,
                  struct error *error)
{
    while (borders->verdicts.count <= range->index) {
        if (!array_push(&borders->verdicts, VERDICT_NONE))
            return error_no_memory(error);
    }
    uint8_t *verdict = &borders->verdicts.items[range->index];
    if (*verdict != VERDICT_NONE)
        return true;
    *verdict = VERDICT_UNIFORM;
    for (unsigned n = 0, before = 0, signature; n < range->count; n++, before = signature) {
        if (!signature_of(borders, range, n, 0, &signature, error))
            return false;
        if (n > 0 && is_border(before, signature))
            *verdict = VERDICT_HAS_BORDER;
    }
    return true;
}

// `before` is the number of instructions that the hart had run.
static bool split(struct borders *borders, struct event rest, uint64_t before, struct error *error)
{
    unsigned previous = 0, signature;
    for (uint16_t n = 0; n < rest.count; n++, previous = signature) {
        if (!signature_of(borders, rest.range, rest.first + n, ++before, &signature, error))
            return false;
        if (n == 0 || !is_border(previous, signature))
            continue;
        struct event front = rest;
        front.count = n;
        front.flags &= ~(HAS_TIME | HAS_CYCLE | IS_UNRETIRED);
        front.time = front.cycle = 0;
        if (!array_push(&borders->split, front))
            return error_no_memory(error);
        rest.first += n;
        rest.count -= n;
        rest.pc = event_range_instruction(&rest, 0)->pc;
        n = 0;
    }
    return array_push(&borders->split, rest) || error_no_memory(error);
}

// Counts the event's instructions, and says whether "insn:N" is one of them.
static bool count(struct borders *borders, const struct event *event, uint64_t *before,
                  bool *has_moment)
{
    uint64_t *so_far = hart_table_get(&borders->counts, event->hart, sizeof *so_far);
    if (!so_far)
        return false;
    *before = *so_far;
    *so_far += event->kind == EVENT_RANGE ? event->count : 1;
    for (size_t i = 0; i < BORDER_PLACES; i++) {
        const struct place *place = borders->places[i];
        *has_moment |=
            place_is_moment(place) && place->number > *before && place->number <= *so_far;
    }
    return true;
}

static bool take_mapping(struct borders *borders, const struct event *event)
{
    uint64_t version = borders->mappings.version;
    bool done = mappings_apply(&borders->mappings, event);
    if (borders->mappings.version != version)
        borders->verdicts.count = 0;
    return done;
}

static bool split_batch(struct borders *borders, struct batch *batch, struct error *error)
{
    bool counts = place_is_moment(borders->places[0]) || place_is_moment(borders->places[1]);
    size_t copied = 0;
    borders->split.count = 0;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        uint64_t before = 0;
        bool has_moment = false, is_range = event->kind == EVENT_RANGE;
        borders->mappings.hart = event->hart;
        if (event->kind == EVENT_MAPPING && !take_mapping(borders, event))
            return error_no_memory(error);
        if (counts && (is_range || event->kind == EVENT_INSTRUCTION) &&
            !count(borders, event, &before, &has_moment))
            return error_no_memory(error);
        if (is_range && !judge(borders, event->range, error))
            return false;
        if (!is_range ||
            (!has_moment && borders->verdicts.items[event->range->index] == VERDICT_UNIFORM))
            continue;
        for (; copied < i; copied++) {
            if (!array_push(&borders->split, batch->events.items[copied]))
                return error_no_memory(error);
        }
        if (!split(borders, batch->events.items[copied++], before, error))
            return false;
    }
    if (copied == 0)
        return true;
    for (; copied < batch->events.count; copied++) {
        if (!array_push(&borders->split, batch->events.items[copied]))
            return error_no_memory(error);
    }
    struct events whole = batch->events;
    batch->events = borders->split;
    borders->split = whole;
    return true;
}

bool borders_split(struct borders *borders, struct batch *batch, struct error *error)
{
    const struct mappings *usual = borders->places[0]->mappings;
    for (size_t i = 0; i < BORDER_PLACES; i++)
        borders->places[i]->mappings = &borders->mappings;
    bool done = split_batch(borders, batch, error);
    for (size_t i = 0; i < BORDER_PLACES; i++)
        borders->places[i]->mappings = usual;
    return done;
}

void borders_free(struct borders *borders)
{
    mappings_free(&borders->mappings);
    free(borders->verdicts.items);
    hart_table_free(&borders->counts);
    free(borders->split.items);
}
