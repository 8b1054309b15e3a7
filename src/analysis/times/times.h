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

// Where a call, run or stretch began.
struct timed_start {
    uint64_t instruction; // of its hart, from 1; 0 in a call log
    uint32_t hart;
    // Of a stretch with interrupts off: the function that began it, and that one's caller or NULL.
    const struct function *function, *caller;
};

// What it points to lives as long as the run.
struct times_row {
    enum timed_kind kind;
    const char *name;
    const struct function *function;   // of a function or handler
    const char *cause;                 // of a handler
    struct histogram_spread durations; // of those that ended
    struct timed_start longest;
    uint64_t guessed;
    uint64_t unfinished, longest_unfinished; // those that the trace ends or breaks off in
    struct histogram_spread periods, waits;  // of a task
};

struct times_options {
    bool is_elapsed;
    enum metric unit; // instructions, cycles, time or METRIC_DEFAULT
};

// `free(times.rows.items)` releases it.
struct times {
    ARRAY(struct times_row) rows; // by kind, and then the longest first
    enum metric unit;
    bool is_elapsed;
    uint64_t sleeps;
};

// Starts the run's stack engine, and fills in the view that is to follow it. NULL on failure.
struct timer *times_start(struct run *run, const struct times_options *options,
                          struct stack_view *view, struct error *error);
// After the last event.
bool times_finish(struct timer *timer, struct times *times, struct error *error);
// Takes NULL too, and does not touch the run.
void times_stop(struct timer *timer);

// Those three around run_follow.
bool times_measure(struct run *run, const struct times_options *options, struct times *times,
                   struct error *error);

// Whether `--max` means the row by this name: that of its function, task or cause.
bool times_row_has_name(const struct times_row *row, struct code *code, const char *name);
