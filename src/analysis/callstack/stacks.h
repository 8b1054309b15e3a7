// The stack engine: follows a run event by event, and knows the call stack of each hart.
//
// A hart runs one task at a time; its others are parked. An instruction's opcode says what a
// transfer might be, and the address that follows decides, with the stack pointer if the trace has
// it. So frames open and close when the first instruction *after* a transfer is fed, and once an
// instruction has been fed, the innermost frame is the one that it ran in. docs/profiles.md has
// the rules.
#pragma once

#include "analysis/callstack/code.h"

enum {
    STACKS_MAX_HARTS = 1 << 16,
    STACKS_MAX_DEPTH = 1 << 18, // a deeper stack is closed, and begun anew
    STACKS_MAX_PARKED = 1024,   // tasks of one hart; one more closes the longest parked
};

// An instruction costs the cycles and time since the one before it on its hart.
struct cost {
    uint64_t instructions, cycles, time;
};

static inline void cost_add(struct cost *sum, struct cost more)
{
    sum->instructions += more.instructions;
    sum->cycles += more.cycles;
    sum->time += more.time;
}

static inline struct cost cost_less(struct cost whole, struct cost part)
{
    return (struct cost){whole.instructions - part.instructions, whole.cycles - part.cycles,
                         whole.time - part.time};
}

enum frame_kind {
    FRAME_ROOT, // its call was not seen
    FRAME_CALL,
    FRAME_TAIL, // jumped to; it returns for the frame below it too
    FRAME_TRAP,
};

enum frame_end {
    FRAME_RETURNED,
    FRAME_UNWOUND,    // by longjmp or an exception
    FRAME_UNFINISHED, // the trace ended first
    FRAME_LOOPED,     // a tail call to a function in the same chain: that older frame goes on
};

// Where a task stood when it lost the processor.
struct suspend_point {
    struct site *site; // its transfer has not been applied; NULL if there is none
    uint64_t sp;       // after it. Here as everywhere, 0 is an unknown stack pointer
    uint64_t identity; // what tells the task from others when a trap returns, or 0
    bool faulted;
};

struct stack_frame {
    const struct function *function;
    const struct site *call_site; // the call, jump or interrupted instruction; may be NULL
    uint8_t kind;
    bool is_hidden;    // a stub, or a call that stays outside the images
    bool began_unseen; // a root that was already running
    void *tag;         // for the listener

    // The engine's own.
    const struct function *home; // of its sites
    uint64_t return_address, sp;
    struct cost start;
};

struct task {
    struct hart *hart;
    uint32_t number;                  // within its hart, from 0
    ARRAY(struct stack_frame) frames; // outermost first
    void *tag;                        // for the listener

    // The engine's own.
    ARRAY(struct suspend_point) traps; // one for each trap frame
    ARRAY(struct setjmp_point) setjmp_points;
    struct map deep_keys; // see search_start
    struct suspend_point suspended;
    struct cost absent; // what the hart has spent elsewhere
    struct cost parked_at;
};

struct hart {
    uint32_t id;
    uint32_t plain_flags; // the engine's: those of an event that stacks_follow may take
    struct site *site;    // of the core's latest instruction; NULL in a call log
    const struct site *offloaded_site; // of the latest that was IS_BESIDE_CORE
    struct task *task; // the running one; NULL until an instruction, entry or exit has come
    // While a listener is called for an instruction, these are still those of the one before.
    uint64_t instructions; // so far
    uint64_t cycle, time;  // the latest that the trace gave
    struct cost latest;    // of the latest instruction, entry or exit, unless that IS_OUTSIDE
    struct cost spent;     // so far, without events that are IS_OUTSIDE
    void *tag;             // for the listener

    // The engine's own.
    ARRAY(struct task *) parked; // the longest parked first
    uint32_t task_count;
    const struct site *first_site;
    uint64_t sp, sp_shown_at, trap_sp, task_variable;
    bool sees_sp_writes, has_begun, was_outside;
    bool faulted, trap_is_due, trap_is_interrupt, begins_handler, is_rerun;
};

