// What the files that record a profile share. Each call that can fail returns false or NULL when
// memory runs out.
//
//   record.c        takes the events, and counts the cost of each address
//   record_edges.c  does so in the hot loop for ranges
//   record_calls.c  counts calls, totals and tasks as frames close, which needs no paths
//   record_paths.c  builds the tree of paths, if one is wanted, and prunes it
//   record_roots.c  keeps the roots of that tree, which may yet get a caller
#pragma once

#include "analysis/profile/prune.h"

// Instructions that run one after the other in frames of one function: a single one, one of the
// engine's ranges, or single ones that record_paths.c has joined. They are counted together, and
// the count is spread over their addresses at the end. Cycles, time and jumps go to the last.
struct stretch {
    const struct site *last;
    const struct function *function;
    struct cost cost;
    uint64_t taken;
    struct stretch *followers[2]; // the single instructions that came next: straight on, or not
    struct stretch *longer;       // this one, and the instruction that came next
    const struct stretch_rows *rows;
    uint32_t number; // from 1
    uint32_t width;
    uint32_t sites[]; // their numbers
};

// One of the rows that a stretch is in.
struct stretch_row {
    uint32_t row;
    uint16_t instructions;
    bool has_last;
};

// The share of a stretch's cost that one of its addresses has.
static inline struct cost stretch_share(const struct stretch *stretch, struct cost cost, size_t at)
{
    uint64_t passes = cost.instructions / stretch->width;
    return at + 1 < stretch->width ? (struct cost){passes}
                                   : (struct cost){passes, cost.cycles, cost.time};
}

// Mirrors a frame of the engine. The frame's own tag is its node, if there are paths.
struct frame_record {
    struct cost excluded; // its task's, when it opened
    uint64_t calls;       // likewise
    uint32_t function;
    uint32_t presence; // index in its task's
    uint32_t call;     // the number of its tally in TABLE_OF_CALLS, if that is known yet; else 0
    bool is_counted;   // as a call
    bool is_outermost; // of its function
    bool was_found;    // see `found_root` in struct stack_listener
};

// One function on one task's stack, or on that of a trap in the task.
struct presence {
    uint32_t open_frames;
    uint32_t chain; // that `total` belongs to
    struct cost total;
};

// A *chain* is the outermost frames of a task since its latest root. When their caller is found,
// they all become its callees.
struct task_record {
    struct task *task;
    size_t position; // in the recorder's list
    uint32_t serial; // from 1
    ARRAY(struct frame_record) frames;
    ARRAY(struct presence) presences;
    struct map presence_numbers; // by trap level and function
    uint32_t trap_level;

    struct cost excluded; // what has passed on the task's clock, but in none of its frames
    uint64_t calls;       // so far, without those in traps

    uint32_t chain;
    struct cost chain_cost, other_cost; // of the frames that have closed
    uint64_t chain_calls;
    struct tallies chain_frames; // as in TABLE_OF_CALLS
    struct root_record *roots;   // of the chain, newest first
    struct map own_roots;        // the nodes among them that are the chain's alone, by their key
};

// Where a function was last called, which saves looking for its presence there again.
struct recent_presence {
    uint32_t task, trap_level; // the task's serial
    uint32_t function, presence;
};

struct hart_record {
    struct stretch *latest; // of the core, if it was counted
    // In a call log, where the time is going.
    const struct function *function;
    struct path_node *node;
    struct cost correction; // what the hart has cost beyond its `spent`, modulo 2^64
};

// The latest step, which is added to its leaf once it is known whether it jumped or goes on.
struct pending_step {
    struct path_node *node; // NULL if there is none
    struct stretch *stretch;
    struct cost cost;
    uint64_t taken;
};

struct recorder {
    struct profile *profile;
    const struct profile_detail *detail;
    const struct profile_watcher *watcher; // or NULL
    struct stacks *stacks;                 // NULL for samples, and once the run has been read
    unsigned clocks;                       // the engine's, at the end
    bool is_ending;                        // the frames that close now are unfinished
    bool lumps_ranges;                     // a range's stretch has only its last site

