// What an instruction does to the flow of control. operands.h has the registers that it uses.
#pragma once

#include "isa/isa.h"

enum {
    INSTRUCTION_MAX_LENGTH = 15 // in bytes, on x86
};

enum instruction_kind {
    INSTRUCTION_UNKNOWN, // its bytes are missing, or its instruction set is not decoded
    INSTRUCTION_PLAIN,
    INSTRUCTION_JUMP, // with `is_conditional`, a branch
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP_RETURN,
    INSTRUCTION_SYSTEM_CALL, // also a breakpoint, or an instruction that is defined to trap
};

struct instruction {
    uint8_t kind;
    uint8_t length; // in bytes; 0 if unknown
    bool is_conditional;
    bool is_direct;       // `target` holds where it goes
    bool may_be_plain;    // another extension gives these bits to an ordinary instruction
    bool may_return;      // a call that hints "return, then call", as coroutines do
    bool is_offloadable;  // a core may hand it to a coprocessor
    bool is_sleep;        // a plain instruction that waits for an interrupt or event, as `wfi` does
    bool sets_task_stack; // it loads the stack pointer that tasks use: Cortex-M's "msr psp"
    bool repeats;         // it runs in rounds, which a trace may show one by one: x86's "rep movs"
    // The transfer happens after the next instruction, and a call returns past that one. `length`
    // is its own. Where a branch that is not taken skips the slot, nothing more need be said.
    bool has_delay_slot;
    uint8_t guards;       // Thumb's IT: how many of the following instructions it makes conditional
    int16_t stack_change; // of a call or return, in bytes, without the operand of x86's "ret n"
    uint64_t target;
};

// Decodes the first instruction of `bytes`, which lie at `address`. Unknown if they end too soon.
struct instruction instruction_decode(enum isa isa, bool thumb, uint64_t address,
                                      struct text bytes);

// Decodes an event's opcode, which has the first byte lowest.
// `length` is 0 if the trace does not give it.
struct instruction instruction_of_opcode(enum isa isa, bool thumb, uint64_t address,
                                         uint32_t opcode, unsigned length);

// The bits of a PC that are an address: logs extend the sign, or leave the Thumb bit in.
static inline uint64_t instruction_address_mask(enum isa isa)
{
    const struct isa_info *info = isa_info(isa);
    return (UINT64_MAX >> (64 - 8 * info->word_size)) - info->has_thumb_state;
}

// The first word of an instruction's text, with its prefix if it has one: "rep movsb". Where the
// instruction set is unknown, the prefixes of all count.
struct text instruction_mnemonic(enum isa isa, struct text assembly);
