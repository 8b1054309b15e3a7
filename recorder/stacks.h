// Which stack a hook runs on: the thread's own, which has the number 0, or a coroutine's.
//
// Each thread keeps its own table. The bounds of a stack are known if makecontext or sigaltstack
// was given them. Any other stack is guessed: it is the frames that lie close to each other.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Addresses that all belong to one stack.
struct stack_span {
    uintptr_t low, size;
    uint32_t number;
};

// Moves the span to the frame, with no system call. False for a stack that is not known yet. The
// signal stack keeps the span's number, since a handler belongs to the code that it interrupts.
bool tracegloss_stack_find(uintptr_t frame, struct stack_span *span);

// The same in a section, for any frame. If memory runs out, the span stays as it is.
void tracegloss_stack_learn(uintptr_t frame, struct stack_span *span);

// Gives the memory a new number.
void tracegloss_stack_add(uintptr_t low, size_t size);

void tracegloss_stacks_free(void);
