// The ordered step of reading a raw Snitch trace, which gives the FPU's instructions their PCs.
#pragma once

#include "formats/riscv/late.h"
#include "formats/snitch/decoder.h"
#include "formats/snitch/ssr.h"

// The records that parsing leaves for dasm_replay.
enum {
    DASM_OFFLOAD = EVENT_FIRST_SCRATCH, // the core hands an instruction over; fields as for that
    DASM_FREP_OFFLOAD,
    // Stands before the FPU's FREP. `scratch` is its length and its count; `size` is 1 if outer.
    DASM_LOOP,
    // Stands first among a line's events if the view needs a listing or sections. See
    // dasm_record_of.
    DASM_RECORD,
};

struct dasm {
    uint32_t hart;
    struct sequencer sequencer;
    struct late_results late;
    // Spatz writes no lines for its FPU, and nothing but their absence tells.
    enum {
        FPU_UNUSED,
        FPU_AWAITED,
        FPU_SHOWN,
        FPU_HIDDEN
    } fpu;
    uint64_t first_offload_cycle;
    bool has_warned;
    struct ssr ssr;

    struct dasm_decoder decoder;
    struct section_table sections;
    struct map assembly; // by word: a string in `storage`, which is empty if the word is not known
    struct arena storage;
    struct buffer draft;
};

static inline bool dasm_needs_listing(const struct reader *reader)
{
    return reader->needs & CONTENT_TEXT && reader->needs & CONTENT_LISTING;
}

// The record lives as long as the batch's kept text, and takes the place of the event's text.
static inline struct dasm_record *dasm_record_of(const struct event *event)
{
    return (struct dasm_record *)(void *)event->text;
}

// Makes an instruction a text event, which keeps its line and its time.
void dasm_turn_into_text(struct event *event);

bool dasm_replay(struct reader *reader, struct batch *batch, struct error *error);
