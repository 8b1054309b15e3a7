// Makes and ends the engine, and says what it is unsure of.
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
           CONTENT_CONTEXTS | (options && options->task_variable ? CONTENT_MEMORY : 0);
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
    };
    whole->stacks = (struct stacks){
        .hart = &whole->internal.no_hart,
        .address_mask = instruction_address_mask(code->isa),
        .sp_register = register_stack_pointer(code->isa),
        .code = code,
        .options = *options,
        .internal = &whole->internal,
    };
    struct task_names *names = &whole->internal.task_names;
    if (vectors_find(&whole->stacks, error) &&
        (!code->program || rtos_find(names, code->program) || error_no_memory(error))) {
        whole->stacks.takes_arguments = names->creators.count > 0 || names->creations.count > 0;
        return &whole->stacks;
    }
    stacks_free(&whole->stacks);
    return NULL;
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
    flow_edges_free(&internal->edges);
    map_free(&internal->all_cuts);
    free(internal->linked.items);
    map_free(&internal->calls_by_hand);
    names_free(&internal->cause_keys);
    free(internal->causes.items);
    task_names_free(&internal->task_names);
    free(internal->cut_sites.items);
    free(stacks->ranges.items);
    map_free(&internal->inlining);
    map_free(&internal->call_log.unwound);
    free(internal->inline_frames.items);
    free(stacks);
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
        hart_end_tasks(stacks, stacks_hart(stacks, i));
    return !stacks->internal->failed;
}

void stacks_warn(const struct stacks *stacks, const char *trace_name, const struct warner *warner)
{
    const struct stack_counts *counts = &stacks->counts;
    uint64_t task_guesses = stacks->internal->task_guesses, others = counts->guesses - task_guesses;
    if (stacks->calls_are_unknown && stacks->code->program)
        warner_send(warner,
                    "%s: this instruction set is not decoded, so calls and totals are not known",
                    trace_name);
    // After a fork, even the stack pointers are the same.
    if (stacks->internal->has_unmarked_threads)
        warner_send(warner,
                    "%s: threads, or the processes of a fork, take turns without a mark, so which "
                    "of them made a call is inferred; 'tracegloss run' keeps them apart, and so "
                    "does Valgrind with --trace-sched=yes --log-file=NAME.%%p",
                    trace_name);
    else if (task_guesses > 0)
        warner_send(
            warner,
            "%s: %" PRIu64
            " times, several tasks had stopped at the same place, and which of them went on was "
            "guessed; a trace with the stack pointer tells them apart (QEMU: add '-d cpu')",
            trace_name, task_guesses);
    if (others > FEW_GUESSES && others > counts->frames / FRAMES_PER_TOLERABLE_GUESS)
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
        warner_send(
            warner,
            "%s: the trace shows no value stored to '%s', so tasks are told apart without it",
            trace_name, stacks->options.task_variable);
}
