#include "analysis/callstack/ahead.h"

#include <sys/param.h>

enum {
    LONGEST_TRAMPOLINE = 4, // instructions from a handler's return to the end of `sigreturn`
    LONGEST_STRAY_RUN = 16, // instructions from a wild jump to the fault that it causes
    MAX_EFFECTS = 256,      // events between two steps
};

static bool is_code(const struct event *event)
{
    return event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE;
}

// True if only one frame of all can go on at `to`, since it has called setjmp there.
static bool is_plain_longjmp(const struct stacks *stacks, const struct flow_node *to)
{
    const struct task *task = stacks->hart->task;
    const struct task_internal *internal = task->internal;
    enum instruction_kind kind = stacks->hart->node->instruction.kind;
    if ((kind != INSTRUCTION_RETURN && kind != INSTRUCTION_JUMP) ||
        stacks->hart->node->instruction.is_direct || to->is_vector)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < internal->setjmp_points.count; i++)
        count += internal->setjmp_points.items[i].address == to->pc;
    if (count != 1 || to->site->is_entry || internal->traps.count > 0 ||
        stacks->internal->parked_count > 0 || stacks->internal->has_unmarked_threads)
        return false;
    for (size_t i = search_start(task, task->frames.count, to->pc); i-- > 1;) {
        if (task->frames.items[i].return_address == to->pc)
            return false;
    }
    return true;
}

// True if the rules know what to do without seeing any further.
static bool is_evident(const struct stacks *stacks, const struct flow_node *to)
{
    const struct hart *hart = stacks->hart;
    struct flow_node *from = hart->node;
    const struct instruction *instruction = &from->instruction;
    if (stacks->calls_are_unknown || hart->internal->due_count > 0 ||
        stacks_falls_through(stacks, (struct suspend_point){from}, to))
        return true;
    bool may_lead_anywhere =
        instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_JUMP;
    if (to->is_vector && (instruction->is_direct || !may_lead_anywhere))
        return true;
    if (instruction->is_direct)
        return stacks_reaches(stacks, instruction->target, to);
    // Where each instruction has its stack pointer, that tells the tasks apart.
    bool has_sp = hart_sp_after(hart) != 0 &&
                  (hart->internal->sees_sp_writes || stacks->options.habits.smallest_dump == 0);
    if (has_sp && !to->site->is_entry && node_is_named(to) &&
        (from->switches_tasks || instruction->kind == INSTRUCTION_TRAP_RETURN))
        return true;
    if (from->switches_tasks)
        return false;
    bool is_expected = stacks_expects_return(stacks, hart->task, to);
    bool stays = to->function == from->function;
    switch (instruction->kind) {
    case INSTRUCTION_UNKNOWN:
        return stays || is_expected || to->site->is_entry || !node_is_named(to);
    case INSTRUCTION_CALL:
    case INSTRUCTION_JUMP:
        if (to->is_vector)
            return false;
        return to->site->is_entry ? to->has_run || stacks->options.shows_all_traps
                                  : stays || is_expected || instruction->kind == INSTRUCTION_CALL;
    default:
        return to == from || (instruction->kind == INSTRUCTION_RETURN && is_expected) ||
               (stacks->internal->parked_count == 0 && trap_returns_to(stacks, to));
    }
}

enum sight stacks_sight_needed(struct stacks *stacks, const struct event *event)
{
    struct flow_step step;
    if (!stacks_select_hart(stacks, event->hart) || (event->flags & IS_BESIDE_CORE) ||
        !flow_step_of(stacks, stacks->hart->node, event, &step))
        return SIGHT_NONE;
    const struct hart *hart = stacks->hart;
    if (!hart->node)
        return is_common_entry(step.first->function) ? SIGHT_FAR : SIGHT_NONE;
    if (step.first == hart->node->straight || step.first == hart->node->branch)
        return SIGHT_NONE;
    if (!is_evident(stacks, step.first) && !is_plain_longjmp(stacks, step.first))
        return SIGHT_FAR;
    return hart_shows_sp_late(hart) || step.first->is_watched ||
                   hart->task->internal->naming == NAMING_AT_ENTRY
               ? SIGHT_EFFECTS
               : SIGHT_NONE;
}

