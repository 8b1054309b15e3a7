// Decides which traps are faults. Where the trace does not record a trap's cause, it is a suspect
// until its handler returns.
#include "analysis/crash/watcher.h"

#include <inttypes.h>
#include <stdio.h>

static void add_trap_cause(struct crash_event *fault, const struct stated_cause *cause)
{
    char number[sizeof "exception 18446744073709551615"];
    snprintf(number, sizeof number, "exception %" PRIu64, cause->number);
    const char *signal = trap_signal(cause);
    crash_add_cause(fault, signal                   ? text_of(signal)
                           : cause->name.length > 0 ? cause->name
                                                    : text_of(number));
}

static bool has_frame_named(const struct task *task, const char *part)
{
    for (size_t i = 0; i < task->frames.count; i++) {
        if (strstr(task->frames.items[i].function->name, part))
            return true;
    }
    return false;
}

// A signal that no instruction caused ends every thread, but at most one has sent it.
static bool is_bystander(const struct crash_watcher *watcher, const struct hart *hart,
                         const struct stated_cause *cause)
{
    return trap_signal(cause) && cause->is_interrupt && watcher->stacks->harts.count > 1 &&
           !has_frame_named(hart->task, "abort") && !has_frame_named(hart->task, "raise");
}

bool faults_take_trap(struct crash_watcher *watcher, struct hart *hart, const struct event *trap)
{
    struct watched_hart *own = hart->tag;
    enum isa isa = watcher->stacks->code->isa;
    struct stated_cause cause = {event_text(trap), trap->value,
                                 trap->flags & HAS_STATUS ? trap->status : 0,
                                 trap->flags & HAS_VALUE, trap->flags & IS_INTERRUPT};
    own->signal = trap_signal(&cause);
    if (trap_classify(isa, &cause) != TRAP_FAULT || (trap->flags & IS_OUTSIDE) ||
        is_bystander(watcher, hart, &cause))
        return true;
    if (own->has_fault) { // it has escalated
        struct crash_event *first = crash_find_event(watcher, own->fault_serial);
        if (first)
            add_trap_cause(first, &cause);
        return true;
    }
    struct crash_event fault;
    trail_prepare(&own->trail, hart);
    trail_describe(&own->trail, hart, hart->task->frames.count, &fault);
    add_trap_cause(&fault, &cause);
    fault.meaning = trap_explain(isa, &cause);
    fault.is_guessed = (trap->flags & IS_GUESSED) ||
                       (own->signal && !cause.is_interrupt && !own->is_unretired &&
                        !(trap->flags & (HAS_PC | HAS_ADDRESS)) &&
                        !(trace_facts(watcher->run->trace)->supplies & CONTENT_MEMORY));
    // For an illegal instruction, RISC-V's tval is the opcode.
    fault.has_address = (trap->flags & HAS_ADDRESS) && !text_find(cause.name, "llegal");
    fault.address = trap->address;
    own->has_fault = true;
    own->fault_serial = watcher->serial;
    return trail_explain_fault(&own->trail, &watcher->blame, trap, own->is_unretired, &fault) &&
           crash_add_event(watcher, &fault);
}

static struct watched_trap *watch_trap(struct watched_hart *own, const struct task *task,
                                       bool is_fault)
{
    struct watched_trap *trap = own->traps;
    while (trap < own->traps + WATCHED_TRAPS && trap->task)
        trap++;
    if (trap == own->traps + WATCHED_TRAPS)
        trap = &own->traps[own->evictions++ % WATCHED_TRAPS];
    trap->task = task;
    trap->depth = task->frames.count;
    trap->is_fault = is_fault;
    return trap;
}

static bool may_fault(const struct code *code, const struct site *site)
{
    return site->instruction.kind == INSTRUCTION_SYSTEM_CALL ||
           site->instruction.kind == INSTRUCTION_UNKNOWN ||
           is_indirect_transfer(&site->instruction) ||
           opcode_may_access_memory(code->isa, site->is_thumb, site_first_word(code, site));
}

