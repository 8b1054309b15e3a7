// What the files of the stack engine share. Running out of memory sets `failed`, and leaves each
// task with a frame, so the rules need not check. A stack pointer of 0 is always an unknown one.
#pragma once

#include "analysis/callstack/call_log.h"
#include "analysis/callstack/flow_edges.h"
#include "analysis/callstack/task_names.h"

enum {
    MAX_DUE_TRAPS = 4,   // that are taken one after the other, before any handler runs
    RECENT_NODES = 4096, // a power of two
    SHALLOW_FRAMES = 256,
    MAX_SHARING_HARTS = 256, // tasks are followed from so many harts to others
    // Stack pointers that differ by more, where they should be equal, are on different stacks.
    SP_TOLERANCE = 128,
};

// Where a longjmp may land: setjmp was called from here, when the stack had this many frames.
struct setjmp_point {
    uint64_t address, sp;
    size_t depth;
};

// Where a task stands after an instruction, or stood when it lost the processor.
struct suspend_point {
    struct flow_node *node; // its transfer has not been applied; NULL if there is none
    uint64_t sp;            // after that instruction
    uint64_t near_sp;       // some address on the same stack, for want of `sp`
    uint64_t identity;      // what the scheduler knows the task by, or 0
    uint64_t next_pc;       // where it was going, if the trap's record says; else 0
    uint64_t restored;      // the identity of the task that the handler has loaded, or 0
    bool faulted;
    bool has_new_stack;  // the handler has set the task's stack pointer
    bool is_before_node; // a handler was interrupted before its first instruction
    bool is_by_trap;
    bool is_by_thread; // with `is_by_trap`: no handler ran, so its instruction took effect as usual
    bool is_in_trampoline; // the signal's handler has returned, and `sigreturn` is next
};

// The instruction that makes a node's transfer: for a delay slot, the one before it.
static inline const struct site *transfer_site(const struct flow_node *node)
{
    return node->is_delay_slot ? node->partner->site : node->site;
}

static inline const struct site *site_of(struct suspend_point point)
{
    return point.node ? transfer_site(point.node) : NULL;
}

// True if the task was about to go to an address that is not known, by this kind of transfer.
static inline bool is_at_indirect(const struct suspend_point *point, enum instruction_kind kind)
{
    const struct instruction *instruction = &point->node->instruction;
    return instruction->kind == kind && !instruction->is_direct && !point->next_pc &&
           !point->is_before_node;
}

static inline uint64_t address_distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static inline bool node_is_named(const struct flow_node *node)
{
    return node->function->kind == FUNCTION_NAMED;
}

// The address of the instruction after it.
static inline uint64_t node_end(const struct flow_node *node)
{
    return node->pc + node->instruction.length;
}

struct task_internal {
    struct cost absent;      // what the hart has spent elsewhere
    size_t remembered_depth; // no frame beyond has a setjmp point, or is in `deep_keys`
    struct cost parked_at;
    struct logged_stack logged_stack;
    ARRAY(struct suspend_point) traps; // one for each trap frame
    ARRAY(struct setjmp_point) setjmp_points;
    struct map deep_keys; // see search_start
    size_t deep_count;    // the frames beyond SHALLOW_FRAMES that it holds
    struct suspend_point suspended;
    uint64_t near_sp;    // the latest that was seen since its innermost trap, or its start
    uint8_t ended_marks; // see struct stack_marks
    uint8_t naming;      // enum task_naming
};

// A trap that the trace has announced, and whose handler is still to come.
struct due_trap {
    const struct trap_cause *cause;
    uint64_t pc; // the interrupted one, or 0
    bool is_guessed;
};

// The task that a gap has interrupted, if the hart's next one is taken to be the same.
struct task_sequel {
    const char *name; // NULL if there is none
    uint32_t number;
};