// Where the effects that begin at `event` end.
static const struct event *end_of_effects(const struct event *event, const struct event *end)
{
    end = event + MIN(end - event, MAX_EFFECTS);
    while (event < end && !is_code(event))
        event++;
    return event;
}

bool stacks_sees_effects(const struct event *step, const struct event *end)
{
    return end_of_effects(step + 1, end) < end;
}

const struct event *ahead_register(const struct stacks *stacks, const struct flow_node *to,
                                   uint32_t id)
{
    if (stacks->ahead.sight == SIGHT_NONE)
        return NULL;
    const struct event *end = end_of_effects(stacks->ahead.next, stacks->ahead.end);
    for (const struct event *event = stacks->ahead.next; event < end; event++) {
        if (event->kind == EVENT_REGISTER_VALUE && event->register_id == id &&
            (event->flags & HAS_VALUE) && event->hart == stacks->hart->id &&
            (event->pc & stacks->address_mask) == to->pc)
            return event;
    }
    return NULL;
}

static bool take_step(struct ahead_walk *walk, struct flow_node *before, struct event event)
{
    if (!flow_step_of(walk->stacks, before, &event, &walk->step))
        return false;
    walk->from = before;
    walk->to = walk->step.first;
    walk->rest.count = 0;
    if (walk->step.range) {
        walk->rest = event;
        walk->rest.first += walk->step.range->count;
        walk->rest.count -= walk->step.range->count;
    }
    return true;
}

bool ahead_start(struct ahead_walk *walk, struct stacks *stacks)
{
    const struct stacks_ahead *ahead = &stacks->ahead;
    if (ahead->sight != SIGHT_FAR)
        return false;
    walk->stacks = stacks;
    walk->distance = walk->depth = 0;
    walk->next = ahead->next;
    walk->end = ahead->next + MIN(ahead->end - ahead->next, STACKS_LOOK_AHEAD_EVENTS);
    walk->has_left_by_pointer = false;
    if (!take_step(walk, stacks->hart->node, *ahead->step))
        return false;
    walk->first = walk->to;
    return true;
}

// Moves `from` and `to` on by one step. MOVE_PLAIN if there is one.
static enum move advance(struct ahead_walk *walk)
{
    walk->distance += walk->step.count;
    if (walk->rest.count > 0 && walk->distance < STACKS_LOOK_AHEAD)
        return take_step(walk, walk->step.last, walk->rest) ? MOVE_PLAIN : MOVE_END;
    while (walk->next < walk->end && walk->distance < STACKS_LOOK_AHEAD) {
        const struct event *event = walk->next++;
        bool is_own = event->hart == walk->stacks->hart->id;
        if (is_code(event) && is_own && !(event->flags & IS_BESIDE_CORE))
            return take_step(walk, walk->step.last, *event) ? MOVE_PLAIN : MOVE_END;
        if (event->kind == EVENT_TRAP && is_own)
            return event->flags & IS_INTERRUPT ? MOVE_END : MOVE_FAULT;
        if (event->kind == EVENT_MAPPING || event_breaks_flow(event))
            break;
        walk->distance += event_instruction_count(event);
    }
    return MOVE_END;
}

static enum move push_call(struct ahead_walk *walk, uint64_t return_address)
{
    if (walk->depth == WALK_MAX_CALLS)
        return MOVE_END;
    walk->return_addresses[walk->depth++] = return_address;
    return MOVE_CALL;
}

static enum move pop_call(struct ahead_walk *walk)
{
    if (walk->depth == 0)
        return MOVE_OUTER_RETURN;
    uint64_t expected = walk->return_addresses[walk->depth - 1];
    if (expected && !stacks_reaches(walk->stacks, expected, walk->to))
        return MOVE_LOST;
    walk->depth--;
    return MOVE_RETURN;
}

