// The stack engine: follows a run event by event, and knows the call stack of each hart.
//
// A hart runs one task at a time; its other tasks are parked. An instruction's opcode says what a
// transfer might be, and the address that follows decides, with the stack pointer if the trace has
// it. So frames open and close when the first instruction *after* a transfer is fed, and once an
// instruction has been fed, the innermost frame is the one that it ran in. docs/call-stacks.md has
// the rules.
//
// A step is one instruction, or one `struct flow_range` of them. There are three ways to take it,
// each slower and more general than the one before: stacks_follow and stacks_follow_range stay in
// the frame, stacks_follow_transfer makes plain calls and returns, and stacks_feed takes anything.
//
// A view does not drive the engine itself: see run_follow in analysis/run/run.h.
#pragma once

#include "analysis/callstack/code.h"
#include "trace/habits.h"
#include "trace/hart_table.h"
#include "trace/range.h"

enum {
    STACKS_MAX_HARTS = 1 << 16,
    STACKS_MAX_DEPTH = 1 << 18,         // a deeper stack is closed, and begun anew
    STACKS_MAX_PARKED = 1024,           // tasks of one hart; one more closes the longest parked
    STACKS_LOOK_AHEAD = 4096,           // instructions
    STACKS_LOOK_AHEAD_EVENTS = 1 << 17, // and events of all kinds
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

// Why a trap was taken. Equal causes are the same object, which lives as long as the code.
struct trap_cause {
    const char *name; // in the trace's words, or ""
    uint64_t number;
    bool has_number;
    bool is_interrupt;
    bool is_inferred; // the trace does not record the trap, so nothing else is known
};

struct stack_frame {
    const struct function *function;
    const struct site *call_site;   // the call, jump or interrupted instruction; may be NULL
    uint8_t kind;                   // enum frame_kind
    bool is_hidden;                 // a stub, or a call that stays outside the images
    bool began_unseen;              // a root that was already running
    bool is_guessed;                // a guess has touched it, so its cost and callees are in doubt
    uint8_t marks;                  // what the gate gave this frame and those that called it
    void *tag;                      // for the listener
    const struct trap_cause *cause; // of a FRAME_TRAP, else NULL

