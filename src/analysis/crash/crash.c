// Follows a run, and notes its resets and its end.
#include "analysis/crash/watcher.h"
#include "trace/effects.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LOOP_REPEATS = 16, // of one branch, for the run to have ended in a loop
    LOOP_LENGTH = 64,  // instructions
};

static struct watched_hart *watched(struct crash_watcher *watcher, struct hart *hart)
{
    if (!hart->tag)
        hart->tag = arena_allocate(&watcher->storage, sizeof(struct watched_hart));
    return hart->tag;
}

static bool open_frame(void *context, struct task *task, struct stack_frame *frame)
{
    return frame->kind == FRAME_CALL ||
           (watched(context, task->hart) && faults_open_frame(context, task, frame));
}

static bool close_frame(void *context, struct task *task, struct stack_frame *frame,
                        enum frame_end end, struct cost cost)
{
    (void)cost;
    struct crash_watcher *watcher = context;
    struct watched_hart *own = task->hart->tag;
    if ((frame->kind == FRAME_CALL && end != FRAME_UNFINISHED) || !own)
        return true;
    if (end == FRAME_UNFINISHED && task == task->hart->task && !own->has_broken &&
        own->trail.latest) {
        watcher->has_breaks = own->has_broken = true;
        trail_describe(&own->trail, task->hart, task->frames.count, &own->last_state);
        own->last_suspect = faults_find_suspect(task->hart);
    }
    faults_close_frame(watcher, task, end);
    return true;
}

static bool add_reset(struct crash_watcher *watcher, struct watched_hart *own,
                      const struct event *event)
{
    bool has_cause = event->kind == EVENT_RESTART && event->text_length > 0;
    own->last_state.kind = CRASH_RESET;
    crash_add_cause(&own->last_state,
                    has_cause ? event_text(event) : text_of("the program started again"));
    return (!own->last_suspect || crash_add_event(watcher, &own->last_suspect->event)) &&
           crash_add_event(watcher, &own->last_state);
}

static const struct site *first_site_of(const struct hart *hart, const struct event *step)
{
    return (step->kind == EVENT_RANGE ? hart->range->first : hart->node)->site;
}

// After an event that has closed all the frames of some harts.
static bool take_breaks(struct crash_watcher *watcher, const struct event *event)
{
    const struct stacks *stacks = watcher->stacks;
    watcher->has_breaks = false;
    for (size_t i = 0; i < stacks->harts.count; i++) {
        const struct hart *hart = stacks_hart(stacks, i);
        struct watched_hart *own = hart->tag;
        if (!own || !own->has_broken)
            continue;
        // A later hart that starts again is a new thread with the number of an old one.
        bool is_reset = event->kind == EVENT_RESTART ||
                        (i == 0 && hart == stacks->hart && event_instruction_count(event) > 0 &&
                         own->first_site == first_site_of(hart, event));
        if (is_reset && !(event->flags & IS_OUTSIDE) && !add_reset(watcher, own, event))
            return false;
        own->has_broken = own->has_fault = false;
        own->trail = (struct trail){0};
    }
    return true;
}

static void take_step(struct crash_watcher *watcher, struct hart *hart, const struct event *step)
{
    struct watched_hart *own = hart->tag;
    if (!own->first_site)
        own->first_site = first_site_of(hart, step);
    trail_step(&own->trail, hart, step->kind == EVENT_RANGE);
    own->is_unretired = step->flags & IS_UNRETIRED;
    own->has_fault = false;
    own->signal = NULL;
    own->last_heard = ++watcher->heard;
}

static bool take_event(void *context, const struct event *event, struct error *error)
{
    struct crash_watcher *watcher = context;
    if (watcher->has_breaks && !take_breaks(watcher, event))
        return error_no_memory(error);
    bool is_step = event_instruction_count(event) > 0 && !(event->flags & IS_BESIDE_CORE);
    if (!is_step && event->kind != EVENT_TRAP && !is_located_access(event))
        return true;
    struct hart *hart = hart_table_find(&watcher->stacks->harts, event->hart);
    if (!hart || !hart->node)
        return true;
    struct watched_hart *own = watched(watcher, hart);
    if (!own)
        return error_no_memory(error);
    if (is_step)
        take_step(watcher, hart, event);
    if (is_step || !own->trail.latest)
        return true;
    bool done = event->kind == EVENT_TRAP
                    ? faults_take_trap(watcher, hart, event)
                    : blame_note_access(&watcher->blame, &own->trail.loads, hart, event);
    return done || error_no_memory(error);
}

static struct trail *trail_of(const struct hart *hart)
{
    return &((struct watched_hart *)hart->tag)->trail;
}

