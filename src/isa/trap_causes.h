// What a trap's cause means: whether something went wrong, and what.
#pragma once

#include "isa/isa.h"

enum trap_class {
    TRAP_UNKNOWN,
    TRAP_INTERRUPT,
    TRAP_SWITCH, // an interrupt that a kernel raises to change tasks: Cortex-M's PendSV
    TRAP_SYSTEM_CALL,
    TRAP_FAULT,
};

// A cause as a trace gives it.
struct stated_cause {
    struct text name;
    uint64_t number;
    uint32_t status; // or 0
    bool has_number, is_interrupt;
};

enum trap_class trap_classify(enum isa isa, const struct stated_cause *cause);

// "SIGSEGV" and so on, if the cause is one of the common signals; else NULL.
const char *trap_signal(const struct stated_cause *cause);

// A phrase such as "a division by zero", or NULL if there is nothing to add to the name.
const char *trap_explain(enum isa isa, const struct stated_cause *cause);

// Cortex-M's vector table has the processor's own exceptions first, and then the interrupts.
enum {
    VECTOR_FIRST_IRQ = 16
};

// NULL for a slot that is reserved or an interrupt's.
const char *vector_slot_name(size_t slot);

// Here and below, `word` is an instruction's first four bytes, as an event's opcode has them. Of an
// INSTRUCTION_SYSTEM_CALL: whether it asks for a service, and is no breakpoint or undefined opcode.
bool opcode_requests_service(enum isa isa, bool thumb, uint32_t word);

// False if the instruction is known to leave memory alone.
bool opcode_may_access_memory(enum isa isa, bool thumb, uint32_t word);

// A load or store at a constant distance from a register.
struct based_access {
    unsigned base, data; // registers; `data` is that of the first word
    uint64_t offset;
    bool has_offset; // that is decoded
    bool is_load;
};

// False for any other instruction, and where accesses are not decoded.
bool opcode_based_access(enum isa isa, bool thumb, uint32_t word, struct based_access *access);