static enum move classify(struct ahead_walk *walk)
{
    const struct flow_node *from = walk->from, *to = walk->to;
    const struct instruction *instruction = &from->instruction;
    bool stays = to->function == from->function;
    bool is_back = walk->depth > 0 && walk->return_addresses[walk->depth - 1] == to->pc;
    if (stacks_falls_through(walk->stacks, (struct suspend_point){walk->from}, to))
        return MOVE_PLAIN;
    if (from->switches_tasks ||
        (instruction->is_direct && !stacks_reaches(walk->stacks, instruction->target, to)))
        return MOVE_LOST;
    switch (instruction->kind) {
    case INSTRUCTION_UNKNOWN:
        return stays ? MOVE_PLAIN : to->site->is_entry ? push_call(walk, 0) : pop_call(walk);
    case INSTRUCTION_CALL:
        return to->pc == node_end(from) && stays ? MOVE_PLAIN : push_call(walk, node_end(from));
    case INSTRUCTION_RETURN:
        return pop_call(walk);
    case INSTRUCTION_TRAP_RETURN:
        return walk->depth == 0 ? MOVE_TRAP_RETURN : MOVE_LOST;
    case INSTRUCTION_JUMP:
        if (is_back && !instruction->is_direct)
            return pop_call(walk);
        // That handler's return would be taken for the end of the function that it interrupts.
        if (to->is_vector && !stays && !instruction->is_direct)
            return MOVE_LOST;
        walk->has_left_by_pointer |= walk->depth == 0 && !stays && !instruction->is_direct &&
                                     to->site->is_entry && !from->function->is_stub;
        return stays || instruction->is_direct || to->site->is_entry || !node_is_named(to)
                   ? MOVE_PLAIN
                   : MOVE_LOST;
    default:
        return to == from || to == from->branch ? MOVE_PLAIN : MOVE_LOST;
    }
}

enum move ahead_next(struct ahead_walk *walk)
{
    enum move move = advance(walk);
    return move == MOVE_PLAIN ? classify(walk) : move;
}

enum move ahead_out(struct ahead_walk *walk)
{
    enum move move;
    do
        move = ahead_next(walk);
    while (move <= MOVE_RETURN);
    return move;
}

// Linux on Arm has a signal's handler return to "mov r7, #sigreturn; svc 0" in the C library.
bool is_signal_trampoline(const struct stacks *stacks, const struct flow_node *to)
{
    if (to->function->kind == FUNCTION_OUTSIDE)
        return true;
    struct instruction next = code_peek(stacks->code, node_end(to), to->site->is_thumb);
    return to->instruction.kind == INSTRUCTION_PLAIN && next.kind == INSTRUCTION_SYSTEM_CALL &&
           (!node_is_named(to) || strstr(to->function->name, "restore"));
}

// After a signal's handler has returned: whether a system call then leads back to the task.
static bool passes_trampoline(struct ahead_walk *walk, const struct suspend_point *suspended)
{
    const struct stacks *stacks = walk->stacks;
    uint64_t limit = walk->distance + LONGEST_TRAMPOLINE;
    // A switch or a longjmp that the signal has interrupted can go anywhere.
    bool may_go_anywhere =
        is_signal_trampoline(stacks, walk->to) && (is_at_indirect(suspended, INSTRUCTION_RETURN) ||
                                                   is_at_indirect(suspended, INSTRUCTION_JUMP));
    while (advance(walk) == MOVE_PLAIN && walk->distance <= limit) {
        enum instruction_kind kind = walk->from->instruction.kind;
        if (kind == INSTRUCTION_RETURN) // of a short handler, whose signal came at the return
            return false;
        if (kind == INSTRUCTION_SYSTEM_CALL ||
            (kind == INSTRUCTION_UNKNOWN && walk->to->pc - walk->from->pc > INSTRUCTION_MAX_LENGTH))
            return walk->to->pc != node_end(walk->from) &&
                   ((may_go_anywhere && kind == INSTRUCTION_SYSTEM_CALL) ||
                    suspend_point_leads_to(stacks, stacks->hart->task, suspended, walk->to));
    }
    return false;
}

// Whether the function that the walk began in, and that has now returned, is a signal's handler.
static bool is_signal_handler(struct ahead_walk *walk, const struct suspend_point *suspended)
{
    if (!passes_trampoline(walk, suspended))
        return false;
    if (!walk->has_left_by_pointer || walk->first->is_vector)
        return true;
    // The signal may as well have come at that jump, which is taken to be the likelier.
    struct task *task = walk->stacks->hart->task;
    stacks_guess(walk->stacks, task, task->frames.count - 1);
    return false;
}

// Where handlers return normally, a return to an entry looks like the end of one. It is none if
// that entry is the handler of a signal which came just then.
static bool returns_into_signal(const struct ahead_walk *walk,
                                const struct suspend_point *suspended)
{
    struct ahead_walk further = *walk;
    return walk->to->site->is_entry && ahead_out(&further) == MOVE_OUTER_RETURN &&
           is_signal_trampoline(walk->stacks, further.to) && passes_trampoline(&further, suspended);
}

