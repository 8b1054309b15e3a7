// Turns events into pairs of instructions, and keeps each hart's clocks and stack pointer.
#include "analysis/callstack/engine.h"

#include "isa/registers.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FEW_GUESSES = 10,
    FRAMES_PER_TOLERABLE_GUESS = 20,
};

unsigned stacks_needs(const struct stacks_options *options)
{
    return CONTENT_OPCODES | CONTENT_TRAPS | CONTENT_STACK_POINTER | CONTENT_CYCLES | CONTENT_TIME |
           (options && options->task_variable ? CONTENT_MEMORY : 0);
}

struct symbol_search {
    const char *name;
    uint64_t address;
    bool found;
};

static bool match_symbol(void *context, const struct symbol *symbol)
{
    struct symbol_search *search = context;
    search->found = strcmp(symbol->name, search->name) == 0;
    search->address = symbol->start;
    return !search->found;
}

static bool add_vector(struct stacks *stacks, const char *name, struct error *error)
{
    struct symbol_search search = {name};
    struct text number = text_of(name);
    search.found = text_take_prefixed_hex(&number, &search.address) && number.length == 0;
    if (!search.found && stacks->code->program)
        program_each_symbol(stacks->code->program, match_symbol, &search);
    if (!search.found)
        return error_set(error, "the trap vector '%s' is neither a function nor an address", name);
    return map_put(&stacks->internal->given_vectors, search.address & stacks->address_mask, true) ||
           error_no_memory(error);
}

struct stacks *stacks_create(struct code *code, const struct stacks_options *options,
                             const struct stack_listener *listener, const struct stack_gate *gate,
                             struct error *error)
{
    struct whole_stacks {
        struct stacks stacks;
        struct stacks_internal internal;
    } *whole = malloc(sizeof *whole);
    if (!whole) {
        error_no_memory(error);
        return NULL;
    }
    whole->internal = (struct stacks_internal){
        .listener = listener ? *listener : (struct stack_listener){0},
        .gate = gate ? *gate : (struct stack_gate){0},
        .no_hart.plain_flags = EVENT_FLAG_NEVER,
        .sp_register = register_stack_pointer(code->isa),
    };
    whole->stacks = (struct stacks){
        .hart = &whole->internal.no_hart,
        .address_mask = instruction_address_mask(code->isa),
        .code = code,
        .options = *options,
        .internal = &whole->internal,
    };
    for (size_t i = 0; i < options->vector_count; i++) {
        if (!add_vector(&whole->stacks, options->vectors[i], error)) {
            stacks_free(&whole->stacks);
            return NULL;
        }
    }
    return &whole->stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    for (size_t i = 0; i < stacks->harts.count; i++) {
        struct hart *hart = stacks_hart(stacks, i);
        for (size_t j = 0; j < hart->parked.count; j++)
            task_free(hart->parked.items[j]);
        task_free(hart->task);
        free(hart->parked.items);
    }
    hart_table_free(&stacks->harts);
    struct stacks_internal *internal = stacks->internal;
    free(internal->nodes_by_site.items);
    map_free(&internal->given_vectors);
    arena_free(&internal->nodes);
    map_free(&internal->cuts);
    free(internal->cut_nodes.items);
    free(stacks->ranges.items);
    map_free(&internal->self_inlining);
    map_free(&internal->call_log.unwound);
    free(internal->inline_frames.items);
    free(stacks);
}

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

static bool select_hart(struct stacks *stacks, uint32_t id)
{
    if (stacks->hart->id == id && stacks->hart->internal)
        return true;
    struct hart *hart = hart_table_find(&stacks->harts, id);
    if (!hart && !(hart = add_hart(stacks, id)))
        return false;
    stacks->hart = hart;
    stacks->is_outside = hart->internal->was_outside;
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

static void charge(struct stacks *stacks, const struct event *event, uint64_t instructions,
                   bool counts)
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
    hart->latest = counts ? cost : (struct cost){0};
    cost_add(&hart->spent, hart->latest);
}

// Where the hart stands after its latest instruction.
static struct suspend_point suspend_point_of(const struct stacks *stacks, const struct hart *hart)
{
    struct suspend_point suspended = {.node = hart->node, .faulted = hart->internal->faulted};
    if (hart->internal->sees_sp_writes)
        suspended.sp = hart->internal->trap_is_due ? hart->internal->trap_sp : hart->sp;
    else if (hart->sp && hart->internal->sp_shown_at == hart->instructions)
        suspended.sp = hart->sp + (uint64_t)hart->node->instruction.stack_change;
    suspended.identity =
        stacks->options.task_variable ? hart->internal->task_variable : suspended.sp;
    return suspended;
}

