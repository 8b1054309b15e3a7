// What a reader declares about the producer of a trace: what the trace leaves out, and in which
// ways it departs from "each instruction once, in program order".
//
// Analyses take these from trace_facts, so that one simulator's habit applies to its traces alone.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// How many of the run's events of one kind a trace shows. Only with SHOWS_ALL does the absence of
// an event prove that it did not happen.
enum shown {
    SHOWS_NONE,
    SHOWS_SOME, // also when the start of the file has none, but a later part may
    SHOWS_ALL,
};

struct completeness {
    enum shown traps, loads, stores;
    enum shown register_writes; // all: each integer result, even one that changes nothing
    enum shown other_writes;    // all: also each write to a float, vector or control register
};

// A zeroed struct describes a producer without any of these habits.
struct habits {
    // The core hands some instructions to a coprocessor, as Snitch does to its FPU. They are
    // missing from the core's sequence, and appear later with IS_BESIDE_CORE.
    struct offloading {
        uint32_t longest_run;        // bytes of code that the core's PC may pass over; 0 for none
        uint32_t longest_unseen_run; // the same where no ELF file or opcode shows that code
    } offloading;

    // The run may begin in a boot ROM that is no part of the program, as Spike's does at 0x1000:
    // at most `max_instructions` below `end`, and then a jump to `ram_start` or above.
    struct boot_rom {
        uint32_t max_instructions; // 0 for no ROM
        uint64_t end, ram_start;
    } boot_rom;

    // A slow instruction, such as a division, is logged when it writes its result back. Up to so
    // many later instructions may be logged before it.
    uint32_t max_overtakers;

    // A register's new value may be logged after later instructions, with IS_LATE.
    bool has_late_results;

    // The value shown for an operand is what the core read, not a tracer's copy that may be stale.
    bool has_exact_operands;

    // An instruction that traps, such as `ecall`, may be left out: its handler follows the
    // instruction before it.
    bool omits_trapping_instructions;

    // An instruction that faults is shown, without a trap, and then again when it succeeds.
    bool shows_failed_attempts;

    // An access to a device, such as `tohost` or a timer, may be left out.
    bool omits_device_accesses;

    // The last instruction may be given the address that follows it.
    bool misplaces_last_instruction;

    // A line may have an access's physical address beside the virtual one. No event holds it.
    bool has_physical_addresses;

    // The trace dumps the register file. So many EVENT_REGISTER_VALUEs or more at one instruction
    // are a dump, not its operands. 0 for a trace without dumps.
    uint32_t smallest_dump;
};
