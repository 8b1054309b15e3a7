// What the files of the stack engine share. Running out of memory sets `failed`, and leaves each
// task with a frame, so the rules need not check. A stack pointer of 0 is always an unknown one.
#pragma once

#include "analysis/callstack/call_log.h"
#include "analysis/callstack/stacks.h"

// Where a longjmp may land: setjmp was called from here, when the stack had this many frames.
struct setjmp_point {
    uint64_t address, sp;
    size_t depth;
};

// Where a task stood when it lost the processor.
struct suspend_point {
    struct flow_node *node; // its transfer has not been applied; NULL if there is none
    uint64_t sp;            // after that instruction
    uint64_t identity;      // what tells the task from others when a trap returns, or 0
    bool faulted;
};

static inline const struct site *site_of(struct suspend_point point)
{
    return point.node ? point.node->site : NULL;
}

struct task_internal {
    ARRAY(struct suspend_point) traps; // one for each trap frame
    ARRAY(struct setjmp_point) setjmp_points;
    struct map deep_keys; // see search_start
    struct suspend_point suspended;
    struct cost absent; // what the hart has spent elsewhere
    struct cost parked_at;
    struct logged_stack logged_stack;
    uint8_t ended_marks; // see struct stack_marks
};

struct hart_internal {
    uint32_t task_count;
    const struct flow_node *first_node;
    uint64_t sp_shown_at;   // the number of the instruction that `sp` came with
    uint64_t trap_sp;       // before the hardware pushed anything for the trap that is due
    uint64_t task_variable; // one more than the value last stored there, since that may be 0
    bool sees_sp_writes;    // else the stack pointer is only shown now and then
    bool has_begun;         // a clock has been read
    bool was_outside;
    bool faulted;                        // the latest instruction did not retire
    bool trap_is_due, trap_is_interrupt; // the trace has announced one, and its handler is next
    bool begins_handler;                 // the latest instruction does
    bool is_rerun;                       // the latest instruction had faulted, and was counted then
};

struct stacks_internal {
    struct stack_listener listener;
    struct stack_gate gate;
    struct event *undecided; // the step that the gate is being asked about, or NULL

    ARRAY(struct flow_node *) nodes_by_site;
    struct map given_vectors; // by PC
    struct arena nodes;
    struct map cuts; // flow ranges, by a reader's range and a part of it
    ARRAY(struct flow_node *) cut_nodes;
    uint32_t range_count;

    struct call_log call_log;
    struct map self_inlining; // see call_log.c
    frame_list inline_frames;
    struct hart no_hart; // stands for the hart until there is one
    uint64_t task_variable_address;
    uint32_t sp_register;
    bool has_task_variable, has_too_many_harts, is_resuming, failed;
};

// flow.c: the nodes. NULL when memory runs out.

struct flow_node *flow_node_executed(struct stacks *stacks, const struct event *event);

// For an instruction that the trace does not show, as the ELF file has it.
struct flow_node *flow_node_at(struct stacks *stacks, uint64_t pc);

// The longest flow range that a range event begins with.
struct flow_range *flow_range_of(struct stacks *stacks, const struct event *event);

// Instruction `n` of a range event, as an event of its own.
struct event flow_instruction_of(const struct event *range, size_t n);

// feed.c: events.

// Asks the gate about the step that is being fed, if it is to be asked.
void stacks_consult_gate(struct stacks *stacks, bool is_final);

// tasks.c: frames and tasks, and what the listener hears of them.

void frame_open(struct stacks *stacks, struct task *task, const struct stack_frame *model);
void frames_close(struct stacks *stacks, struct task *task, size_t keep, enum frame_end end);

// Closes every frame, and puts below them the root that was there all along.
void stacks_root_found(struct stacks *stacks, struct task *task, struct stack_frame root,
                       const struct site *call_site);

// Makes a parked task the running one, or else, for NULL, a new one without frames. The one that
// was running is parked if it has frames, and ends if not. False if that cannot be done.
bool task_switch(struct stacks *stacks, struct task *task);

void task_end(struct stacks *stacks, struct task *task);
void task_free(struct task *task);

// The index of the frame that the chain of tail calls ending at `depth` frames began with.
static inline size_t chain_base(const struct task *task, size_t depth)
{
    while (depth > 1 && task->frames.items[depth - 1].kind == FRAME_TAIL)
        depth--;
    return depth - 1;
}

enum {
    SHALLOW_FRAMES = 256
};

// Where a search down from `depth` for a function, home or return address can start. Those of the
// deeper frames are counted, so that in a long recursion a search in vain need not visit them.
static inline size_t search_start(const struct task *task, size_t depth, uint64_t key)
{
    return depth > SHALLOW_FRAMES && !map_get(&task->internal->deep_keys, key) ? SHALLOW_FRAMES
                                                                               : depth;
}

// search.c: which frame an address belongs to. Each gives the frames to keep, or 0 for no match.

// True if running on from `address`, the core's next instruction is `to`.
bool stacks_reaches(const struct stacks *stacks, uint64_t address, const struct flow_node *to);

// By return address or setjmp. A stack pointer of 0 matches any.
size_t stacks_find_return(const struct stacks *stacks, const struct task *task,
                          const struct flow_node *to, uint64_t sp);

// The innermost frame of the function among the first `depth`.
size_t stacks_find_function(const struct task *task, size_t depth, const struct function *home,
                            uint64_t sp);

// True if the instruction at which the task stopped can be followed by `to`.
bool suspend_point_leads_to(const struct stacks *stacks, const struct task *task,
                            const struct suspend_point *suspended, const struct flow_node *to);

// transfers.c: jumps, calls and returns of the running task.

// Applies the transfer of the instruction at `from`. False if `to` cannot follow it.
bool stacks_transfer(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// Goes on at an address that no instruction explains: in the frame of its function if some task has
// one, and else as a new task.
void stacks_land(struct stacks *stacks, struct suspend_point from, const struct flow_node *to);

// Goes on in the innermost frame, or in one that is tail-called from it.
void stacks_jump(struct stacks *stacks, const struct site *from, const struct flow_node *to);

// task_switch, with the running task stopped at `from`. One that returns from its root is over.
bool stacks_leave_for(struct stacks *stacks, struct suspend_point from, struct task *next);

// Parks the running task at `from`, and starts another with `to` in its root.
void stacks_start_task(struct stacks *stacks, struct suspend_point from,
                       const struct flow_node *to);

// traps.c: what no ordinary transfer explains.

void trap_enter(struct stacks *stacks, struct suspend_point from, struct flow_node *to);
void trap_return(struct stacks *stacks, struct suspend_point from, struct flow_node *to);
void stacks_discontinuity(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// True if `to` is where the running task's innermost trap returns to.
bool trap_returns_to(const struct stacks *stacks, const struct flow_node *to);

// Goes on with a parked task that was interrupted just before `to`. False if there is none.
bool trap_resume_parked(struct stacks *stacks, struct suspend_point from, struct flow_node *to);

// The system call that must have come after this instruction, or NULL. Some traces leave it out.
struct flow_node *stacks_omitted_system_call(struct stacks *stacks, const struct flow_node *from);

// call_log.c: entries and exits.

void call_log_entry(struct stacks *stacks, const struct event *event);
void call_log_exit(struct stacks *stacks, const struct event *event);
