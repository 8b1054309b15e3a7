// The registers as a fault space: their bytes get addresses, and each instruction accesses some.
#pragma once

#include "analysis/callstack/code.h"
#include "analysis/run/run.h"
#include "isa/register_uses.h"

enum {
    REGISTER_STRIDE = 16, // FAIL*'s addresses for each id
    HART_STRIDE = REGISTER_STRIDE * REGISTER_USE_IDS,
};

// A zeroed one may be closed.
struct register_space {
    struct use_decoder *decoder;
    struct code *code;                   // its own, since the run's may be ahead with its mappings
    ARRAY(struct register_uses) by_site; // a site's first execution adds it
    uint64_t unknown_count, first_unknown_pc;
};

// `groups` is a set of enum register_group.
bool register_space_open(struct register_space *space, const struct run *run, unsigned groups,
                         struct error *error);
void register_space_close(struct register_space *space);

// What an instruction event uses; valid until the next call. NULL when memory runs out.
const struct register_uses *register_space_uses(struct register_space *space,
                                                const struct event *event);

static inline uint64_t register_space_address(uint32_t hart, struct register_use use)
{
    return (uint64_t)hart * HART_STRIDE + (uint64_t)use.id * REGISTER_STRIDE + use.first;
}

// Of the register that has the address: "eax", or "a0 of hart 1".
void register_space_add_name(struct buffer *buffer, enum isa isa, uint64_t address);
