// What a Cortex-M does to its registers by itself: it has two stack pointers, and it saves some
// registers on the stack for a handler. A recording shows neither.
#pragma once

#include "isa/computation.h"

// cortex_m_reset makes one from a zeroed one, and `free(words)` releases it.
struct cortex_m {
    bool is_lost; // the three below are not known
    bool is_in_handler, is_on_psp, has_float_context;
    bool is_unprivileged;
    uint8_t guards; // instructions that are left of an IT block

    // A cache of memory, for the frames of traps. A kernel forges those of new tasks by stores.
    struct cached_word *words;
    uint32_t generation;
};

// False when memory runs out.
bool cortex_m_reset(struct cortex_m *core);

// For each access. `value` is NULL unless it is known, and that of a whole word.
void cortex_m_note_memory(struct cortex_m *core, uint64_t address, unsigned size,
                          const uint64_t *value);

// The functions below return the bits of the registers that they may have changed.

// In place of computation_apply. `is_doubtful` says that it may have been skipped.
uint64_t cortex_m_apply(struct cortex_m *core, const struct computation *computation,
                        bool is_doubtful, struct known_registers *registers);

// After an instruction has written the PC. That is a return from the handler, if it is EXC_RETURN.
uint64_t cortex_m_jump(struct cortex_m *core, struct known_registers *registers);

uint64_t cortex_m_enter_handler(struct cortex_m *core, struct known_registers *registers);
