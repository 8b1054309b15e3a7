// Decodes the bytes of one trace source with Arm's OpenCSD.
//
// The library is C++ and takes milliseconds to load, so it is loaded here and not with the program.
// No other file sees its types.
#pragma once

#include "formats/coresight/memory.h"
#include "formats/coresight/unit.h"

enum etm_element_kind {
    ETM_RANGE,     // instructions from `start` up to but not including `end`
    ETM_EXCEPTION, // `number` is the protocol's; with `has_address`, `start` is where it returns to
    ETM_TRACE_ON,  // tracing was off until here
    ETM_OVERFLOW,
    ETM_NO_CODE,    // the flow has reached `start`, which is not in the memory
    ETM_NO_ADDRESS, // instructions ran, but the address before them is missing
    ETM_NO_PATH,    // instructions ran that cannot be told, such as those that the unit only counts
    ETM_REDIRECT,   // the flow may go on anywhere, as after a failed transaction
    ETM_SYNC,       // the unit states where it is, whatever came before
    ETM_LEVEL,      // `number` is the exception level from here on
    ETM_CONTEXT,    // `start` is the context ID from here on
    ETM_TIME,       // `start` is the time of what came last
    ETM_CYCLES,
    ETM_BAD_PACKET,
    ETM_STUCK, // the decoder cannot go on, though the trace is sound
};

struct etm_element {
    uint64_t offset; // of its packet in the stream. Elements may come after those of later packets.
    uint64_t start, end;
    uint32_t walked; // instructions that the decoder may have read for it
    uint32_t cycles; // with `has_cycles`: since the previous count
    uint16_t number;
    uint8_t kind;
    uint8_t isa; // enum isa
    bool is_thumb, has_address, has_cycles;
    // Of a range's last instruction.
    bool is_branch, is_direct, is_call, is_executed;
};

struct etm_listener {
    bool (*take)(void *context, const struct etm_element *element); // false stops the decoding
    void *context;
};

struct etm_decoder;

// The memory is borrowed, and `isa` is that of its code. The error's message does not name the
// trace.
struct etm_decoder *etm_decoder_open(const struct etm_unit *unit, struct etm_memory *memory,
                                     enum isa isa, struct etm_listener listener,
                                     struct error *error);
void etm_decoder_close(struct etm_decoder *decoder);

// Decodes bytes that stand at `offset` in the stream. False if the listener has stopped it, as it
// must at ETM_BAD_PACKET and ETM_STUCK. The decoder then needs a reset.
bool etm_decoder_feed(struct etm_decoder *decoder, uint64_t offset, struct text bytes);

// The offset of the latest packet that was read.
uint64_t etm_decoder_offset(const struct etm_decoder *decoder);

// Gives what was held back, at the end of the stream or before a hole in it.
void etm_decoder_finish(struct etm_decoder *decoder);

// Forgets the stream so far; call it before the first bytes too.
// The next bytes should begin with an A-sync packet.
void etm_decoder_reset(struct etm_decoder *decoder);