struct hart_internal {
    uint32_t task_count;
    struct task_sequel sequel;
    const struct flow_node *first_node;
    uint64_t sp_shown_at;    // the number of the instruction that `sp` came with
    uint64_t trap_sp;        // before the hardware pushed anything for the trap that is due
    uint64_t task_variable;  // one more than the value last stored there, since that may be 0
    bool switches_set_stack; // handlers that switch tasks have been seen to set the task's stack
    struct due_trap due[MAX_DUE_TRAPS];
    uint8_t due_count;
    bool shows_sp;       // the trace has shown its value before an instruction
    bool sees_sp_writes; // so `sp` is always up to date
    bool misses_writes;  // it shows some, but not all
    bool has_begun;      // a clock has been read
    bool was_outside;
    bool faulted;        // the latest instruction did not retire
    bool begins_handler; // the latest step does
    bool is_rerun;       // the latest instruction had faulted, and was counted then
    uint64_t awake_time; // what the step before a sleep took
    struct arguments arguments;
};

struct stacks_internal {
    struct stack_listener listener;
    struct stack_gate gate;
    struct event *undecided;   // the step that the gate is being asked about, or NULL
    bool has_migrated;         // a task has moved to another hart
    bool has_unmarked_threads; // see threads.c
    bool has_task_variable, has_too_many_harts, is_resuming, failed;
    size_t parked_count; // on all harts
    uint64_t task_guesses;

    // flow.c
    ARRAY(struct flow_node *) nodes_by_site;
    ARRAY(struct flow_node *) linked;
    struct map given_vectors; // by the PC of a site
    struct arena nodes;
    struct map cuts;     // flow ranges, by a reader's range and a part of it
    struct map all_cuts; // also those of other mappings, by a hash
    ARRAY(const struct site *) cut_sites;
    uint32_t range_count;
    struct flow_edges edges;

    struct map calls_by_hand; // by site: the jumps that a return has come back from
    struct names cause_keys;
    ARRAY(const struct trap_cause *) causes; // by the number of their key
    struct task_names task_names;

    // call_log.c
    struct map inlining; // by a pair of functions
    struct call_log call_log;
    frame_list inline_frames;

    struct hart no_hart; // stands for the hart until there is one
    uint64_t task_variable_address;
    struct flow_node *recent[RECENT_NODES]; // see recent_node
};

// flow.c: nodes and ranges. NULL or false when memory runs out.

// The instructions of one step.
struct flow_step {
    struct flow_node *first, *last;
    struct flow_range *range; // NULL for an EVENT_INSTRUCTION
    uint32_t count;
};

// The longest step that an instruction or range begins with. `before` ran last, or is NULL.
bool flow_step_of(struct stacks *stacks, struct flow_node *before, const struct event *event,
                  struct flow_step *step);

// For an instruction that the trace does not show, as the ELF file has it.
struct flow_node *flow_node_at(struct stacks *stacks, uint64_t pc);

// Records that nothing happens to the stack between the two.
void flow_link(struct stacks *stacks, struct flow_node *from, struct flow_node *to,
               bool is_straight);

// These set the node's flag, which edges rely on.
void flow_note_vector(struct stacks *stacks, struct flow_node *node);
void flow_note_switcher(struct stacks *stacks, struct flow_node *node);

// Drops all that is kept by run-time PC, since other code may lie there now.
void flow_forget(struct stacks *stacks);

// A cache of nodes by PC. What it holds may be NULL, or of another PC.
static inline struct flow_node **recent_node(const struct stacks *stacks, uint64_t pc)
{
    return &stacks->internal->recent[(pc ^ pc >> 12) % RECENT_NODES];
}

// vectors.c: where traps are known to enter, from the options and the ELF file.

bool vectors_find(struct stacks *stacks, struct error *error);

// feed.c: events.

// Asks the gate about the step that is being fed, if it is to be asked.
void stacks_consult_gate(struct stacks *stacks, bool is_final);

// Makes it the hart that the rules work on.
void stacks_select(struct stacks *stacks, struct hart *hart);

// The same by its id. False for one hart too many, or when memory runs out.
bool stacks_select_hart(struct stacks *stacks, uint32_t id);

// True if the stack pointer after an instruction is best taken from the step that follows it.
static inline bool hart_shows_sp_late(const struct hart *hart)
{
    return hart->internal->shows_sp && !hart->internal->sees_sp_writes;
}

