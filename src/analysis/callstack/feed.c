// Turns events into pairs of steps, and keeps each hart's clocks and stack pointer.
#include "analysis/callstack/ahead.h"

#include <sys/param.h>

static struct hart *add_hart(struct stacks *stacks, uint32_t id)
{
    if (stacks->harts.count == STACKS_MAX_HARTS) {
        stacks->internal->has_too_many_harts = true;
        return NULL;
    }
    struct whole_hart {
        struct hart hart;
        struct hart_internal internal;
    } *whole = hart_table_add(&stacks->harts, id, sizeof *whole);
    if (!whole)
        return NULL;
    whole->hart =
        (struct hart){.id = id, .plain_flags = EVENT_FLAG_NEVER, .internal = &whole->internal};
    return &whole->hart;
}

void stacks_select(struct stacks *stacks, struct hart *hart)
{
    stacks->hart = hart;
    stacks->is_outside = hart->internal->was_outside;
    stacks->code->mappings.hart = hart->id;
}

bool stacks_select_hart(struct stacks *stacks, uint32_t id)
{
    if (stacks->hart->id == id && stacks->hart->internal)
        return true;
    struct hart *hart = hart_table_find(&stacks->harts, id);
    if (!hart && !(hart = add_hart(stacks, id)))
        return false;
    stacks_select(stacks, hart);
    return true;
}

void stacks_consult_gate(struct stacks *stacks, bool is_final)
{
    struct stacks_internal *internal = stacks->internal;
    struct event *step = internal->undecided;
    if (!step || internal->failed)
        return;
    struct task *task = stacks->hart->task;
    struct stack_marks marks = {0};
    if (task) {
        marks.open = task->frames.count > 0 ? task_top(task)->marks : 0;
        marks.ended = task->internal->ended_marks;
        if (task->internal->traps.count == 0 || stacks->options.nests_traps)
            marks.task = task->name;
    }
    bool is_inside = true;
    internal->failed =
        !internal->gate.admits(internal->gate.context, step, marks, is_final, &is_inside);
    stacks->hart->internal->was_outside = stacks->is_outside = !is_inside;
    if (!is_final)
        return;
    step->flags |= is_inside ? 0 : IS_OUTSIDE;
    if (task)
        task->internal->ended_marks = 0;
}

// A clock that goes back has been reset, and `first` is what a first reading costs.
static uint64_t advance(uint64_t *clock, uint64_t now, bool has_begun, uint64_t first)
{
    uint64_t elapsed = has_begun && now >= *clock ? now - *clock : first;
    *clock = now;
    return elapsed;
}

// What the step has taken. It moves the hart's clocks on.
static struct cost cost_of(struct stacks *stacks, const struct event *event, uint64_t instructions)
{
    struct hart *hart = stacks->hart;
    struct cost cost = {instructions};
    if (event->flags & HAS_CYCLE)
        cost.cycles = advance(&hart->cycle, event->cycle, hart->internal->has_begun, 1);
    if (event->flags & HAS_TIME)
        cost.time = advance(&hart->time, event->time, hart->internal->has_begun, 0);
    stacks->clocks |=
        (event->flags & HAS_CYCLE ? CONTENT_CYCLES : 0) | (event->time ? CONTENT_TIME : 0);
    hart->internal->has_begun |= (event->flags & (HAS_CYCLE | HAS_TIME)) != 0;
    return cost;
}

static void charge(struct hart *hart, struct cost cost, bool counts)
{
    hart->latest = counts ? cost : (struct cost){0};
    cost_add(&hart->spent, hart->latest);
}

// A core logs `wfi` when it begins to wait, or when it wakes. So the sleep is in the cost of that
// step or of the next, and is whatever exceeds an ordinary step.
static void take_out_sleep(struct stacks *stacks, struct task *task, const struct site *site,
                           struct cost *cost)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    struct cost asleep = {0, cost->cycles - MIN(cost->cycles, cost->instructions),
                          cost->time - MIN(cost->time, stacks->hart->internal->awake_time)};
    if (!listener->slept || stacks->is_outside || stacks->internal->failed ||
        (!asleep.cycles && !asleep.time))
        return;
    *cost = cost_less(*cost, asleep);
    stacks->internal->failed = !listener->slept(listener->context, task, site, asleep);
}

