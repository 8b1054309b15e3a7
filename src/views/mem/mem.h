// `mem`: the table of variables, that of stacks, and with --at the accesses to one place.
#pragma once

#include "analysis/mem/history.h"
#include "analysis/mem/stack_peak.h"
#include "program/sources.h"
#include "views/table.h"

// Loads and stores by variable and field, and the peak of each hart's stack.
bool mem_show_table(struct run *run, enum table_form form, struct output *output,
                    struct error *error);

struct stack_budget {
    struct text name; // of a task or handler; empty for all
    uint64_t bytes;
};

struct mem_stacks {
    enum table_form form;
    const struct stack_budget *budgets;
    size_t budget_count;
};

// The peak of each task's and handler's stack. An overflow breaks any budget for that stack.
bool mem_show_peaks(struct run *run, const struct stack_peaks *peaks,
                    const struct mem_stacks *options, struct output *output, bool *keeps_budgets,
                    struct error *error);
// The same, after measuring them.
bool mem_show_stacks(struct run *run, const struct mem_stacks *options, struct output *output,
                     bool *keeps_budgets, struct error *error);

struct mem_history {
    enum table_form form;
    struct memory_range range;
    bool wants_last_store;
    struct sources *sources;
};

// Each access to the range, or only the last store. `count` is how many were listed.
bool mem_show_history(struct run *run, const struct mem_history *options, struct output *output,
                      uint64_t *count, struct error *error);
