// For traces that record only branches, as a chip's does: the instructions between two branches,
// read from the program's files and given as ranges.
//
// A walker belongs to one reader, which uses it in `read` or in `resolve`, as it would
// range_intern.
#pragma once

#include "trace/format.h"
#include "trace/range.h"

enum {
    STRETCH_MAX_INSTRUCTIONS = 128,
    WALKER_MAX_INSTRUCTIONS = 8 << 20, // in all the stretches of one trace
};

// The instructions from one address up to and including the next that may transfer control. It
// ends sooner, in a plain instruction, where it would be too long or the code ends, and at a sleep,
// which needs a time of its own.
struct code_stretch {
    const struct instruction_range *range;
    uint64_t start, end;                // `end` is the address past the last instruction
    struct code_stretch *next, *target; // see stretch_next and stretch_target
    uint16_t count;                     // of `range`
    bool is_thumb;
    uint32_t last_opcode;    // here, since `range` is seldom in the cache
    struct instruction last; // conditional also if an IT in this stretch guards it
};

struct code_walker {
    struct range_table *ranges;
    enum isa isa;
    // The code from an address on, or nothing. It starts as program_bytes; a reader that follows
    // mappings puts its own here.
    struct text (*bytes_at)(void *context, uint64_t address);
    void *context;

    // Why a look-up failed although there is code. See code_walker_check.
    bool out_of_memory, is_full;

    struct map stretches[2]; // by address, for each Thumb state
    struct arena arena;
    size_t instructions;
};

// Fails, with advice, without an ELF file or a decoder for `reader->isa`. `format` is its name.
bool code_walker_open(struct code_walker *walker, const struct reader *reader, const char *format,
                      struct error *error);

// After the code at some address has changed. Stretches that the reader holds stay valid.
void code_walker_forget(struct code_walker *walker);

// Fails if a look-up has failed for lack of memory or at WALKER_MAX_INSTRUCTIONS.
bool code_walker_check(const struct code_walker *walker, const struct reader *reader,
                       struct error *error);

void code_walker_free(struct code_walker *walker);

// The slow half of stretch_at.
struct code_stretch *stretch_decode(struct code_walker *walker, uint64_t address, bool thumb);

// NULL where the program has no instruction. A stretch lives until code_walker_free.
static inline struct code_stretch *stretch_at(struct code_walker *walker, uint64_t address,
                                              bool thumb)
{
    struct code_stretch *known = map_get_pointer(&walker->stretches[thumb], address);
    return known ? known : stretch_decode(walker, address, thumb);
}

// The stretch that follows in memory, or NULL.
static inline struct code_stretch *stretch_next(struct code_walker *walker,
                                                struct code_stretch *stretch)
{
    if (!stretch->next)
        stretch->next = stretch_at(walker, stretch->end, stretch->is_thumb);
    return stretch->next;
}

// Where the last instruction goes, which must be direct and keep the Thumb state. Or NULL.
static inline struct code_stretch *stretch_target(struct code_walker *walker,
                                                  struct code_stretch *stretch)
{
    if (!stretch->target)
        stretch->target = stretch_at(walker, stretch->last.target, stretch->is_thumb);
    return stretch->target;
}

static inline uint64_t stretch_last_pc(const struct code_stretch *stretch)
{
    return stretch->end - stretch->last.length;
}

// The index of the instruction that starts at `address`, or `count` if none does.
size_t stretch_find(const struct code_stretch *stretch, uint64_t address);

// Appends the event for the first `count` instructions.
static inline struct event *batch_add_stretch(struct batch *batch,
                                              const struct code_stretch *stretch, size_t count)
{
    struct event *added = batch_add_kind(batch, EVENT_RANGE, HAS_PC);
    added->pc = stretch->start;
    added->range = stretch->range;
    added->count = (uint16_t)count;
    return added;
}

// Appends the instructions from `first` up to and including the one that holds the byte `last`,
// with no branch taken between them. So for an exclusive end, pass `end - 1`. It may take several
// events, all for `hart`; the caller puts its clock on the last.
//
// Returns how many instructions that is, and sets `*final` to the last one's address. It returns 0
// and adds nothing if the code cannot have run so: it is missing, or there is an unconditional
// jump, call or return before the end.
size_t code_walk_straight(struct code_walker *walker, struct batch *batch, uint32_t hart,
                          uint64_t first, uint64_t last, bool thumb, uint64_t *final);

// A few bytes of such a trace can stand for billions of instructions, and damaged ones for more
// than could ever be read. So there is a limit, which grows with the input.
enum {
    WALK_FREE_INSTRUCTIONS = 1000000000,
    WALK_INSTRUCTIONS_PER_BYTE = 10000,
};

// An entry for a format's `options`.
#define WALK_LIMIT_OPTION                                                                          \
    {                                                                                              \
        "max-instructions",                                                                        \
            "how many the trace may stand for (a billion, and 10,000 for each byte)"               \
    }

struct walk_limit {
    uint64_t given; // by the user, or 0
    char message[192];
};

bool walk_limit_open(struct walk_limit *limit, const struct reader *reader, struct error *error);

// How many instructions the first `bytes` of the input may stand for.
static inline uint64_t walk_limit_at(const struct walk_limit *limit, uint64_t bytes)
{
    return limit->given ? limit->given
                        : WALK_FREE_INSTRUCTIONS + bytes * WALK_INSTRUCTIONS_PER_BYTE;
}

// The text for `batch->damage` once they stand for more. What came before is still shown.
const char *walk_limit_damage(struct walk_limit *limit, uint64_t bytes);