// `move` has ended the function that the walk began in.
static bool ends_as_handler(struct ahead_walk *walk, enum move move,
                            const struct suspend_point *suspended)
{
    const struct stacks *stacks = walk->stacks;
    bool may_resume =
        move == MOVE_TRAP_RETURN ||
        (move == MOVE_OUTER_RETURN && isa_info(stacks->code->isa)->handlers_return_normally &&
         !returns_into_signal(walk, suspended));
    may_resume &= !(walk->has_left_by_pointer && is_signal_trampoline(stacks, walk->to));
    return (may_resume &&
            suspend_point_leads_to(stacks, stacks->hart->task, suspended, walk->to)) ||
           (move == MOVE_OUTER_RETURN && is_signal_handler(walk, suspended));
}

bool ahead_resumes_at(struct stacks *stacks, const struct suspend_point *suspended)
{
    struct ahead_walk walk;
    return ahead_start(&walk, stacks) && ends_as_handler(&walk, ahead_out(&walk), suspended);
}

// True if the jump also goes into the middle of other functions, which no tail call does.
static bool jumps_back(struct ahead_walk *walk, const struct flow_node *jump)
{
    do {
        if (walk->from == jump && !walk->to->site->is_entry &&
            walk->to->function != jump->function && node_is_named(walk->to))
            return true;
    } while (advance(walk) == MOVE_PLAIN);
    return false;
}

enum arrival ahead_judge_arrival(struct stacks *stacks, const struct suspend_point *from)
{
    struct ahead_walk walk;
    if (!ahead_start(&walk, stacks))
        return ARRIVAL_UNKNOWN;
    const struct task *task = stacks->hart->task;
    enum instruction_kind kind = from->node->instruction.kind;
    enum move move = ahead_out(&walk);
    if (move >= MOVE_FAULT)
        return ARRIVAL_UNKNOWN;
    bool is_expected = kind == INSTRUCTION_CALL
                           ? stacks_reaches(stacks, node_end(from->node), walk.to)
                           : stacks_expects_return(stacks, task, walk.to);
    if (move == MOVE_LOST)
        return kind == INSTRUCTION_JUMP && jumps_back(&walk, from->node) ? ARRIVAL_COROUTINE
                                                                         : ARRIVAL_UNKNOWN;
    // After a return, a handler that returns normally goes just where a tail callee would.
    bool may_be_handler = kind == INSTRUCTION_RETURN && task_top(task)->kind != FRAME_TAIL &&
                          isa_info(stacks->code->isa)->handlers_return_normally;
    if (move == MOVE_OUTER_RETURN && is_expected && !may_be_handler)
        return ARRIVAL_CALL;
    // Start-up code also ends in a return from a trap, to the entry of some function.
    if (move == MOVE_TRAP_RETURN && walk.to->site->is_entry)
        return ARRIVAL_UNKNOWN;
    return ends_as_handler(&walk, move, from) ? ARRIVAL_TRAP : ARRIVAL_UNKNOWN;
}

enum arrival ahead_judge_switch(struct stacks *stacks, const struct suspend_point *from,
                                const struct flow_node *to)
{
    struct ahead_walk walk;
    bool is_handler = !to->has_run && !stacks->options.shows_all_traps &&
                      ahead_start(&walk, stacks) && ahead_out(&walk) == MOVE_OUTER_RETURN &&
                      is_signal_handler(&walk, from);
    return is_handler ? ARRIVAL_TRAP : ARRIVAL_COROUTINE;
}

bool ahead_faults(struct stacks *stacks)
{
    struct ahead_walk walk;
    if (!ahead_start(&walk, stacks))
        return false;
    bool is_stray = !node_is_named(walk.to);
    enum move move;
    do
        move = ahead_next(&walk);
    while (move == MOVE_PLAIN && walk.distance <= LONGEST_STRAY_RUN);
    // Where the trace has no traps, the jump to the handler is all that shows.
    return walk.distance <= LONGEST_STRAY_RUN &&
           (move == MOVE_FAULT || (is_stray && move == MOVE_LOST));
}
