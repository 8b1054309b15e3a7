// Listens to the stack engine, and times each frame.
#include "analysis/times/timer.h"

#include <stdlib.h>
#include <sys/param.h>

// What an instruction means for the times, beyond its cost.
struct site_role {
    enum {
        ROLE_UNSEEN,
        ROLE_NONE,
        ROLE_SOME
    } state : 8;
    bool is_idle;
    bool returns_from_trap;
    struct mask_effect effect;
};

static struct timed *timed_function(struct timer *timer, const struct function *function)
{
    while (timer->by_function.count <= function->index) {
        if (!array_push(&timer->by_function, NULL))
            return NULL;
    }
    return timer->by_function.items[function->index] =
               timed_create(timer, (struct timed){TIMED_FUNCTION, function->name, function});
}

static struct timed *timed_handler(struct timer *timer, const struct function *function,
                                   const struct trap_kind *kind)
{
    uint64_t number = map_get(&timer->kind_numbers, (uintptr_t)kind);
    if (!number &&
        !map_put(&timer->kind_numbers, (uintptr_t)kind, number = timer->kind_numbers.count + 1))
        return NULL;
    uint64_t key = number << 32 | function->index;
    struct timed *timed = map_get_pointer(&timer->handlers, key);
    if (timed)
        return timed;
    struct timed row = {TIMED_HANDLER, function->name, function, kind->name};
    if (!(timed = timed_create(timer, row)) || !map_put_pointer(&timer->handlers, key, timed))
        return NULL;
    const struct code *code = timer->stacks->code;
    timed->starts_masked = handler_starts_masked(
        code->isa, !code->program || program_is_thumb(code->program, function->start));
    return timed;
}

static bool open_handler(struct timer *timer, struct timed_task *record,
                         const struct stack_frame *frame, struct timed_frame *own)
{
    const struct timed_hart *hart = record->task->hart->tag;
    const struct trap_kind *kind = trap_kind_of(&timer->trap_kinds, frame, hart->follows_fault);
    if (!kind || !(own->timed = timed_handler(timer, frame->function, kind)))
        return false;
    task_runs_stop(timer, record, kind->class == TRAP_SYSTEM_CALL || kind->class == TRAP_SWITCH);
    return masking_enter_handler(timer, record, own->timed, kind->class);
}

static bool open_frame(void *context, struct task *task, struct stack_frame *frame)
{
    struct timer *timer = context;
    struct timed_task *record = task->tag;
    const struct hart *hart = task->hart;
    if (!array_reserve(&record->frames, 1))
        return false;
    struct timed_frame *own = &record->frames.items[record->frames.count++];
    own->instruction = timer->counts_instructions ? hart->instructions + 1 : 0;
    own->hart = hart;
    own->has_idled = false;
    own->is_partial = timer->stacks->is_outside || frame->began_unseen;
    if (timer->options.is_elapsed) {
        own->clocks = hart_clocks(hart);
        own->is_partial |= timer->counts_instructions && !hart->node; // no clock was read yet
    }
    if (frame->kind == FRAME_TRAP)
        return open_handler(timer, record, frame, own);
    uint32_t index = frame->function->index;
    own->timed = index < timer->by_function.count ? timer->by_function.items[index] : NULL;
    return own->timed || (own->timed = timed_function(timer, frame->function));
}

static void add_idle(struct timed_frame *frame, struct cost cost)
{
    if (!frame->has_idled)
        frame->idle = (struct cost){0};
    frame->has_idled = true;
    cost_add(&frame->idle, cost);
}

static bool time_frame(struct timer *timer, const struct task *task,
                       const struct stack_frame *frame, const struct timed_frame *own,
                       enum frame_end end, struct cost cost)
{
    if (own->is_partial || frame->is_hidden)
        return true;
    if (timer->options.is_elapsed &&
        (own->hart != task->hart || !clocks_between(own->clocks, hart_clocks(task->hart), &cost)))
        return true;
    if (own->has_idled)
        cost = cost_less(cost, own->idle);
    if (end == FRAME_UNFINISHED) {
        timed_add_unfinished(own->timed, cost);
        return true;
    }
    own->timed->guessed += frame->is_guessed;
    return timed_add(timer, own->timed, cost,
                     &(struct timed_start){own->instruction, own->hart->id});
}

