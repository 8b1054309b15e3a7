#include "analysis/run/held.h"

#include <stdlib.h>

static void keep_text(struct held_events *held, struct event *event)
{
    if (event->kind == EVENT_INSTRUCTION && event->text && !held->keeps_lines) {
        event_set_text(event, event_span(event, event->assembly));
        event->assembly.start = event->body = 0;
        event->printed_time = (struct span){0};
    }
    if (event->text_length > 0)
        buffer_add_text(&held->text, event_text(event));
    else if (event->text)
        event->text = "";
}

// Points the events at their copies of the text, which stay as they are until the next release.
static bool restore_text(struct held_events *held, struct batch *batch)
{
    struct text rest = held->text.length > 0 ? buffer_text(&held->text) : text_of("");
    if (held->is_formatted)
        rest = batch_keep_text(batch, rest);
    for (struct event *event = held->events.items; rest.length > 0; event++) {
        event->text = event->text_length > 0 ? rest.start : event->text;
        rest = text_after(rest, event->text_length);
    }
    struct buffer spare = held->released_text;
    held->released_text = held->text;
    held->text = spare;
    held->text.length = 0;
    return !batch->out_of_memory;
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
    if (count > 0 && !append(&held->events, &batch->events.items[first], count))
        return false;
    batch->events.count = first;
    uint64_t instructions = 0;
    for (size_t i = held->events.count - count; i < held->events.count; i++) {
        instructions += event_instruction_count(&held->events.items[i]);
        keep_text(held, &held->events.items[i]);
    }
    held->instructions += instructions;
    return !held->text.failed;
}

bool held_events_keep(struct held_events *held, struct batch *batch, size_t first, enum sight sight)
{
    held->sight = sight;
    held->instructions = 0;
    return take(held, batch, first);
}

bool held_events_release(struct held_events *held, struct batch *batch, bool is_last)
{
    if (held->events.count == 0) {
        held->is_held_again = false;
        return true;
    }
    // Where many steps look far, twice as much lets half be taken before the next are held.
    uint64_t wanted = held->is_held_again ? 2 * STACKS_LOOK_AHEAD : STACKS_LOOK_AHEAD + 1;
    uint64_t instructions = held->instructions;
    for (size_t i = 0; i < batch->events.count && instructions < wanted; i++)
        instructions += event_instruction_count(&batch->events.items[i]);
    if (!is_last && held->sight == SIGHT_FAR && instructions < wanted &&
        held->events.count < 2 * STACKS_LOOK_AHEAD_EVENTS)
        return take(held, batch, 0);
    if (!restore_text(held, batch) ||
        !append(&held->events, batch->events.items, batch->events.count))
        return false;
    held->is_held_again = true;
    struct events spare = batch->events;
    batch->events = held->events;
    held->events = (struct events){spare.items, 0, spare.capacity};
    return true;
}

size_t held_events_extend(struct held_events *held, struct batch *batch)
{
    size_t count = held->events.count, more = 0;
    // One step needs no more than its effects. Of several, any may need to see far.
    uint64_t needed =
        held->sight == SIGHT_EFFECTS && held->instructions == 1 ? 1 : STACKS_LOOK_AHEAD;
    uint64_t seen = 0;
    while (count > 0 && more < batch->events.count && seen < needed)
        seen += event_instruction_count(&batch->events.items[more++]);
    if (seen < needed)
        return 0;
    return array_reserve(&held->events, more) && restore_text(held, batch) &&
                   append(&held->events, batch->events.items, more)
               ? count
               : 0;
}

void held_events_free(struct held_events *held)
{
    free(held->events.items);
    buffer_free(&held->text);
    buffer_free(&held->released_text);
}
