// Turns the records of a .tgt file into events.
#pragma once

#include "base/cursor.h"
#include "formats/tgt/records.h"
#include "trace/format.h"
#include "trace/range.h"

enum {
    TGT_BATCH_EVENTS = 2048, // a batch is full soon enough to stay in the second-level cache
};

// The flags of a trap, as they are stored and as its event has them.
static const struct {
    uint32_t stored, of_event;
} tgt_trap_flags[] = {
    {TGT_TRAP_IS_INTERRUPT, IS_INTERRUPT}, {TGT_TRAP_HAS_PC, HAS_PC},
    {TGT_TRAP_HAS_CAUSE, HAS_VALUE},       {TGT_TRAP_HAS_ADDRESS, HAS_ADDRESS},
    {TGT_TRAP_HAS_STATUS, HAS_STATUS},     {TGT_TRAP_IS_GUESSED, IS_GUESSED},
};

// What a range event needs of a block, in one place.
struct tgt_known_block {
    uint64_t pc;
    const struct instruction_range *range;
    uint16_t count;
};

// A zeroed decoder stands at the start of a file.
struct tgt_decoder {
    struct cursor records; // what is left of the current chunk
    unsigned needs;        // enum content
    bool has_ended;

    ARRAY(struct tgt_known_block) blocks; // by number; the first is a placeholder
    struct map harts;                     // the live ones, by number
    struct tgt_hart *hart;                // the selected one, or NULL
    struct map processes;                 // by number: one of its harts, plus one
};

// Takes records until none is left, the batch has TGT_BATCH_EVENTS events, or it has `damage`.
void tgt_decode(struct tgt_decoder *decoder, const struct reader *reader, struct batch *batch);

void tgt_decoder_free(struct tgt_decoder *decoder);
