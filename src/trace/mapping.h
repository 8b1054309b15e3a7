// What a reader reports of the address space: which file was loaded where, and what changed.
//
// Each is an EVENT_MAPPING, which stands before the first instruction that it affects. It concerns
// the address space that its hart runs in. All harts start in space 0, so a reader of one process
// needs only batch_add_mapping and batch_add_unmapping.
#pragma once

#include "trace/batch.h"

enum mapping_change {
    // A file's code is loaded, and replaces whatever lay there. `text` is the file's path as the
    // traced system saw it; empty for the main program, which comes first if it is named.
    // With HAS_VALUE, the byte at `address` was linked at `value`, so a bias is a mapping of 0.
    // Without, `address` is where the first executable segment begins.
    MAPPING_ADD,
    // The same, as mmap tells it: `value` is an offset in the file. Report executable ones only.
    MAPPING_ADD_AT_OFFSET,
    // `length` bytes from `address` are unmapped. A length of 0 means the image with that bias.
    MAPPING_REMOVE,
    MAPPING_SWITCH, // the hart goes on in space `value`, which is any number, such as a process id
    MAPPING_FORK,   // the same, in a new copy of space `address`
    MAPPING_EXEC,   // the hart's space is emptied
};

static inline struct event *batch_add_mapping_change(struct batch *batch, uint32_t hart,
                                                     enum mapping_change change)
{
    struct event *added = batch_add_kind(batch, EVENT_MAPPING, 0);
    added->hart = hart;
    added->change = (uint8_t)change;
    return added;
}

// Set `build` in the result where the trace has it; another build of the file is then refused.
static inline struct event *batch_add_mapping(struct batch *batch, uint32_t hart, struct text path,
                                              uint64_t bias)
{
    struct event *added = batch_add_mapping_change(batch, hart, MAPPING_ADD);
    added->flags = HAS_ADDRESS | HAS_VALUE;
    added->address = bias;
    event_set_text(added, path);
    return added;
}

static inline struct event *batch_add_unmapping(struct batch *batch, uint32_t hart,
                                                uint64_t address, uint64_t length)
{
    struct event *added = batch_add_mapping_change(batch, hart, MAPPING_REMOVE);
    added->flags = HAS_ADDRESS;
    added->address = address;
    added->length = length;
    return added;
}

static inline bool event_adds_image(const struct event *event)
{
    return event->kind == EVENT_MAPPING && event->change <= MAPPING_ADD_AT_OFFSET;
}

// A mapping's `build` for a file with this build id: its first eight bytes, as a big-endian number.
// For a file without one it is the checksum of program/build.h, or 0 for unknown.
static inline uint64_t mapping_build_of_id(struct text id)
{
    uint64_t build = 0;
    for (size_t i = 0; i < sizeof build; i++)
        build = build << 8 | (i < id.length ? (uint8_t)id.start[i] : 0);
    return build;
}
