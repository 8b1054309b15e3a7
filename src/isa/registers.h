// The names of registers, for the ids of isa/isa.h.
#pragma once

#include "base/buffer.h"
#include "isa/isa.h"

enum {
    REGISTER_MAX_STEM = 16
};

// A row of a descriptor's table: one register, or several whose names are a stem and a number.
// {"t", 28, 3, 4} says that t3 to t6 have the ids 28 to 31. The name to show comes before its
// aliases, and a row with an empty stem ends the table.
struct register_family {
    char stem[REGISTER_MAX_STEM]; // padded with NULs, so that it compares as two words
    uint16_t id;
    uint8_t first, count; // the numbers; a count of 0 if the stem is the whole name
};

// The id of a register as traces write it, in any case: "a0", "x10", "mtvec", "W3", "RSP". A part
// of a register ("w3", "eax") or a banked copy ("r13_svc", "SP_EL1", "MSP") is that register.
bool register_named(enum isa isa, struct text name, uint32_t *id);

// Adds the name that the ISA's debuggers use, or else bank and number: "csr1984".
void register_add_name(struct buffer *buffer, enum isa isa, uint32_t id);

// ISA_UNKNOWN has one too, for traces that tell the stack pointer but not the processor.
static inline uint32_t register_stack_pointer(enum isa isa)
{
    return isa_info(isa)->stack_pointer;
}