    ARRAY(struct stretch *) stretches; // by number
    ARRAY(uint64_t) edge_counts;     // likewise: more instructions, which record_edges has counted
    ARRAY(struct stretch *) by_head; // of a call log, by the function's index
    ARRAY(struct stretch *) by_site; // single ones, by the site's index
    struct map singles, ranges;      // by function, and site or range; not the first of either
    ARRAY(struct task_record *) tasks;
    uint32_t task_serial;
    ARRAY(struct recent_presence) recent_presences; // by the function's index
    ARRAY(uint32_t) recent_calls;      // for each site, the numbers of two tallies, or 0
    ARRAY(uint32_t) notes_after_stubs; // see record_edges.c

    struct path_tree *paths; // NULL if none are wanted
    bool has_leaves;         // else each node has one leaf, without an address
    struct pending_step pending;
    uint64_t most_paths, most_leaves; // pruning is due past these
    struct row_index rows;
    struct row_totals lost;
    struct map roots_by_node; // the records of all chains
    size_t ended_chains;      // with roots of their own; those that have been joined count as one
    struct map joined;        // stretches, by a shorter one and a site
    ARRAY(struct stretch_row) scratch;

    struct arena storage;
};

// Its `sites` and `last` are left to be filled in.
struct stretch *stretch_create(struct recorder *recorder, const struct function *function,
                               size_t width);

// The slow half of stretch_of_range.
struct stretch *stretch_find_for_range(struct recorder *recorder, const struct function *function,
                                       struct flow_range *range);

// A range's tag is its first stretch. Only code without symbols can run in the frames of a second
// function.
static inline struct stretch *stretch_of_range(struct recorder *recorder,
                                               const struct function *function,
                                               struct flow_range *range)
{
    struct stretch *first = range->tag;
    return first && first->function == function ? first
                                                : stretch_find_for_range(recorder, function, range);
}

// record_edges.c: takes ranges for as long as there are edges. Returns the first event that it has
// not taken, or NULL when memory runs out.
struct edge_walk;
const struct event *record_edges(struct recorder *recorder, const struct edge_walk *walk,
                                 const struct event *event, const struct event *end);

// The innermost frame below this one that is not a stub, or NULL.
static inline const struct stack_frame *frame_caller(const struct task *task,
                                                     const struct stack_frame *frame)
{
    while (frame > task->frames.items) {
        frame--;
        if (!frame->is_hidden || !frame->function->is_stub)
            return frame;
    }
    return NULL;
}

// A trap's handler is a root, though the engine has it on the stack of the task.
static inline bool frame_is_own_root(const struct recorder *recorder,
                                     const struct stack_frame *frame)
{
    return frame->kind == FRAME_TRAP && !recorder->stacks->options.nests_traps;
}

// record_calls.c. The first four are the engine's listeners, whose context is the recorder.

bool record_opened(void *context, struct task *task, struct stack_frame *frame);
bool record_found_root(void *context, struct task *task, struct stack_frame *frame,
                       const struct site *call_site);
bool record_closed(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost);
bool record_task_ended(void *context, struct task *task);

// The halves of record_opened and record_closed that every call needs, to be inlined.

// `frames` must have room.
static inline struct frame_record *frame_record_push(struct task_record *task, uint32_t function,
                                                     uint32_t presence)
{
    struct frame_record *record = &task->frames.items[task->frames.count++];
    record->excluded = task->excluded;
    record->calls = task->calls;
    record->function = function;
    record->presence = presence;
    record->call = 0;
    record->is_outermost = task->presences.items[presence].open_frames++ == 0;
    record->is_counted = record->was_found = false;
    return record;
}

// Turns the engine's cost of the frame into the profile's.
static inline struct frame_record *frame_record_pop(struct task_record *task, struct cost *cost)
{
    struct frame_record *record = &task->frames.items[--task->frames.count];
    task->presences.items[record->presence].open_frames--;
    *cost = cost_less(*cost, cost_less(task->excluded, record->excluded));
    return record;
}

// Adds to the function's total in this chain. Returns what is new.
static inline struct cost frame_record_credit(struct task_record *task,
                                              const struct frame_record *record, struct cost cost)
{
    struct presence *presence = &task->presences.items[record->presence];
    if (presence->chain != task->chain)
        *presence = (struct presence){presence->open_frames, task->chain};
    if (record->was_found)
        cost = cost_less(cost, presence->total);
    cost_add(&presence->total, cost);
    return cost;
}

