// What an instruction or a trap does to the stack pointer.
#pragma once

#include "isa/isa.h"

enum stack_move {
    STACK_STEPPED,  // by a constant from where it was, or in a way that is not decoded
    STACK_OFFSET,   // by a register from where it was
    STACK_COPIED,   // from another register: for another stack, an epilogue or alloca
    STACK_LOADED,   // from memory, a special register or a constant
    STACK_HALF_SET, // to the upper part of an address, which the next write completes
};

// For an instruction that is known to have changed the stack pointer. `bytes` begin with it.
enum stack_move stack_move_of(enum isa isa, bool thumb, struct text bytes);

// What an instruction adds to the stack pointer, for Thumb's pushes, pops and constant steps. It is
// 0 for any other.
int32_t stack_step_of(enum isa isa, bool thumb, struct text bytes);

// How many bytes below the stack pointer a function may use without moving it.
unsigned stack_red_zone(enum isa isa);

enum {
    TRAP_FRAME_ALIGNMENT = 8
};

// How many bytes the processor itself has pushed to take a trap, if this register's value
// at the start of the handler tells. Else 0.
unsigned stack_trap_frame_size(enum isa isa, uint32_t register_id, uint64_t value);
