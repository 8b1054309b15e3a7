// With a return stack, a unit leaves out the address of a return that goes where the call came
// from. The decoder keeps a copy of that stack, but misses the calls and returns in code that it
// does not have. It then returns to stale addresses, and makes up the instructions there.
//
// This follows how much of the copy is still sound, and takes back what comes from the rest.
#pragma once

#include "formats/coresight/opencsd.h"

struct return_stack {
    bool is_used;
    bool is_stale;       // below its top `sound` entries
    bool awaits_address; // after an indirect branch
    bool is_adrift;      // the decoder has taken a stale address
    uint64_t sound;
};

// The unit and the decoder both empty their stacks.
static inline void return_stack_empty(struct return_stack *stack)
{
    stack->is_stale = stack->is_adrift;
    stack->sound = 0;
}

static inline void return_stack_note_address(struct return_stack *stack)
{
    stack->awaits_address = stack->is_adrift = false;
}

// Turns an element that cannot be trusted into ETM_NO_PATH, and a failure that is due to the stack
// into ETM_STUCK.
void return_stack_filter(struct return_stack *stack, struct etm_element *element);
