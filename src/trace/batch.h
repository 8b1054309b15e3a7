// A block of input and the events that were read from it.
//
// Most blocks are one batch. A block that stands for very many events, such as "Executed 1000000
// times", reaches the view as several: the same struct, refilled, with `has_more` set in all but
// the last.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/lines.h"
#include "trace/event.h"

enum {
    BATCH_FULL = 16 << 10 // events; whatever expands input stops a batch here
};

struct events {
    struct event *items;
    size_t count, capacity;
};

struct batch {
    struct text block;       // whole records, followed by LINES_PADDING readable bytes
    uint64_t offset;         // of the block in the decompressed input
    struct line_index lines; // of a text format
    bool is_last;            // of the trace; a view may set it too, to stop the reading
    bool has_more;           // the next batch comes from the same block

    // Where lines had to be cleaned, `block` and `lines` are a copy, and this indexes what was
    // read. Else it has no lines.
    struct line_index original;
    size_t look_back; // bytes of earlier input that stand before the block as it was read

    struct events events;
    size_t unparsed_count; // text events that were added with IS_UNPARSED
    bool has_unfinished;   // parse left work for resolve; else some formats skip that step
    const char *damage;    // why the trace cannot be read past `damage_at`, or NULL
    const char *damage_at; // in the block; NULL for its start
    bool is_cut;           // for a format's `read` to set: the input ends too soon, at `offset`
    bool out_of_memory;

    ARRAY(const void *) marks; // what a view's `consume` leaves for its `format`
    struct buffer output;

    // Storage, used again for each block.
    char *memory;
    size_t headroom, room;
    struct events parsed;
    struct arena kept_text;
    struct cleaning *cleaning;
    struct event overflow;
};

// The slow half of batch_add_blank.
struct event *batch_add_growing(struct batch *batch);

// Appends a zeroed event, valid until the next is added. Running out of memory is recorded in the
// batch, so readers need not check.
static inline struct event *batch_add_blank(struct batch *batch)
{
    struct events *events = &batch->events;
    struct event *added = events->count < events->capacity ? &events->items[events->count++]
                                                           : batch_add_growing(batch);
    *added = (struct event){0};
    return added;
}

// Appends a copy. Copying what was just written stalls, so hot loops fill a blank event.
static inline struct event *batch_add(struct batch *batch, struct event event)
{
    struct event *added = batch_add_blank(batch);
    *added = event;
    return added;
}

static inline struct event *batch_add_kind(struct batch *batch, unsigned kind, uint32_t flags)
{
    struct event *added = batch_add_blank(batch);
    added->kind = (uint8_t)kind;
    added->flags = flags;
    return added;
}

static inline struct event *batch_add_text(struct batch *batch, struct text line)
{
    struct event *added = batch_add_blank(batch);
    added->kind = EVENT_TEXT;
    event_set_text(added, line);
    return added;
}

// Appends a line that the format does not recognise. It counts as skipped, unless it is blank.
void batch_add_unparsed(struct batch *batch, struct text line);

// For a line that proves damaged after some of its events were added: a line parses whole or not at
// all. `count` is what `batch->events.count` was before the line.
static inline void batch_reject_line(struct batch *batch, size_t count, struct text line)
{
    batch->events.count = count;
    batch_add_unparsed(batch, line);
}

// Appends an effect of `owner`, with its hart, PC, time and cycle. `owner` may be in
// `batch->events` only if room has been reserved.
static inline struct event *batch_add_effect(struct batch *batch, const struct event *owner,
                                             enum event_kind kind)
{
    struct event *added = batch_add_blank(batch);
    added->kind = kind;
    added->flags = owner->flags & (HAS_PC | HAS_TIME | HAS_CYCLE);
    added->hart = owner->hart;
    added->pc = owner->pc;
    added->time = owner->time;
    added->cycle = owner->cycle;
    return added;
}

// A reader that expands its input stops here, and sets `has_more`.
static inline bool batch_is_full(const struct batch *batch)
{
    return batch->events.count >= BATCH_FULL;
}

// True for a last line with no line end: any number at its end may have lost digits.
static inline bool batch_line_is_cut(const struct batch *batch, struct text line)
{
    return text_end(line) == text_end(batch->block);
}

// For a resolve step that adds, drops or reorders: returns the parsed events, and leaves
// `batch->events` empty to be filled anew.
struct events batch_take_events(struct batch *batch);

// Copies text, such as that of an event that was held back. The copy lives until the next block.
struct text batch_keep_text(struct batch *batch, struct text text);

// Room in `marks` for `size` bytes for each event, not initialized. NULL when memory runs out.
void *batch_storage(struct batch *batch, size_t size);

// Undoes what `parse` did.
void batch_forget_events(struct batch *batch);

// Empties the batch for the next block.
void batch_reset(struct batch *batch);

// A zeroed batch is ready for use; this releases what it has gathered since.
void batch_free(struct batch *batch);