    // The function of its sites. In code without symbols, `function` is made up from the address
    // that was called, and this is "(no symbol)".
    const struct function *home;
    uint64_t return_address, sp; // the stack pointer before the call; 0 where unknown
    struct cost start;           // on its task's clock
};

struct task {
    struct hart *hart;   // where it runs or last ran
    uint32_t number;     // within the hart that it began on, from 0; may be reused after a gap
    uint32_t first_hart; // the id of that hart
    // The RTOS's name for it, else its own function; "worker#2" for a namesake. It is set before
    // the first frame opens, and is final when the task ends. It lives as long as the code.
    const char *name;
    uint64_t sleeps;                  // how often it waited for an interrupt or event
    ARRAY(struct stack_frame) frames; // outermost first
    void *tag;                        // for the listener
    struct task_internal *internal;
};

// An instruction at a run-time PC, as a node of the control-flow graph that the engine learns.
struct flow_node {
    uint64_t pc;
    // Successors that are known to leave the stack as it is, or NULL.
    struct flow_node *straight, *branch;
    uint32_t opcode; // as the trace gave it, or 0
    bool is_vector;  // traps enter here
    bool has_run;
    bool is_watched;     // it must be fed each time, so nothing links to it
    bool switches_tasks; // it has gone to another task without a trap, as `swapcontext` does
    const struct site *site;
    const struct function *function; // the site's
    const struct function *callee;   // of a frame that a plain call opens here, once there was one
    // The site's, with a run-time target. A transfer that has a delay slot is plain here, and the
    // slot has a node of its own that makes the transfer.
    struct instruction instruction;
    bool is_delay_slot;
    bool is_jump_target; // an indirect jump has come here without leaving its frame
    bool has_faulted;
    bool ends_task_switch;     // an indirect jump after its function has set the task's stack
    int8_t switch_habit;       // above 0 if it has mostly led to another task
    struct flow_node *partner; // its delay slot, or the transfer whose slot it is
    struct flow_node *alias;   // the same site at another PC
};

// Part or all of a reader's range. Only its last instruction can leave the function or change the
// stack, so the whole of it runs in one frame. It never changes, and lives as long as the engine.
struct flow_range {
    struct flow_node *first, *last;
    uint16_t offset, count; // within the reader's range
    uint32_t index;         // counts from 0 in order of appearance
    void *tag;              // for the listener
    // `count` of them, or none with `omits_inner_sites`. A site may be in several ranges.
    const struct site *sites[];
};

struct hart {
    uint32_t id;
    uint32_t plain_flags;              // those of an event that stacks_follow may take
    struct flow_node *node;            // the core's latest instruction; NULL in a call log
    struct flow_range *range;          // what ran, if the latest step was an EVENT_RANGE
    const struct site *offloaded_site; // the latest instruction that was IS_BESIDE_CORE
    struct task *task; // the running one; NULL until an instruction, entry or exit has come
    ARRAY(struct task *) parked; // the longest parked first
    // While a listener is called for an instruction, these are still those of the one before.
    uint64_t instructions; // so far
    uint64_t cycle, time;  // the latest that the trace gave
    // Of the latest step, unless that IS_OUTSIDE. An instruction that runs again after a fault is
    // a step of its own, with 0 instructions.
    struct cost latest;
    struct cost spent; // so far, without events that are IS_OUTSIDE
    uint64_t sp;       // the latest that the trace gave, or 0
    void *tag;         // for the listener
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
    // A guess has touched this open frame, which need not be the innermost. Called once a frame.
    bool (*guessed)(void *context, struct task *task, struct stack_frame *frame);
    // `task` now runs on its hart. A new one has no frame yet. `parked` ran there before; it is
    // NULL if there was none, or that one has ended.
    bool (*switched)(void *context, struct task *task, struct task *parked);
    // If given, the cycles and time that pass in and just after a `wfi` come here, in one or two
    // calls, and are left out of every other cost.
    bool (*slept)(void *context, struct task *task, const struct site *site, struct cost cost);
};

// What one task's stack says of the functions that a gate watches. Bit n is function n.
struct stack_marks {
    uint8_t open;     // it is on the stack
    uint8_t ended;    // its outermost call has ended since the task's previous step
    const char *task; // its name; NULL in a trap handler, unless traps nest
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
    bool shows_all_traps;
};

struct stack_counts {
    uint64_t frames, traps, inferred_traps, unwinds, switches, guesses, overflows, sleeps;
};

// How far the engine must see beyond a step to take it.
enum sight {
    SIGHT_NONE,
    SIGHT_EFFECTS, // up to the next step
    SIGHT_FAR,     // STACKS_LOOK_AHEAD
};

// What comes after the step that is being fed. Without it, the engine guesses more.
struct stacks_ahead {
    enum sight sight;
    const struct event *step;       // with the rest of the reader's range, if it was cut from one
    const struct event *next, *end; // `end` may also be set for stacks_follow_transfer
};

struct stacks {
    struct hart *hart;       // of the latest event
    struct hart_table harts; // see stacks_hart
    uint64_t address_mask;
    ARRAY(struct flow_range *) ranges; // by the index of a reader's range: how it begins, or NULL
    bool is_outside;                   // the latest step has IS_OUTSIDE
    // The instruction set is not decoded. Each stack is then one root, which `began_unseen`, and a
    // view must show no count of calls and no total.
    bool calls_are_unknown;
    bool has_only_handlers; // the trace shows nothing but their entries and exits
    // For a view to set before it reads: of a range, only the first and last instruction get a
    // site.
    bool omits_inner_sites;
    unsigned clocks; // CONTENT_CYCLES and CONTENT_TIME, once they have been seen to run
    uint32_t sp_register;
    bool takes_arguments; // of an RTOS's functions, for the names of its tasks: CONTENT_REGISTERS
    struct stacks_ahead ahead;
    struct stack_counts counts;
    uint64_t gaps; // within the region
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

// For an instruction or range that is about to be fed. It makes that hart the current one.
enum sight stacks_sight_needed(struct stacks *stacks, const struct event *event);

// True if the events up to `end` are enough for SIGHT_EFFECTS.
bool stacks_sees_effects(const struct event *step, const struct event *end);

// Moves the front of a range event, as much as makes one step, to `step`. Nothing is left once its
// `count` is 0. False when memory runs out.
bool stacks_cut_range(struct stacks *stacks, struct event *rest, struct event *step);

// Takes any event, in order; a range must be one step. False when memory runs out, or for one hart
// too many.
bool stacks_feed(struct stacks *stacks, const struct event *event);

// The same for a step on which the gate is to set IS_OUTSIDE.
bool stacks_feed_through_gate(struct stacks *stacks, struct event *step);

// The current hart's trap handler has saved a task's registers at this address, or loaded them.
void stacks_note_context(struct stacks *stacks, uint64_t address, bool is_restore);

// Looks ahead, and changes nothing: how many of the events are sure to leave every stack as it is.
size_t stacks_count_plain(const struct stacks *stacks, const struct event *events, size_t count);

// Says why feeding failed, and yields false.
bool stacks_fail(const struct stacks *stacks, struct error *error);

// Closes the frames that are still open, as unfinished. False when memory runs out.
bool stacks_finish(struct stacks *stacks);

// Warns if so much was guessed that the stacks are in doubt.
void stacks_warn(const struct stacks *stacks, const char *trace_name, const struct warner *warner);

// What the task has cost so far, without its traps unless those nest.
struct cost task_spent(const struct task *task);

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

static inline uint32_t event_instruction_count(const struct event *event)
{
    return event->kind == EVENT_RANGE ? event->count : event->kind == EVENT_INSTRUCTION;
}

// True for most of the events that need not be fed.
static inline bool stacks_ignore(const struct stacks *stacks, const struct event *event)
{
    if (event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE)
        return event->register_id != stacks->sp_register &&
               (event->kind == EVENT_REGISTER_VALUE || !stacks->takes_arguments);
    return event->kind == EVENT_LOAD || event->kind == EVENT_TEXT ||
           (event->kind == EVENT_STORE && !stacks->options.task_variable);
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

static inline bool hart_is_ready_for(const struct hart *hart, const struct event *event)
{
    return event->flags == hart->plain_flags && event->hart == hart->id &&
           (!(event->flags & (HAS_CYCLE | HAS_TIME)) ||
            (event->cycle >= hart->cycle && event->time >= hart->time));
}

// Charges a step for which the hart was ready.
static inline void stacks_charge_plain(struct stacks *stacks, const struct event *event,
                                       uint64_t instructions)
{
    struct hart *hart = stacks->hart;
    hart->instructions += instructions;
    if (!(event->flags & (HAS_CYCLE | HAS_TIME))) {
        hart->latest = (struct cost){instructions};
        hart->spent.instructions += stacks->is_outside ? 0 : instructions;
        return;
    }
    hart->latest =
        (struct cost){instructions, event->cycle - hart->cycle, event->time - hart->time};
    hart->cycle = event->cycle;
    hart->time = event->time;
    if (!stacks->is_outside)
        cost_add(&hart->spent, hart->latest);
}

// The fast way for most instructions: those that stay in their frame along a path seen before. It
// calls no listener. What it refuses must be fed.
static inline enum step stacks_follow(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    if (event->kind != EVENT_INSTRUCTION || !hart_is_ready_for(hart, event))
        return STEP_REFUSED;
    enum step step = flow_node_follow(&hart->node, event->pc & stacks->address_mask, event->opcode);
    if (step != STEP_REFUSED)
        stacks_charge_plain(stacks, event, 1);
    return step;
}

// The flow range that is the whole of a range event, if there is one yet.
static inline struct flow_range *stacks_known_range(const struct stacks *stacks,
                                                    const struct event *event)
{
    uint32_t index = event->range->index;
    struct flow_range *range = index < stacks->ranges.count ? stacks->ranges.items[index] : NULL;
    return range && range->offset == event->first && range->count == event->count ? range : NULL;
}

// stacks_follow for an EVENT_RANGE, which is then `hart->range`. STEP_BRANCHED says that the
// instruction before it was a taken branch.
static inline enum step stacks_follow_range(struct stacks *stacks, const struct event *event)
{
    struct hart *hart = stacks->hart;
    if (event->kind != EVENT_RANGE || !hart_is_ready_for(hart, event))
        return STEP_REFUSED;
    struct flow_range *range = stacks_known_range(stacks, event);
    if (!range)
        return STEP_REFUSED;
    // Without a branch on which of the two it is, since no processor could predict that.
    unsigned is_straight = range->first == hart->node->straight;
    unsigned is_linked = is_straight + (range->first == hart->node->branch);
    if (!is_linked)
        return STEP_REFUSED;
    hart->node = range->last;
    hart->range = range;
    stacks_charge_plain(stacks, event, range->count);
    return (enum step)(STEP_BRANCHED - is_straight);
}

// For an instruction or range that those two have refused: takes it if it follows a plain call,
// return or jump. The listener hears of that as from stacks_feed. What it refuses must be fed.
bool stacks_follow_transfer(struct stacks *stacks, const struct event *event);

// Takes the event if it gives the current hart's stack pointer.
bool stacks_follow_stack_pointer(struct stacks *stacks, const struct event *event);

// stacks_follow_transfer for an entry that the innermost frame makes, or that frame's exit.
bool stacks_follow_call(struct stacks *stacks, const struct event *event);
