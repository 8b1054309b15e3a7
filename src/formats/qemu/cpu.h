// One CPU of a QEMU log. The block that it entered last is held until the log has said how much of
// it ran, which is certain only when the CPU enters the next.
#pragma once

#include "formats/qemu/listings.h"
#include "trace/format.h"

struct dumped_register {
    uint64_t value;
    uint32_t id;
    uint8_t size;
    bool has_value;
};

struct dump {
    struct dumped_register *items;
    size_t count, capacity;
};

// A zeroed struct is a CPU that has not run yet.
struct cpu {
    uint32_t number;

    // The block that is held.
    uint64_t serial; // its place among the entries of all CPUs, from 1; 0 if none is held
    uint64_t pc, host;
    const struct listing *listing; // NULL if only its first address is known
    bool is_thumb;
    bool has_dump;
    size_t count;    // of its instructions that ran
    unsigned doubts; // how many of the CPUs that are in this block were stopped before it

    // What the log has said since that block was entered.
    bool has_trap, is_arm_trap;
    struct event trap;
    struct buffer trap_name;

    // The latest dump, and what has run since.
    struct dump dump;
    uint64_t steps;
    struct event step; // the instruction, if that is just one; its text is gone
    bool was_trapped;
};

void cpu_enter(struct cpu *cpu, const struct event *entry, const struct listing *listing,
               uint64_t serial);

// Whether the held block has an instruction at this address, and if so which.
bool cpu_find(const struct cpu *cpu, uint64_t pc, size_t *index);

// Holds a RECORD_TRAP, which may yet be amended in `trap` or taken back in `has_trap`.
void cpu_hold_trap(struct cpu *cpu, const struct event *record, struct text name);

// Adds the events of the held block and the held trap to the batch.
void cpu_flush(struct cpu *cpu, struct batch *batch);

// Takes over the dump of the held block, and leaves an old one in its place. If just one
// instruction lies between the two, what differs is added as its writes, and on RISC-V its
// accesses are worked out.
void cpu_swap_dump(struct cpu *cpu, struct dump *dump, const struct reader *reader,
                   struct batch *batch);

void cpu_free(struct cpu *cpu);
