// One CPU of a QEMU log. The block that it entered last is held until the log has said how much of
// it ran, which is certain only when the CPU enters the next.
#pragma once

#include "formats/qemu/listings.h"
#include "formats/qemu/registers.h"
#include "formats/qemu/traps.h"
#include "isa/instruction.h"

// A zeroed struct is a CPU that has not run yet.
struct cpu {
    uint32_t number;

    // The block that is held.
    uint64_t serial; // its place among the entries of all CPUs, from 1; 0 if none is held
    uint64_t pc, host;
    const struct listing *listing; // NULL if only its first address is known
    bool is_thumb;
    bool has_dump;
    bool is_rewound; // it was given up at an instruction that the log has yet to name
    size_t count;    // of its instructions that ran
    unsigned doubts; // how many of the CPUs that are in this block were stopped before it

    // What the log has said since that block was entered.
    bool has_trap;
    struct trap trap;

    bool has_run; // since the last reset

    // The latest dump, and what has run since.
    struct dump dump;
    uint64_t steps;
    struct dumped_step step;
};

void cpu_enter(struct cpu *cpu, const struct event *entry, const struct listing *listing,
               uint64_t serial);

// Whether the held block ran to its end, and the log has nothing to add to it.
static inline bool cpu_is_calm(const struct cpu *cpu)
{
    return cpu->listing && cpu->listing->is_plain && cpu->count && !cpu->doubts && !cpu->has_trap &&
           !cpu->has_dump && !cpu->is_rewound;
}

// Adds the held block's instructions from `first` on, as one event.
static inline struct event *cpu_add_range(const struct cpu *cpu, struct batch *batch, size_t first)
{
    struct event *added = batch_add_range(batch, cpu->listing->range, first, cpu->count - first);
    added->hart = cpu->number;
    added->privilege = cpu->listing->privilege;
    return added;
}

// Whether the held block has an instruction at this address, and if so which.
bool cpu_find(const struct cpu *cpu, uint64_t pc, size_t *index);

// The held block's last instruction; unknown without a listing or a decoder.
struct instruction cpu_last_instruction(const struct cpu *cpu, enum isa isa);

enum answer {
    ANSWER_NO,
    ANSWER_PERHAPS,
    ANSWER_YES,
};

// Whether the run can go on at this address after the held block, with no trap.
enum answer cpu_leads_to(const struct cpu *cpu, enum isa isa, uint64_t pc);

// Ends the held block before `pc`, if QEMU gave it up to run that instruction again.
// `is_alone`: the instruction now runs as a block of its own.
void cpu_resume_at(struct cpu *cpu, enum isa isa, uint64_t pc, bool is_alone);

// Drops the held block's last instruction if the next entry shows that it did not run.
void cpu_check_ending(struct cpu *cpu, const struct event *entry);

// Adds the events of the held block and the held trap to the batch.
void cpu_flush(struct cpu *cpu, const struct reader *reader, struct batch *batch);

// Takes over the dump of the held block, and leaves an old one in its place. If just one
// instruction lies between the two, its effects are added.
void cpu_swap_dump(struct cpu *cpu, struct dump *dump, const struct reader *reader,
                   struct batch *batch);

void cpu_free(struct cpu *cpu);
