#include "formats/coresight/flow.h"

#include "formats/coresight/exceptions.h"

#include <sys/param.h>

enum {
    MAX_TARGETS = 4096,
    IT_REACH = 14, // bytes from an IT instruction to the last that it can guard
};

static const char overflow[] = "overflow", tracing_off[] = "tracing was off",
                  no_code[] = "code that no file has", no_path[] = "the path is not known";

static struct etm_step *add_step(struct etm_flow *flow, enum etm_step_kind kind)
{
    if (!array_reserve(&flow->steps, 1)) {
        flow->out_of_memory = true;
        return NULL;
    }
    struct etm_step *step = &flow->steps.items[flow->steps.count++];
    *step = (struct etm_step){.cycle = flow->cycle,
                              .time = flow->time,
                              .context = flow->context,
                              .kind = kind,
                              .privilege = flow->privilege};
    return step;
}

static struct etm_step *last_step(const struct etm_flow *flow, enum etm_step_kind kind)
{
    struct etm_step *last = flow->steps.count ? &flow->steps.items[flow->steps.count - 1] : NULL;
    return last && last->kind == kind ? last : NULL;
}

static void confirm(struct etm_flow *flow, uint64_t offset)
{
    uint64_t instructions = 0;
    for (; flow->confirmed < flow->steps.count; flow->confirmed++) {
        const struct etm_step *step = &flow->steps.items[flow->confirmed];
        instructions += step->kind == ETM_STEP_RANGE ? step->count : 0;
    }
    flow->counts.instructions += instructions;
    flow->counts.confirmations += instructions > 0;
    flow->confirmed_offset = MAX(flow->confirmed_offset, offset);
}

// The next instruction will not follow from the last.
static void lose_track(struct etm_flow *flow, const char *cause, bool is_loss)
{
    if (!flow->gap || (is_loss && !flow->is_loss))
        flow->gap = cause;
    flow->is_loss |= is_loss;
    flow->stretch = NULL;
    flow->must_follow = flow->may_resume = flow->awaits_handler = flow->was_off = false;
}

// An exception whose handler comes next belongs after the gap.
static void add_due_gap(struct etm_flow *flow)
{
    struct etm_step *gap = flow->has_run || flow->is_loss ? add_step(flow, ETM_STEP_GAP) : NULL;
    if (gap) {
        gap->cause = flow->gap;
        if (flow->awaits_handler) {
            struct etm_step exception = gap[-1];
            gap[-1] = *gap;
            *gap = exception;
        }
    }
    flow->gap = NULL;
    flow->is_loss = false;
}

// A debugger that serves a semihosting call goes on past the breakpoint, which has thus run.
static void pass_breakpoint(struct etm_flow *flow, uint64_t address, bool thumb)
{
    struct code_stretch *at = stretch_at(flow->walker, flow->next, thumb);
    if (!at || at->count != 1 || at->last.kind != INSTRUCTION_SYSTEM_CALL || at->end != address)
        return;
    struct etm_step *step = add_step(flow, ETM_STEP_RANGE);
    if (step) {
        step->stretch = at;
        step->count = 1;
        flow->next = address;
    }
}

// Tracing was off, and goes on at this address. A kernel that is not traced leaves no gap.
static void resume(struct etm_flow *flow, uint64_t address)
{
    if (flow->may_resume && flow->was_halted && flow->stretch)
        pass_breakpoint(flow, address, flow->stretch->is_thumb);
    if (!flow->may_resume || address != flow->next)
        lose_track(flow, tracing_off, false);
    flow->was_off = false;
}

// A stretch that starts inside an IT block does not know that.
static bool may_be_guarded(const struct etm_flow *flow, const struct code_stretch *stretch)
{
    for (unsigned back = 2; stretch->is_thumb && back <= IT_REACH; back += 2) {
        uint64_t address = stretch_last_pc(stretch) - back;
        struct text bytes = flow->walker->bytes_at(flow->walker->context, address);
        if (address < stretch->start && instruction_decode(ISA_ARM, true, address, bytes).guards)
            return true;
    }
    return false;
}

static bool may_fall_through(const struct etm_flow *flow, const struct code_stretch *stretch)
{
    const struct instruction *last = &stretch->last;
    return last->is_conditional || last->kind == INSTRUCTION_PLAIN ||
           last->kind == INSTRUCTION_SYSTEM_CALL ||
           (last->is_direct && last->target == stretch->end) || may_be_guarded(flow, stretch);
}