static bool close_frame(void *context, struct task *task, struct stack_frame *frame,
                        enum frame_end end, struct cost cost)
{
    struct timer *timer = context;
    struct timed_task *record = task->tag;
    struct timed_frame *own = &record->frames.items[--record->frames.count];
    if (!time_frame(timer, task, frame, own, end, cost))
        return false;
    bool is_trap = frame->kind == FRAME_TRAP;
    if ((own->has_idled || own->is_partial) && record->frames.count > 0) {
        own[-1].is_partial |= own->is_partial && !is_trap;
        bool is_in_caller =
            !is_trap || (timer->stacks->options.nests_traps && !timer->options.is_elapsed);
        if (own->has_idled && is_in_caller)
            add_idle(own - 1, own->idle);
    }
    if (end == FRAME_UNFINISHED && task == task->hart->task) {
        masking_end(timer, task->hart);
        record->masks = (struct masks){0};
    }
    if (!is_trap)
        return true;
    task_runs_hand_over(task);
    if (end != FRAME_UNFINISHED)
        return masking_leave_handler(timer, record);
    record->interrupted_masks.count--;
    return true;
}

static bool switch_tasks(void *context, struct task *task, struct task *parked)
{
    struct timer *timer = context;
    struct hart *hart = task->hart;
    if (!hart->tag && !(hart->tag = arena_allocate(&timer->storage, sizeof(struct timed_hart))))
        return false;
    if (!task->tag) {
        if (!array_reserve(&timer->tasks, 1) || !(task->tag = calloc(1, sizeof(struct timed_task))))
            return false;
        timer->tasks.items[timer->tasks.count++] = task->tag;
        ((struct timed_task *)task->tag)->task = task;
    }
    task_runs_hand_over(task);
    if (parked) {
        task_runs_stop(timer, parked->tag, true);
        if (!task_runs_leave(timer, parked->tag))
            return false;
    }
    return masking_switch(timer, task->tag, parked);
}

static void free_task(struct timed_task *record)
{
    free(record->frames.items);
    free(record->interrupted_masks.items);
    free(record);
}

static bool end_task(void *context, struct task *task)
{
    struct timer *timer = context;
    bool done = task_runs_end(timer, task->tag);
    size_t index = timer->tasks.count - 1;
    while (timer->tasks.items[index] != task->tag)
        index--;
    timer->tasks.items[index] = timer->tasks.items[--timer->tasks.count];
    free_task(task->tag);
    task->tag = NULL;
    return done;
}

static bool is_in_idle_loop(const struct timer *timer, const struct site *site)
{
    return site->pc >= timer->idle_loop.start && site->pc < timer->idle_loop.end;
}

static bool note_sleep(void *context, struct task *task, const struct site *site, struct cost cost)
{
    const struct timer *timer = context;
    struct timed_task *record = task->tag;
    cost_add(&((struct timed_hart *)task->hart->tag)->slept, cost);
    for (size_t i = record->frames.count;
         timer->options.is_elapsed && is_in_idle_loop(timer, site) && i-- > 0;) {
        if (task->frames.items[i].function == site->function) {
            add_idle(&record->frames.items[i], cost);
            break;
        }
    }
    return true;
}

static struct text code_before(const struct code *code, const struct site *site)
{
    uint64_t start = site->function->start;
    if (!code->program || start == 0 || start > site->pc)
        return text_of("");
    size_t size = MIN(site->pc - start, MASK_LOOK_BACK);
    struct text bytes = program_bytes(code->program, site->pc - size);
    return (struct text){bytes.start, bytes.length >= size ? size : 0};
}

static const struct site_role *role_of(struct timer *timer, const struct site *site)
{
    while (timer->roles.count <= site->index) {
        if (!array_push(&timer->roles, (struct site_role){0}))
            return NULL;
    }
    struct site_role *role = &timer->roles.items[site->index];
    if (role->state != ROLE_UNSEEN)
        return role;
    const struct code *code = timer->stacks->code;
    role->effect = mask_effect_of(code->isa, site->is_thumb, site_first_word(code, site),
                                  code_before(code, site));
    role->is_idle = is_in_idle_loop(timer, site);
    role->returns_from_trap = site->instruction.kind == INSTRUCTION_TRAP_RETURN;
    bool has_role =
        role->effect.change || role->effect.saves || role->is_idle || role->returns_from_trap;
    role->state = has_role ? ROLE_SOME : ROLE_NONE;
    return role;
}

// Looks at the instructions of the latest step. `has_roles` says whether any of them mattered.
static bool take_sites(struct timer *timer, const struct site *const *sites, size_t count,
                       bool *has_roles)
{
    const struct hart *hart = timer->stacks->hart;
    struct timed_task *record = hart->task->tag;
    *has_roles = false;
    for (size_t i = 0; i < count; i++) {
        const struct site_role *role = role_of(timer, sites[i]);
        if (!role)
            return false;
        if (role->state == ROLE_NONE)
            continue;
        *has_roles = true;
        struct mask_effect effect = role->effect;
        timer->has_seen_masks |= role->returns_from_trap;
        if (role->returns_from_trap && record->interrupted_masks.count == 0)
            effect.change = MASK_ON; // as when a kernel starts its first task
        if (role->is_idle)
            masking_drop(hart);
        if (!masking_apply(timer, record, effect, count - 1 - i))
            return false;
        if (!role->is_idle)
            continue;
        struct cost cost = i + 1 == count ? hart->latest : (struct cost){0};
        cost.instructions = hart->latest.instructions > 0;
        add_idle(&record->frames.items[record->frames.count - 1], cost);
        if (record->is_stopped && !task_runs_leave(timer, record))
            return false;
    }
    return true;
}

