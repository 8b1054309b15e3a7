#include "analysis/callstack/choice.h"

#include "analysis/callstack/ahead.h"

#include <sys/param.h>

enum {
    // The nearest stack pointer decides if every other is this many times as far away.
    DECISIVE_RATIO = 8,
    MAX_SWITCH_HABIT = 8,
};

bool candidates_add(const struct stacks *stacks, struct candidates *candidates,
                    struct candidate candidate, uint64_t sp)
{
    if (candidate.task->hart != stacks->hart) {
        bool has_own = candidates->count > 0 && candidates->items[0].task->hart == stacks->hart;
        if (sp && candidate.sp ? has_own && address_distance(sp, candidate.sp) > SP_TOLERANCE
                               : has_own && !stacks->internal->has_migrated)
            return true;
    }
    if (candidates->count < MAX_CANDIDATES) {
        candidates->items[candidates->count++] = candidate;
        return true;
    }
    // The one whose stack pointer is right must not be lost among too many.
    if (sp && sp == candidate.sp)
        candidates->items[MAX_CANDIDATES - 1] = candidate;
    candidates->is_incomplete = true;
    return false;
}

void node_note_switch(struct flow_node *node, bool has_switched)
{
    int habit = node->switch_habit + (has_switched ? 1 : -1);
    node->switch_habit = (int8_t)MAX(-MAX_SWITCH_HABIT, MIN(habit, MAX_SWITCH_HABIT));
}

// Drops those whose stack pointer is much further off than another's.
static void narrow_by_sp(struct candidates *candidates, uint64_t sp)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < candidates->count; i++) {
        if (candidates->items[i].sp)
            least = MIN(least, address_distance(sp, candidates->items[i].sp));
    }
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        struct candidate each = candidates->items[i];
        uint64_t distance = address_distance(sp, each.sp);
        if (each.sp ? distance == least || distance / DECISIVE_RATIO < least : least > 0)
            candidates->items[kept++] = each;
    }
    candidates->count = kept;
    candidates->is_incomplete &= least > 0;
}

// Moves a copy of a candidate past a return to `to`. False if it would have gone elsewhere.
static bool follows_return(const struct stacks *stacks, struct candidate *reading,
                           const struct flow_node *to)
{
    uint64_t expected = reading->pending_return;
    reading->pending_return = 0;
    if (!expected && reading->keep > 0) {
        size_t base = chain_base(reading->task, reading->keep);
        const struct stack_frame *frame = &reading->task->frames.items[base];
        if (frame->kind == FRAME_ROOT && !frame->began_unseen)
            return false;
        reading->keep = frame->kind == FRAME_CALL ? base : 0;
        expected = frame->return_address;
    }
    return !expected || stacks_reaches(stacks, expected, to);
}

// Drops those whose frames do not match the returns that follow.
static void narrow_by_returns(struct stacks *stacks, struct candidates *candidates)
{
    struct ahead_walk walk;
    if (!ahead_start(&walk, stacks))
        return;
    struct candidate readings[MAX_CANDIDATES];
    memcpy(readings, candidates->items, candidates->count * sizeof *readings);
    while (candidates->count > 1 && ahead_out(&walk) == MOVE_OUTER_RETURN) {
        size_t kept = 0;
        for (size_t i = 0; i < candidates->count; i++) {
            if (!follows_return(stacks, &readings[i], walk.to))
                continue;
            readings[kept] = readings[i];
            candidates->items[kept++] = candidates->items[i];
        }
        if (kept == 0)
            return;
        candidates->count = kept;
    }
}

// An instruction that mostly switches tasks goes to the one that has waited longest.
static struct candidate likeliest(const struct stacks *stacks, const struct candidates *candidates,
                                  const struct suspend_point *from)
{
    const struct candidate *best = candidates->items;
    uint64_t sp = suspend_point_any_sp(from);
    bool mostly_switches = from->node && from->node->switch_habit > 0;
    for (const struct candidate *each = best + 1; each < candidates->items + candidates->count;
         each++) {
        if (sp && each->sp && best->sp
                ? address_distance(sp, each->sp) < address_distance(sp, best->sp) / 2
                : mostly_switches && each->task != best->task && each->task->hart == stacks->hart)
            best = each;
    }
    return *best;
}

static void count_guess(struct stacks *stacks, const struct candidates *candidates)
{
    bool is_of_tasks = false;
    for (size_t i = 1; i < candidates->count; i++)
        is_of_tasks |= candidates->items[i].task != candidates->items[0].task;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *each = &candidates->items[i];
        frames_doubt(stacks, each->task, is_of_tasks ? 0 : each->keep - 1);
    }
    stacks->counts.guesses++;
    stacks->internal->task_guesses += is_of_tasks;
}

struct candidate candidates_choose(struct stacks *stacks, struct candidates *candidates,
                                   const struct suspend_point *from)
{
    if (candidates->count > 1 && suspend_point_any_sp(from))
        narrow_by_sp(candidates, suspend_point_any_sp(from));
    if (candidates->count > 1)
        narrow_by_returns(stacks, candidates);
    struct candidate chosen = likeliest(stacks, candidates, from);
    if (candidates->count > 1 || candidates->is_incomplete)
        count_guess(stacks, candidates);
    else if (from->node)
        node_note_switch(from->node, chosen.task != stacks->hart->task);
    return chosen;
}
