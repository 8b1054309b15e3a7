// Counts calls and totals without paths. Each task, and each trap unless those nest, knows how many
// frames of a function are open. When the outermost closes, its cost is the function's total.
#include "analysis/profile/recorder.h"

#include <stdlib.h>

void task_record_free(struct task_record *task)
{
    free(task->frames.items);
    free(task->presences.items);
    map_free(&task->presence_numbers);
    tallies_free(&task->chain_frames);
    root_records_free(task->roots);
    map_free(&task->own_roots);
    free(task);
}

static struct task_record *record_of(struct recorder *recorder, struct task *task)
{
    if (task->tag)
        return task->tag;
    struct task_record *record = calloc(1, sizeof *record);
    if (!record || !array_push(&recorder->tasks, record)) {
        free(record);
        return NULL;
    }
    record->task = task;
    record->serial = ++recorder->task_serial;
    record->position = recorder->tasks.count - 1;
    return task->tag = record;
}

static struct tallies *table_of(const struct recorder *recorder, enum profile_table table)
{
    return &recorder->profile->data.tables[table];
}

// `caller` is 0, or the function that turns out to have called the chain's frames.
static bool flush_chain(struct recorder *recorder, struct task_record *task, uint32_t caller,
                        uint32_t call_site)
{
    for (size_t i = 0; i < task->chain_frames.count; i++) {
        struct tally call = task->chain_frames.items[i];
        call.key.parts[CALL_CALLER] = caller;
        if (caller && call.key.parts[CALL_KIND] == FRAME_ROOT) {
            call.key.parts[CALL_KIND] = FRAME_CALL;
            call.key.parts[CALL_SITE] = call_site;
        }
        if (!tallies_add(table_of(recorder, TABLE_OF_CALLS), &call))
            return false;
    }
    tallies_free(&task->chain_frames);
    return true;
}

static bool end_chain(struct recorder *recorder, struct task_record *task)
{
    cost_add(&task->other_cost, task->chain_cost);
    task->chain++;
    task->chain_cost = (struct cost){0};
    task->chain_calls = 0;
    return record_path_end_chain(recorder, task) && flush_chain(recorder, task, 0, 0);
}

static __attribute__((noinline)) const struct recent_presence *
find_presence(struct recorder *recorder, struct task_record *task, const struct function *function)
{
    uint32_t own = profile_use_function(recorder->profile, function);
    uint64_t key = (uint64_t)task->trap_level << 32 | own;
    uint64_t number = map_get(&task->presence_numbers, key);
    if (!own ||
        (!number && !(array_push(&task->presences, (struct presence){0}) &&
                      map_put(&task->presence_numbers, key, number = task->presences.count))))
        return NULL;
    while (recorder->recent_presences.count <= function->index) {
        if (!array_push(&recorder->recent_presences, (struct recent_presence){0}))
            return NULL;
    }
    struct recent_presence *recent = &recorder->recent_presences.items[function->index];
    *recent = (struct recent_presence){task->serial, task->trap_level, own, (uint32_t)number - 1};
    return recent;
}

// The record of the task's innermost frame.
static inline struct frame_record *push_frame(struct recorder *recorder, struct task_record *task,
                                              const struct stack_frame *frame)
{
    task->trap_level += frame_is_own_root(recorder, frame);
    uint32_t index = frame->function->index;
    const struct recent_presence *recent =
        index < recorder->recent_presences.count ? &recorder->recent_presences.items[index] : NULL;
    if (!recent || recent->task != task->serial || recent->trap_level != task->trap_level)
        recent = find_presence(recorder, task, frame->function);
    return recent && array_reserve(&task->frames, 1)
               ? frame_record_push(task, recent->function, recent->presence)
               : NULL;
}

// A call that stays outside the images is no call.
static bool is_part_of_caller(const struct stack_frame *frame)
{
    return frame->is_hidden && !frame->function->is_stub;
}

