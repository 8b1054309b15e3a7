// How long things took: calls of functions and handlers, the runs of tasks, and the stretches with
// interrupts off. docs/times.md defines each figure.
#pragma once

#include "analysis/profile/metric.h"
#include "analysis/run/run.h"
#include "analysis/times/histogram.h"

#define TIMES_MASKED_NAME "interrupts-off"

// In the order of the rows.
enum timed_kind {
    TIMED_HANDLER,
    TIMED_TASK,
    TIMED_MASKED,
    TIMED_FUNCTION,
};

// The label is the short form, for text.
struct times_name {
    const char *name, *label;
};

// The intervals between a task's wakings, or its waits.
struct intervals {
    struct histogram lengths;
    bool are_unknown; // the unit does not measure sleep, and the processor slept in one
};

struct times_row {
    enum timed_kind kind;
    struct times_name title;
    const char *cause;  // of a handler
    const char *symbol; // of a function or handler, or NULL
    const char *image;  // its path, or NULL. With `address` it tells namesakes apart
    uint64_t address;   // as linked
    bool is_folded;

    struct histogram durations; // of those that ended
    struct times_longest {
        const char *trace;
        uint64_t instruction; // of its hart, from 1; 0 in a call log
        uint32_t hart;
        // Of a stretch with interrupts off: the function that began it, and its caller if any.
        struct times_name function, caller;
    } longest;
    uint64_t guessed;
    uint64_t unfinished, longest_unfinished; // those that the trace ends or breaks off in
    struct intervals periods, waits;         // of a task
};

struct times_options {
    bool is_elapsed;
    enum metric unit; // instructions, cycles, time or METRIC_DEFAULT
};

// Of one run or several, which it outlives. A zeroed one is empty.
struct times {
    ARRAY(struct times_row *) rows; // by kind, and then the longest first
    size_t run_count;
    enum metric unit;
    const char *unit_name; // such as "ns"
    bool is_elapsed, nests_traps;
    bool counts_instructions, has_harts;
    uint64_t sleeps, gaps;

    struct names strings, keys;
    struct map rows_by_key;
    struct arena storage;
};

// Starts the run's stack engine, and fills in the view that is to follow it. NULL on failure.
struct timer *times_start(struct run *run, const struct times_options *options,
                          struct stack_view *view, struct error *error);
// After the last event. `times` is empty before, and times_free must follow even on failure.
bool times_finish(struct timer *timer, struct times *times, struct error *error);
// Takes NULL too, and does not touch the run.
void times_stop(struct timer *timer);

// Those three around run_follow.
bool times_measure(struct run *run, const struct times_options *options, struct times *times,
                   struct error *error);

// Fails if the units differ. Of two longest calls that are equal, the earlier run's is kept.
bool times_add(struct times *sum, const struct times *run, struct error *error);

void times_free(struct times *times);

// Whether `--max` means the row by this name: that of its function, task or cause.
bool times_row_has_name(const struct times_row *row, const char *name);
