// A replayed machine as a debugger's threads: one for each hart, and one more for each further
// task. Threads are known by their index in `machine->threads`.
#pragma once

#include "analysis/callstack/backtrace.h"
#include "analysis/replay/resume.h"

// Where a thread's registers are. Those of a parked task are the ones that it will resume with, or
// if it never does, those before its last instruction.
struct thread_place {
    uint32_t hart;
    uint64_t position;
    bool is_running;
};

struct thread_place machine_thread_place(struct machine *machine, size_t thread);

size_t machine_running_thread(struct machine *machine, uint32_t hart);

// False before a task has first run, and after it has ended.
bool machine_has_thread(const struct machine *machine, size_t thread);

// machine_resume for a thread, which fills in the request's hart. A step of a task passes over the
// turns of the others. `*thread` becomes the one that has stopped.
struct stop_reason machine_resume_thread(struct machine *machine, struct resume_request request,
                                         size_t *thread);

// The call stack that the stack engine has found.
void machine_take_stack(struct machine *machine, size_t thread, struct bare_stack *stack);
