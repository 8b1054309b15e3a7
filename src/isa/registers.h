// The names of registers, for the ids of isa/isa.h.
#pragma once

#include "base/buffer.h"
#include "isa/isa.h"

// The id of a register as traces write it, in any case: "a0", "x10", "mtvec", "W3", "RSP". A part
// of a register ("w3", "eax") or a banked copy ("r13_svc", "SP_EL1", "MSP") is that register.
bool register_named(enum isa isa, struct text name, uint32_t *id);

// Adds the name that the ISA's debuggers use, or else bank and number: "csr1984".
void register_add_name(struct buffer *buffer, enum isa isa, uint32_t id);

// ISA_UNKNOWN has one too, for traces that tell the stack pointer but not the processor.
static inline uint32_t register_stack_pointer(enum isa isa)
{
    static const uint8_t numbers[] = {
        [ISA_UNKNOWN] = 0xff, [ISA_RISCV32] = 2, [ISA_RISCV64] = 2, [ISA_ARM] = 13,
        [ISA_AARCH64] = 31,   [ISA_X86] = 4,     [ISA_X86_64] = 4,
    };
    return REGISTER_INTEGER + numbers[isa];
}
