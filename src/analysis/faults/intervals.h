// The def/use intervals of a run, as FAIL*'s import-trace defines them.
//
// While a byte is not accessed, the moment of a flip in it makes no difference. If the next access
// writes, the flip is lost; if it reads, one experiment stands for the whole interval.
//
// What the region leaves out is as if it had not been recorded: instructions count from 0 at its
// start, and the clock stands still in its gaps.
#pragma once

#include "analysis/faults/memory_map.h"
#include "analysis/faults/open_intervals.h"
#include "analysis/run/run.h"

struct interval_options {
    unsigned registers;    // enum register_group, in place of memory: see registers.h
    struct memory_map map; // if empty, every byte counts; with `registers`, it selects instructions
    bool covers_map;       // mapped bytes that are never touched have an interval too
    bool ends_in_read;     // the end of the run counts as a read of every byte, not a write
};

// Stands for `size` adjacent bytes, each with the same interval.
struct interval {
    struct margin left, right;
    uint64_t right_in_trace; // the number of its last instruction in the whole trace
    uint64_t address, size;
    bool is_read;
    bool is_last; // the run ends it, not an access
};

enum clock {
    CLOCK_INSTRUCTIONS,
    CLOCK_TIME,
    CLOCK_CYCLES,
};

struct interval_totals {
    enum clock clock;
    uint64_t instructions, duration, bytes;
};

struct interval_receiver {
    bool (*receive)(void *context, const struct interval *interval, struct error *error);
    void *context;
};

// Gives each interval to the receiver as it ends, and then those that are still open, by address.
bool intervals_find(struct run *run, const struct interval_options *options,
                    struct interval_receiver receiver, struct interval_totals *totals,
                    struct error *error);
