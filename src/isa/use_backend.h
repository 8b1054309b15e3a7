// What register_uses.c needs for an instruction set.
#pragma once

#include "isa/register_uses.h"

struct use_backend {
    uint8_t pc_id;   // lower ids are general registers, and a higher one is the flags
    uint8_t pc_size; // 0 for a word
    // These two are optional. `open` gives the state for the others, or NULL.
    void *(*open)(unsigned word_size, struct error *error);
    void (*close)(void *state);
    // False if the instruction is not known.
    bool (*decode)(void *state, unsigned word_size, const struct encoded_instruction *instruction,
                   struct register_uses *uses);
};

extern const struct use_backend riscv_use_backend, x86_use_backend;

static inline void register_uses_add(struct register_uses *uses, struct register_use use)
{
    if (uses->count < REGISTER_USES_MAX)
        uses->items[uses->count++] = use;
}
