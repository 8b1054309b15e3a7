#include "trace/original_lines.h"

#include "trace/escapes.h"

#include <sys/param.h>

static size_t visible_length(struct text line)
{
    size_t visible = line.length;
    const char *escape = memchr(line.start, '\033', line.length);
    for (struct text rest = text_between(escape ? escape : text_end(line), text_end(line));
         rest.length > 0;) {
        size_t length = escape_length(rest);
        visible -= length;
        rest = text_after(rest, MAX(length, 1));
    }
    return visible;
}

static size_t move_offset(struct text original, bool has_escapes, size_t offset)
{
    return has_escapes ? escapes_original_offset(original, offset) : offset;
}

static struct span move_span(struct text original, bool has_escapes, size_t removed,
                             struct span span)
{
    if (span.length == 0)
        return span;
    size_t first = move_offset(original, has_escapes, removed + span.start);
    size_t last = move_offset(original, has_escapes, removed + span.start + span.length - 1);
    return span_of(original, (struct text){original.start + first, last + 1 - first});
}

// Cleaning removes escapes, and then text from the front.
static void restore(struct event *event, struct text original)
{
    if (original.length == event->text_length)
        return;
    size_t visible = visible_length(original);
    if (visible < event->text_length)
        return;
    size_t removed = visible - event->text_length;
    bool has_escapes = visible < original.length;
    event->assembly = move_span(original, has_escapes, removed, event->assembly);
    event->printed_time = move_span(original, has_escapes, removed, event->printed_time);
    if (event->body > 0)
        event->body =
            move_span(original, has_escapes, removed, (struct span){event->body, 1}).start;
    event_set_text(event, original);
}

static bool holds(const struct line_index *lines, size_t number, size_t offset)
{
    return number < lines->ends.count && offset <= lines->ends.items[number] &&
           (number == 0 || offset > lines->ends.items[number - 1]);
}

static size_t line_at(const struct line_index *lines, size_t offset)
{
    size_t low = 0, high = lines->ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lines->ends.items[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Returns the number of the line that is likely to come next, as `guess` was for this one.
static size_t restore_near(const struct batch *batch, struct event *event, size_t guess)
{
    const struct line_index *lines = &batch->lines;
    size_t offset = (uintptr_t)event->text - (uintptr_t)batch->block.start;
    if (event->kind > EVENT_INSTRUCTION || offset > batch->block.length)
        return guess;
    size_t number = holds(lines, guess, offset) ? guess : line_at(lines, offset);
    if (number < lines->ends.count && line_index_get(lines, number).length == event->text_length)
        restore(event, line_index_get(&batch->original, number));
    return number + 1;
}

void original_line_restore(const struct batch *batch, struct event *event)
{
    if (batch->original.ends.count > 0)
        restore_near(batch, event, 0);
}

void original_lines_restore(struct batch *batch)
{
    for (size_t i = 0, next = 0; batch->original.ends.count > 0 && i < batch->events.count; i++)
        next = restore_near(batch, &batch->events.items[i], next);
}
