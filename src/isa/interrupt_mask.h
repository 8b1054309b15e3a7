// The instructions that turn interrupts off and on. Only opcodes are used, and no register's value,
// so the answer is the same for every kind of trace.
#pragma once

#include "isa/isa.h"

enum {
    INTERRUPT_MASKS = 3, // Cortex-M's PRIMASK, BASEPRI and FAULTMASK; others have just the first
    MASK_LOOK_BACK = 12, // bytes
};

enum mask_change {
    MASK_KEPT,
    MASK_OFF, // interrupts are now off
    MASK_ON,
    MASK_RESTORED, // to a value that is not known; as a rule one that was saved
    MASK_REPLACED, // likewise, but just after a save this is how the mask is raised
};

// A zeroed effect is that of any other instruction.
struct mask_effect {
    uint8_t change; // enum mask_change
    uint8_t mask;
    bool saves; // it first copies the mask to a register or the stack
};

// `word` is the instruction's first four bytes, as an event's opcode has them. `before` is the code
// that leads up to it, in which a constant operand may be loaded; it may be empty.
struct mask_effect mask_effect_of(enum isa isa, bool thumb, uint32_t word, struct text before);

// Whether the processor turns interrupts off when it enters a handler.
bool handler_starts_masked(enum isa isa, bool thumb);
