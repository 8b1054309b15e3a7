// Calls in order of time, with repeats folded.
//
// Rows are held back in a window, so that a call's cost can stand on the row that begins it, and so
// that equal calls can be merged: those from one line to one function that made the same calls in
// turn. A call that outlasts the window is given out while it runs, and a second row ends it.
#pragma once

#include "analysis/callstack/stacks.h"
#include "analysis/run/run.h"

enum {
    CALL_TREE_WINDOW = 1 << 15,  // rows
    CALL_TREE_LONGEST_CYCLE = 8, // different calls that are made in turn
};

enum call_part {
    CALL_WHOLE,
    CALL_BEGINNING, // has no cost
    CALL_ENDING,    // counts no call
};

// A row is followed by those of its callees.
struct call_row {
    const struct function *function;
    const struct site *call_site; // may be NULL
    uint64_t calls;               // all that the row stands for, over its callers' repeats too
    struct cost cost;             // of them all
    uint32_t depth;               // from 0
    uint32_t size;                // in rows, with its callees; 1 unless CALL_WHOLE
    uint8_t kind, end, part;      // enum frame_kind, frame_end and call_part
    bool began_unseen;
    bool is_guessed; // a guess has touched one of its calls

    // If not 0, this and the next calls of its caller, `period` in all, were made `turns` times.
    uint8_t period;
    uint64_t turns;

    // For folding, in call_track.c.
    bool is_in_cycle;
    uint32_t previous; // how many rows back its caller's previous call is, or 0
    uint64_t run;      // how often it was made in a row
    uint64_t shape;    // a hash of it and its callees, without costs
};

// Some consecutive rows of one task.
struct call_rows {
    const struct call_row *items;
    size_t count;
    uint32_t hart, task; // the hart that the task began on, and its number there
    const char *task_name;
    bool is_only_task; // so far
    unsigned content;  // as in a profile
    struct code *code;
};

struct call_tree_options {
    uint64_t depth; // how many levels are wanted; 0 for all
    bool (*receive)(void *context, const struct call_rows *rows, struct error *error);
    void *context;
};

bool call_tree_read(struct run *run, const struct call_tree_options *options,
                    struct stack_counts *counts, struct error *error);