bool record_opened(void *context, struct task *task, struct stack_frame *frame)
{
    struct recorder *recorder = context;
    struct task_record *own = record_of(recorder, task);
    if (!own || (own->frames.count == 0 && frame->kind == FRAME_ROOT && !end_chain(recorder, own)))
        return false;
    struct frame_record *record = push_frame(recorder, own, frame);
    if (!record)
        return false;
    record->is_counted =
        !recorder->stacks->is_outside && !frame->began_unseen && !is_part_of_caller(frame);
    own->calls += record->is_counted;
    return !recorder->paths || record_path_opened(recorder, own, frame, record->is_counted);
}

bool record_found_root(void *context, struct task *task, struct stack_frame *frame,
                       const struct site *call_site)
{
    struct recorder *recorder = context;
    struct task_record *own = record_of(recorder, task);
    struct frame_record *record = own ? push_frame(recorder, own, frame) : NULL;
    uint32_t site = call_site ? profile_use_site(recorder->profile, call_site) : 0;
    if (!record || (call_site && !site))
        return false;
    // The engine charges this frame with the task's whole past, but only the chain is its own.
    struct cost past = cost_less(task_spent(task), frame->start);
    record->excluded = cost_less(record->excluded, cost_less(past, own->chain_cost));
    record->calls -= own->chain_calls;
    record->was_found = true;
    own->chain_cost = (struct cost){0};
    own->chain_calls = 0;
    return flush_chain(recorder, own, record->function, site) &&
           (!recorder->paths || record_path_found_root(recorder, own, frame, site));
}

static bool count_one(struct recorder *recorder, enum profile_table table, uint32_t first,
                      uint32_t second)
{
    return tallies_add(table_of(recorder, table), &(struct tally){{{first, second}}, .count = 1});
}

static bool close_handler(struct recorder *recorder, struct task_record *task,
                          const struct frame_record *record, struct tally *call)
{
    task->trap_level--;
    task->excluded = record->excluded;
    task->calls = record->calls;
    uint32_t interrupted = call->key.parts[CALL_CALLER];
    call->key.parts[CALL_CALLER] = 0;
    struct tally apart = {{{[TASK_FUNCTION] = record->function}}, call->cost};
    return tallies_add(table_of(recorder, TABLE_OF_CALLS), call) &&
           tallies_add(table_of(recorder, TABLE_OF_TASKS), &apart) &&
           (!interrupted || !record->is_counted ||
            count_one(recorder, TABLE_OF_INTERRUPTIONS, interrupted, record->function));
}

// A site has one for the function that it calls, and one for the stub on the way.
static inline size_t recent_call_slot(const struct stack_frame *frame)
{
    return 2 * (size_t)frame->call_site->index + frame->is_hidden;
}

static inline bool is_same_call(const struct tally *call, uint32_t callee, uint32_t caller,
                                uint32_t kind)
{
    return call->key.parts[CALL_CALLEE] == callee && call->key.parts[CALL_CALLER] == caller &&
           call->key.parts[CALL_KIND] == kind;
}

static inline bool add_call(struct recorder *recorder, const struct stack_frame *frame,
                            const struct tally *call)
{
    struct tallies *calls = table_of(recorder, TABLE_OF_CALLS);
    if (!frame->call_site)
        return tallies_add(calls, call);
    while (recorder->recent_calls.count <= recent_call_slot(frame)) {
        if (!array_push(&recorder->recent_calls, 0))
            return false;
    }
    uint32_t *number = &recorder->recent_calls.items[recent_call_slot(frame)];
    struct tally *tally = *number ? &calls->items[*number - 1] : NULL;
    const uint32_t *key = call->key.parts;
    if (!(tally && is_same_call(tally, key[CALL_CALLEE], key[CALL_CALLER], key[CALL_KIND])) &&
        !(tally = tallies_get(calls, call->key)))
        return false;
    *number = (uint32_t)(tally - calls->items) + 1;
    tally_add(tally, call);
    return true;
}

