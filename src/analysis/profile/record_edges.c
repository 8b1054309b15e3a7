// The hot loop for a trace of ranges. It does what record.c's count_steps and the listeners of
// record_calls.c do, with what the edges remember.
#include "analysis/callstack/edge_walk.h"
#include "analysis/profile/recorder.h"

enum {
    EDGES_IN_CACHE = 8192,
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
    for (size_t i = 0; i < PREFETCHED_STEPS; i++, event++) {
        const struct flow_edge *edge = edge_walk_guess(walk, edge_hash(event[-1].pc, event->pc));
        edges[i] = edge ? edge : walk->latest;
        __builtin_prefetch(edges[i]);
    }
    for (size_t i = 0; i < PREFETCHED_STEPS; i++) {
        const struct flow_edge *edge = edges[i];
        __builtin_prefetch(edge + (edge->kind == EDGE_CALL));
        __builtin_prefetch(edge->next ? edge->next : edge);
        __builtin_prefetch(&recorder->edge_counts.items[edge->notes[NOTE_STRETCH]]);
        if (is_detailed)
            __builtin_prefetch(recorder->stretches.items[edge->notes[NOTE_STRETCH]]);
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
    __builtin_prefetch(&call_numbered(recorder, notes[NOTE_CALL])->count);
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

// `is_detailed` is a constant, so that the tables alone get a loop of their own.
static inline __attribute__((always_inline)) const struct event *
count_edges(struct recorder *recorder, struct edge_walk walk, const struct event *event,
            const struct event *end, bool is_detailed)
{
    struct task *task = walk.task;
    struct hart_record *record = task->hart->tag;
    const bool has_paths = is_detailed && recorder->paths;
    const struct profile_watcher *watcher = has_paths ? recorder->watcher : NULL;
    uint32_t latest = record->latest->number, function = innermost_function(task->tag);
    struct path_node *node = task_top(task)->tag;
    for (struct flow_edge *edge; event < end && (edge = edge_walk_find(&walk, event)); event++) {
        struct call_edge *call = (struct call_edge *)edge;
        struct stack_frame *frame;
        bool done = true;
        if (!edge_is_transfer(edge)) {
            done = !is_detailed || count_branch(recorder, node, latest, edge->kind == EDGE_BRANCH);
        } else if (edge->kind == EDGE_CALL && (frame = edge_walk_call(&walk, call))) {
            done = (!is_detailed || count_jump(recorder, node, latest)) &&
                   open_frame(recorder, task, frame, call->notes, has_paths);
        } else if (edge->kind == EDGE_RETURN && (frame = edge_walk_return(&walk, edge))) {
            done = (!is_detailed || count_jump(recorder, node, latest)) &&
                   close_frame(recorder, task, frame);
            edge_walk_close(&walk);
        } else {
            record->latest = recorder->stretches.items[latest];
            if (!edge_walk_transfer(&walk, edge))
                break;
        }
        if (!done)
            return NULL;
        edge_walk_take(&walk, edge, event);
        if (edge_is_transfer(edge)) {
            function = innermost_function(task->tag);
            node = task_top(task)->tag;
            if (watcher) {
                edge_walk_settle(&walk);
                if (!watcher->stepped(watcher->context, walk.stacks, event))
                    return NULL;
            }
        }
        if (edge->notes[NOTE_FUNCTION] != function && !note_stretch(recorder, task, edge))
            return NULL;
        latest = edge->notes[NOTE_STRETCH];
        recorder->edge_counts.items[latest] += event->count;
        if (has_paths && !record_path_step(recorder, node, recorder->stretches.items[latest],
                                           (struct cost){event->count}, false))
            return NULL;
        size_t left = (size_t)(end - event) - 1;
        if (walk.edges->count > EDGES_IN_CACHE && left % PREFETCHED_STEPS == 0 && left > 0)
            prefetch_steps(recorder, &walk, event + 1, is_detailed);
    }
    edge_walk_settle(&walk);
    record->latest = recorder->stretches.items[latest];
    return event;
}

const struct event *record_edges(struct recorder *recorder, const struct edge_walk *walk,
                                 const struct event *event, const struct event *end)
{
    return recorder->paths || recorder->detail->counts_jumps
               ? count_edges(recorder, *walk, event, end, true)
               : count_edges(recorder, *walk, event, end, false);
}
