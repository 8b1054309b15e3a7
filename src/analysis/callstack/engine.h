// What the parts of the stack engine share. Running out of memory sets `stacks->failed`, and leaves
// each task with a frame, so the rules need not check.
#pragma once

#include "analysis/callstack/stacks.h"

// Where a longjmp may land: setjmp was called from here, when the stack had this many frames.
struct setjmp_point {
    uint64_t address, sp;
    size_t depth;
};

// tasks.c: frames and tasks, and what the listener hears of them.

void frame_open(struct stacks *stacks, struct task *task, struct stack_frame frame);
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
    return depth > SHALLOW_FRAMES && !map_get(&task->deep_keys, key) ? SHALLOW_FRAMES : depth;
}

// search.c: which frame an address belongs to. Each gives the frames to keep, or 0 for no match.

// True if running on from `address`, the core's next instruction is `to`.
bool stacks_reaches(const struct stacks *stacks, uint64_t address, const struct site *to);

// By return address or setjmp. A stack pointer of 0 matches any.
size_t stacks_find_return(const struct stacks *stacks, const struct task *task,
                          const struct site *to, uint64_t sp);

// The innermost frame of the site's function among the first `depth`.
size_t stacks_find_function(const struct task *task, size_t depth, const struct site *to,
                            uint64_t sp);

// True if the instruction at which the task stopped can be followed by `to`.
bool suspend_point_leads_to(const struct stacks *stacks, const struct task *task,
                            const struct suspend_point *suspended, const struct site *to);

// transfers.c: jumps, calls and returns of the running task.

// Applies the transfer from the stop's instruction. False if `to` cannot follow it.
bool stacks_transfer(struct stacks *stacks, struct suspend_point from, struct site *to);

// Goes on at an address that no instruction explains: in the frame of its function if some task has
// one, and else as a new task.
void stacks_land(struct stacks *stacks, struct suspend_point from, const struct site *to);

// Goes on in the innermost frame, or in one that is tail-called from it.
void stacks_jump(struct stacks *stacks, const struct site *from, const struct site *to);

// task_switch, with the running task stopped at `from`. One that returns from its root is over.
bool stacks_leave_for(struct stacks *stacks, struct suspend_point from, struct task *next);

// Parks the running task at `from`, and starts another with `to` in its root.
void stacks_start_task(struct stacks *stacks, struct suspend_point from, const struct site *to);

// traps.c: what no ordinary transfer explains.

void trap_enter(struct stacks *stacks, struct suspend_point from, struct site *to);
void trap_return(struct stacks *stacks, struct suspend_point from, struct site *to);
void stacks_discontinuity(struct stacks *stacks, struct suspend_point from, struct site *to);

// True if `to` is where the running task's innermost trap returns to.
bool trap_returns_to(const struct stacks *stacks, const struct site *to);

// Goes on with a parked task that was interrupted just before `to`. False if there is none.
bool trap_resume_parked(struct stacks *stacks, struct suspend_point from, struct site *to);

// The system call that must have come after this instruction, or NULL. Some traces leave it out.
struct site *stacks_omitted_system_call(struct stacks *stacks, const struct site *from);

// log.c: entries and exits.

void call_log_entry(struct stacks *stacks, const struct event *event);
void call_log_exit(struct stacks *stacks, const struct event *event);
