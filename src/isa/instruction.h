// What an instruction does to the flow of control. Nothing else about it is decoded.
#pragma once

#include "program/program.h"

enum instruction_kind {
    INSTRUCTION_UNKNOWN, // its bytes are not to be had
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
    uint8_t guards;       // Thumb's IT: how many of the following instructions it makes conditional
    int16_t stack_change; // of a call or return, in bytes, without the operand of x86's "ret n"
    uint64_t target;
};

// Decodes the first instruction of `bytes`, which lie at `address`. Unknown if they end too soon.
struct instruction instruction_decode(enum isa isa, bool thumb, uint64_t address,
                                      struct text bytes);

// The same from an event's opcode. `length` is 0 if the trace does not give it.
struct instruction instruction_of_opcode(enum isa isa, bool thumb, uint64_t address,
                                         uint32_t opcode, unsigned length);

// The same from the ELF file, which also shows a call made of Arm's "mov lr, pc" and a jump.
struct instruction instruction_at(const struct program *program, enum isa isa, bool thumb,
                                  uint64_t address);

// The bits of a PC that are an address: logs extend the sign, or leave the Thumb bit in.
uint64_t instruction_address_mask(enum isa isa);
