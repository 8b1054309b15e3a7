// The hot loop for a trace of ranges. It does what record.c's count_steps and the listeners of
// record_calls.c do, with what the edges remember.
#include "analysis/callstack/edge_walk.h"
#include "analysis/profile/recorder.h"

#include <sys/param.h>

enum {
    EDGES_IN_CACHE = 8192,
    FIRST_STEPS = 4,
    PREFETCHED_STEPS = 32,
};

// What an edge notes: the stretch of its range, and the function whose frame that is for.
enum {
    NOTE_STRETCH,
    NOTE_FUNCTION,
};

// What a call's edge notes of the frame that it opened last. The first three say whether the others
// still hold.
enum {
    NOTE_TASK, // its serial
    NOTE_TRAP_LEVEL,
    NOTE_CALLER,
    NOTE_CALLEE,
    NOTE_PRESENCE,
    NOTE_CALL,
    NOTE_SITE,
    NOTE_TARGET, // after a stub: the index of the function that it led to
};

static struct tally *call_numbered(const struct recorder *recorder, uint32_t number)
{
    return &recorder->profile->data.tables[TABLE_OF_CALLS].items[number - 1];
}

// Each step of a large program misses the cache several times, and each miss waits for the one
// before. Here those of many steps overlap. `event` is not the first of its batch. Unless this is
// inlined early, gcc finds that it has no effect, and drops it.
static inline __attribute__((always_inline)) void prefetch_steps(const struct recorder *recorder,
                                                                 const struct edge_walk *walk,
                                                                 const struct event *event,
                                                                 bool is_detailed)
{
    const struct flow_edge *edges[PREFETCHED_STEPS];
    const struct call_edge *calls[PREFETCHED_STEPS];
    size_t call_count = 0;
    for (size_t i = 0; i < PREFETCHED_STEPS; i++, event++)
        edges[i] = edge_walk_guess(walk, edge_hash(event[-1].pc, event->pc));
    for (size_t i = 0; i < PREFETCHED_STEPS; i++)
        __builtin_prefetch(edges[i]);
    for (size_t i = 0; i < PREFETCHED_STEPS; i++) {
        const struct flow_edge *edge = edges[i] ? edges[i] : walk->latest;
        __builtin_prefetch(edge + (edge->kind == EDGE_CALL || edge->kind == EDGE_STUB));
        __builtin_prefetch(edge->next ? edge->next : edge);
        __builtin_prefetch(&recorder->edge_counts.items[edge->notes[NOTE_STRETCH]]);
        if (is_detailed)
            __builtin_prefetch(recorder->stretches.items[edge->notes[NOTE_STRETCH]]);
        calls[call_count] = (const struct call_edge *)edge;
        call_count += edge->kind == EDGE_CALL;
    }
    const struct task_record *own = walk->task->tag;
    for (size_t i = 0; i < call_count; i++) {
        const uint32_t *notes = calls[i]->notes;
        if (notes[NOTE_TASK] != own->serial)
            continue;
        __builtin_prefetch(&own->presences.items[notes[NOTE_PRESENCE]]);
        __builtin_prefetch(&call_numbered(recorder, notes[NOTE_CALL])->count);
    }
}

static uint32_t innermost_function(const struct task_record *task)
{
    return task->frames.items[task->frames.count - 1].function;
}

static __attribute__((noinline)) bool note_stretch(struct recorder *recorder,
                                                   const struct task *task, struct flow_edge *edge)
{
    const struct stretch *stretch =
        stretch_of_range(recorder, task_top(task)->function, edge->range);
    edge->notes[NOTE_STRETCH] = stretch ? stretch->number : 0;
    edge->notes[NOTE_FUNCTION] = stretch ? innermost_function(task->tag) : 0;
    return stretch != NULL;
}

static __attribute__((noinline)) bool open_and_note(struct recorder *recorder, struct task *task,
                                                    struct stack_frame *frame, uint32_t *notes)
{
    if (!record_opened(recorder, task, frame))
        return false;
    if (frame[-1].is_hidden)
        return true;
    const struct task_record *own = task->tag;
    const struct frame_record *record = &own->frames.items[own->frames.count - 1];
    struct tallies *calls = &recorder->profile->data.tables[TABLE_OF_CALLS];
    uint32_t site = profile_use_site(recorder->profile, frame->call_site);
    struct tally_key key = {{record->function, record[-1].function, site, FRAME_CALL}};
    const struct tally *call = site ? tallies_get(calls, key) : NULL;
    if (!call)
        return false;
    notes[NOTE_TASK] = own->serial;
    notes[NOTE_TRAP_LEVEL] = own->trap_level;
    notes[NOTE_CALLER] = record[-1].function;
    notes[NOTE_CALLEE] = record->function;
    notes[NOTE_PRESENCE] = record->presence;
    notes[NOTE_CALL] = (uint32_t)(call - calls->items) + 1;
    notes[NOTE_SITE] = site;
    return true;
}