// Where the hart stands after its latest instruction, and before `to`.
static struct suspend_point suspend_point_of(const struct stacks *stacks,
                                             const struct flow_node *to)
{
    const struct hart *hart = stacks->hart;
    const struct hart_internal *internal = hart->internal;
    struct suspend_point point = {hart->node, hart_sp_after(hart),
                                  .identity = internal->task_variable,
                                  .faulted = internal->faulted};
    if (internal->due_count > 0) {
        point.sp = internal->sees_sp_writes ? internal->trap_sp : point.sp;
        return point;
    }
    const struct event *shown =
        hart_shows_sp_late(hart) ? ahead_register(stacks, to, stacks->sp_register) : NULL;
    if (shown) {
        point.sp = 0;
        *(shown->flags & IS_INEXACT ? &point.near_sp : &point.sp) =
            shown->value & stacks->address_mask;
    }
    return point;
}

static void follow_core(struct stacks *stacks, struct flow_node *node)
{
    struct hart *hart = stacks->hart;
    stacks->calls_are_unknown = !isa_info(stacks->code->isa)->decode;
    if (!hart->node) {
        hart->internal->first_node = node;
        if (hart->internal->due_count > 0)
            flow_note_vector(stacks, node);
        if (hart->task) // a coprocessor was first
            frames_close(stacks, hart->task, 0, FRAME_RETURNED);
        stacks_start_task(stacks, (struct suspend_point){0}, node);
        return;
    }
    struct suspend_point from = suspend_point_of(stacks, node);
    if (stacks->calls_are_unknown) {
        stacks->counts.traps += hart->internal->due_count;
        stacks_transfer(stacks, from, node);
    } else if (hart->internal->due_count > 0) {
        trap_enter(stacks, from, node);
    } else if (!stacks_transfer(stacks, from, node)) {
        stacks_discontinuity(stacks, from, node);
    }
}

static void take_offloaded(struct stacks *stacks, const struct event *event, struct flow_step step)
{
    struct hart *hart = stacks->hart;
    hart->offloaded_site = step.first->site;
    if (!hart->task)
        stacks_start_task(stacks, (struct suspend_point){0}, step.first);
    stacks_consult_gate(stacks, true);
    if ((hart->plain_flags ^ event->flags) & IS_OUTSIDE)
        hart->plain_flags = EVENT_FLAG_NEVER;
    step.first->has_run = true;
    hart->instructions += step.count;
    charge(hart, cost_of(stacks, event, step.count), !stacks->is_outside);
}

static void take_instructions(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    struct hart_internal *internal = hart->internal;
    struct flow_step step;
    if (!flow_step_of(stacks, hart->node, event, &step)) {
        stacks->internal->failed = true;
        return;
    }
    hart->range = step.range;
    if (event->flags & IS_BESIDE_CORE) {
        take_offloaded(stacks, event, step);
        return;
    }
    const struct site *sleep =
        hart->node && hart->node->instruction.is_sleep ? hart->node->site : NULL;
    internal->is_rerun = false;
    follow_core(stacks, step.first);
    stacks_consult_gate(stacks, true);
    if (stacks->internal->failed)
        return;
    if (step.first->instruction.is_sleep) {
        internal->awake_time = sleep ? internal->awake_time : hart->latest.time;
        sleep = step.first->site;
        hart->task->sleeps += !stacks->is_outside;
        stacks->counts.sleeps += !stacks->is_outside;
    } else if (step.first->instruction.sets_task_stack) {
        trap_note_new_stack(stacks, step.first);
    } else if (step.first->is_watched) {
        rtos_note_creation(stacks, step.first);
    }
    step.first->has_run = true;
    hart->node = step.last;
    internal->due_count = 0;
    internal->faulted = event->flags & IS_UNRETIRED;
    step.last->has_faulted |= internal->faulted;
    hart->plain_flags =
        internal->faulted || step.last->instruction.is_sleep ? EVENT_FLAG_NEVER : event->flags;
    hart->instructions += step.count;
    struct cost cost = cost_of(stacks, event, step.count - internal->is_rerun);
    if (sleep)
        take_out_sleep(stacks, hart->task, sleep, &cost);
    charge(hart, cost, !stacks->is_outside);
}

