// Lines are delivered in order. Most point into the block; one that the reader has copied is found
// by its text.
#include "trace/original_lines.h"

#include "trace/escapes.h"

#include <sys/param.h>

enum {
    MAX_HELD_BYTES = 4 << 20,
    MAX_PASSED_OVER = 16, // lines, in the search for one
};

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

static bool restore_held(struct original_lines *lines, struct batch *batch, struct event *event)
{
    struct text rest = text_after(buffer_text(&lines->held), lines->held_start), cleaned, original;
    for (size_t i = 0;
         i < MAX_PASSED_OVER && text_take_line(&rest, &cleaned) && text_take_line(&rest, &original);
         i++) {
        if (text_equals(cleaned, event_text(event))) {
            lines->held_start = lines->held.length - rest.length;
            restore(event, batch_keep_text(batch, original));
            return true;
        }
    }
    return false;
}

static struct text original_line(const struct batch *batch, size_t number)
{
    return line_index_get(batch->original.ends.count > 0 ? &batch->original : &batch->lines,
                          number);
}

static void restore_event(struct original_lines *lines, struct batch *batch, struct event *event)
{
    const struct line_index *index = &batch->lines;
    size_t offset = (uintptr_t)event->text - (uintptr_t)batch->block.start, number = lines->next;
    if (offset <= batch->block.length) {
        while (number < index->ends.count && index->ends.items[number] < offset)
            number++;
    } else if (restore_held(lines, batch, event)) {
        return;
    } else {
        size_t end = MIN(number + MAX_PASSED_OVER, index->ends.count);
        while (number < end && !text_equals(line_index_get(index, number), event_text(event)))
            number++;
        if (number == end)
            return;
    }
    if (number == index->ends.count || line_index_get(index, number).length != event->text_length)
        return;
    restore(event, original_line(batch, number));
    lines->next = number + 1;
    lines->held.length = lines->held_start = 0;
}

static void hold_the_rest(struct original_lines *lines, const struct batch *batch)
{
    struct buffer *held = &lines->held;
    if (lines->held_start == held->length || held->length > MAX_HELD_BYTES)
        held->length = lines->held_start = 0;
    for (size_t i = lines->next; i < batch->lines.ends.count; i++) {
        buffer_add_text(held, line_index_get(&batch->lines, i));
        buffer_add_char(held, '\n');
        buffer_add_text(held, original_line(batch, i));
        buffer_add_char(held, '\n');
    }
}

bool original_lines_restore(struct original_lines *lines, struct batch *batch)
{
    if (batch->original.ends.count == 0 && lines->held_start == lines->held.length)
        return true;
    for (size_t i = 0; i < batch->events.count; i++) {
        struct event *event = &batch->events.items[i];
        if (event->kind <= EVENT_INSTRUCTION && event->text)
            restore_event(lines, batch, event);
    }
    if (!batch->has_more) {
        hold_the_rest(lines, batch);
        lines->next = 0;
    }
    return !lines->held.failed;
}

void original_lines_free(struct original_lines *lines)
{
    buffer_free(&lines->held);
}