static void follow_core(struct stacks *stacks, struct flow_node *node)
{
    struct hart *hart = stacks->hart;
    if (!hart->node) {
        hart->internal->first_node = node;
        node->is_vector |= hart->internal->trap_is_due;
        if (hart->task) // a coprocessor was first
            frames_close(stacks, hart->task, 0, FRAME_RETURNED);
        stacks_start_task(stacks, (struct suspend_point){0}, node);
        return;
    }
    struct suspend_point from = suspend_point_of(stacks, hart);
    uint64_t traps = stacks->counts.traps;
    if (hart->internal->trap_is_due)
        trap_enter(stacks, from, node);
    else if (!stacks_transfer(stacks, from, node))
        stacks_discontinuity(stacks, from, node);
    hart->internal->begins_handler = stacks->counts.traps != traps;
}

static void take_instruction(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    struct flow_range *range = event->kind == EVENT_RANGE ? flow_range_of(stacks, event) : NULL;
    struct flow_node *node = range                        ? range->first
                             : event->kind == EVENT_RANGE ? NULL
                                                          : flow_node_executed(stacks, event);
    if (!node) {
        stacks->internal->failed = true;
        return;
    }
    hart->internal->is_rerun = false;
    if (event->flags & IS_BESIDE_CORE) {
        hart->offloaded_site = node->site;
        if (!hart->task)
            stacks_start_task(stacks, (struct suspend_point){0}, node);
        stacks_consult_gate(stacks, true);
        if ((hart->plain_flags ^ event->flags) & IS_OUTSIDE)
            hart->plain_flags = EVENT_FLAG_NEVER;
    } else {
        follow_core(stacks, node);
        stacks_consult_gate(stacks, true);
        hart->node = range ? range->last : node;
        hart->range = range;
        hart->internal->trap_is_due = false;
        hart->internal->faulted = event->flags & IS_UNRETIRED;
        hart->node->has_faulted |= hart->internal->faulted;
        hart->plain_flags = hart->internal->faulted || hart->internal->begins_handler
                                ? EVENT_FLAG_NEVER
                                : event->flags;
    }
    node->has_run = true;
    uint64_t count = range ? range->count : 1;
    hart->instructions += count;
    charge(stacks, event, count - hart->internal->is_rerun, !stacks->is_outside);
}

static void take_trap(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    hart->plain_flags = EVENT_FLAG_NEVER;
    if (hart->internal->trap_is_due)
        return;
    hart->internal->trap_is_due = true;
    hart->internal->trap_is_interrupt = event->flags & IS_INTERRUPT;
    hart->internal->trap_sp = hart->sp;
    hart->internal->faulted |= !hart->internal->trap_is_interrupt && (event->flags & HAS_PC) &&
                               hart->node && hart->node->pc == (event->pc & stacks->address_mask);
    if (hart->internal->faulted)
        hart->node->has_faulted = true;
}

static void take_stack_pointer(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    hart->sp = event->value & stacks->address_mask;
    hart->internal->sp_shown_at = hart->instructions;
    hart->internal->sees_sp_writes |= event->kind == EVENT_REGISTER_WRITE;
    // Values are shown before their instruction, so only now is the interrupted one's effect seen.
    if (hart->internal->begins_handler && !hart->internal->sees_sp_writes &&
        !stacks->options.task_variable && hart->task->internal->traps.count > 0)
        hart->task->internal->traps.items[hart->task->internal->traps.count - 1].identity =
            hart->sp;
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
    charge(stacks, event, 0, !was_outside && !stacks->is_outside);
    if (event->kind == EVENT_ENTRY)
        call_log_entry(stacks, event);
    else
        call_log_exit(stacks, event);
    stacks_consult_gate(stacks, true);
}

static void end_tasks(struct stacks *stacks, struct hart *hart)
{
    stacks->hart = hart;
    stacks->is_outside = hart->internal->was_outside;
    if (hart->task)
        task_end(stacks, hart->task);
    hart->task = NULL;
    for (size_t i = 0; i < hart->parked.count; i++)
        task_end(stacks, hart->parked.items[i]);
    hart->parked.count = 0;
}

// After a gap or a restart nothing is known of the hart, and the time between is nobody's.
static void forget_hart(struct stacks *stacks, struct hart *hart)
{
    end_tasks(stacks, hart);
    hart->plain_flags = EVENT_FLAG_NEVER;
    hart->node = NULL;
    hart->sp = 0;
    *hart->internal = (struct hart_internal){.task_count = hart->internal->task_count,
                                             .was_outside = hart->internal->was_outside};
}

