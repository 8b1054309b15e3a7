// Checks what a decoder says of one source against the code, and queues it as steps.
//
// A decoder that has wrong settings, wrong code or a damaged byte goes astray without noticing. So
// steps are held back until the unit next states its address and that agrees with the flow. At a
// *contradiction*, such as a jump where the code has none, they are dropped and become a gap.
#pragma once

#include "formats/coresight/opencsd.h"
#include "trace/code_walk.h"

enum etm_step_kind {
    ETM_STEP_RANGE,
    ETM_STEP_EXCEPTION,
    ETM_STEP_GAP,
};

struct etm_step {
    union {
        struct code_stretch *stretch; // a range may go on into those that follow it
        uint64_t pc;                  // of an exception, with HAS_PC
        const char *cause;            // of a gap
    };
    uint64_t cycle, time;
    uint32_t count; // of a range's instructions; an exception's code
    uint32_t context;
    uint16_t flags; // HAS_PC, IS_SKIPPED, and HAS_TIME if a time stamp dates this very step
    uint16_t first; // in `stretch`
    uint8_t kind;
    char privilege;
    bool hides_handler; // tracing is off while the exception is handled
};

struct etm_counts {
    uint64_t instructions; // that were kept
    uint64_t walked;       // by the decoder, kept or not
    uint64_t confirmations, contradictions;
    uint64_t outside, first_outside; // addresses for which there is no code
    uint64_t foreign, first_foreign; // ranges of AArch32 in a run of AArch64, or the reverse
    uint64_t first_time;
    bool has_cycles, has_time;
};

struct etm_flow {
    const struct etm_unit *unit;
    struct code_walker *walker;
    uint64_t max_walked; // the decoding stops past this
    size_t max_held;     // more steps are let go unconfirmed
    struct map *targets; // if not NULL, it receives the addresses for which there is no code

    ARRAY(struct etm_step) steps;
    size_t confirmed;          // of `steps`
    uint64_t confirmed_offset; // in the stream
    struct etm_counts counts;
    bool out_of_memory;
    bool is_stuck; // it has stopped the decoder, but at no contradiction

    // Where the run stands.
    struct code_stretch *stretch; // of the latest instruction, or NULL
    size_t index;                 // in it, past that instruction
    uint64_t next;                // the address that should follow
    bool must_follow;             // any other is a contradiction
    bool may_resume;              // if tracing goes off here and on at `next`, nothing is missing
    bool was_off, was_halted, has_run;
    const char *gap; // its cause, if one is due before the next instruction
    bool is_loss;    // that gap counts even at either end of the trace
    bool awaits_handler, has_sync;
    uint64_t sync_offset, cycle, time;
    uint32_t context;
    char privilege;
};

// An etm_listener. False at a bad packet or a contradiction, past `max_walked`, and when memory
// runs out.
bool etm_flow_take(void *flow, const struct etm_element *element);

// Bytes of the stream are missing or damaged here: drops what is not confirmed.
void etm_flow_drop(struct etm_flow *flow, const char *cause);

// The stream stops here in good order, and may start anew.
void etm_flow_pause(struct etm_flow *flow);

// After the last of the two above: confirms all.
void etm_flow_end(struct etm_flow *flow);

// Removes the first steps, which must be confirmed.
void etm_flow_forget(struct etm_flow *flow, size_t count);
