#include "analysis/run/on_stack.h"

#include <stdlib.h>

// A task's tag.
struct tally {
    size_t frames[ON_STACK_MAX_PLACES];
    unsigned on_stack, returned;
    unsigned seen; // `on_stack` at the latest sighting
};

struct on_stack {
    struct place *places[ON_STACK_MAX_PLACES];
    struct code *code;
    struct stacks *stacks;
};

// A frame is the function's own, or was called from a copy of it that was inlined.
static bool find_places(struct on_stack *watcher, const struct stack_frame *frame, unsigned *found)
{
    *found = 0;
    for (size_t i = 0; i < ON_STACK_MAX_PLACES; i++) {
        struct place *place = watcher->places[i];
        bool is_there = place && map_get(&place->addresses, frame->function->start);
        struct error error;
        if (place && !is_there && place->kind == PLACE_FUNCTION && frame->call_site &&
            !place_covers(place, frame->call_site->pc, &is_there, &error))
            return false;
        *found |= is_there ? 1U << i : 0;
    }
    return true;
}

static bool count_frame(struct on_stack *watcher, struct task *task,
                        const struct stack_frame *frame, bool opens)
{
    unsigned found;
    if (!task->tag)
        task->tag = calloc(1, sizeof(struct tally));
    struct tally *tally = task->tag;
    if (!tally || !find_places(watcher, frame, &found))
        return false;
    for (; found; found &= found - 1) {
        int place = __builtin_ctz(found);
        if (opens) {
            tally->frames[place]++;
            tally->on_stack |= 1U << place;
        } else if (tally->frames[place] > 0 && --tally->frames[place] == 0) {
            tally->on_stack &= ~(1U << place);
            tally->returned |= 1U << place;
        }
    }
    return true;
}

static bool opened(void *context, struct task *task, struct stack_frame *frame)
{
    return count_frame(context, task, frame, true);
}

static bool closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)end;
    (void)cost;
    return count_frame(context, task, frame, false);
}

static bool task_ended(void *context, struct task *task)
{
    (void)context;
    free(task->tag);
    task->tag = NULL;
    return true;
}

struct on_stack *on_stack_create(struct place *const places[ON_STACK_MAX_PLACES],
                                 struct program *program, enum isa isa,
                                 const struct stacks_options *options, struct error *error)
{
    struct on_stack *watcher = calloc(1, sizeof *watcher);
    if (!watcher) {
        error_no_memory(error);
        return NULL;
    }
    memcpy(watcher->places, places, sizeof watcher->places);
    struct stack_listener listener = {watcher, .opened = opened, .closed = closed,
                                      .task_ended = task_ended};
    if ((watcher->code = code_create(program, isa, error)) &&
        (watcher->stacks = stacks_create(watcher->code, options, &listener, error)))
        return watcher;
    on_stack_free(watcher);
    return NULL;
}

void on_stack_free(struct on_stack *watcher)
{
    if (!watcher)
        return;
    // Ending the tasks releases their tallies.
    if (watcher->stacks)
        stacks_finish(watcher->stacks);
    stacks_free(watcher->stacks);
    code_free(watcher->code);
    free(watcher);
}

bool on_stack_feed(struct on_stack *watcher, const struct event *event, struct on_stack_bits *bits,
                   struct error *error)
{
    if (!stacks_follow(watcher->stacks, event) && !stacks_feed(watcher->stacks, event))
        return stacks_fail(watcher->stacks, error);
    const struct task *task = watcher->stacks->hart->task;
    struct tally *tally = task ? task->tag : NULL;
    if (!tally || !event_is_step(event)) {
        *bits = (struct on_stack_bits){0};
        return true;
    }
    // An exit still belongs to the call that it ends, so its task is seen as it was before.
    unsigned leaving = event->kind == EVENT_EXIT ? tally->seen & ~tally->on_stack : 0;
    *bits = (struct on_stack_bits){tally->on_stack | leaving, tally->returned & ~leaving};
    tally->seen = tally->on_stack;
    tally->returned &= leaving;
    return true;
}
