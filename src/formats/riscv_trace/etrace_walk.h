// The walk through the program that one E-Trace packet asks for, as in the specification's chapter
// "Decoder", but a stretch at a time.
//
// A packet's address names an instruction that has retired, mostly the first after a jump. So that
// its stretch is not cut in two there, a stretch is held back until the walk leaves it.
#pragma once

#include "formats/riscv_trace/decoder.h"

enum {
    ETRACE_MAX_STRETCHES = 128 << 10 // in the walk for one packet
};

struct etrace_walk {
    struct trace_source source;
    struct code_stretch *at; // held back; NULL while the source is in code that the program lacks
    size_t retired;          // of its instructions
    uint64_t map;            // branches that are still to walk: the oldest lowest, 0 for taken
    unsigned branches;
    // The walk has stopped at its first arrival at an address, which may be meant as the target of
    // a later jump. The next packet tells.
    bool is_provisional;
    const char *misfit;
};

enum etrace_goal {
    ETRACE_TO_LAST_BRANCH,     // that which has the last bit; there is no address
    ETRACE_TO_JUMP,            // the next indirect jump, and on to the address
    ETRACE_TO_ADDRESS,         // that, or else an arrival at the address with no bit left over
    ETRACE_TO_ADDRESS_FOR_NOW, // the same, but such an arrival is provisional
};

enum etrace_outcome {
    ETRACE_ARRIVED,
    ETRACE_MISFIT,
    ETRACE_STRAYED, // into code that the program lacks; a gap is added
};

enum etrace_outcome etrace_walk(struct decoder *decoder, struct etrace_walk *walk,
                                enum etrace_goal goal, uint64_t address);

// Whether the instruction that begins the stretch is a conditional branch.
static inline bool etrace_begins_with_branch(const struct decoder *decoder,
                                             const struct code_stretch *stretch)
{
    return stretch && stretch->count == 1 && exit_of(decoder, stretch) == EXIT_BRANCH;
}

// Adds what is held back.
void etrace_release(struct decoder *decoder, struct etrace_walk *walk);

// The address of the instruction after the last that has retired, if the walk can tell.
bool etrace_next_pc(const struct decoder *decoder, const struct etrace_walk *walk, uint64_t *pc);

// Whether the walk stands in a loop that sends no packet, however often it turns.
bool etrace_is_in_silent_loop(struct decoder *decoder, const struct etrace_walk *walk);
