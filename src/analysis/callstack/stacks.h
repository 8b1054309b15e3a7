// The stack engine: follows a run event by event, and knows the call stack of each hart.
//
// A hart runs one task at a time; its other tasks are parked. An instruction's opcode says what a
// transfer might be, and the address that follows decides, with the stack pointer if the trace has
// it. So frames open and close when the first instruction *after* a transfer is fed, and once an
// instruction has been fed, the innermost frame is the one that it ran in. docs/call-stacks.md has
// the rules.
//
// A view does not drive the engine itself: see run_follow in analysis/run/run.h.
#pragma once

#include "analysis/callstack/code.h"
#include "trace/habits.h"
#include "trace/hart_table.h"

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

struct stack_frame {
    const struct function *function;
    const struct site *call_site; // the call, jump or interrupted instruction; may be NULL
    uint8_t kind;                 // enum frame_kind
    bool is_hidden;               // a stub, or a call that stays outside the images
    bool began_unseen;            // a root that was already running
    uint8_t marks;                // what the gate gave this frame and those that called it
    void *tag;                    // for the listener

    // The function of its sites. In code without symbols, `function` is made up from the address
    // that was called, and this is "(no symbol)".
    const struct function *home;
    uint64_t return_address, sp; // the stack pointer before the call; 0 where unknown
    struct cost start;           // on its task's clock
};

struct task {
    struct hart *hart;
    uint32_t number;                  // within its hart, from 0
    ARRAY(struct stack_frame) frames; // outermost first
    void *tag;                        // for the listener
    struct task_internal *internal;
};

// An instruction at a run-time PC, as a node of the control-flow graph that the engine learns.
struct flow_node {
    uint64_t pc;
    // Successors that are known to leave the stack as it is, or NULL.
    struct flow_node *straight, *branch;
    const struct site *site;
    uint32_t opcode; // as the trace gave it, or 0
    bool is_vector;  // traps enter here
    bool has_run;
    const struct function *function; // the site's
    struct instruction instruction;  // the site's, with a run-time target
};

struct hart {
    uint32_t id;
    uint32_t plain_flags;              // those of an event that stacks_follow may take
    struct flow_node *node;            // the core's latest instruction; NULL in a call log
    const struct site *offloaded_site; // the latest instruction that was IS_BESIDE_CORE
    struct task *task; // the running one; NULL until an instruction, entry or exit has come
    ARRAY(struct task *) parked; // the longest parked first
    // While a listener is called for an instruction, these are still those of the one before.
    uint64_t instructions; // so far
    uint64_t cycle, time;  // the latest that the trace gave
    struct cost latest;    // of the latest instruction, entry or exit, unless that IS_OUTSIDE
    struct cost spent;     // so far, without events that are IS_OUTSIDE
    uint64_t sp;           // the latest that the trace gave, or 0
    void *tag;             // for the listener
    struct hart_internal *internal;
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

// What one task's stack says of the functions that a gate watches. Bit n is function n.
struct stack_marks {
    uint8_t open;  // it is on the stack
    uint8_t ended; // its outermost call has ended since the task's previous step
};

// Decides from the stacks which steps are in the region, as `--inside` does. A listener needs the
// answer while a step is still opening frames, so the gate is asked before each of those too, and a
// last time when the step is complete. Both calls return false when memory runs out.
struct stack_gate {
    void *context;
    bool (*mark)(void *context, const struct stack_frame *frame, uint8_t *marks);
    bool (*admits)(void *context, const struct event *step, struct stack_marks marks, bool is_final,
                   bool *is_inside);
};

// Zeroed options are the default.
struct stacks_options {
    bool nests_traps;           // a handler's cost counts in the frames that it interrupted
    bool drops_tail_callers;    // a tail call replaces its caller's frame, as in a debugger
    const char *task_variable;  // its value names the running task
    const char *const *vectors; // functions or addresses where traps are known to enter
    size_t vector_count;
    struct habits habits; // of the trace's producer
};

struct stack_counts {
    uint64_t frames, traps, inferred_traps, unwinds, switches, guesses, overflows;
};

struct stacks {
    struct hart *hart;       // of the latest event
    struct hart_table harts; // see stacks_hart
    uint64_t address_mask;
    bool is_outside; // the latest instruction, entry or exit has IS_OUTSIDE
    unsigned clocks; // CONTENT_CYCLES and CONTENT_TIME, once they have been seen to run
    struct stack_counts counts;
    struct code *code;
    struct stacks_options options;
    struct stacks_internal *internal;
};

// What the engine would like to see of a trace: enum content.
unsigned stacks_needs(const struct stacks_options *options);

// The code is borrowed. `listener` and `gate` may be NULL.
struct stacks *stacks_create(struct code *code, const struct stacks_options *options,
                             const struct stack_listener *listener, const struct stack_gate *gate,
                             struct error *error);
void stacks_free(struct stacks *stacks);

// Takes any event, in order. False when memory runs out, or for one hart too many.
bool stacks_feed(struct stacks *stacks, const struct event *event);

// The same for an instruction, entry or exit on which the gate is to set IS_OUTSIDE.
bool stacks_feed_through_gate(struct stacks *stacks, struct event *step);

// Looks ahead, and changes nothing: how many of the events are sure to leave every stack as it is.
size_t stacks_count_plain(const struct stacks *stacks, const struct event *events, size_t count);

// Says why feeding failed, and yields false.
bool stacks_fail(const struct stacks *stacks, struct error *error);

// Closes the frames that are still open, as unfinished. False when memory runs out.
bool stacks_finish(struct stacks *stacks);

// Warns if so much was guessed that the stacks are in doubt.
void stacks_warn(const struct stacks *stacks, const char *trace_name, const struct warner *warner);

// Harts count in order of appearance.
static inline struct hart *stacks_hart(const struct stacks *stacks, size_t index)
{
    return stacks->harts.items[index].state;
}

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

// Moves on to the instruction if it is a known successor.
static inline enum step flow_node_follow(struct flow_node **node, uint64_t pc, uint32_t opcode)
{
    enum step step = STEP_STRAIGHT;
    struct flow_node *next = (*node)->straight;
    if (!next || next->pc != pc) {
        step = STEP_BRANCHED;
        next = (*node)->branch;
        if (!next || next->pc != pc)
            return STEP_REFUSED;
    }
    if (next->opcode != opcode)
        return STEP_REFUSED;
    *node = next;
    return step;
}

// The fast way for most instructions: those that stay in their frame along a path seen before.
// What it refuses must be fed.
static inline enum step stacks_follow(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    if (event->kind != EVENT_INSTRUCTION || event->flags != hart->plain_flags ||
        event->hart != hart->id || event->cycle < hart->cycle || event->time < hart->time)
        return STEP_REFUSED;
    enum step step = flow_node_follow(&hart->node, event->pc & stacks->address_mask, event->opcode);
    if (step == STEP_REFUSED)
        return step;
    hart->instructions++;
    hart->latest = (struct cost){1, event->cycle - hart->cycle, event->time - hart->time};
    hart->cycle = event->cycle;
    hart->time = event->time;
    if (!stacks->is_outside)
        cost_add(&hart->spent, hart->latest);
    return step;
}
