// Turns events into pairs of instructions, and keeps each hart's clocks and stack pointer.
#include "analysis/callstack/engine.h"

#include "isa/registers.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NO_FLAGS_ARE_PLAIN = 1 << 16, // equal to no event's flags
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

static bool mark_vector(struct code *code, const char *name, struct error *error)
{
    struct symbol_search search = {name};
    struct text number = text_of(name);
    search.found = text_take_prefixed_hex(&number, &search.address) && number.length == 0;
    if (!search.found && code->program)
        program_each_symbol(code->program, match_symbol, &search);
    if (!search.found)
        return error_set(error, "the trap vector '%s' is neither a function nor an address", name);
    struct site *site = code_site(code, search.address);
    if (!site)
        return error_no_memory(error);
    site->is_vector = true;
    return true;
}

struct stacks *stacks_create(struct code *code, const struct stacks_options *options,
                             const struct stack_listener *listener, struct error *error)
{
    for (size_t i = 0; options && i < options->vector_count; i++) {
        if (!mark_vector(code, options->vectors[i], error))
            return NULL;
    }
    struct stacks *stacks = malloc(sizeof *stacks);
    if (!stacks) {
        error_no_memory(error);
        return NULL;
    }
    *stacks = (struct stacks){
        .hart = &stacks->no_hart,
        .code = code,
        .options = options ? *options : (struct stacks_options){0},
        .listener = listener ? *listener : (struct stack_listener){0},
        .no_hart.plain_flags = NO_FLAGS_ARE_PLAIN,
        .address_mask = instruction_address_mask(code->isa),
        .sp_register = register_stack_pointer(code->isa),
    };
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    for (size_t i = 0; i < stacks->harts.count; i++) {
        struct hart *hart = stacks->harts.items[i];
        for (size_t j = 0; j < hart->parked.count; j++)
            task_free(hart->parked.items[j]);
        task_free(hart->task);
        free(hart->parked.items);
        free(hart);
    }
    free(stacks->harts.items);
    free(stacks->inline_frames.items);
    map_free(&stacks->harts_by_id);
    map_free(&stacks->self_inlining);
    free(stacks);
}

// Harts mostly appear in the order of their ids. With thousands, the map would miss the cache.
static struct hart *find_hart(const struct stacks *stacks, uint32_t id)
{
    if (id < stacks->harts.count && stacks->harts.items[id]->id == id)
        return stacks->harts.items[id];
    return map_get_pointer(&stacks->harts_by_id, id);
}

static bool select_hart(struct stacks *stacks, uint32_t id)
{
    if (stacks->hart->id == id && stacks->hart != &stacks->no_hart)
        return true;
    struct hart *hart = find_hart(stacks, id);
    if (!hart) {
        stacks->has_too_many_harts = stacks->harts.count == STACKS_MAX_HARTS;
        if (stacks->has_too_many_harts || !array_reserve(&stacks->harts, 1) ||
            !(hart = malloc(sizeof *hart)))
            return false;
        *hart = (struct hart){.id = id, .plain_flags = NO_FLAGS_ARE_PLAIN};
        stacks->harts.items[stacks->harts.count++] = hart;
        if (!map_put_pointer(&stacks->harts_by_id, id, hart))
            return false;
    }
    stacks->hart = hart;
    stacks->is_outside = hart->was_outside;
    return true;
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
        cost.cycles = advance(&hart->cycle, event->cycle, hart->has_begun, 1);
    if (event->flags & HAS_TIME)
        cost.time = advance(&hart->time, event->time, hart->has_begun, 0);
    stacks->clocks |=
        (event->flags & HAS_CYCLE ? CONTENT_CYCLES : 0) | (event->time ? CONTENT_TIME : 0);
    hart->has_begun |= (event->flags & (HAS_CYCLE | HAS_TIME)) != 0;
    hart->latest = counts ? cost : (struct cost){0};
    cost_add(&hart->spent, hart->latest);
}

// Where the hart stands after its latest instruction.
static struct suspend_point suspend_point_of(const struct stacks *stacks, const struct hart *hart)
{
    struct suspend_point suspended = {.site = hart->site, .faulted = hart->faulted};
    if (hart->sees_sp_writes)
        suspended.sp = hart->trap_is_due ? hart->trap_sp : hart->sp;
    else if (hart->sp && hart->sp_shown_at == hart->instructions)
        suspended.sp = hart->sp + (uint64_t)hart->site->instruction.stack_change;
    suspended.identity = stacks->options.task_variable ? hart->task_variable : suspended.sp;
    return suspended;
}

static void follow_core(struct stacks *stacks, struct site *site)
{
    struct hart *hart = stacks->hart;
    if (!hart->site) {
        hart->first_site = site;
        site->is_vector |= hart->trap_is_due;
        if (hart->task) // a coprocessor was first
            frames_close(stacks, hart->task, 0, FRAME_RETURNED);
        stacks_start_task(stacks, (struct suspend_point){0}, site);
        return;
    }
    struct suspend_point from = suspend_point_of(stacks, hart);
    uint64_t traps = stacks->counts.traps;
    if (hart->trap_is_due)
        trap_enter(stacks, from, site);
    else if (!stacks_transfer(stacks, from, site))
        stacks_discontinuity(stacks, from, site);
    hart->begins_handler = stacks->counts.traps != traps;
}

