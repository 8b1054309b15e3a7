#include "analysis/replay/threads.h"

#include <sys/param.h>

// The index of the first turn that begins after the position.
static size_t turn_after(const struct machine *machine, uint64_t position)
{
    size_t low = 0, high = machine->turns.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (machine->turns.items[middle].position <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t machine_running_thread(struct machine *machine, uint32_t hart)
{
    size_t index = turn_after(machine, machine_next_position(machine, hart));
    while (index > 1 && machine->turns.items[index - 1].hart != hart)
        index--;
    return machine->turns.items[index - 1].thread;
}

static const struct turn *next_turn(const struct machine *machine, size_t thread)
{
    for (size_t i = turn_after(machine, machine->position); i < machine->turns.count; i++) {
        if (machine->turns.items[i].thread == thread)
            return &machine->turns.items[i];
    }
    return NULL;
}

// The latest turn of the thread that has begun, or NULL.
static const struct turn *latest_turn(const struct machine *machine, size_t thread)
{
    for (size_t i = turn_after(machine, machine->position); i-- > 0;) {
        if (machine->turns.items[i].thread == thread)
            return &machine->turns.items[i];
    }
    return NULL;
}

struct thread_place machine_thread_place(struct machine *machine, size_t thread)
{
    const struct machine_thread *own = &machine->threads.items[thread];
    if (!machine->has_tasks)
        return (struct thread_place){own->hart, machine->position, true};
    const struct turn *latest = latest_turn(machine, thread), *next = next_turn(machine, thread);
    uint32_t hart = latest ? latest->hart : own->hart;
    if (machine_running_thread(machine, hart) == thread)
        return (struct thread_place){hart, machine->position, true};
    if (next)
        return (struct thread_place){next->hart, next->position};
    return (struct thread_place){hart, own->last_own_step};
}

bool machine_has_thread(const struct machine *machine, size_t thread)
{
    const struct machine_thread *own = &machine->threads.items[thread];
    return own->is_of_hart || (own->start <= machine->position && machine->position < own->end);
}

// Runs to the position, unless a breakpoint or watchpoint comes first, and says whether it has.
static bool run_to(struct machine *machine, struct resume_request request, uint64_t position,
                   struct stop_reason *stop)
{
    request.is_single_step = false;
    if (!request.is_alone) {
        struct stop_reason reason = machine_resume(machine, &request);
        if (request.is_backward ? machine->position > position : machine->position < position) {
            *stop = reason;
            return false;
        }
    }
    machine->position = position;
    return true;
}

// The same for a parked thread's next turn, or backward for the end of its latest.
static bool run_to_turn(struct machine *machine, struct resume_request *request, size_t thread,
                        struct stop_reason *stop)
{
    const struct turn *turn = (request->is_backward ? latest_turn : next_turn)(machine, thread);
    if (!turn) {
        request->is_single_step = false;
        *stop = machine_resume(machine, request);
        return false;
    }
    request->hart = turn->hart;
    const struct turn *last = &machine->turns.items[machine->turns.count - 1];
    while (request->is_backward && turn < last && (++turn)->hart != request->hart)
        continue;
    return run_to(machine, *request, turn->position, stop);
}

struct stop_reason machine_resume_thread(struct machine *machine, struct resume_request request,
                                         size_t *thread)
{
    struct thread_place place = machine_thread_place(machine, *thread);
    struct stop_reason stop = {0};
    request.hart = place.hart;
    if (!request.is_single_step || place.is_running ||
        run_to_turn(machine, &request, *thread, &stop)) {
        stop = machine_resume(machine, &request);
        bool has_stepped =
            request.is_single_step && stop.hart == request.hart && !stop.watch && !stop.is_at_limit;
        // Alone, it is stepping off a breakpoint, and must not make the others miss theirs.
        if (has_stepped && (request.is_alone && !request.is_backward))
            return stop;
        if (has_stepped && machine_thread_place(machine, *thread).is_running)
            return stop;
        if (has_stepped && run_to_turn(machine, &request, *thread, &stop))
            return request.is_backward ? machine_resume(machine, &request) : stop;
    }
    *thread = machine_running_thread(machine, stop.hart);
    return stop;
}

void machine_take_stack(struct machine *machine, size_t thread, struct bare_stack *stack)
{
    struct thread_place place = machine_thread_place(machine, thread);
    struct journal *journal = &machine->journal;
    uint64_t position =
        place.is_running ? machine_next_position(machine, place.hart) : place.position;
    struct cell depth, calls[BACKTRACE_MAX_FRAMES - 1];
    stack->items[0] = (struct bare_frame){NULL, journal_step(journal, position).at->pc, true};
    stack->depth = 1;
    journal_read(journal, position, frame_key(thread, 0), 1, &depth);
    uint64_t callers = depth.known && depth.value > 0 ? depth.value - 1 : 0;
    size_t count = MIN(callers, COUNT_OF(calls));
    stack->has_more_frames = count < callers;
    if (count > 0)
        journal_read(journal, position, frame_key(thread, callers - count + 1), count, calls);
    while (count-- > 0) {
        uint64_t pc = calls[count].value;
        if (pc != CALL_IS_HIDDEN)
            stack->items[stack->depth++] = (struct bare_frame){NULL, pc, pc != CALL_IS_UNKNOWN};
    }
}
