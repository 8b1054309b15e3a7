// What a host or a trap may change without an instruction of the trace.
#pragma once

#include "isa/computation.h"

// The bytes from `start` up to `end`.
struct written_bytes {
    uint64_t start, end;
};

// What a system call of Linux, or a semihosting call, may write. It is all memory unless the call
// is a common one and its registers are known. `word` is as an event's opcode.
struct written_bytes host_call_writes(enum isa isa, bool thumb, uint32_t word,
                                      const struct known_registers *before);

// Whether a trap changes this control register, although traces of the machine do not show that.
bool trap_changes_unseen(enum isa isa, uint32_t register_id);
