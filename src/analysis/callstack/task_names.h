// The names of tasks: what the RTOS was told to call them, or else their own function.
#pragma once

#include "analysis/callstack/stacks.h"

enum {
    MAX_ARGUMENTS = 8
};

enum task_naming {
    NAMING_NONE,
    NAMING_AT_ENTRY, // it runs a kernel's common entry, which will call its own function
    NAMING_BY_ROOT,  // it began unseen, and is named after the outermost function so far
    NAMING_DONE,
    NAMING_INHERITED, // from the task that it continues after a gap
};

// What a hart has last written to its argument registers.
struct arguments {
    uint64_t values[MAX_ARGUMENTS];
    uint8_t known; // bit n for argument n
};

// A task that the RTOS has made, and that has not started yet. Unknown parts are 0.
struct creation {
    struct text name;
    uint64_t function, parameter, stack_top, handle;
    uint64_t context; // an address in the one that was forged for it
    bool has_parameter;
};

// A zeroed one is ready for task_names_start.
struct task_names {
    struct map creators; // by the PC of a site: the kernel's functions that make tasks
    ARRAY(struct creation) creations;
    struct map constants;        // see constants_at
    const struct task *forger;   // has called a creator, which has yet to forge a context
    const struct hart *restorer; // of the latest context
    uint64_t restored;
    struct names given;
    struct map uses; // by the number of a name
};

// rtos.c: what is particular to FreeRTOS, ThreadX and Zephyr.

// Finds the kernel in the program. False when memory runs out.
bool rtos_find(struct task_names *names, struct program *program);

// Takes the arguments of one of the `creators`, which `to` begins.
void rtos_note_creation(struct stacks *stacks, const struct flow_node *to);

// A save outside a handler is the forging of a new task's context.
void rtos_note_context(struct stacks *stacks, uint64_t address, bool is_restore);

// How many tasks that have not started have this function.
size_t rtos_count_creations(const struct stacks *stacks, const struct flow_node *entry);

// The name of the task that starts its own function here, or an empty text. Registers are of use
// only if that is the step being fed.
struct text rtos_claim_name(struct stacks *stacks, const struct flow_node *entry, bool is_fed);

// True for code that every task starts in, and that calls the task's function through a pointer.
bool is_common_entry(const struct function *function);

// True for a scheduler that tasks and handlers both jump to, and that returns to no handler.
bool is_shared_scheduler(const struct stacks *stacks, const struct flow_node *node);

// task_names.c

void task_names_free(struct task_names *names);

// For a new task whose first instruction is `to`.
void task_name_at_start(struct stacks *stacks, struct task *task, const struct flow_node *to);

// For each transfer of the running task.
void task_name_at_transfer(struct stacks *stacks, const struct flow_node *from,
                           const struct flow_node *to);

// For a task that has no better name than that of this frame, its outermost.
void task_name_by_root(struct stacks *stacks, struct task *task, const struct stack_frame *root);