// For a frame that has closed, and whose caller is the frame below it.
static inline void frame_record_count(struct task_record *task, const struct frame_record *record,
                                      bool is_hidden, struct cost cost, struct tally *call)
{
    call->count += record->is_counted;
    if (record->is_outermost || is_hidden) {
        cost_add(&call->cost, frame_record_credit(task, record, cost));
        call->nested_calls += task->calls - record->calls;
    }
}

// Gives a function a cost that none of the task's frames is to have.
bool record_aside(struct recorder *recorder, const struct function *function, struct cost cost);

void task_record_free(struct task_record *task);

// record_paths.c

void record_paths_begin(struct recorder *recorder, struct error *error);

// Sets the frame's tag.
bool record_path_opened(struct recorder *recorder, struct task_record *task,
                        struct stack_frame *frame, bool is_counted);

// The same for a counted call whose caller is the frame below it.
bool record_path_called(struct recorder *recorder, struct stack_frame *frame, struct path_key key);

// The root for a cost outside every frame.
struct path_node *record_path_root(struct recorder *recorder, const struct function *function);

// The slow halves of record_path_step.
bool record_path_flush(struct recorder *recorder, struct path_node *next);
struct stretch *record_path_join(struct recorder *recorder, struct stretch *front,
                                 const struct stretch *single);

enum {
    LONGEST_JOINED_STRETCH = 32
};

// Counts a step on its path. Instructions without a clock that run straight on share a leaf, so
// that a new path costs no more than it does in a trace of ranges.
static inline bool record_path_step(struct recorder *recorder, struct path_node *node,
                                    struct stretch *stretch, struct cost cost, bool is_straight)
{
    struct pending_step *pending = &recorder->pending;
    if (pending->node == node && !recorder->has_leaves) {
        cost_add(&pending->cost, cost);
        return true;
    }
    if (is_straight && pending->node == node && !(cost.cycles | cost.time) &&
        !(pending->cost.cycles | pending->cost.time | pending->taken) &&
        pending->cost.instructions == pending->stretch->width &&
        pending->stretch->width < LONGEST_JOINED_STRETCH) {
        struct stretch *longer = pending->stretch->longer;
        if ((!longer || longer->last != stretch->last) &&
            !(longer = record_path_join(recorder, pending->stretch, stretch)))
            return false;
        pending->stretch = longer;
        pending->cost.instructions++;
        return true;
    }
    if (!record_path_flush(recorder, node))
        return false;
    *pending = (struct pending_step){node, stretch, cost};
    return true;
}

// The single instruction `stretch` has jumped.
bool record_path_jump(struct recorder *recorder, struct path_node *node, struct stretch *stretch);

// Adds the jump that has led away from the latest stretch to its leaf.
static inline bool record_path_branch(struct recorder *recorder, struct path_node *node,
                                      struct stretch *latest, bool branched)
{
    struct pending_step *pending = &recorder->pending;
    if (pending->node != node || pending->stretch->last != latest->last)
        return !branched || record_path_jump(recorder, node, latest);
    pending->taken += branched;
    return true;
}

// Prunes a last time, and turns the leaves from stretches into sites.
bool record_paths_finish(struct recorder *recorder);

void record_paths_free(struct recorder *recorder);

// record_samples.c

bool record_samples(struct recorder *recorder, struct run *run, struct error *error);

// What it needs of the others: the stretch of one site, and the node of a call or, for a `caller`
// of NULL, of a root.
struct stretch *record_stretch_of_sample(struct recorder *recorder, const struct site *site);
struct path_node *record_path_callee(struct recorder *recorder, struct path_node *caller,
                                     struct path_key key);

// record_roots.c

// Finds or makes the node of a task's outermost frame.
struct path_node *record_root_take(struct recorder *recorder, struct task_record *task,
                                   struct path_key key);

// Sets the frame's tag, and moves what the task did so far under it.
bool record_path_found_root(struct recorder *recorder, struct task_record *task,
                            struct stack_frame *frame, uint32_t call_site);

// The task's roots will get no caller.
bool record_path_end_chain(struct recorder *recorder, struct task_record *task);

// The table for what a pruning takes from below this root. The context is the recorder.
struct tallies *record_root_table(void *context, struct path_node *node);

// Joins the equal roots that are no longer in use. A pruning must follow.
bool record_roots_join(struct recorder *recorder);

void root_records_free(struct root_record *newest);
