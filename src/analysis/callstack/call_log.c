// A log of entries and exits says what is called, but not what longjmp leaves behind. Each
// coroutine is a task. Our recorder numbers their stacks; in other logs only exits show a switch.
//
// A trace that shows only exceptions is such a log too: each entry follows a trap.
#include "analysis/callstack/frames.h"

enum {
    DEEPEST_INLINING = 64, // more frames with one return address are recursion
    SHORTEST_CALL = 2,
    LONGEST_DIRECT_CALL = 5,
};

// The values of `stacks->internal->inlining`.
enum {
    DOES_NOT_INLINE = 1,
    INLINES,
};

static uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return (3 * first + second) * 0x9e3779b97f4a7c15;
}

static __attribute__((noinline)) bool look_up(struct stacks *stacks, const struct event *event,
                                              struct known_call *call)
{
    struct code *code = stacks->code;
    bool has_site = event->flags & HAS_ADDRESS, is_named = !(event->flags & HAS_PC);
    const struct site *entry = is_named ? code_sampled(code, event) : code_site(code, event->pc);
    // No event finds a named one again, since all have the same addresses.
    *call = (struct known_call){event->pc, event->address,
                                .version = is_named ? UINT64_MAX : code->mappings.version};
    if (entry) {
        call->home = call->function = entry->function;
        if (entry->function->kind != FUNCTION_NAMED)
            call->function =
                functions_discover(&code->functions, entry->pc, entry->function->image);
        // Some byte of the call instruction, whether or not the address has the Thumb bit.
        if (has_site)
            call->call_site = code_site(code, (event->address & stacks->address_mask) - 1);
    }
    stacks->internal->failed |= !call->function || (has_site && !call->call_site);
    return !stacks->internal->failed;
}

// NULL when memory runs out. Valid until the next event.
static inline const struct known_call *call_of(struct stacks *stacks, const struct event *event)
{
    size_t index = hash_pair(event->pc, event->address) >> (64 - KNOWN_CALL_BITS);
    struct known_call *call = &stacks->internal->call_log.known[index];
    bool is_known = call->pc == event->pc && call->return_address == event->address &&
                    call->version == stacks->code->mappings.version && call->function;
    return is_known || look_up(stacks, event, call) ? call : NULL;
}

static inline struct stack_frame frame_of(const struct known_call *call, enum frame_kind kind)
{
    return (struct stack_frame){.kind = kind,
                                .function = call->function,
                                .home = call->home,
                                .call_site = call->call_site,
                                .return_address = call->return_address};
}

static bool is_called_from_top(const struct task *task, const struct known_call *call)
{
    return task->frames.count > 0 && call->call_site &&
           call->call_site->function == task_top(task)->home;
}

static bool is_top(const struct task *task, const struct known_call *call)
{
    return task->frames.count > 0 && task_top(task)->function == call->function &&
           task_top(task)->return_address == call->return_address;
}

static bool has_stack(const struct task *task, uint64_t number)
{
    const struct logged_stack *stack = &task->internal->logged_stack;
    for (size_t i = 0; i <= stack->aliases; i++) {
        if (stack->numbers[i] == number)
            return true;
    }
    return false;
}

static void add_alias(struct task *task, uint64_t number)
{
    struct logged_stack *stack = &task->internal->logged_stack;
    stack->aliases += stack->aliases < NUMBERS_PER_STACK - 1;
    stack->numbers[stack->aliases] = number;
}

static __attribute__((noinline)) void change_stack(struct stacks *stacks, const struct event *event,
                                                   const struct known_call *call)
{
    struct hart *hart = stacks->hart;
    stacks->internal->call_log.has_stack_numbers = true;
    if (has_stack(hart->task, event->value))
        return;
    for (size_t i = hart->parked.count; i > 0; i--) {
        if (has_stack(hart->parked.items[i - 1], event->value)) {
            task_switch(stacks, hart->parked.items[i - 1]);
            return;
        }
    }
    // At the limit, this may be a coroutine that has been forgotten, in the same function.
    if (event->kind == EVENT_ENTRY && hart->parked.count < STACKS_MAX_PARKED &&
        is_called_from_top(hart->task, call) && call->call_site->function->kind == FUNCTION_NAMED)
        add_alias(hart->task, event->value);
    else if (task_switch(stacks, NULL))
        hart->task->internal->logged_stack.numbers[0] = event->value;
}

// The task that the event belongs to, which becomes the running one.
static inline struct task *task_of(struct stacks *stacks, const struct event *event,
                                   const struct known_call *call)
{
    if (event->value != stacks->hart->task->internal->logged_stack.numbers[0])
        change_stack(stacks, event, call);
    return stacks->hart->task;
}

// Remembers the calls, since one that returns after all was only suspended.
static void unwind(struct stacks *stacks, struct task *task, size_t keep)
{
    // No call site tells when an inlined frame was left, so later calls may stand under it.
    const struct stack_frame *first = &task->frames.items[keep];
    if (keep > 0 && keep < task->frames.count && first->return_address && !first->call_site)
        stacks_guess(stacks, task, keep - 1);
    for (size_t i = keep; i < task->frames.count; i++) {
        const struct stack_frame *frame = &task->frames.items[i];
        uint64_t key = hash_pair((uintptr_t)frame->function, frame->return_address);
        stacks->internal->failed |= !map_put(&stacks->internal->call_log.unwound, key, 1);
    }
    stacks->counts.unwinds += keep < task->frames.count;
    frames_close(stacks, task, keep, FRAME_UNWOUND);
}