static inline __attribute__((always_inline)) bool open_frame(struct recorder *recorder,
                                                             struct task *task,
                                                             struct stack_frame *frame,
                                                             uint32_t *notes, bool has_paths)
{
    struct task_record *own = task->tag;
    if (notes[NOTE_TASK] != own->serial || notes[NOTE_TRAP_LEVEL] != own->trap_level ||
        notes[NOTE_CALLER] != innermost_function(own) || frame[-1].is_hidden ||
        own->frames.count == own->frames.capacity)
        return open_and_note(recorder, task, frame, notes);
    struct frame_record *record = frame_record_push(own, notes[NOTE_CALLEE], notes[NOTE_PRESENCE]);
    record->call = notes[NOTE_CALL];
    record->is_counted = true;
    own->calls++;
    struct path_key key = {notes[NOTE_CALLEE], notes[NOTE_SITE], FRAME_CALL};
    return !has_paths || record_path_called(recorder, frame, key);
}

static inline __attribute__((always_inline)) bool
close_frame(struct recorder *recorder, struct task *task, struct stack_frame *frame)
{
    struct task_record *own = task->tag;
    struct cost cost = cost_less(running_task_spent(task), frame->start);
    if (!own->frames.items[own->frames.count - 1].call || frame->is_guessed)
        return record_closed(recorder, task, frame, FRAME_RETURNED, cost);
    const struct frame_record *record = frame_record_pop(own, &cost);
    frame_record_count(own, record, frame->is_hidden, cost, call_numbered(recorder, record->call));
    return true;
}

static const struct frame_record *innermost_record(const struct task *task)
{
    const struct task_record *own = task->tag;
    return &own->frames.items[own->frames.count - 1];
}

// One edge leaves a stub for all its callers. So these notes go by the number of the stub's call.
static inline __attribute__((always_inline)) bool
pass_stub(struct recorder *recorder, struct edge_walk *walk, const struct call_edge *jump,
          struct stack_frame *frame, bool has_paths)
{
    size_t end = (size_t)innermost_record(walk->task)->call * CALL_EDGE_NOTES;
    while (recorder->notes_after_stubs.count < end) {
        if (!array_push(&recorder->notes_after_stubs, 0))
            return false;
    }
    uint32_t *notes = &recorder->notes_after_stubs.items[end - CALL_EDGE_NOTES];
    if (notes[NOTE_TARGET] != jump->callee->index) {
        notes[NOTE_TARGET] = jump->callee->index;
        notes[NOTE_TASK] = 0;
    }
    if (!close_frame(recorder, walk->task, frame))
        return false;
    edge_walk_hand_over(walk, jump);
    return open_frame(recorder, walk->task, frame, notes, has_paths);
}

// For the last instruction of the latest stretch.
static inline bool count_jump(struct recorder *recorder, struct path_node *node, uint32_t latest)
{
    if (!recorder->detail->counts_jumps)
        return true;
    struct stretch *stretch = recorder->stretches.items[latest];
    stretch->taken++;
    return !recorder->paths || record_path_jump(recorder, node, stretch);
}

static inline bool count_branch(struct recorder *recorder, struct path_node *node, uint32_t latest,
                                bool is_taken)
{
    struct stretch *stretch = recorder->stretches.items[latest];
    stretch->taken += is_taken;
    return !recorder->paths || record_path_branch(recorder, node, stretch, is_taken);
}

// The state of count_edges.
struct counter {
    struct edge_walk walk;
    uint32_t latest;        // the number of the stretch
    uint32_t function;      // of the innermost frame
    struct path_node *node; // likewise
    bool is_detailed;       // a constant, so that the tables alone get a loop of their own
};

enum outcome {
    TAKEN,
    REFUSED,
    OUT_OF_MEMORY,
};