// A range whose instructions have no role is tagged with the timer.
static inline bool take_step(struct timer *timer, const struct hart *hart, bool is_range)
{
    bool has_roles;
    if (!is_range) {
        uint32_t index = hart->node->site->index;
        return (index < timer->roles.count && timer->roles.items[index].state == ROLE_NONE) ||
               take_sites(timer, &hart->node->site, 1, &has_roles);
    }
    struct flow_range *range = hart->range;
    if (range->tag)
        return true;
    bool done = take_sites(timer, range->sites, range->count, &has_roles);
    range->tag = has_roles ? NULL : timer;
    return done;
}

static const struct event *follow_steps(void *context, const struct event *event,
                                        const struct event *end)
{
    struct timer *timer = context;
    struct stacks *stacks = timer->stacks;
    const struct hart *hart = stacks->hart;
    for (; event < end && event->kind == EVENT_RANGE; event++) {
        if (!stacks_follow_range(stacks, event) && !stacks_follow_transfer(stacks, event))
            return event;
        if (!take_step(timer, hart, true))
            return NULL;
    }
    for (; event < end && event->kind == EVENT_INSTRUCTION; event++) {
        if (!stacks_follow(stacks, event) && !stacks_follow_transfer(stacks, event))
            return event;
        if (!take_step(timer, hart, false))
            return NULL;
    }
    return event;
}

static bool take_event(void *context, const struct event *event, struct error *error)
{
    struct timer *timer = context;
    const struct hart *hart = timer->stacks->hart;
    if ((!event_is_step(event) && event->kind != EVENT_RANGE) || (event->flags & IS_BESIDE_CORE) ||
        !hart->task)
        return true;
    struct timed_task *record = hart->task->tag;
    struct timed_hart *own = hart->tag;
    own->follows_fault = event->flags & IS_UNRETIRED;
    if (timer->stacks->is_outside && record->frames.count > 0)
        record->frames.items[record->frames.count - 1].is_partial = true;
    if (record->interrupted_masks.count == 0 && !task_runs_step(timer, record))
        return error_no_memory(error);
    return event_instruction_count(event) == 0 ||
           take_step(timer, hart, event->kind == EVENT_RANGE) || error_no_memory(error);
}

// ThreadX on Cortex-M waits for work inside its PendSV handler, from this label to the next.
static bool find_idle_loop(void *context, const struct symbol *symbol)
{
    struct code_extent *loop = context;
    if (loop->start && symbol->start > loop->start)
        loop->end = symbol->start;
    else if (strcmp(symbol->name, "__tx_ts_wait") == 0)
        loop->start = symbol->start;
    return !loop->end;
}

bool timer_start(struct timer *timer, struct run *run, struct stack_view *view, struct error *error)
{
    struct stack_listener listener = {timer,
                                      .opened = open_frame,
                                      .closed = close_frame,
                                      .task_ended = end_task,
                                      .switched = switch_tasks,
                                      .slept = note_sleep};
    *view = (struct stack_view){CONTENT_RANGES, timer, follow_steps, take_event};
    if (!(timer->stacks = run_start_stacks(run, &listener, error)))
        return false;
    timer->trap_kinds.code = timer->stacks->code;
    if (run->program && isa_info(timer->stacks->code->isa)->handlers_return_normally)
        program_each_symbol(run->program, find_idle_loop, &timer->idle_loop);
    struct timed masked = {TIMED_MASKED, TIMES_MASKED_NAME};
    return ((timer->masked = timed_create(timer, masked)) &&
            (timer->masked_later = timed_create(timer, masked))) ||
           error_no_memory(error);
}

void timer_free(struct timer *timer)
{
    for (size_t i = 0; i < timer->all.count; i++)
        timed_clear(timer->all.items[i]);
    for (size_t i = 0; i < timer->tasks.count; i++)
        free_task(timer->tasks.items[i]);
    free(timer->all.items);
    free(timer->tasks.items);
    free(timer->by_function.items);
    free(timer->roles.items);
    map_free(&timer->handlers);
    map_free(&timer->kind_numbers);
    trap_kinds_free(&timer->trap_kinds);
    arena_free(&timer->storage);
}
