// The walk through the program that one N-Trace message asks for: first as far as its branch bits
// reach, then until the count of halfwords is used up.
//
// An indirect jump that does not end the count is one that the encoder has left out, as the
// options for implicit returns and sequential jumps allow. So neither needs a setting.
#pragma once

#include "formats/riscv_trace/decoder.h"

enum {
    NTRACE_CALL_DEPTH = 128,       // an encoder's stack has at most 32
    NTRACE_LONG_MESSAGE = 8 << 10, // events, after which a walk pauses for the next batch
};

// Where one source stands.
struct ntrace_walk {
    struct trace_source source;
    struct code_stretch *at; // what runs next; NULL if that is not known, or there is no code
    uint64_t pc;             // its address, between walks
    bool knows_pc;
    int64_t count;     // halfwords that were reported and not yet walked
    bool uses_history; // each conditional branch has a bit; else only taken ones are reported

    struct code_stretch
        *calls[NTRACE_CALL_DEPTH]; // a ring of the stretches that ended in open calls
    int64_t depth;
    unsigned known_calls;
    bool lacks_calls; // the encoder has seen calls that the walk has not
};

struct ntrace_leg {
    // The branch bits: the low `length` of `pattern`, from the highest, so many times.
    uint64_t pattern, patterns;
    unsigned length, bits_left;

    bool uses_count;    // else the walk ends with the bits
    bool ends_taken;    // the last instruction is a branch that was taken
    bool may_lack_bits; // the message has no room for those of its branches
    bool is_open_ended; // the walk ends at the first branch or jump that it cannot follow

    // What the walk has found.
    struct code_stretch *last; // the latest stretch, of which `last_count` instructions ran
    size_t last_count;
    bool took_last_bit; // at the end of `last`
    // If that ends in an indirect jump: where it probably goes, or NULL.
    struct code_stretch *likely;
    const char *misfit;
    struct loop_guard guard;
};

enum ntrace_outcome {
    NTRACE_ARRIVED,
    NTRACE_PAUSED, // call again with the next batch
    NTRACE_MISFIT,
    NTRACE_LOST, // in code that the program lacks, or for lack of an earlier message; a gap is
                 // added
};

enum ntrace_outcome ntrace_walk(struct decoder *decoder, struct ntrace_walk *walk,
                                struct ntrace_leg *leg);

static inline bool ntrace_must_pause(const struct decoder *decoder)
{
    return decoder->batch->events.count - decoder->mark >= NTRACE_LONG_MESSAGE ||
           decoder->batch->out_of_memory;
}

// Whether the limit allows the source's count to grow by so many halfwords.
static inline bool ntrace_allows_count(struct decoder *decoder, const struct ntrace_walk *walk,
                                       uint64_t halfwords)
{
    uint64_t pending = walk->count > 0 ? (uint64_t)walk->count : 0;
    decoder->is_over_limit |= (halfwords | pending) >> 61 != 0;
    return decoder_allows(decoder, halfwords / 2 + pending / 2);
}

// The next instruction is at this address, and all before it are accounted for. `likely` may be
// NULL.
static inline void ntrace_go_to(struct decoder *decoder, struct ntrace_walk *walk, uint64_t address,
                                struct code_stretch *likely)
{
    walk->at =
        likely && likely->start == address ? likely : stretch_at(decoder->walker, address, false);
    walk->pc = address;
    walk->knows_pc = true;
    walk->count = 0;
    walk->source.is_outside &= !walk->at;
}

static inline void ntrace_forget_calls(struct ntrace_walk *walk, bool encoder_has_some)
{
    walk->known_calls = 0;
    walk->lacks_calls = encoder_has_some;
}

// The address of the last instruction that the leg has walked, or else of the next.
static inline uint64_t ntrace_leg_position(const struct ntrace_walk *walk,
                                           const struct ntrace_leg *leg)
{
    return leg->last ? leg->last->range->instructions[leg->last_count - 1].pc : walk->pc;
}
