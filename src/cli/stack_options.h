// The options of every command that shows call stacks.
#pragma once

#include "analysis/callstack/stacks.h"
#include "cli/command.h"

extern struct stacks_options given_stack_options;
extern struct strings given_trap_vectors;

// For a command's list of options.
#define STACK_OPTIONS                                                                              \
    {"nest-traps", 0, NULL, "count handlers in the functions that they interrupt",                 \
     .flag = &given_stack_options.nests_traps},                                                    \
        {"drop-tail-callers", 0, NULL, "a tail call replaces its caller, as in a debugger",        \
         .flag = &given_stack_options.drops_tail_callers},                                         \
        {"trap-vector", 0, "WHERE", "a function or 0xPC where traps enter",                        \
         .list = &given_trap_vectors},                                                             \
    {                                                                                              \
        "task-variable", 0, "NAME", "the variable that names the running task",                    \
            .string = &given_stack_options.task_variable                                           \
    }

// What they were set to.
const struct stacks_options *stack_options(void);