static void take_instruction(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    struct site *site = code_executed(stacks->code, event);
    if (!site) {
        stacks->failed = true;
        return;
    }
    hart->is_rerun = false;
    if (event->flags & IS_BESIDE_CORE) {
        hart->offloaded_site = site;
        if ((hart->plain_flags ^ event->flags) & IS_OUTSIDE)
            hart->plain_flags = NO_FLAGS_ARE_PLAIN;
        if (!hart->task)
            stacks_start_task(stacks, (struct suspend_point){0}, site);
    } else {
        follow_core(stacks, site);
        hart->site = site;
        hart->trap_is_due = false;
        hart->faulted = event->flags & IS_UNRETIRED;
        hart->plain_flags =
            hart->faulted || hart->begins_handler ? NO_FLAGS_ARE_PLAIN : event->flags;
    }
    site->has_run = true;
    hart->instructions++;
    charge(stacks, event, !hart->is_rerun, !stacks->is_outside);
}

static void take_trap(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    hart->plain_flags = NO_FLAGS_ARE_PLAIN;
    if (hart->trap_is_due)
        return;
    hart->trap_is_due = true;
    hart->trap_is_interrupt = event->flags & IS_INTERRUPT;
    hart->trap_sp = hart->sp; // before the hardware pushes anything
    hart->faulted |= !hart->trap_is_interrupt && (event->flags & HAS_PC) && hart->site &&
                     hart->site->pc == (event->pc & stacks->address_mask);
}

static void take_stack_pointer(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    hart->sp = event->value & stacks->address_mask;
    hart->sp_shown_at = hart->instructions;
    hart->sees_sp_writes |= event->kind == EVENT_REGISTER_WRITE;
    // Values are shown before their instruction, so only now is the interrupted one's effect seen.
    if (hart->begins_handler && !hart->sees_sp_writes && !stacks->options.task_variable &&
        hart->task->traps.count > 0)
        hart->task->traps.items[hart->task->traps.count - 1].identity = hart->sp;
}

static void take_store(struct stacks *stacks, const struct event *event)
{
    struct program *program = stacks->code->program;
    if (!stacks->has_task_variable && program) {
        struct variable variable;
        struct error unused;
        stacks->failed |= !program_variable_at(program, event->address, &variable, &unused);
        stacks->has_task_variable = !stacks->failed && variable.name &&
                                    strcmp(variable.name, stacks->options.task_variable) == 0;
        stacks->task_variable_address = event->address;
    }
    // One more than its value, since a task may well be number 0.
    if (stacks->has_task_variable && event->address == stacks->task_variable_address)
        stacks->hart->task_variable = event->value + 1;
}

static void take_call(struct stacks *stacks, const struct event *event, bool was_outside)
{
    struct hart *hart = stacks->hart;
    if (!hart->task && !task_switch(stacks, NULL))
        return;
    charge(stacks, event, 0, !was_outside && !stacks->is_outside);
    if (event->kind == EVENT_ENTRY)
        call_log_entry(stacks, event);
    else
        call_log_exit(stacks, event);
}

static bool concerns_stacks(const struct stacks *stacks, const struct event *event)
{
    switch (event->kind) {
    case EVENT_INSTRUCTION:
    case EVENT_TRAP:
    case EVENT_ENTRY:
    case EVENT_EXIT:
        return true;
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        return event->register_id == stacks->sp_register && (event->flags & HAS_VALUE);
    case EVENT_STORE:
        return stacks->options.task_variable && (event->flags & HAS_VALUE);
    default:
        return false;
    }
}

bool stacks_feed(struct stacks *stacks, const struct event *event)
{
    if (!concerns_stacks(stacks, event))
        return true;
    if (stacks->failed || !select_hart(stacks, event->hart))
        return false;
    bool was_outside = stacks->is_outside;
    if (event->kind == EVENT_TRAP) {
        take_trap(stacks, event);
    } else if (event->kind == EVENT_STORE) {
        take_store(stacks, event);
    } else if (event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE) {
        take_stack_pointer(stacks, event);
    } else {
        stacks->hart->was_outside = stacks->is_outside = event->flags & IS_OUTSIDE;
        if (event->kind == EVENT_INSTRUCTION)
            take_instruction(stacks, event);
        else
            take_call(stacks, event, was_outside);
    }
    return !stacks->failed;
}

bool stacks_fail(const struct stacks *stacks, struct error *error)
{
    if (!stacks->has_too_many_harts)
        return error_no_memory(error);
    return error_set(error, "the trace has more harts or threads than the limit of %d",
                     STACKS_MAX_HARTS);
}

bool stacks_finish(struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->harts.count; i++) {
        struct hart *hart = stacks->hart = stacks->harts.items[i];
        stacks->is_outside = hart->was_outside;
        if (hart->task)
            task_end(stacks, hart->task);
        hart->task = NULL;
        for (size_t j = 0; j < hart->parked.count; j++)
            task_end(stacks, hart->parked.items[j]);
        hart->parked.count = 0;
    }
    return !stacks->failed;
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
    if (counts->overflows > 0)
        warner_send(warner,
                    "%s: a call stack grew past the limit of %d frames, and was begun anew; "
                    "this may be endless recursion",
                    trace_name, STACKS_MAX_DEPTH);
    if (stacks->options.task_variable && !stacks->has_task_variable)
        warner_send(warner, "%s: the trace shows no value stored to '%s'", trace_name,
                    stacks->options.task_variable);
}