// Each call is optional, and returns false when memory runs out. The frame that is meant is the
// task's innermost, and the task need not be the running one.
struct stack_listener {
    void *context;
    bool (*opened)(void *context, struct task *task, struct stack_frame *frame);
    // `cost` leaves out what was spent in other tasks, in traps and outside the region.
    bool (*closed)(void *context, struct task *task, struct stack_frame *frame, enum frame_end end,
                   struct cost cost);
    // If given, in place of `opened` for a root that was there before the trace began: it has
    // called all that the task did so far, from `call_site` if that is not NULL.
    bool (*found_root)(void *context, struct task *task, struct stack_frame *frame,
                       const struct site *call_site);
    // The instruction did not go on to the next one. Not called for what stacks_follow takes.
    bool (*jumped)(void *context, struct task *task, const struct site *site);
    // After its last frame has closed.
    bool (*task_ended)(void *context, struct task *task);
};

// Zeroed options are the default.
struct stacks_options {
    bool nests_traps;           // a handler's cost counts in the frames that it interrupted
    bool drops_tail_callers;    // a tail call replaces its caller's frame, as in a debugger
    const char *task_variable;  // its value names the running task
    const char *const *vectors; // functions or addresses where traps are known to enter
    size_t vector_count;
};

struct stack_counts {
    uint64_t frames, traps, inferred_traps, unwinds, switches, guesses, overflows;
};

struct stacks {
    struct hart *hart;          // of the latest event
    ARRAY(struct hart *) harts; // in order of appearance
    bool is_outside;            // the latest instruction, entry or exit has IS_OUTSIDE
    unsigned clocks;            // CONTENT_CYCLES and CONTENT_TIME, once they have been seen to run
    struct stack_counts counts;
    struct code *code;

    // The engine's own.
    struct stacks_options options;
    struct stack_listener listener;
    struct map harts_by_id, self_inlining;
    frame_list inline_frames;
    struct hart no_hart;
    uint64_t address_mask, task_variable_address;
    uint32_t sp_register;
    bool has_task_variable, has_too_many_harts, is_resuming, failed;
};

// What the engine would like to see of a trace: enum content. `options` may be NULL.
unsigned stacks_needs(const struct stacks_options *options);

// The code is borrowed, and serves one engine at a time. `options` and `listener` may be NULL.
struct stacks *stacks_create(struct code *code, const struct stacks_options *options,
                             const struct stack_listener *listener, struct error *error);
void stacks_free(struct stacks *stacks);

// Takes any event, in order. False when memory runs out, or for one hart too many.
bool stacks_feed(struct stacks *stacks, const struct event *event);

// Says which of the two it was, and yields false.
bool stacks_fail(const struct stacks *stacks, struct error *error);

// Closes the frames that are still open, as unfinished. False when memory runs out.
bool stacks_finish(struct stacks *stacks);

// Warns if so much was guessed that the stacks are in doubt.
void stacks_warn(const struct stacks *stacks, const char *trace_name, const struct warner *warner);

// The innermost frame of a task that has one.
static inline struct stack_frame *task_top(const struct task *task)
{
    return &task->frames.items[task->frames.count - 1];
}

enum step {
    STEP_REFUSED,
    STEP_STRAIGHT,
    STEP_BRANCHED,
};

// The fast way for most instructions: those that stay in their frame along a path seen before.
// What it refuses must be fed: `stacks_follow(stacks, event) || stacks_feed(stacks, event)`.
static inline enum step stacks_follow(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    if (event->kind != EVENT_INSTRUCTION || event->flags != hart->plain_flags ||
        event->hart != hart->id || event->cycle < hart->cycle || event->time < hart->time)
        return STEP_REFUSED;
    uint64_t pc = event->pc & stacks->address_mask;
    enum step step = STEP_STRAIGHT;
    struct site *site = hart->site->straight;
    if (!site || site->pc != pc) {
        step = STEP_BRANCHED;
        site = hart->site->branch;
        if (!site || site->pc != pc)
            return STEP_REFUSED;
    }
    if (site->opcode != event->opcode)
        return STEP_REFUSED;
    hart->site = site;
    hart->instructions++;
    hart->latest = (struct cost){1, event->cycle - hart->cycle, event->time - hart->time};
    hart->cycle = event->cycle;
    hart->time = event->time;
    if (!stacks->is_outside)
        cost_add(&hart->spent, hart->latest);
    return step;
}
