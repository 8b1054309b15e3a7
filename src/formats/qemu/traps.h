// The traps of `-d int`. Each target has its own lines, and Arm spreads one trap over several.
#pragma once

#include "formats/qemu/records.h"
#include "trace/range.h"

enum trap_dialect {
    DIALECT_RISCV,
    DIALECT_ARM,
    DIALECT_X86,
    DIALECT_POWERPC,
    DIALECT_MIPS,
    DIALECT_XTENSA,
    DIALECT_SIGNAL, // user mode, with `strace`
};

// What a further line adds to a trap; Arm's begin with "...". Any may bring an address or a status.
enum trap_detail {
    DETAIL_OTHER,
    DETAIL_LEVELS,    // it is an A-profile processor
    DETAIL_LINK,      // pc: AArch64's ELR
    DETAIL_SERVED,    // QEMU served it, and no handler runs
    DETAIL_EXCEPTION, // value: Cortex-M's number for the exception that is taken
    DETAIL_HANDLER,   // pc: Cortex-M's handler
    DETAIL_TAIL_CHAIN,
    DETAIL_CAUSE, // value: MIPS's exception code
};

// QEMU's own numbers for Arm exceptions (target/arm/cpu.h).
enum arm_exception {
    ARM_UNDEFINED = 1,
    ARM_SVC = 2,
    ARM_PREFETCH_ABORT = 3,
    ARM_DATA_ABORT = 4,
    ARM_IRQ = 5,
    ARM_FIQ = 6,
    ARM_BREAKPOINT = 7,
    ARM_EXCEPTION_EXIT = 8,
    ARM_HVC = 11,
    ARM_SMC = 13,
    ARM_VIRTUAL_IRQ = 14,
    ARM_VIRTUAL_FIQ = 15,
    ARM_SEMIHOSTING = 16,
    ARM_NO_COPROCESSOR = 17,
    ARM_INVALID_STATE = 18,
    ARM_STACK_OVERFLOW = 19,
    ARM_LAZY_FLOAT = 20,
    ARM_UNALIGNED = 22,
    ARM_DIVISION_BY_ZERO = 23,
    ARM_VIRTUAL_SERROR = 24,
    ARM_NMI = 26,
    ARM_VIRTUAL_IRQ_NMI = 27,
    ARM_VIRTUAL_FIQ_NMI = 28,
};

// Which instruction of a block can have caused a trap that does not give its address.
enum trap_culprit {
    CULPRIT_NONE, // an interrupt, or a failed fetch
    CULPRIT_LAST, // QEMU ends a block at an instruction that always traps
    CULPRIT_ACCESS,
    CULPRIT_STACK,
    CULPRIT_DIVISION,
    CULPRIT_ANY,
};

enum {
    TRAP_MAX_NAME = 48
};

// A trap whose lines may not all have been read.
struct trap {
    struct event event; // without its text
    enum trap_dialect dialect;
    enum trap_culprit culprit;
    uint64_t arm_exception;
    bool is_cortex_m, has_handler;
    uint64_t handler;
    char name[TRAP_MAX_NAME]; // as QEMU has it
};

// The names of the bits of Cortex-M's CFSR, or NULL.
extern const char *const trap_fault_bits[32];

// The first line of a trap, as a RECORD_TRAP.
bool trap_parse(struct text line, bool is_cut, struct event *record);

// An Arm line without its "...": a RECORD_TRAP_DETAIL, or text. False if it is damaged.
bool trap_parse_detail(struct text line, struct event *record);

// A line of PowerPC, MIPS or Xtensa: a RECORD_TRAP, a RECORD_TRAP_DETAIL or text.
bool trap_parse_other_target(struct text line, struct event *record);

// The name of a trap of those three. Empty for what QEMU serves itself.
struct text trap_other_name(const struct event *record);

// False if the record is no trap: Cortex-M's return from one, or semihosting.
bool trap_start(struct trap *trap, const struct event *record);

void trap_amend(struct trap *trap, const struct event *detail);

// Finds the instruction that caused the trap among the first `count` of a range. Where several can
// have, it takes the likeliest and sets IS_GUESSED.
bool trap_place(struct trap *trap, enum isa isa, const struct instruction_range *range,
                size_t count, size_t *index);

void trap_add_event(const struct trap *trap, struct batch *batch);