// The stack pointer after the latest instruction, as far as the events up to there tell.
static inline uint64_t hart_sp_after(const struct hart *hart)
{
    const struct instruction *latest = &hart->node->instruction;
    if (hart->internal->sees_sp_writes)
        return hart->sp;
    return hart->internal->sp_shown_at == hart->instructions && hart->sp &&
                   latest->kind != INSTRUCTION_PLAIN
               ? hart->sp + (uint64_t)latest->stack_change
               : 0;
}

// tasks.c: frames and tasks, and what the listener hears of them.

void frame_open(struct stacks *stacks, struct task *task, const struct stack_frame *model);
void frames_close(struct stacks *stacks, struct task *task, size_t keep, enum frame_end end);

// Marks the frames from this index up as touched by a guess.
void frames_doubt(struct stacks *stacks, struct task *task, size_t index);

// The same, and counts the guess.
void stacks_guess(struct stacks *stacks, struct task *task, size_t index);

// Closes every frame, and puts below them the root that was there all along.
void stacks_root_found(struct stacks *stacks, struct task *task, struct stack_frame root,
                       const struct site *call_site);

// Makes a parked task, of any hart, the running one; or else, for NULL, a new one without frames.
// The one that was running is parked if it has frames, and ends if not. False if that cannot be
// done.
bool task_switch(struct stacks *stacks, struct task *task);

void task_end(struct stacks *stacks, struct task *task);
void task_free(struct task *task);

// Ends the parked tasks, or also the running one.
void hart_end_parked(struct stacks *stacks, struct hart *hart);
void hart_end_tasks(struct stacks *stacks, struct hart *hart);

// A zeroed one is at the start.
struct parked_cursor {
    size_t hart, passed;
};

// Each parked task in turn, then NULL: those of the current hart first, the latest parked first.
struct task *stacks_next_parked(const struct stacks *stacks, struct parked_cursor *cursor);

// The index of the frame that the chain of tail calls ending at `depth` frames began with.
static inline size_t chain_base(const struct task *task, size_t depth)
{
    while (depth > 1 && task->frames.items[depth - 1].kind == FRAME_TAIL)
        depth--;
    return depth - 1;
}

// Where its innermost trap has stopped a task that is in one.
static inline struct suspend_point *innermost_suspension(const struct task *task)
{
    return &task->internal->traps.items[task->internal->traps.count - 1];
}

// The frame that the task's next return should end.
static inline const struct stack_frame *returning_frame(const struct task *task)
{
    return &task->frames.items[chain_base(task, task->frames.count)];
}

// Where a search down from `depth` for a function, home or return address can start. Those of the
// deeper frames are counted, so that in a long recursion a search in vain need not visit them.
size_t search_start(const struct task *task, size_t depth, uint64_t key);

// search.c: which frame an address belongs to. Each gives the frames to keep, or 0 for no match.

// True if running on from `address`, the core's next instruction is `to`.
bool stacks_reaches(const struct stacks *stacks, uint64_t address, const struct flow_node *to);

// True if `to` can follow by the instruction not jumping.
bool stacks_falls_through(const struct stacks *stacks, struct suspend_point from,
                          const struct flow_node *to);

// True if `to` is where the task's next return should go.
bool stacks_expects_return(const struct stacks *stacks, const struct task *task,
                           const struct flow_node *to);

// By return address or setjmp.
size_t stacks_find_return(const struct stacks *stacks, const struct task *task,
                          const struct flow_node *to);

// The innermost frame of the function among the first `depth`.
size_t task_find_function(const struct task *task, size_t depth, const struct function *home);

// True if the instruction at which the task stopped can be followed by `to`.
bool suspend_point_leads_to(const struct stacks *stacks, const struct task *task,
                            const struct suspend_point *suspended, const struct flow_node *to);

// The call that returns to the instruction, if the ELF file shows one.
const struct site *stacks_call_before(struct stacks *stacks, const struct flow_node *to);

// plain_transfers.c

// Makes a call, return or jump that the rules have seen the like of, where the stack pointer is not
// known. False if it must be fed.
bool stacks_take_plain_transfer(struct stacks *stacks, const struct flow_node *from,
                                const struct flow_node *to);