static inline void take_stack_pointer(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    struct hart_internal *internal = hart->internal;
    uint64_t sp = event->value & stacks->address_mask;
    if (hart->task && internal->due_count == 0)
        hart->task->internal->near_sp = sp;
    if (event->kind == EVENT_REGISTER_WRITE) {
        internal->sees_sp_writes = !internal->misses_writes;
    } else {
        internal->shows_sp = true;
        // Where registers are dumped now and then, only some of the changes are seen as writes.
        internal->misses_writes |=
            internal->sees_sp_writes && sp != hart->sp && stacks->options.habits.smallest_dump > 0;
        internal->sees_sp_writes &= !internal->misses_writes;
    }
    if (event->flags & IS_INEXACT)
        return;
    bool is_with_latest = !(event->flags & HAS_PC) ||
                          (hart->node && hart->node->pc == (event->pc & stacks->address_mask));
    hart->sp = sp;
    internal->sp_shown_at = is_with_latest ? hart->instructions : 0;
}

bool stacks_follow_stack_pointer(struct stacks *stacks, const struct event *event)
{
    if ((event->kind != EVENT_REGISTER_VALUE && event->kind != EVENT_REGISTER_WRITE) ||
        event->register_id != stacks->sp_register || !(event->flags & HAS_VALUE) ||
        event->hart != stacks->hart->id || !stacks->hart->internal)
        return false;
    take_stack_pointer(stacks, event);
    return true;
}

static void take_register(struct stacks *stacks, const struct event *event)
{
    struct arguments *arguments = &stacks->hart->internal->arguments;
    const struct isa_info *isa = isa_info(stacks->code->isa);
    uint32_t index = event->register_id - isa->first_argument;
    bool has_value = event->flags & HAS_VALUE;
    if (event->register_id == stacks->sp_register && has_value) {
        take_stack_pointer(stacks, event);
    } else if (event->register_id == stacks->sp_register && event->kind == EVENT_REGISTER_WRITE) {
        stacks->hart->sp = 0; // it has moved, and the trace does not tell where
    } else if (index < MIN(isa->argument_count, MAX_ARGUMENTS)) {
        arguments->values[index] = event->value;
        arguments->known = (uint8_t)((arguments->known & ~(1U << index)) | has_value << index);
    }
}

static void take_store(struct stacks *stacks, const struct event *event)
{
    struct program *program = stacks->code->program;
    if (!stacks->internal->has_task_variable && program) {
        struct variable variable;
        struct error unused;
        stacks->internal->failed |=
            !program_variable_at(program, event->address, &variable, &unused);
        stacks->internal->has_task_variable =
            !stacks->internal->failed && variable.name &&
            strcmp(variable.name, stacks->options.task_variable) == 0;
        stacks->internal->task_variable_address = event->address;
    }
    if (stacks->internal->has_task_variable &&
        event->address == stacks->internal->task_variable_address)
        stacks->hart->internal->task_variable = event->value + 1;
}

static void take_call(struct stacks *stacks, const struct event *event, bool was_outside)
{
    struct hart *hart = stacks->hart;
    if (!hart->task && !task_switch(stacks, NULL))
        return;
    stacks_consult_gate(stacks, false);
    charge(hart, cost_of(stacks, event, 0), !was_outside && !stacks->is_outside);
    if (event->kind == EVENT_ENTRY)
        call_log_entry(stacks, event);
    else
        call_log_exit(stacks, event);
    stacks_consult_gate(stacks, true);
}

// A gap can hide a switch only in a program that has tasks.
static struct task_sequel sequel_of(const struct stacks *stacks, const struct hart *hart,
                                    const struct event *event)
{
    if (event->kind != EVENT_GAP || stacks->counts.switches > 0 ||
        stacks->internal->task_names.creators.count > 0)
        return (struct task_sequel){0};
    return hart->task ? (struct task_sequel){hart->task->name, hart->task->number}
                      : hart->internal->sequel;
}

