#include "trace/batch.h"

#include "trace/cleaning.h"

#include <stdlib.h>

struct event *batch_add_growing(struct batch *batch)
{
    if (array_reserve(&batch->events, 1024))
        return &batch->events.items[batch->events.count++];
    batch->out_of_memory = true;
    return &batch->overflow;
}

void batch_add_unparsed(struct batch *batch, struct text line)
{
    struct event *event = batch_add_text(batch, line);
    event->flags = IS_ASIDE;
    if (text_trim(line).length > 0) {
        event->flags |= IS_UNPARSED;
        batch->unparsed_count++;
    }
}

struct events batch_take_events(struct batch *batch)
{
    struct events parsed = batch->events;
    batch->events = batch->parsed;
    batch->events.count = 0;
    batch->parsed = parsed;
    return parsed;
}

struct text batch_keep_text(struct batch *batch, struct text text)
{
    const char *copy = arena_copy(&batch->kept_text, text.start, text.length);
    batch->out_of_memory |= !copy;
    return copy ? (struct text){copy, text.length} : text;
}

void *batch_storage(struct batch *batch, size_t size)
{
    size_t pointers = batch->events.count * size / sizeof(const void *) + 1;
    return array_reserve(&batch->marks, pointers) ? batch->marks.items : NULL;
}

void batch_forget_events(struct batch *batch)
{
    batch->events.count = 0;
    batch->unparsed_count = 0;
    batch->has_unfinished = false;
    batch->damage = NULL;
    batch->damage_at = NULL;
}

void batch_reset(struct batch *batch)
{
    batch_forget_events(batch);
    batch->lines.ends.count = batch->original.ends.count = 0;
    batch->output.length = 0;
    batch->is_last = batch->has_more = batch->is_cut = false;
    arena_free(&batch->kept_text);
}

void batch_free(struct batch *batch)
{
    line_index_free(&batch->lines);
    line_index_free(&batch->original);
    cleaning_free(batch->cleaning);
    free(batch->events.items);
    free(batch->parsed.items);
    free(batch->marks.items);
    free(batch->memory);
    buffer_free(&batch->output);
    arena_free(&batch->kept_text);
}
