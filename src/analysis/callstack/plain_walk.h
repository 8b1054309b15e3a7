// stacks_follow and stacks_follow_range for a view's hot loop. What they would write to the hart
// at each step stays in registers.
#pragma once

#include "analysis/callstack/stacks.h"

// The hart lags behind until plain_walk_settle.
struct plain_walk {
    struct hart *hart;
    struct flow_node *node;
    uint64_t head; // that the events must have
    uint64_t address_mask;
    uint64_t unpaid; // instructions that the hart has not been charged
    uint64_t cycle, time;
};

// Which loop a walk is for. Each is given as a constant, so that it costs no test.
struct walk_kind {
    bool of_ranges, has_clocks;
};

// Its kind, flags and hart.
static inline uint64_t event_head(const struct event *event)
{
    _Static_assert(offsetof(struct event, hart) + sizeof event->hart == sizeof(uint64_t), "");
    uint64_t head;
    memcpy(&head, event, sizeof head);
    return head;
}

static inline bool event_has_clock(const struct event *event)
{
    return event->flags & (HAS_CYCLE | HAS_TIME);
}

// For the events that are like `first`, an instruction or a range. False if the hart takes none.
static inline bool plain_walk_begin(struct plain_walk *walk, const struct stacks *stacks,
                                    const struct event *first)
{
    struct hart *hart = stacks->hart;
    *walk = (struct plain_walk){hart, hart->node,  event_head(first), stacks->address_mask,
                                0,    hart->cycle, hart->time};
    return hart_is_ready_for(hart, first);
}

static inline bool plain_walk_fits(const struct plain_walk *walk, const struct event *event)
{
    return event_head(event) == walk->head;
}

static inline enum step plain_walk_to_range(struct plain_walk *walk, const struct stacks *stacks,
                                            const struct event *event)
{
    struct flow_range *range = stacks_known_range(stacks, event);
    if (!range)
        return STEP_REFUSED;
    unsigned is_straight = range->first == walk->node->straight;
    if (is_straight + (range->first == walk->node->branch) == 0)
        return STEP_REFUSED;
    walk->node = range->last;
    walk->hart->range = range;
    walk->hart->latest.instructions = event->count;
    return (enum step)(STEP_BRANCHED - is_straight);
}

// Takes an event that fits. With clocks, the hart's `latest` then has its cycles and time.
static inline __attribute__((always_inline)) enum step
plain_walk_follow(struct plain_walk *walk, const struct stacks *stacks, const struct event *event,
                  struct walk_kind kind)
{
    if (kind.has_clocks && (event->cycle < walk->cycle || event->time < walk->time))
        return STEP_REFUSED;
    enum step step = kind.of_ranges ? plain_walk_to_range(walk, stacks, event)
                                    : flow_node_follow(&walk->node, event->pc & walk->address_mask,
                                                       event->opcode);
    if (step == STEP_REFUSED)
        return step;
    walk->unpaid += kind.of_ranges ? event->count : 1;
    if (kind.has_clocks) {
        walk->hart->latest.cycles = event->cycle - walk->cycle;
        walk->hart->latest.time = event->time - walk->time;
        walk->cycle = event->cycle;
        walk->time = event->time;
    }
    return step;
}

// Brings the hart up to date. The walk may go on.
static inline __attribute__((always_inline)) void
plain_walk_settle(struct plain_walk *walk, const struct stacks *stacks, struct walk_kind kind)
{
    struct hart *hart = walk->hart;
    if (walk->unpaid == 0)
        return;
    hart->node = walk->node;
    hart->instructions += walk->unpaid;
    if (!kind.of_ranges)
        hart->latest.instructions = 1;
    struct cost cost = {walk->unpaid};
    if (kind.has_clocks) {
        cost = (struct cost){walk->unpaid, walk->cycle - hart->cycle, walk->time - hart->time};
        hart->cycle = walk->cycle;
        hart->time = walk->time;
    } else {
        hart->latest.cycles = hart->latest.time = 0;
    }
    if (!stacks->is_outside)
        cost_add(&hart->spent, cost);
    walk->unpaid = 0;
}

// stacks_follow_transfer for an event that fits and was refused. It leaves the hart up to date.
static inline __attribute__((always_inline)) bool plain_walk_transfer(struct plain_walk *walk,
                                                                      struct stacks *stacks,
                                                                      const struct event *event,
                                                                      struct walk_kind kind)
{
    plain_walk_settle(walk, stacks, kind);
    if (!stacks_follow_transfer(stacks, event))
        return false;
    walk->node = walk->hart->node;
    walk->cycle = walk->hart->cycle;
    walk->time = walk->hart->time;
    return true;
}
