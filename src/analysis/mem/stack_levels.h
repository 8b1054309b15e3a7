// What stack_peak.c, stack_areas.c and stack_moves.c share while a run is read.
#pragma once

#include "analysis/mem/stack_peak.h"
#include "isa/stack_pointer.h"

enum {
    MAX_UNSEEN_STEP =
        4096, // a greater one, made by code that is not seen, is a move to another stack
    MAX_CONTEXT_SIZE = 512, // what a handler may save below a task's stack pointer
};

// The memory of one stack.
struct stack_area {
    uint64_t top, lowest; // as far as it has been used
    struct stack_bounds bounds;
    struct stack_peak *peak;  // NULL if only handlers use it
    struct stack_area *older; // of the same task
};

// A task's own code, or a handler that has interrupted it.
struct stack_level {
    struct stack_area *area; // NULL until its stack pointer has settled
    uint64_t sp;             // the latest that was on that area
    uint64_t saved;          // `sp`, less the context that handlers have put below it
    struct stack_peak *peak; // of a handler, which has used the area from `base` down
    uint64_t base;
};

// A task's tag.
struct task_stacks {
    ARRAY(struct stack_level) levels; // the task's own first
    struct stack_area *areas;         // the newest first
    size_t area_count;
};

// A hart's tag.
struct hart_stacks {
    struct hart_peak peak;
    struct stack_area *first_area; // of the start-up code, which handlers often take over
    uint64_t sp;                   // 0 if unknown
    bool is_settled;               // on the area of the innermost level
    bool is_half_set, sees_writes;
    // It has moved to where the trace does not tell, and `sp` is from before that.
    bool is_hidden;
    enum stack_move hidden_move;
    // Another level has begun to run, with the instruction after so many.
    bool has_arrived;
    uint64_t arrived_after;

    // The effects of the latest instruction, which traces give in any order.
    uint64_t new_sp; // or 0
    bool has_stored;
    uint64_t marked_at;          // the lowest store that was not of the stack's pattern, or 0
    struct stack_bounds context; // what a handler has stored near that of the level below it
    uint64_t context_mark;       // as `marked_at`, for that

    // While a trap is being taken.
    bool is_entering, is_before_handler;
    unsigned trap_frame;
    uint64_t written_at; // the count of instructions when the stack pointer was last written
};

// One moment's use of an area.
struct stack_use {
    const struct stack_area *area;
    uint64_t address;
    bool leaves_mark;
    size_t skipped; // see keep_call_stack
};

static inline void *peaks_allocate(struct stack_peaks *peaks, size_t size)
{
    void *memory = arena_allocate(&peaks->storage, size);
    peaks->failed |= !memory;
    return memory;
}

static inline struct stack_level *innermost_level(const struct task *task)
{
    const struct task_stacks *state = task->tag;
    return &state->levels.items[state->levels.count - 1];
}

static inline struct stack_level *own_level(const struct task *task)
{
    return ((struct task_stacks *)task->tag)->levels.items;
}

static inline uint64_t area_base(const struct stack_area *area)
{
    return area->bounds.end ? area->bounds.end : area->top;
}

static inline bool area_holds(const struct stack_area *area, uint64_t sp)
{
    return area && sp <= area_base(area) &&
           (sp >= area->lowest || (area->bounds.end && sp > area->bounds.start));
}

// stack_areas.c. Running out of memory sets `failed`.

struct stack_peak *stack_peak_add(struct stack_peaks *peaks, const struct hart *hart,
                                  const char *name);

// Charges the area's task, and each open handler that is on it.
void stack_area_note_use(struct stack_peaks *peaks, struct stack_area *area, struct stack_use use);

// Finds the stack that a loose stack pointer is on.
void stack_area_settle(struct stack_peaks *peaks, struct hart *hart, size_t skipped);

// stack_moves.c: the `fed` and `effects_ended` of the view.
bool stack_moves_take(void *context, const struct event *event, struct error *error);
void stack_moves_end_instruction(void *context);
