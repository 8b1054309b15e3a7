// What the files of this folder share while a coverage is built.
#pragma once

#include "analysis/coverage/arrivals.h"
#include "analysis/coverage/coverage.h"
#include "analysis/profile/conditions.h"

// One place where a function's code lies: out of line, or inlined at one call.
struct function_copy {
    size_t function; // in the coverage
    uint64_t first_pc, calls;
    bool begins_with_statement, has_run;
    bool is_called_at_head;   // it was inlined at the first line of its caller, or at none
    size_t caller, call_line; // if it was inlined: that copy, and the line plus one
};

// A line can also be marked as a statement at an instruction that belongs to another.
struct line_sums {
    uint64_t own, marked;
};

// A row of a line table, with what is known of it.
struct studied_row {
    const struct line_span *span;
    struct location location;
    const struct function *holder;
    uint32_t file;
    bool is_mark;           // it has no instruction
    bool follows_statement; // of its line; else it may have been moved out of a loop
    bool is_untold;
    uint64_t count; // of its busiest instruction, or that of the mark's address
};

struct coverage_builder {
    struct coverage *coverage;
    struct code *code;
    unsigned content;
    struct error *error;
    bool failed;

    site_sums sites;
    struct site_effect *effects; // of those
    ARRAY(uint64_t) calls;       // by function of the code
    ARRAY(struct function_copy) copies;
    ARRAY(struct line_sums) sums; // by line of the coverage
    struct names copy_keys, function_keys;
    struct map lines;      // by file and number
    struct map busiest;    // the highest count so far, by copy and line
    struct map statements; // the function that a line last had one in, by file and number
    struct map targets;    // of the jumps so far, where there are literal pools
    uint64_t guarded_pc;   // the next instruction of a Thumb IT block, with `guards` of them left
    unsigned guards;
    struct arrivals arrivals;
    frame_list frames;
    struct buffer key;
};

// Below, false means that memory ran out.

// coverage.c

bool coverage_number_file(struct coverage_builder *builder, const char *path, uint32_t *file);
bool coverage_find_line(struct coverage_builder *builder, uint32_t file, uint32_t number,
                        size_t *index);
// Raises what one copy adds to one of a line's sums.
bool coverage_raise_share(struct coverage_builder *builder, size_t copy, size_t line, uint64_t *sum,
                          uint64_t count);

// counts.c

bool coverage_sum_profile(struct coverage_builder *builder, const struct profile *profile);
// Zeroed if the address never ran.
struct site_sum coverage_sum_at(const struct coverage_builder *builder, uint64_t pc);
// The effect of the busiest address from `start` up to `end`.
struct site_effect coverage_busiest_in(const struct coverage_builder *builder, uint64_t start,
                                       uint64_t end);

// functions.c

// Notes the row in each copy that holds it, and gives the innermost. A mark has the inlined frames
// of another row, and a call log has none.
bool coverage_enter_copies(struct coverage_builder *builder, const struct studied_row *row,
                           size_t *copy);
// What has run was called at least once, if before the trace or region began.
bool coverage_count_calls(struct coverage_builder *builder);
// Functions that were folded into one cannot be told apart, so each has the count of them all.
bool coverage_add_folded(struct coverage_builder *builder);

// branches.c

bool coverage_list_branches(struct coverage_builder *builder, const struct line_span *span,
                            uint32_t file);

// files.c

bool coverage_gather_files(struct coverage *coverage);