// transfers.c: jumps and calls of the running task.

// Applies the transfer of the instruction at `from`. False if `to` cannot follow it.
bool stacks_transfer(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// Goes on in the innermost frame, or in one that is tail-called from it.
void stacks_jump(struct stacks *stacks, const struct site *from, const struct flow_node *to);

// The same for an indirect jump, which calls the running function anew if it goes to its entry.
void stacks_jump_indirectly(struct stacks *stacks, const struct site *from,
                            const struct flow_node *to);

// A frame for the function of `to`.
struct stack_frame stacks_frame_at(struct stacks *stacks, enum frame_kind kind,
                                   const struct site *from, const struct flow_node *to);

// task_switch, with the running task stopped at `from`. One that returns from its root is over.
bool stacks_leave_for(struct stacks *stacks, struct suspend_point from, struct task *next);

// Parks the running task at `from`, and starts another with `to` in its root.
void stacks_start_task(struct stacks *stacks, struct suspend_point from,
                       const struct flow_node *to);

static inline bool task_is_in_stub(const struct task *task)
{
    return task_top(task)->is_hidden && task_top(task)->function->is_stub;
}

static inline void stacks_tell_jump(struct stacks *stacks, const struct flow_node *from)
{
    const struct stack_listener *listener = &stacks->internal->listener;
    if (listener->jumped && !stacks->internal->failed)
        stacks->internal->failed =
            !listener->jumped(listener->context, stacks->hart->task, transfer_site(from));
}

// returns.c: returns, longjmp, exceptions and coroutines.

// False if it was not the return that led here, but a trap.
bool stacks_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// Each goes on in a frame of some task, and is false if none fits. The first knows the frame by a
// return address or setjmp. The second knows it only by its function; `depth` is how many of the
// running task's frames can be meant, and the result is a guess unless `is_explained`.
bool return_by_address(struct stacks *stacks, struct suspend_point from,
                       const struct flow_node *to);
bool return_by_function(struct stacks *stacks, struct suspend_point from,
                        const struct flow_node *to, size_t depth, bool is_explained);

// A function may set the return address by hand, and jump. This returns to it, if it is in the
// innermost chain of tail calls.
bool return_within_chain(struct stacks *stacks, const struct flow_node *to, bool is_jump);

// The running task's root returns, so the trace began in the middle of its run.
void return_from_root(struct stacks *stacks, const struct flow_node *to);

// Goes on at an address that no instruction explains: in the frame of its function if some task has
// one, and else as a new task.
void stacks_land(struct stacks *stacks, struct suspend_point from, const struct flow_node *to);

// traps.c: what no ordinary transfer explains.

// Takes an EVENT_TRAP.
void trap_announce(struct stacks *stacks, const struct event *event);

void trap_enter(struct stacks *stacks, struct suspend_point from, struct flow_node *to);
void stacks_discontinuity(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// Closes the innermost trap's frames, and gives where that trap stopped the task.
struct suspend_point trap_close(struct stacks *stacks, struct task *task);

// That of the innermost trap, of a task that is in one.
const struct trap_cause *trap_cause_of(const struct task *task);

// True if `to` is where the running task's innermost trap returns to.
bool trap_returns_to(const struct stacks *stacks, const struct flow_node *to);

// The system call that must have come after this instruction, or NULL. Some traces leave it out.
struct flow_node *stacks_omitted_system_call(struct stacks *stacks, const struct flow_node *from);

// resume.c: which task goes on after a trap.

void trap_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// The instruction that is being fed `sets_task_stack`.
void trap_note_new_stack(struct stacks *stacks, const struct flow_node *node);

// Goes on with a parked task that was interrupted just before `to`. False if there is none.
bool trap_resume_parked(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// threads.c: threads that share a hart without a mark. `to` cannot follow `from`; each is false if
// no other thread goes on or begins there.

bool thread_resume(struct stacks *stacks, struct suspend_point from, struct flow_node *to);
bool thread_start(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// call_log.c: entries and exits.

void call_log_entry(struct stacks *stacks, const struct event *event);
void call_log_exit(struct stacks *stacks, const struct event *event);
