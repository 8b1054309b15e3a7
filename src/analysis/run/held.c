#include "analysis/run/held.h"

#include <stdlib.h>

static bool keep_text(struct event *events, size_t count, struct arena *arena)
{
    for (struct event *event = events; event < events + count; event++) {
        if (event->text_length == 0)
            event->text = NULL;
        else if (!(event->text = arena_copy(arena, event->text, event->text_length)))
            return false;
    }
    return true;
}

static bool append(struct events *to, const struct event *events, size_t count)
{
    if (!array_reserve(to, count))
        return false;
    if (count > 0)
        memcpy(to->items + to->count, events, count * sizeof *events);
    to->count += count;
    return true;
}

static bool take(struct held_events *held, struct batch *batch, size_t first)
{
    size_t count = batch->events.count - first;
    if (count == 0)
        return true;
    struct event *events = batch->events.items + first;
    for (size_t i = 0; i < count; i++)
        held->instructions += event_instruction_count(&events[i]);
    batch->events.count = first;
    return keep_text(events, count, &held->text) && append(&held->events, events, count);
}

bool held_events_keep(struct held_events *held, struct batch *batch, size_t first, enum sight sight)
{
    held->sight = sight;
    held->instructions = 0;
    return take(held, batch, first);
}

bool held_events_release(struct held_events *held, struct batch *batch, bool is_last)
{
    if (held->events.count == 0)
        return true;
    // With twice what the engine looks at, at least half is taken before the next are held.
    uint64_t instructions = held->instructions;
    for (size_t i = 0; i < batch->events.count && instructions < 2 * STACKS_LOOK_AHEAD; i++)
        instructions += event_instruction_count(&batch->events.items[i]);
    if (!is_last && held->sight == SIGHT_FAR && instructions < 2 * STACKS_LOOK_AHEAD &&
        held->events.count < 2 * STACKS_LOOK_AHEAD_EVENTS)
        return take(held, batch, 0);
    // The batch may be formatted on another thread, so it needs its own copy of the text.
    if (!keep_text(held->events.items, held->events.count, &batch->kept_text) ||
        !append(&held->events, batch->events.items, batch->events.count))
        return false;
    struct events spare = batch->events;
    batch->events = held->events;
    held->events = (struct events){spare.items, 0, spare.capacity};
    arena_free(&held->text);
    return true;
}

void held_events_free(struct held_events *held)
{
    free(held->events.items);
    arena_free(&held->text);
}