// The innermost source position at an address. False when memory runs out.
static bool locate(struct stacks *stacks, uint64_t address, struct location *location)
{
    struct error unused;
    stacks->internal->failed |= !program_locate_into(
        stacks->code->program, address, &stacks->internal->inline_frames, location, &unused);
    return !stacks->internal->failed;
}

static bool search_inlining(struct stacks *stacks, const struct function *holder,
                            const struct function *function)
{
    struct location location;
    if (!locate(stacks, function->start, &location) || location.depth == 0)
        return true;
    const char *name = location.frames[location.depth - 1].function;
    for (uint64_t offset = 0; name && offset < holder->size; offset += 4) {
        if (!locate(stacks, holder->start + offset, &location))
            return true;
        for (size_t i = 0; i + 1 < location.depth; i++) {
            if (location.frames[i].function && strcmp(location.frames[i].function, name) == 0)
                return true;
        }
    }
    return !name;
}

static bool has_lines(const struct function *function)
{
    return function->image && function->image->has_lines;
}

// By the holder's debug info.
static bool inlines(struct stacks *stacks, const struct function *holder,
                    const struct function *function)
{
    uint64_t key = (uint64_t)holder->index << 32 | function->index;
    uint64_t answer = map_get(&stacks->internal->inlining, key);
    if (!answer) {
        answer = search_inlining(stacks, holder, function) ? INLINES : DOES_NOT_INLINE;
        stacks->internal->failed |= !map_put(&stacks->internal->inlining, key, answer);
    }
    return answer == INLINES;
}

// True if only one function can be called from there.
static bool is_direct_call(struct stacks *stacks, uint64_t return_address)
{
    bool is_thumb = isa_info(stacks->code->isa)->has_thumb_state && (return_address & 1);
    for (unsigned length = SHORTEST_CALL; length <= LONGEST_DIRECT_CALL; length++) {
        uint64_t address = (return_address & stacks->address_mask) - length;
        struct instruction call = code_peek(stacks->code, address, is_thumb);
        if (call.kind == INSTRUCTION_CALL && call.is_direct && call.length == length)
            return true;
    }
    return false;
}

// An inlined function is logged with the return address of the one that holds it. This gives the
// depth of that holder with the inlined frames above it, or 0 if the entry is a real call.
static size_t find_holder(struct stacks *stacks, const struct task *task,
                          const struct stack_frame *frame)
{
    const struct stack_frame *frames = task->frames.items;
    size_t depth = search_start(task, task->frames.count, frame->return_address);
    while (depth > 0 && frames[depth - 1].return_address != frame->return_address)
        depth--;
    if (depth == 0)
        return 0;
    size_t first = depth - 1;
    while (first > 0 && depth - first < DEEPEST_INLINING && !frames[first].call_site &&
           frames[first - 1].return_address == frame->return_address)
        first--;
    const struct function *holder = frames[first].function;
    if (holder != frame->function && is_direct_call(stacks, frame->return_address))
        return depth;
    bool is_on_top = depth == task->frames.count;
    if (!has_lines(holder))
        return is_on_top ? depth : 0;
    return (is_on_top || holder != frame->function) && inlines(stacks, holder, frame->function)
               ? depth
               : 0;
}

// A call from a function deeper in the stack shows that the frames above it are gone.
static void drop_abandoned_frames(struct stacks *stacks, struct task *task, const struct site *site)
{
    size_t keep = task_find_function(task, task->frames.count, site->function);
    const struct stack_frame *frames = task->frames.items;
    // In a log that began in mid-run, the caller of the outermost frame has none of its own.
    if (keep == 0 && !(frames[0].call_site && frames[0].call_site->function == site->function))
        return;
    while (keep > 0 && keep < task->frames.count && !frames[keep].call_site)
        keep++;
    unwind(stacks, task, keep);
}

static __attribute__((noinline)) void open_handler(struct stacks *stacks, struct task *task,
                                                   const struct known_call *call)
{
    struct hart_internal *hart = stacks->hart->internal;
    struct stack_frame frame = frame_of(call, FRAME_TRAP);
    frame.cause = hart->due[hart->due_count - 1].cause;
    hart->due_count = 0;
    stacks->counts.traps++;
    stacks->has_only_handlers = true;
    task->name = "thread mode";
    task->internal->naming = NAMING_DONE;
    if (frame.cause && array_reserve(&task->frames, 1) &&
        array_push(&task->internal->traps, (struct suspend_point){0}))
        frame_open(stacks, task, &frame);
    else
        stacks->internal->failed = true;
}