// Finds the instructions of a range, and moves past them. False if the code cannot have run so.
static bool walk(struct etm_flow *flow, const struct etm_element *range, struct etm_step *found)
{
    struct code_stretch *stretch = flow->stretch;
    size_t index = flow->index;
    if (!stretch || index == stretch->count || stretch->is_thumb != range->is_thumb ||
        stretch->range->instructions[index].pc != range->start) {
        stretch = stretch_at(flow->walker, range->start, range->is_thumb);
        index = 0;
    }
    *found = (struct etm_step){.stretch = stretch, .first = (uint16_t)index};
    for (; stretch && stretch->end < range->end; index = 0) {
        found->count += (uint32_t)(stretch->count - index);
        stretch = may_fall_through(flow, stretch) ? stretch_next(flow->walker, stretch) : NULL;
    }
    if (!stretch || range->end <= range->start)
        return false;
    size_t end = range->end == stretch->end ? stretch->count : index + 1;
    while (end < stretch->count && stretch->range->instructions[end].pc < range->end)
        end++;
    found->count += (uint32_t)(end - index);
    flow->stretch = stretch;
    flow->index = end;
    return range->end ==
           (end < stretch->count ? stretch->range->instructions[end].pc : stretch->end);
}

// Notes what must come after a range. False if its last instruction cannot have done as it says.
static bool predict(struct etm_flow *flow, const struct etm_element *range)
{
    const struct code_stretch *stretch = flow->stretch;
    bool is_last = flow->index == stretch->count;
    enum instruction_kind kind = is_last ? stretch->last.kind : INSTRUCTION_PLAIN;
    flow->next = range->end;
    flow->may_resume = kind == INSTRUCTION_SYSTEM_CALL;
    if (!range->is_executed) {
        flow->must_follow = true;
        return !is_last || may_fall_through(flow, stretch);
    }
    flow->must_follow = !range->is_branch && kind == INSTRUCTION_PLAIN;
    if (range->is_direct && is_last && stretch->last.is_direct) {
        flow->must_follow = true;
        flow->next = stretch->last.target;
    }
    return true;
}

// ETMv3 gives one instruction at a time, and says whether its condition held.
static bool add_range(struct etm_flow *flow, const struct etm_element *range,
                      const struct etm_step *found)
{
    uint16_t flags =
        !range->is_executed && !range->is_branch && flow->unit->protocol == ETM_V3 ? IS_SKIPPED : 0;
    struct etm_step *step = last_step(flow, ETM_STEP_RANGE);
    if (found->first > 0 && step && flow->steps.count > flow->confirmed && !(step->flags | flags) &&
        !flow->counts.has_cycles && step->context == flow->context &&
        step->stretch == found->stretch && step->first + step->count == found->first) {
        step->count += found->count;
        return true;
    }
    if (!(step = add_step(flow, ETM_STEP_RANGE)))
        return false;
    step->stretch = found->stretch;
    step->first = found->first;
    step->count = found->count;
    step->flags = flags;
    return true;
}

static void note_outside(struct etm_flow *flow, uint64_t address)
{
    if (flow->counts.outside++ == 0)
        flow->counts.first_outside = address;
    if (flow->targets && flow->targets->count < MAX_TARGETS)
        flow->out_of_memory |= !map_put(flow->targets, address, true);
    lose_track(flow, no_code, false);
}

static bool take_range(struct etm_flow *flow, const struct etm_element *range)
{
    if (range->isa != flow->walker->isa) {
        if (flow->counts.foreign++ == 0)
            flow->counts.first_foreign = range->start;
        lose_track(flow, "code of another instruction set", false);
        return true;
    }
    if (flow->was_off)
        resume(flow, range->start);
    struct etm_step found;
    if ((flow->must_follow && range->start != flow->next) || !walk(flow, range, &found) ||
        !predict(flow, range))
        return false;
    if (flow->has_sync && range->offset > flow->sync_offset) {
        flow->has_sync = false;
        confirm(flow, flow->sync_offset);
    }
    if (flow->gap)
        add_due_gap(flow);
    flow->has_run = true;
    flow->awaits_handler = flow->was_halted = false;
    return add_range(flow, range, &found);
}

static bool follows_system_call(const struct etm_flow *flow)
{
    const struct code_stretch *stretch = flow->stretch;
    return stretch && flow->index == stretch->count && flow->next == stretch->end &&
           stretch->last.kind == INSTRUCTION_SYSTEM_CALL && last_step(flow, ETM_STEP_RANGE);
}

static bool take_exception(struct etm_flow *flow, const struct etm_element *element)
{
    struct etm_exception exception = etm_exception_of(flow->unit, element->number);
    if (flow->was_off) {
        flow->may_resume &= element->has_address;
        resume(flow, element->start);
    }
    bool has_pc = element->has_address || flow->must_follow || follows_system_call(flow);
    flow->next = element->has_address ? element->start : flow->next;
    flow->must_follow = false;
    if (exception.kind == ETM_LAZY_FP_PUSH)
        return true;
    // As other traces do, this names the `svc` itself, but on AArch64 the return address.
    bool names_call =
        !exception.is_interrupt && flow->walker->isa == ISA_ARM && follows_system_call(flow);
    struct etm_step *step = add_step(flow, ETM_STEP_EXCEPTION);
    if (!step)
        return false;
    step->pc = names_call ? stretch_last_pc(flow->stretch) : has_pc ? flow->next : 0;
    step->flags = has_pc ? HAS_PC : 0;
    step->count = element->number;
    flow->was_off = flow->was_halted = step->hides_handler = exception.kind == ETM_HALT;
    flow->awaits_handler = !flow->was_halted;
    flow->may_resume = has_pc;
    flow->has_run &= exception.kind != ETM_RESET;
    return true;
}