// The task's innermost frame is the handler of a trap that the trace does not record. `cause` is
// NULL for a suspect.
static bool infer_fault(struct crash_watcher *watcher, struct task *task, const char *cause)
{
    struct watched_hart *own = task->hart->tag;
    const struct site *site = own->trail.latest->site;
    if (!cause && !own->trail.has_strayed && !may_fault(watcher->stacks->code, site))
        return true;
    struct crash_event *fault = &watch_trap(own, task, cause != NULL)->event;
    trail_describe(&own->trail, task->hart, task->frames.count - 1, fault);
    crash_add_cause(fault, text_of(cause ? cause : "a trap that never returned"));
    if (site->instruction.kind == INSTRUCTION_SYSTEM_CALL)
        fault->meaning = "an instruction that is defined to trap";
    fault->serial = watcher->serial;
    if (!trail_explain_fault(&own->trail, &watcher->blame, NULL, own->is_unretired, fault))
        return false;
    bool has_returned_wrongly = fault->bad.has_value && fault->bad.expected;
    fault->is_suspected = !cause && !fault->meaning && !has_returned_wrongly;
    return !cause || crash_add_event(watcher, fault);
}

// The engine takes a return to the entry of a function for a tail call. Where traps are not
// recorded, that is also how a bad return looks if its handler has not run before. Only the name
// tells that from a kernel that starts a task, or a retpoline.
static bool is_return_to_handler(const struct crash_watcher *watcher, const struct task *task,
                                 const struct stack_frame *frame)
{
    const struct watched_hart *own = task->hart->tag;
    const struct indirect_transfer *transfer = &own->trail.transfer;
    if (frame->kind != FRAME_TAIL || watcher->stacks->options.shows_all_traps ||
        transfer->instruction != task->hart->instructions || !transfer->expected ||
        transfer->task != task)
        return false;
    const char *name = frame->home->name;
    return strcasestr(name, "trap") || strcasestr(name, "fault") || strcasestr(name, "exc") ||
           strcasestr(name, "vec");
}

bool faults_open_frame(struct crash_watcher *watcher, struct task *task, struct stack_frame *frame)
{
    struct watched_hart *own = task->hart->tag;
    bool is_wanted = own->trail.latest && !watcher->stacks->is_outside;
    if (frame->kind != FRAME_TRAP)
        return !is_wanted || !is_return_to_handler(watcher, task, frame) ||
               infer_fault(watcher, task, NULL);
    const struct trap_kind *kind = trap_kind_of(&watcher->trap_kinds, frame, own->is_unretired);
    if (!kind)
        return false;
    frame->tag = (void *)kind->name;
    if (own->has_fault) {
        watch_trap(own, task, true)->event.serial = own->fault_serial;
        // The vector table may know more than a trace that only says "fault".
        struct crash_event *fault = crash_find_event(watcher, own->fault_serial);
        if (fault && strcmp(fault->cause, "fault") == 0)
            snprintf(fault->cause, sizeof fault->cause, "%s", kind->name);
        return true;
    }
    if (!is_wanted || frame->cause->name[0] || frame->cause->has_number)
        return true;
    if (kind->class == TRAP_FAULT)
        return infer_fault(watcher, task, kind->name);
    return kind->class != TRAP_UNKNOWN || infer_fault(watcher, task, NULL);
}

void faults_close_frame(struct crash_watcher *watcher, const struct task *task, enum frame_end end)
{
    struct watched_hart *own = task->hart->tag;
    for (struct watched_trap *trap = own->traps; trap < own->traps + WATCHED_TRAPS; trap++) {
        if (trap->task != task || trap->depth != task->frames.count)
            continue;
        trap->task = NULL;
        struct crash_event *fault =
            trap->is_fault ? crash_find_event(watcher, trap->event.serial) : NULL;
        if (fault)
            fault->has_returned = end != FRAME_UNFINISHED;
    }
}

const struct watched_trap *faults_find_suspect(const struct hart *hart)
{
    const struct watched_hart *own = hart->tag;
    const struct watched_trap *found = NULL;
    for (const struct watched_trap *trap = own->traps; trap < own->traps + WATCHED_TRAPS; trap++) {
        if (trap->task == hart->task && (!found || trap->depth > found->depth))
            found = trap;
    }
    return found && !found->is_fault && !own->has_fault ? found : NULL;
}
