#include "analysis/run/follow.h"

#include "analysis/callstack/plain_walk.h"

static const struct event *find_far_limit(const struct follower *follower)
{
    const struct event *event = follower->end;
    for (uint64_t seen = 0; event > follower->first && seen < STACKS_LOOK_AHEAD &&
                            follower->end - event < STACKS_LOOK_AHEAD_EVENTS;)
        seen += event_instruction_count(--event);
    return event;
}

// Shows the engine what comes after a step. False if the batch does not have enough of that.
static bool show_ahead(struct follower *follower, const struct event *step)
{
    struct stacks *stacks = follower->run->stacks;
    enum sight sight = stacks_sight_needed(stacks, step);
    if (sight == SIGHT_FAR && !follower->far_limit)
        follower->far_limit = find_far_limit(follower);
    if (sight != SIGHT_NONE && !follower->is_last &&
        !(sight == SIGHT_FAR ? step < follower->far_limit
                             : stacks_sees_effects(step, follower->end))) {
        follower->lacking = sight;
        return false;
    }
    stacks->ahead = (struct stacks_ahead){sight, step, step + 1, follower->end};
    return true;
}

static inline bool feed(const struct follower *follower, struct event *event, bool is_gated,
                        struct error *error)
{
    const struct stack_view *view = follower->view;
    struct stacks *stacks = follower->run->stacks;
    if (!(is_gated ? stacks_feed_through_gate(stacks, event) : stacks_feed(stacks, event)))
        return stacks_fail(stacks, error);
    return !view->fed || view->fed(view->context, event, error);
}

// Feeds an instruction, or each step of a range. If `lacking` is then set, the event is what is
// left of it.
static bool feed_code(struct follower *follower, struct event *event, bool is_gated,
                      struct error *error)
{
    struct stacks *stacks = follower->run->stacks;
    if (event->kind == EVENT_INSTRUCTION)
        return !show_ahead(follower, event) || feed(follower, event, is_gated, error);
    while (event->count > 0 && show_ahead(follower, event)) {
        struct event rest = *event, step;
        if (!stacks_cut_range(stacks, &rest, &step))
            return stacks_fail(stacks, error);
        if (!feed(follower, &step, is_gated, error))
            return false;
        *event = rest;
    }
    return true;
}

static inline bool is_code(const struct event *event)
{
    return event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE;
}

// `is_unwatched` says that the view hears only of frames.
static inline __attribute__((always_inline)) const struct event *
walk_plain(struct stacks *stacks, const struct event *event, const struct event *end,
           struct walk_kind kind, bool is_unwatched)
{
    struct plain_walk walk;
    if (!plain_walk_begin(&walk, stacks, event))
        return event;
    for (; event < end; event++) {
        if (plain_walk_fits(&walk, event) ? !plain_walk_follow(&walk, stacks, event, kind)
                                          : !(is_unwatched && stacks_ignore(stacks, event)))
            break;
    }
    plain_walk_settle(&walk, stacks, kind);
    return event;
}

// The hot loop of a view that has none. Returns the first event that it has not taken.
static const struct event *follow_plain(struct stacks *stacks, const struct event *event,
                                        const struct event *end, bool is_unwatched)
{
    bool has_clocks = event_has_clock(event);
    if (event->kind == EVENT_RANGE)
        return has_clocks ? walk_plain(stacks, event, end, (struct walk_kind){true, true}, false)
                          : walk_plain(stacks, event, end, (struct walk_kind){true}, false);
    return has_clocks
               ? walk_plain(stacks, event, end, (struct walk_kind){false, true}, is_unwatched)
               : walk_plain(stacks, event, end, (struct walk_kind){false}, is_unwatched);
}

// For events whose IS_OUTSIDE is already known. Moves `*at` to `end`, unless `lacking` is set.
static bool follow_events(struct follower *follower, struct event **at, const struct event *end,
                          struct error *error)
{
    struct stacks *stacks = follower->run->stacks;
    const struct stack_view view = *follower->view;
    const bool is_unwatched = !view.fed && !view.effects_ended;
    struct event *event = *at;
    for (; event < end; event++) {
        if (is_code(event)) {
            if (view.effects_ended)
                view.effects_ended(view.context);
            const struct event *refused = view.follow
                                              ? view.follow(view.context, event, end)
                                              : follow_plain(stacks, event, end, is_unwatched);
            if (!refused)
                return error_no_memory(error);
            if ((event += refused - event) == end)
                break;
        }
        bool is_call = event->kind == EVENT_ENTRY || event->kind == EVENT_EXIT, done;
        if (is_code(event) ? stacks_follow_transfer(stacks, event)
            : is_call      ? stacks_follow_call(stacks, event)
                           : stacks_ignore(stacks, event))
            done = !view.fed || view.fed(view.context, event, error);
        else
            done = is_code(event) ? feed_code(follower, event, false, error)
                                  : feed(follower, event, false, error);
        if (!done)
            return false;
        if (follower->lacking)
            break;
    }
    *at = event;
    return true;
}

// The region and the engine take turns: the region marks the events that leave the stacks as they
// are, and is asked about each other step while the engine takes it.
static bool follow_gated(struct follower *follower, struct event **at, const struct event *end,
                         struct error *error)
{
    struct run *run = follower->run;
    const struct stack_view *view = follower->view;
    while (*at < end && !follower->lacking && !region_is_over(run->region)) {
        struct event *next = *at;
        size_t count = stacks_count_plain(run->stacks, next, (size_t)(end - next));
        if (count > 0 || !(event_is_step(next) || is_code(next))) {
            count += count == 0; // a trap, a mapping, a gap or a restart
            if (!region_mark(run->region, next, &count, error) ||
                !follow_events(follower, at, next + count, error))
                return false;
            continue;
        }
        if (view->effects_ended && is_code(next))
            view->effects_ended(view->context);
        if (!(is_code(next) ? feed_code(follower, next, true, error)
                            : feed(follower, next, true, error)))
            return false;
        *at += !follower->lacking;
    }
    return true;
}

// Follows the first `*count` events, with the others in sight, and says how many it has taken.
static bool follow_some(struct follower *follower, struct events events, size_t *count,
                        struct error *error)
{
    struct run *run = follower->run;
    struct event *at = follower->first = events.items;
    run->stacks->ahead.end = follower->end = at + events.count;
    follower->far_limit = NULL;
    follower->lacking = SIGHT_NONE;
    bool done = run->region && region_gate(run->region)
                    ? follow_gated(follower, &at, at + *count, error)
                    : follow_events(follower, &at, at + *count, error);
    run->stacks->ahead = (struct stacks_ahead){0};
    *count = (size_t)(at - follower->first);
    return done;
}

bool follower_take(struct follower *follower, struct batch *batch, struct error *error)
{
    struct held_events *held = &follower->held;
    size_t count = follower->gives_back ? 0 : held_events_extend(held, batch);
    follower->is_last = true; // what they need to see is there
    if (count > 0) {
        bool done = follow_some(follower, held->events, &count, error);
        held->events.count = 0;
        if (!done)
            return false;
    }
    if (!held_events_release(held, batch, batch->is_last))
        return error_no_memory(error);
    follower->is_last = batch->is_last;
    if ((count = batch->events.count) == 0)
        return true;
    if (!follow_some(follower, batch->events, &count, error))
        return false;
    if (follower->lacking)
        return held_events_keep(held, batch, count, follower->lacking) || error_no_memory(error);
    batch->events.count = count;
    return true;
}