// The tally of a plain call, if it is known or its site has last made the same one. Else NULL.
static inline struct tally *recent_call(const struct recorder *recorder,
                                        const struct task_record *task,
                                        const struct stack_frame *frame,
                                        const struct frame_record *record)
{
    if (record->call)
        return &table_of(recorder, TABLE_OF_CALLS)->items[record->call - 1];
    if (!frame->call_site || recent_call_slot(frame) >= recorder->recent_calls.count ||
        task->frames.count == 0 || frame[-1].is_hidden)
        return NULL;
    uint32_t number = recorder->recent_calls.items[recent_call_slot(frame)];
    struct tally *call = number ? &table_of(recorder, TABLE_OF_CALLS)->items[number - 1] : NULL;
    return call && is_same_call(call, record->function, record[-1].function, frame->kind) ? call
                                                                                          : NULL;
}

static __attribute__((noinline)) bool count_call(struct recorder *recorder,
                                                 struct task_record *task,
                                                 const struct stack_frame *frame,
                                                 struct frame_record *record, struct cost cost)
{
    const struct stack_frame *caller = frame_caller(task->task, frame);
    uint64_t nested_calls = task->calls - record->calls;
    struct tally call = {
        {{record->function, caller ? record[caller - frame].function : 0, 0, frame->kind}},
        cost,
        record->is_counted,
        nested_calls};
    if (frame_is_own_root(recorder, frame))
        return close_handler(recorder, task, record, &call);
    if (frame->call_site && frame->kind != FRAME_ROOT &&
        !(call.key.parts[CALL_SITE] = profile_use_site(recorder->profile, frame->call_site)))
        return false;
    if (record->is_outermost || frame->is_hidden) {
        call.cost = frame_record_credit(task, record, cost);
    } else {
        call.cost = (struct cost){0};
        call.nested_calls = 0;
    }
    if (!caller) {
        cost_add(&task->chain_cost, cost);
        task->chain_calls += nested_calls;
        return tallies_add(&task->chain_frames, &call);
    }
    // What a stub leads to was called by the stub's caller, and is no part of the stub's total.
    for (struct frame_record *stub = record - 1; stub > record + (caller - frame); stub--) {
        stub->excluded = cost_less(stub->excluded, cost);
        stub->calls += nested_calls;
    }
    return add_call(recorder, frame, &call);
}

bool record_closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost)
{
    (void)end;
    struct recorder *recorder = context;
    struct task_record *own = task->tag;
    struct frame_record *record = frame_record_pop(own, &cost);
    if (frame->is_guessed && !count_one(recorder, TABLE_OF_GUESSES, record->function, 0))
        return false;
    if (recorder->is_ending && record->is_outermost &&
        !count_one(recorder, TABLE_OF_ENDINGS, record->function, false))
        return false;
    struct tally *call = recent_call(recorder, own, frame, record);
    if (!call)
        return is_part_of_caller(frame) || count_call(recorder, own, frame, record, cost);
    frame_record_count(own, record, frame->is_hidden, cost, call);
    return true;
}

bool record_task_ended(void *context, struct task *task)
{
    struct recorder *recorder = context;
    struct task_record *own = task->tag;
    if (!own)
        return true;
    size_t name = 0;
    bool done = end_chain(recorder, own);
    if (done && (!cost_is_zero(own->other_cost) || task->sleeps))
        done = names_add(&recorder->profile->data.names, text_of(task->name), &name) &&
               tallies_add(table_of(recorder, TABLE_OF_TASKS),
                           &(struct tally){{{(uint32_t)name + 1}}, own->other_cost, task->sleeps});
    struct task_record *last = recorder->tasks.items[--recorder->tasks.count];
    recorder->tasks.items[last->position = own->position] = last;
    task_record_free(own);
    task->tag = NULL;
    return done;
}

bool record_aside(struct recorder *recorder, const struct function *function, struct cost cost)
{
    uint32_t number = profile_use_function(recorder->profile, function);
    struct tally root = {{{number, [CALL_KIND] = FRAME_ROOT}}, cost};
    return number && tallies_add(table_of(recorder, TABLE_OF_CALLS), &root);
}
