// What each line of a QEMU log says, before it is known what ran.
//
// A log tells of translated blocks: `in_asm` lists a block's instructions once, `exec` names the
// block each time it is entered, and later lines may take some or all of it back. So parsing gives
// records, which travel in a batch's events, and resolving turns those into real events.
#pragma once

#include "trace/format.h"

// The fields of an event that each kind uses. A line's first record has the line as its text. A
// line that says nothing about the run is an EVENT_TEXT, and an EVENT_MAPPING needs no resolving.
enum qemu_record_kind {
    RECORD_ENTRY = EVENT_FIRST_SCRATCH, // hart, pc, IS_THUMB; address: the block's on the host;
                                        // value: its cflags
    RECORD_LINK,                        // two blocks were chained
    RECORD_STOPPED,                     // address: the block that did not run after all
    RECORD_REWOUND,                     // pc: where its block was given up
    RECORD_LISTING,                     // a listing begins
    RECORD_LISTED,                      // a line of it
    RECORD_TRAP,                        // as an EVENT_TRAP, but for its text
    RECORD_TRAP_PC,                     // pc: where the latest trap will return
    RECORD_TRAP_VOID,                   // QEMU served the latest trap itself
    RECORD_TAIL_CHAIN, // the latest return from an exception went straight to another handler
    RECORD_DUMP,       // a register dump begins
    RECORD_DUMP_PC,    // pc
    RECORD_DUMP_HART,  // hart
    RECORD_DUMP_VALUE, // register_id, size, and value if HAS_VALUE
    RECORD_DUMP_REST,  // value: that of the register before, which fills several lines
};

// The hart of a trap that names none: it is that of the latest entry.
#define CPU_UNNAMED UINT32_MAX

// Compile flags, which QEMU prints from 6.1 on; an entry without them lacks HAS_VALUE.
enum {
    CFLAGS_LIMIT = 0x1ff, // on the block's instructions; 0 for none
    CFLAGS_NO_CHAIN = 0x200,
};

// QEMU's own numbers for Arm exceptions (target/arm/cpu.h).
enum arm_exception {
    ARM_UNDEFINED = 1,
    ARM_SVC = 2,
    ARM_PREFETCH_ABORT = 3,
    ARM_IRQ = 5,
    ARM_FIQ = 6,
    ARM_BREAKPOINT = 7,
    ARM_EXCEPTION_EXIT = 8,
    ARM_HVC = 11,
    ARM_SMC = 13,
    ARM_VIRTUAL_IRQ = 14,
    ARM_VIRTUAL_FIQ = 15,
    ARM_SEMIHOSTING = 16,
    ARM_VIRTUAL_SERROR = 24,
    ARM_NMI = 26,
    ARM_VIRTUAL_IRQ_NMI = 27,
    ARM_VIRTUAL_FIQ_NMI = 28,
};

// A "Trace" line.
bool qemu_parse_entry(struct text line, struct event *record);

// The first line of a trap.
bool qemu_parse_trap(struct text line, struct event *record);

// The instruction set whose register dump begins with this line, or ISA_UNKNOWN.
enum isa qemu_dump_isa(struct text line);

// The cause in words, from the line of a RECORD_TRAP.
struct text qemu_trap_name(struct text line);

void qemu_parse(const struct reader *reader, struct batch *batch);

// Adds the records of a line of a register dump; false if it is none.
bool qemu_parse_dump(const struct reader *reader, struct batch *batch, struct text line);