static void take_break(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = hart_table_find(&stacks->harts, event->hart);
    if (event->flags & IS_FOR_ALL_HARTS) {
        for (size_t i = 0; i < stacks->harts.count; i++)
            forget_hart(stacks, stacks_hart(stacks, i));
    } else if (hart) {
        forget_hart(stacks, hart);
    }
}

static bool concerns_stacks(const struct stacks *stacks, const struct event *event)
{
    switch (event->kind) {
    case EVENT_INSTRUCTION:
    case EVENT_RANGE:
    case EVENT_TRAP:
    case EVENT_ENTRY:
    case EVENT_EXIT:
        return true;
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        return event->register_id == stacks->internal->sp_register && (event->flags & HAS_VALUE);
    case EVENT_STORE:
        return stacks->options.task_variable && (event->flags & HAS_VALUE);
    default:
        return false;
    }
}

bool stacks_feed(struct stacks *stacks, const struct event *event)
{
    if (!concerns_stacks(stacks, event)) {
        if (!event_breaks_flow(event))
            return true;
        take_break(stacks, event);
        return !stacks->internal->failed;
    }
    if (stacks->internal->failed || !select_hart(stacks, event->hart))
        return false;
    bool was_outside = stacks->is_outside;
    if (event->kind == EVENT_TRAP) {
        take_trap(stacks, event);
    } else if (event->kind == EVENT_STORE) {
        take_store(stacks, event);
    } else if (event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE) {
        take_stack_pointer(stacks, event);
    } else {
        stacks->hart->internal->was_outside = stacks->is_outside = event->flags & IS_OUTSIDE;
        if (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE)
            take_instruction(stacks, event);
        else
            take_call(stacks, event, was_outside);
    }
    return !stacks->internal->failed;
}

bool stacks_follow_transfer(struct stacks *stacks, const struct event *event)
{
    bool is_one_step = event->kind == EVENT_INSTRUCTION ||
                       (event->kind == EVENT_RANGE && stacks_known_range(stacks, event) &&
                        !stacks_known_range(stacks, event)->first->has_faulted);
    return is_one_step && hart_is_ready_for(stacks->hart, event) && stacks_feed(stacks, event);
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
        if (!event_is_step(event) && event->kind != EVENT_TRAP && !event_breaks_flow(event))
            continue;
        if (event->kind != EVENT_INSTRUCTION || event->hart != hart->id ||
            ((event->flags ^ hart->plain_flags) & ~(uint32_t)IS_OUTSIDE) ||
            !flow_node_follow(&node, event->pc & stacks->address_mask, event->opcode))
            return i;
    }
    return count;
}

bool stacks_fail(const struct stacks *stacks, struct error *error)
{
    if (!stacks->internal->has_too_many_harts)
        return error_no_memory(error);
    return error_set(error, "the trace has more harts or threads than the limit of %d",
                     STACKS_MAX_HARTS);
}

bool stacks_finish(struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->harts.count; i++)
        end_tasks(stacks, stacks_hart(stacks, i));
    return !stacks->internal->failed;
}

void stacks_warn(const struct stacks *stacks, const char *trace_name, const struct warner *warner)
{
    const struct stack_counts *counts = &stacks->counts;
    if (counts->guesses > FEW_GUESSES &&
        counts->guesses > counts->frames / FRAMES_PER_TOLERABLE_GUESS)
        warner_send(warner,
                    "%s: the call stack had to be guessed %" PRIu64 " times in %" PRIu64
                    " calls; unless the program throws that often, the trace may have gaps or be "
                    "of another build",
                    trace_name, counts->guesses, counts->frames);
    if (stacks->internal->call_log.guessed_switches > 0)
        warner_send(warner,
                    "%s: calls return after others have unwound them, so the program seems to have "
                    "coroutines, and %" PRIu64
                    " switches were guessed; 'tracegloss record' logs them",
                    trace_name, stacks->internal->call_log.guessed_switches);
    if (counts->overflows > 0)
        warner_send(warner,
                    "%s: a call stack grew past the limit of %d frames, and was begun anew; "
                    "this may be endless recursion",
                    trace_name, STACKS_MAX_DEPTH);
    if (stacks->options.task_variable && !stacks->internal->has_task_variable)
        warner_send(warner, "%s: the trace shows no value stored to '%s'", trace_name,
                    stacks->options.task_variable);
}