// After a gap or a restart nothing is known of the hart, and the time between is nobody's.
static void forget_hart(struct stacks *stacks, struct hart *hart, const struct event *event)
{
    struct task_sequel sequel = sequel_of(stacks, hart, event);
    // Handlers alone tell no tasks apart, so there is one for the whole run.
    if (stacks->has_only_handlers && hart->task)
        frames_close(stacks, hart->task, 0, FRAME_UNFINISHED);
    else
        hart_end_tasks(stacks, hart);
    hart->plain_flags = EVENT_FLAG_NEVER;
    hart->node = NULL;
    hart->sp = 0;
    *hart->internal = (struct hart_internal){.task_count = hart->internal->task_count,
                                             .sequel = sequel,
                                             .was_outside = hart->internal->was_outside};
}

static void take_break(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = hart_table_find(&stacks->harts, event->hart);
    stacks->gaps += event->kind == EVENT_GAP && !stacks->is_outside;
    if (event->flags & IS_FOR_ALL_HARTS) {
        for (size_t i = 0; i < stacks->harts.count; i++)
            forget_hart(stacks, stacks_hart(stacks, i), event);
    } else if (hart) {
        forget_hart(stacks, hart, event);
    }
}

static void take_mapping(struct stacks *stacks, const struct event *event)
{
    uint64_t version = stacks->code->mappings.version;
    stacks->internal->failed |= !code_take_mapping(stacks->code, event);
    if (stacks->code->mappings.version != version)
        flow_forget(stacks);
}

static void take_step(struct stacks *stacks, const struct event *event)
{
    bool was_outside = stacks->is_outside;
    stacks->hart->internal->was_outside = stacks->is_outside = event->flags & IS_OUTSIDE;
    if (event->kind == EVENT_ENTRY || event->kind == EVENT_EXIT)
        take_call(stacks, event, was_outside);
    else
        take_instructions(stacks, event);
}

bool stacks_feed(struct stacks *stacks, const struct event *event)
{
    if (stacks->internal->failed)
        return false;
    if (event_is_step(event) || event->kind == EVENT_RANGE) {
        if (!stacks_select_hart(stacks, event->hart))
            return false;
        take_step(stacks, event);
    } else if (event->kind == EVENT_MAPPING) {
        take_mapping(stacks, event);
    } else if (event_breaks_flow(event)) {
        take_break(stacks, event);
    } else if (stacks_ignore(stacks, event) || event->kind == EVENT_SAMPLE) {
        return true;
    } else if (!stacks_select_hart(stacks, event->hart)) {
        return false;
    } else if (event->kind == EVENT_TRAP) {
        trap_announce(stacks, event);
    } else if (event->kind == EVENT_STORE && (event->flags & HAS_VALUE)) {
        take_store(stacks, event);
    } else if (event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE) {
        take_register(stacks, event);
    } else if (event->kind == EVENT_CONTEXT_SAVE || event->kind == EVENT_CONTEXT_RESTORE) {
        stacks_note_context(stacks, event->address, event->kind == EVENT_CONTEXT_RESTORE);
    }
    return !stacks->internal->failed;
}

bool stacks_feed_through_gate(struct stacks *stacks, struct event *step)
{
    stacks->internal->undecided = step;
    bool done = stacks_feed(stacks, step);
    stacks->internal->undecided = NULL;
    return done;
}

size_t stacks_count_plain(const struct stacks *stacks, const struct event *events, size_t count)
{
    const struct hart *hart = stacks->hart;
    struct flow_node *node = hart->node;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];
        if (!event_is_step(event) && event->kind != EVENT_RANGE) {
            if (event->kind == EVENT_TRAP || event->kind == EVENT_MAPPING ||
                event_breaks_flow(event))
                return i;
            continue;
        }
        if (event->hart != hart->id || ((event->flags ^ hart->plain_flags) & ~(uint32_t)IS_OUTSIDE))
            return i;
        const struct flow_range *range =
            event->kind == EVENT_RANGE ? stacks_known_range(stacks, event) : NULL;
        if (range && (range->first == node->straight || range->first == node->branch))
            node = range->last;
        else if (event->kind != EVENT_INSTRUCTION ||
                 !flow_node_follow(&node, event->pc & stacks->address_mask, event->opcode))
            return i;
    }
    return count;
}
