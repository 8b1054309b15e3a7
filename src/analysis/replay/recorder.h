// What record.c and record_unseen.c share while a run is read.
#pragma once

#include "analysis/replay/machine.h"
#include "trace/hart_table.h"

enum {
    MOST_EFFECTS = 40, // entries that one event makes
};

// The state of a hart in `harts`. Threads count from 1 here.
struct recorded_hart {
    size_t own_thread, running_thread;
    bool has_own_task; // and so a new one needs another thread

    // For the writes that the trace does not show.
    struct known_registers registers;
    struct written_bytes call; // what the latest step writes, if it is a call that the host serves
    uint64_t after_call;       // the PC that then follows; 0 for any other step
    uint64_t trap_sp;          // before the latest trap, until its handler shows what that pushed
    uint64_t trap_position;
};

struct journal_recorder {
    struct machine *machine;
    struct stacks *stacks;
    struct arena tasks;
    uint64_t step_count;
    uint64_t pc_mask, address_mask;
    uint32_t smallest_dump;            // see struct habits
    ARRAY(struct journal_entry) chunk; // the entries that have not been written yet
    size_t step;                       // where the latest step is in `chunk`
    size_t operands;                   // of that step
    bool is_in_step;                   // false before the first instruction, and after a trap
    unsigned flags;                    // of all effects together
    ARRAY(struct journal_entry) dump;  // entries that forget the registers of the latest dump
    struct hart_table harts;
    struct recorded_hart *hart; // of the latest step
    struct map control_registers;
};

// record_unseen.c. False when memory runs out.

// Before the step is added, with `hart` set.
bool unseen_note_step(struct journal_recorder *recorder, const struct event *step);
bool unseen_note_register(struct journal_recorder *recorder, const struct event *event);
void unseen_note_trap(const struct journal_recorder *recorder);
// Also for a trap that the trace does not record.
bool unseen_note_handler(struct journal_recorder *recorder, uint32_t hart);
bool unseen_note_break(struct journal_recorder *recorder, const struct event *event);