// A unit may stop while its core sleeps.
static bool follows_sleep(const struct etm_flow *flow)
{
    if (!flow->stretch || !flow->must_follow)
        return false;
    const struct range_instruction *last = &flow->stretch->range->instructions[flow->index - 1];
    return instruction_of_opcode(flow->walker->isa, flow->stretch->is_thumb, last->pc, last->opcode,
                                 last->size)
        .is_sleep;
}

static void take_trace_on(struct etm_flow *flow)
{
    if (flow->awaits_handler)
        last_step(flow, ETM_STEP_EXCEPTION)->hides_handler = true;
    flow->may_resume |= follows_sleep(flow);
    flow->was_off = true;
    flow->must_follow = flow->awaits_handler = false;
}

static void take_time(struct etm_flow *flow, uint64_t time)
{
    if (!flow->counts.has_time)
        flow->counts.first_time = time;
    flow->counts.has_time = true;
    flow->time = time;
    struct etm_step *last = flow->steps.count ? &flow->steps.items[flow->steps.count - 1] : NULL;
    if (last && !flow->gap && !flow->was_off && !(last->flags & HAS_TIME)) {
        last->flags |= HAS_TIME;
        last->time = time;
    }
}

// ETMv4 gives a count after the instructions that took it; the others before or with them.
static void take_cycles(struct etm_flow *flow, const struct etm_element *element)
{
    flow->counts.has_cycles = true;
    flow->cycle += element->cycles;
    struct etm_step *last = last_step(flow, ETM_STEP_RANGE);
    if (last && etm_is_v4(flow->unit) && !flow->gap)
        last->cycle = flow->cycle;
}

static bool take(struct etm_flow *flow, const struct etm_element *element)
{
    switch (element->kind) {
    case ETM_RANGE:
        return take_range(flow, element);
    case ETM_EXCEPTION:
        return take_exception(flow, element);
    case ETM_TRACE_ON:
        take_trace_on(flow);
        return true;
    case ETM_OVERFLOW:
        confirm(flow, element->offset);
        lose_track(flow, overflow, true);
        return true;
    case ETM_NO_CODE:
        if (flow->must_follow && element->start != flow->next)
            return false;
        note_outside(flow, element->start);
        return true;
    case ETM_NO_ADDRESS:
        return flow->gap;
    case ETM_NO_PATH:
        lose_track(flow, no_path, true);
        return true;
    case ETM_STUCK:
        lose_track(flow, no_path, true);
        flow->is_stuck = true;
        return false;
    case ETM_REDIRECT:
        flow->must_follow = false;
        return true;
    case ETM_SYNC:
        flow->has_sync = true;
        flow->sync_offset = element->offset;
        return true;
    case ETM_LEVEL:
        flow->privilege = (char)('0' + (element->number & 3));
        return true;
    case ETM_CONTEXT:
        flow->context = (uint32_t)element->start;
        return true;
    case ETM_TIME:
        take_time(flow, element->start);
        return true;
    default:
        return element->kind != ETM_BAD_PACKET;
    }
}

bool etm_flow_take(void *context, const struct etm_element *element)
{
    struct etm_flow *flow = context;
    flow->counts.walked += element->walked;
    if (element->has_cycles)
        take_cycles(flow, element);
    if (!take(flow, element))
        return false;
    if (flow->steps.count - flow->confirmed > flow->max_held)
        confirm(flow, element->offset);
    return flow->counts.walked <= flow->max_walked && !flow->out_of_memory;
}

void etm_flow_drop(struct etm_flow *flow, const char *cause)
{
    flow->steps.count = flow->confirmed;
    flow->has_sync = false;
    lose_track(flow, cause, true);
}

void etm_flow_pause(struct etm_flow *flow)
{
    confirm(flow, 0);
    flow->has_sync = false;
    lose_track(flow, tracing_off, false);
}

void etm_flow_end(struct etm_flow *flow)
{
    if (flow->is_loss)
        add_due_gap(flow);
    confirm(flow, 0);
}

void etm_flow_forget(struct etm_flow *flow, size_t count)
{
    if (count == 0)
        return;
    flow->confirmed -= count;
    flow->steps.count -= count;
    memmove(flow->steps.items, flow->steps.items + count,
            flow->steps.count * sizeof *flow->steps.items);
}
