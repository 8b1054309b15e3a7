// What a hart did last, from which an event is filled in at any moment.
#pragma once

#include "analysis/crash/blame.h"

// An indirect call, jump or return, with the stack as it was before.
struct indirect_transfer {
    const struct site *site;
    uint64_t instruction;
    uint64_t expected; // where a return should go, or 0
    const struct task *task;
    struct crash_stack stack;
};

// Zeroed at first.
struct trail {
    const struct flow_node *latest; // NULL before the first instruction, and after a break
    struct crash_branch branches[CRASH_MAX_BRANCHES];
    uint64_t branch_count;
    uint64_t branched_at; // the number of the latest branch's target

    struct indirect_transfer transfer; // the latest that the engine had no short way for
    bool has_strayed;                  // `transfer` has left the code, and it has not come back
    uint64_t stray_target;
    struct recent_loads loads;
};

// The slow half of trail_step.
void trail_branch(struct trail *trail, const struct hart *hart, const struct flow_node *to,
                  uint64_t count);

// After each step of the hart.
static inline void trail_step(struct trail *trail, const struct hart *hart, bool is_range)
{
    const struct flow_node *from = trail->latest, *to = is_range ? hart->range->first : hart->node;
    if (from && to->pc != from->pc + from->instruction.length)
        trail_branch(trail, hart, to, is_range ? hart->range->count : 1);
    trail->latest = hart->node;
}

// Before a step that may do anything to the stack.
void trail_prepare(struct trail *trail, const struct hart *hart);

static inline bool is_indirect_transfer(const struct instruction *instruction)
{
    return !instruction->is_direct &&
           (instruction->kind == INSTRUCTION_RETURN || instruction->kind == INSTRUCTION_CALL ||
            instruction->kind == INSTRUCTION_JUMP);
}

// Fills in where the hart stands, with the outermost `depth` frames of its task. A handler's frame
// must have the name of its cause as its tag.
void trail_describe(const struct trail *trail, const struct hart *hart, size_t depth,
                    struct crash_event *event);

// Adds to a fault that was described where it struck, and the value behind it. `trap` is NULL if
// the trace does not record it. False when memory runs out.
bool trail_explain_fault(const struct trail *trail, const struct blame *blame,
                         const struct event *trap, bool is_unretired, struct crash_event *fault);