static const struct event *follow_steps(void *context, const struct event *event,
                                        const struct event *end)
{
    struct stacks *stacks = ((struct crash_watcher *)context)->stacks;
    for (; event < end && event_instruction_count(event) > 0; event++) {
        if (!stacks_follow_range(stacks, event) && !stacks_follow(stacks, event) &&
            !stacks_follow_transfer(stacks, event)) {
            const struct hart *hart = hart_table_find(&stacks->harts, event->hart);
            if (hart && hart->tag)
                trail_prepare(trail_of(hart), hart);
            break;
        }
        trail_step(trail_of(stacks->hart), stacks->hart, event->kind == EVENT_RANGE);
    }
    return event;
}

static const char *cause_of_end(const struct crash_watcher *watcher, const struct hart *hart)
{
    const struct watched_hart *own = hart->tag;
    const struct trail *trail = &own->trail;
    const struct site *site = trail->latest->site;
    const struct code *code = watcher->stacks->code;
    const struct crash_branch *last =
        &trail->branches[(trail->branch_count - 1) % CRASH_MAX_BRANCHES];
    if (own->signal)
        return own->signal;
    if (own->has_fault)
        return "the fault";
    if (watcher->run->region && region_is_over(watcher->run->region))
        return "the end of the region";
    if (trace_facts(watcher->run->trace)->was_cut)
        return "the trace is cut short";
    if (site->instruction.kind == INSTRUCTION_SYSTEM_CALL)
        return opcode_requests_service(code->isa, site->is_thumb, site_first_word(code, site))
                   ? "a system call, such as exit"
                   : "a breakpoint, such as semihosting's exit";
    if (site->instruction.is_sleep)
        return "asleep, waiting for an interrupt";
    if (trail->branch_count > 0 && last->repeats >= LOOP_REPEATS &&
        hart->instructions - trail->branched_at < LOOP_LENGTH)
        return last->from == last->to ? "an endless loop" : "in a loop";
    return "the trace stops here";
}

static int compare_last_heard(const void *a, const void *b)
{
    const struct watched_hart *first = (*(struct hart *const *)a)->tag;
    const struct watched_hart *second = (*(struct hart *const *)b)->tag;
    return COMPARE(first->last_heard, second->last_heard);
}

// For the harts that ran last, in that order.
static bool add_ends(struct crash_watcher *watcher)
{
    ARRAY(struct hart *) harts = {0};
    bool done = true;
    for (size_t i = 0; done && i < watcher->stacks->harts.count; i++) {
        struct hart *hart = stacks_hart(watcher->stacks, i);
        if (!hart->tag || !trail_of(hart)->latest)
            continue;
        const struct watched_trap *suspect = faults_find_suspect(hart);
        done = array_push(&harts, hart) && (!suspect || crash_add_event(watcher, &suspect->event));
    }
    array_sort(&harts, compare_last_heard);
    for (size_t i = harts.count - MIN(harts.count, watcher->limit); done && i < harts.count; i++) {
        const struct hart *hart = harts.items[i];
        struct crash_event end;
        trail_describe(trail_of(hart), hart, hart->task->frames.count, &end);
        end.kind = CRASH_END;
        crash_add_cause(&end, text_of(cause_of_end(watcher, hart)));
        done = crash_add_event(watcher, &end);
    }
    free(harts.items);
    return done;
}

struct crash_watcher *crashes_start(struct run *run, size_t limit, struct crashes *crashes,
                                    struct stack_view *view, struct error *error)
{
    *crashes = (struct crashes){0};
    if (!run_require(run, CONTENT_INSTRUCTIONS, error))
        return NULL;
    struct crash_watcher *watcher = malloc(sizeof *watcher);
    if (!watcher) {
        (void)error_no_memory(error);
        return NULL;
    }
    *watcher = (struct crash_watcher){run, .crashes = crashes, .limit = limit};
    *view = (struct stack_view){CONTENT_RANGES | CONTENT_MEMORY | CONTENT_TRAPS | CONTENT_OPCODES,
                                watcher, follow_steps, take_event};
    struct stack_listener listener = {watcher, .opened = open_frame, .closed = close_frame};
    if (!(watcher->stacks = run_start_stacks(run, &listener, error))) {
        crashes_stop(watcher);
        return NULL;
    }
    watcher->trap_kinds.code = watcher->blame.code = watcher->stacks->code;
    return watcher;
}

bool crashes_finish(struct crash_watcher *watcher, struct error *error)
{
    if (!add_ends(watcher))
        return error_no_memory(error);
    crash_sort_events(watcher->crashes);
    watcher->crashes->has_tasks = watcher->stacks->counts.switches > 0;
    return true;
}

void crashes_stop(struct crash_watcher *watcher)
{
    if (!watcher)
        return;
    trap_kinds_free(&watcher->trap_kinds);
    blame_free(&watcher->blame);
    arena_free(&watcher->storage);
    free(watcher);
}

bool crashes_find(struct run *run, size_t limit, struct crashes *crashes, struct error *error)
{
    struct stack_view view;
    struct crash_watcher *watcher = crashes_start(run, limit, crashes, &view, error);
    bool done = watcher && run_follow(run, &view, error) && crashes_finish(watcher, error);
    crashes_stop(watcher);
    return done;
}
