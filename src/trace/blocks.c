#include "trace/blocks.h"

#include "trace/cleaning.h"
#include "trace/head.h"

#include <stdlib.h>
#include <sys/param.h>

_Static_assert(TRACE_MAX_RECORD - 1 <= EVENT_MAX_TEXT, "an event can hold the longest line");

enum {
    PAGE = 4096
};

// Where to read `size` bytes, with the carry before them. The kernel copies at more than twice the
// speed when that address and the file position agree in their offset within a page.
static char *prepare_room(struct blocks *blocks, struct batch *batch, size_t size)
{
    size_t carried = blocks->carry.length, before = blocks->look_back.length + carried;
    if (!batch->memory || before > batch->headroom || size > batch->room) {
        free(batch->memory);
        batch->headroom = roundup(before + 1, PAGE);
        batch->room = roundup(size, PAGE);
        batch->memory = aligned_alloc(PAGE, batch->headroom + batch->room + (size_t)2 * PAGE);
        if (!batch->memory)
            return NULL;
    }
    char *room = batch->memory + batch->headroom + (blocks->offset + carried) % PAGE;
    memcpy(room - carried, buffer_text(&blocks->carry).start, carried);
    memcpy(room - before, buffer_text(&blocks->look_back).start, before - carried);
    return room;
}

static size_t whole_records(const struct blocks *blocks, struct text bytes)
{
    if (blocks->format->split)
        return blocks->format->split(blocks->reader, bytes);
    const char *line_end = memrchr(bytes.start, '\n', bytes.length);
    return line_end ? (size_t)(line_end + 1 - bytes.start) : 0;
}

// At the end of the input: how much of what is left is worth parsing.
static size_t finish(struct blocks *blocks, struct text rest)
{
    const struct format *format = blocks->format;
    bool is_cut = (rest.length > 0 && !format->parses_rest) || input_was_cut(blocks->input);
    blocks->end = is_cut ? BLOCKS_CUT : BLOCKS_ENDED;
    return format->split && !format->parses_rest ? 0 : rest.length;
}

static void keep_last_lines(struct blocks *blocks, struct batch *batch)
{
    batch->look_back = blocks->look_back.length;
    const char *first = batch->block.start - batch->look_back, *start = text_end(batch->block);
    for (size_t i = 0; i < CLEANING_LOOK_BACK && start > first; i++) {
        const char *line_end = memrchr(first, '\n', (size_t)(start - 1 - first));
        start = line_end ? line_end + 1 : first;
    }
    blocks->look_back.length = 0;
    buffer_add_text(&blocks->look_back, text_between(start, text_end(batch->block)));
}

bool blocks_next(struct blocks *blocks, struct batch *batch)
{
    size_t whole = 0;
    do {
        // Doubling keeps the work on a long record in proportion to its length.
        size_t carried = blocks->carry.length;
        size_t size = MIN(MAX(blocks->block_size, carried), TRACE_MAX_RECORD - carried);
        char *room = prepare_room(blocks, batch, size);
        if (!room)
            return false;
        size_t got = 0;
        bool was_read = input_read(blocks->input, room, size, &got, &blocks->failure);
        memset(room + got, 0, LINES_PADDING);
        struct text bytes = {room - carried, carried + got};
        if (!was_read)
            blocks->end = BLOCKS_FAILED;
        else
            whole = got == 0 ? finish(blocks, bytes) : whole_records(blocks, bytes);
        if (whole == 0 && bytes.length >= TRACE_MAX_RECORD)
            blocks->end = BLOCKS_TOO_LONG;
        batch->block = (struct text){bytes.start, whole};
        blocks->carry.length = 0;
        buffer_add_text(&blocks->carry, text_after(bytes, whole));
    } while (whole == 0 && blocks->end == BLOCKS_GO_ON && !blocks->carry.failed);

    size_t mark =
        blocks->offset || blocks->format->split ? 0 : byte_order_mark_length(batch->block);
    batch->block = text_after(batch->block, mark);
    batch->offset = blocks->offset + mark;
    batch->is_last = blocks->end != BLOCKS_GO_ON;
    blocks->offset += whole;
    if (blocks->looks_back)
        keep_last_lines(blocks, batch);
    return !blocks->carry.failed && !blocks->look_back.failed;
}