static inline __attribute__((always_inline)) enum outcome
count_transfer(struct recorder *recorder, struct counter *counter, struct flow_edge *edge)
{
    struct edge_walk *walk = &counter->walk;
    struct task *task = walk->task;
    struct call_edge *call = (struct call_edge *)edge;
    const bool is_detailed = counter->is_detailed, has_paths = is_detailed && recorder->paths;
    struct stack_frame *frame;
    bool done;
    if (edge->kind == EDGE_CALL && (frame = edge_walk_call(walk, call))) {
        done = (!is_detailed || count_jump(recorder, counter->node, counter->latest)) &&
               open_frame(recorder, task, frame, call->notes, has_paths);
    } else if (edge->kind == EDGE_RETURN && (frame = edge_walk_return(walk, edge))) {
        done = (!is_detailed || count_jump(recorder, counter->node, counter->latest)) &&
               close_frame(recorder, task, frame);
        edge_walk_close(walk);
    } else if (edge->kind == EDGE_STUB && innermost_record(task)->call &&
               (frame = edge_walk_stub(walk, call))) {
        done = (!is_detailed || count_jump(recorder, counter->node, counter->latest)) &&
               pass_stub(recorder, walk, call, frame, has_paths);
    } else {
        ((struct hart_record *)task->hart->tag)->latest =
            recorder->stretches.items[counter->latest];
        return edge_walk_transfer(walk, edge) ? TAKEN : REFUSED;
    }
    return done ? TAKEN : OUT_OF_MEMORY;
}

// Counts the range that the edge has led to.
static inline __attribute__((always_inline)) bool count_range(struct recorder *recorder,
                                                              struct counter *counter,
                                                              struct flow_edge *edge,
                                                              uint64_t count)
{
    if (__builtin_expect(edge->notes[NOTE_FUNCTION] != counter->function, false) &&
        !note_stretch(recorder, counter->walk.task, edge))
        return false;
    counter->latest = edge->notes[NOTE_STRETCH];
    recorder->edge_counts.items[counter->latest] += count;
    return !counter->is_detailed || !recorder->paths ||
           record_path_step(recorder, counter->node, recorder->stretches.items[counter->latest],
                            (struct cost){count}, false);
}

// Returns the first event that it has not taken, or NULL when memory runs out.
static inline __attribute__((always_inline)) const struct event *
count_edges(struct recorder *recorder, struct counter *counter, const struct event *event,
            const struct event *end)
{
    struct edge_walk *walk = &counter->walk;
    const bool is_detailed = counter->is_detailed;
    for (struct flow_edge *edge; event < end; event++) {
        // A loop of its own gets the registers.
        while ((edge = edge_walk_find(walk, event)) && !edge_is_transfer(edge)) {
            if (is_detailed &&
                !count_branch(recorder, counter->node, counter->latest, edge->kind == EDGE_BRANCH))
                return NULL;
            edge_walk_take(walk, edge, event);
            if (!count_range(recorder, counter, edge, event->count))
                return NULL;
            if (++event == end)
                return event;
        }
        enum outcome outcome = edge ? count_transfer(recorder, counter, edge) : REFUSED;
        if (outcome != TAKEN)
            return outcome == REFUSED ? event : NULL;
        edge_walk_take(walk, edge, event);
        counter->function = innermost_function(walk->task->tag);
        counter->node = task_top(walk->task)->tag;
        if (is_detailed && recorder->paths && recorder->watcher) {
            edge_walk_settle(walk);
            if (!recorder->watcher->stepped(recorder->watcher->context, walk->stacks, event))
                return NULL;
        }
        if (!count_range(recorder, counter, edge, event->count))
            return NULL;
    }
    return event;
}

static inline __attribute__((always_inline)) const struct event *
count_in_parts(struct recorder *recorder, const struct edge_walk *walk, const struct event *event,
               const struct event *end, bool is_detailed)
{
    struct hart_record *record = walk->task->hart->tag;
    struct counter counter = {*walk, record->latest->number, innermost_function(walk->task->tag),
                              task_top(walk->task)->tag, is_detailed};
    bool is_large = walk->stacks->internal->edges.count > EDGES_IN_CACHE;
    // Where much is new, most walks end soon, and what was fetched for them would be fetched again.
    const struct event *stop = is_large ? event + MIN(end - event, FIRST_STEPS) : end;
    while ((event = count_edges(recorder, &counter, event, stop)) == stop && stop < end) {
        stop += MIN(end - stop, PREFETCHED_STEPS);
        if (stop - event == PREFETCHED_STEPS)
            prefetch_steps(recorder, &counter.walk, event, is_detailed);
    }
    if (!event)
        return NULL;
    edge_walk_settle(&counter.walk);
    record->latest = recorder->stretches.items[counter.latest];
    return event;
}

const struct event *record_edges(struct recorder *recorder, const struct edge_walk *walk,
                                 const struct event *event, const struct event *end)
{
    return recorder->paths || recorder->detail->counts_jumps
               ? count_in_parts(recorder, walk, event, end, true)
               : count_in_parts(recorder, walk, event, end, false);
}
