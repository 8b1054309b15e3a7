// Events that the stack engine cannot take until it sees further, kept from one batch to the next.
#pragma once

#include "analysis/callstack/stacks.h"
#include "trace/batch.h"

// One that is zeroed, but for the first two members, holds nothing.
struct held_events {
    bool keeps_lines;  // else an instruction keeps only its assembly
    bool is_formatted; // so the text must last as long as its batch, and not only until the next

    struct events events;
    uint64_t instructions;             // among them
    enum sight sight;                  // that the first one needs
    bool is_held_again;                // they come from a batch that had been held itself
    struct buffer text, released_text; // the texts of the events, one after the other
};

// Takes the batch's events from this index on. False when memory runs out.
bool held_events_keep(struct held_events *held, struct batch *batch, size_t first,
                      enum sight sight);

// Puts them back before the events of the next batch; or, if that is still too little to go on,
// takes those too. With `is_last` it always gives all back. False when memory runs out.
bool held_events_release(struct held_events *held, struct batch *batch, bool is_last);

// For a view that does not want them back, which saves copying the whole batch: adds to `events`
// as much of the batch as the held ones need to see. They are then to be taken, and `events`
// emptied. Gives how many were held, or 0 if the batch has too little or memory runs out.
size_t held_events_extend(struct held_events *held, struct batch *batch);

void held_events_free(struct held_events *held);