void call_log_entry(struct stacks *stacks, const struct event *event)
{
    const struct known_call *call = call_of(stacks, event);
    if (!call)
        return;
    struct task *task = task_of(stacks, event, call);
    if (stacks->hart->internal->due_count > 0) {
        open_handler(stacks, task, call);
        return;
    }
    struct stack_frame frame = frame_of(call, FRAME_CALL);
    const struct site *site = frame.call_site;
    if (site && task->frames.count > 0 && task_top(task)->home != site->function) {
        size_t holder = find_holder(stacks, task, &frame);
        if (holder > 0) {
            frame.call_site = NULL; // the log has only the holder's
            unwind(stacks, task, holder);
        } else if (site->function->kind == FUNCTION_NAMED) {
            drop_abandoned_frames(stacks, task, site);
        }
    }
    frame_open(stacks, task, &frame);
}

// The innermost frame of the function, by preference with that return address, as a depth.
static size_t find_exited(const struct task *task, const struct known_call *exited)
{
    size_t innermost = 0;
    size_t depth = search_start(task, task->frames.count, (uintptr_t)exited->function);
    for (; depth > 0; depth--) {
        const struct stack_frame *frame = &task->frames.items[depth - 1];
        if (frame->function != exited->function)
            continue;
        if (!exited->call_site || frame->return_address == exited->return_address)
            return depth;
        innermost = innermost ? innermost : depth;
    }
    return innermost;
}

// For a log without stack numbers: switches to the coroutine that this exit must belong to, if any.
// `is_open` says whether the running task has the function.
static bool guess_switch(struct stacks *stacks, const struct known_call *call, bool is_open)
{
    struct hart *hart = stacks->hart;
    const struct call_log *log = &stacks->internal->call_log;
    if (log->has_stack_numbers || hart->task->frames.count == 0)
        return false;
    struct task *resumed = NULL;
    for (size_t i = 0; i < hart->parked.count && !resumed; i++)
        resumed = is_top(hart->parked.items[i], call) ? hart->parked.items[i] : NULL;
    uint64_t key = hash_pair((uintptr_t)call->function, call->return_address);
    if (!resumed && (is_open || !map_get(&log->unwound, key)))
        return false;
    if (!task_switch(stacks, resumed))
        return false;
    stacks->internal->call_log.guessed_switches++;
    stacks_guess(stacks, hart->task, resumed ? resumed->frames.count - 1 : 0);
    return true;
}

static __attribute__((noinline)) void exit_out_of_turn(struct stacks *stacks, struct task *task,
                                                       const struct known_call *call)
{
    size_t depth = find_exited(task, call);
    if (depth == 0 && is_called_from_top(task, call)) {
        stacks_guess(stacks, task, task->frames.count - 1); // its entry was lost
        return;
    }
    if (depth < task->frames.count && guess_switch(stacks, call, depth > 0)) {
        task = stacks->hart->task;
        depth = task->frames.count;
    }
    unwind(stacks, task, depth);
    if (depth == 0)
        stacks_root_found(stacks, task, frame_of(call, FRAME_ROOT), NULL);
    frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
}

void call_log_exit(struct stacks *stacks, const struct event *event)
{
    const struct known_call *call = call_of(stacks, event);
    if (!call)
        return;
    struct task *task = task_of(stacks, event, call);
    if (is_top(task, call))
        frames_close(stacks, task, task->frames.count - 1, FRAME_RETURNED);
    else
        exit_out_of_turn(stacks, task, call);
}

// True if the event goes on with the running task, inside the region and on a clock that runs.
static inline bool continues_task(const struct stacks *stacks, const struct event *event)
{
    const struct hart *hart = stacks->hart;
    return hart->task && hart->id == event->hart && !stacks->is_outside &&
           !(event->flags & (IS_OUTSIDE | HAS_CYCLE)) && event->time >= hart->time &&
           (hart->time > 0 ? hart->internal->has_begun : !(event->flags & HAS_TIME)) &&
           event->value == hart->task->internal->logged_stack.numbers[0] &&
           hart->task->frames.count > 0 && hart->internal->due_count == 0;
}

static inline void charge_time(struct hart *hart, uint64_t now)
{
    hart->latest = (struct cost){.time = now - hart->time};
    hart->spent.time += now - hart->time;
    hart->time = now;
}

bool stacks_follow_call(struct stacks *stacks, const struct event *event)
{
    const struct known_call *call = continues_task(stacks, event) ? call_of(stacks, event) : NULL;
    if (!call)
        return false;
    struct task *task = stacks->hart->task;
    if (event->kind == EVENT_EXIT) {
        if (!is_top(task, call) || !frame_is_ordinary(task, task_top(task)))
            return false;
        charge_time(stacks->hart, event->time);
        frame_pop(stacks, task, FRAME_RETURNED);
    } else {
        if (!task_has_room(stacks, task) || (call->call_site && !is_called_from_top(task, call)))
            return false;
        charge_time(stacks->hart, event->time);
        struct stack_frame *frame =
            frame_push(stacks, task, FRAME_CALL, call->function, call->home);
        frame->call_site = call->call_site;
        frame->return_address = call->return_address;
        frame->sp = 0;
        frame_announce(stacks, task, frame);
    }
    return !stacks->internal->failed;
}
