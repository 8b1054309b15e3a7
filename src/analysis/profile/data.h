// The figures of a profile: exact tables, whose size follows the program, and a tree of paths.
//
// They refer to functions and sites by number, from 1; 0 is none. So the same structure serves a
// profile that is shown (profile.h), and one that is summed or stored (merge/saved_profile.h).
#pragma once

#include "analysis/profile/paths.h"

// Files store these numbers, so a new table comes last.
enum profile_table {
    // Key: the function of the frame, and a site. The instruction's own cost, and how often it
    // jumped.
    TABLE_OF_ADDRESSES,
    // Key: the callee, the caller or 0, the call site or 0, and enum frame_kind. The count is of
    // calls. The cost and `nested_calls` are only of those where the callee was not on the stack
    // already, so a function's tallies add up to its total.
    TABLE_OF_CALLS,
    // Key: the interrupted function, and a handler that is a root. How often that happened.
    TABLE_OF_INTERRUPTIONS,
    // Key: a `struct row_origin`. The part of that row's total which the pruned tree does not show.
    TABLE_OF_PRUNED_TOTALS,
    // Key: a task's name, or else a function that ran outside every task. The cost, and how often
    // the task slept.
    TABLE_OF_TASKS,
    // Key: a hart's id. Its cost.
    TABLE_OF_HARTS,
    // Key: a function. How many of its frames a guess touched.
    TABLE_OF_GUESSES,
    // Key: a function, and whether the hart's last instruction was a system call in it. How often
    // it was still on the stack when the trace ended.
    TABLE_OF_ENDINGS,
    // Key: a site. The instructions are its runs in traces that mark failed conditions, and the
    // count is of those failures.
    TABLE_OF_CONDITIONS,
    PROFILE_TABLE_COUNT
};

// The parts of those keys.
// clang-format off
enum { ADDRESS_FUNCTION, ADDRESS_SITE };
enum { CALL_CALLEE, CALL_CALLER, CALL_SITE, CALL_KIND };
enum { INTERRUPTION_FUNCTION, INTERRUPTION_HANDLER };
enum { ORIGIN_GROUPING, ORIGIN_FUNCTION, ORIGIN_SITE, ORIGIN_LEVEL };
enum { TASK_NAME, TASK_FUNCTION };
enum { ENDING_FUNCTION, ENDING_IS_EXIT };
// clang-format on

enum key_part {
    KEY_UNUSED,
    KEY_NUMBER,
    KEY_FUNCTION,
    KEY_OPTIONAL_FUNCTION,
    KEY_SITE,
    KEY_OPTIONAL_SITE,
    KEY_OPTIONAL_NAME, // in `names`, from 1
};

extern const enum key_part profile_table_keys[PROFILE_TABLE_COUNT][TALLY_KEY_SIZE];

// Zeroed data is empty.
struct profile_data {
    struct tallies tables[PROFILE_TABLE_COUNT];
    struct names names; // of tasks
    struct path_tree paths;
};

void profile_data_free(struct profile_data *data);

// These three return false when memory runs out.

// Adds the tables, but not the paths.
bool profile_data_add_tables(struct profile_data *sum, const struct profile_data *more,
                             struct renumbering numbers);

// Renumbers all, and puts it in an order that depends only on the contents. Nothing may be added
// afterwards.
bool profile_data_sort(struct profile_data *data, struct renumbering numbers);

// Fills the tables of addresses and calls from a tree that was never pruned. Functions are numbered
// up to `function_count`.
bool profile_data_derive_tables(struct profile_data *data, size_t function_count);

// Zeroes the cycles and the time, unless `content` has CONTENT_CYCLES or CONTENT_TIME.
void profile_data_drop_clocks(struct profile_data *data, unsigned content);

struct cost profile_data_total(const struct profile_data *data);
uint64_t profile_data_calls(const struct profile_data *data);
