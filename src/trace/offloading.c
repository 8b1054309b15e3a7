#include "trace/offloading.h"

#include "isa/instruction.h"

#include <sys/param.h>

enum {
    LONGEST_STALL = 24 // cycles that a coprocessor usually waits for an operand, at most
};

enum lead {
    LEADS_ELSEWHERE,
    LEADS_THERE,
    MAY_BRANCH_OVER, // a branch that also has a way past the instruction, to the same place
    MAY_JUMP_THERE,  // through a register
    MAY_DO_ANYTHING, // its opcode is not known
};

static struct instruction decode(const struct offload_merge *merge, struct core_step step)
{
    if (step.flags & HAS_OPCODE)
        return instruction_of_opcode(merge->isa, false, step.pc, step.opcode, step.size);
    return merge->program ? instruction_at(merge->program, merge->isa, false, step.pc)
                          : (struct instruction){0};
}

// Whether `step` leads to `pc`, given that the core's own next instruction is at `next_pc`.
static enum lead lead_of(const struct offload_merge *merge, struct core_step step, uint64_t pc,
                         uint64_t next_pc)
{
    struct instruction instruction = decode(merge, step);
    uint64_t following = step.pc + step.size;
    if (instruction.kind == INSTRUCTION_UNKNOWN)
        return MAY_DO_ANYTHING;
    if (instruction.kind == INSTRUCTION_PLAIN)
        return pc == following ? LEADS_THERE : LEADS_ELSEWHERE;
    if (!instruction.is_direct)
        return MAY_JUMP_THERE;
    if (pc == instruction.target)
        return LEADS_THERE;
    if (!instruction.is_conditional || pc != following)
        return LEADS_ELSEWHERE;
    return instruction.target == next_pc ? MAY_BRANCH_OVER : LEADS_THERE;
}

// For a hole that may as well be empty, or be meant for other instructions: whether one of the
// core's later holes, up to the moment at which `offloaded` ran, suits it better.
static bool has_better_hole(const struct offload_merge *merge, const struct held_event *offloaded,
                            const struct held_queue *core)
{
    const struct event *own = &offloaded->event;
    struct held_event *item = held_head(core);
    uint64_t end_pc = item->event.pc;
    bool was_idle = own->cycle > MAX(item->event.cycle, merge->offloaded_cycle) + LONGEST_STALL;
    while (item->position < offloaded->position) {
        struct held_event *next = held_next_instruction(core, item);
        if (next == held_end(core)) { // the core is waiting for the coprocessor
            enum lead lead = lead_of(merge, core_step_of(&item->event), own->pc, 0);
            return lead == LEADS_THERE || item->event.pc + item->event.size == own->pc;
        }
        item = next;
        if ((item->event.pc >= own->pc && item->event.pc < end_pc) ||
            (was_idle && item->event.pc == end_pc))
            return true;
    }
    return false;
}

// The core spends a cycle on each instruction that it hands over.
static bool had_time_for(struct core_step latest, const struct event *first,
                         const struct event *next)
{
    return !(latest.flags & next->flags & HAS_CYCLE) ||
           next->cycle - latest.cycle > (next->pc - first->pc) / MAX(first->size, 1U);
}

static bool begins_hole(const struct offload_merge *merge, const struct held_event *offloaded,
                        const struct held_queue *core)
{
    const struct held_event *next = held_head(core);
    uint64_t pc = offloaded->event.pc;
    if (!next)
        return lead_of(merge, merge->latest, pc, 0) != LEADS_ELSEWHERE;
    uint64_t end_pc = next->event.pc;
    if (pc >= end_pc || end_pc - pc > merge->habit.longest_run ||
        (pc <= merge->latest.pc && merge->latest.pc < end_pc))
        return false;
    enum lead lead = lead_of(merge, merge->latest, pc, end_pc);
    if (lead == LEADS_ELSEWHERE)
        return false;
    return lead == LEADS_THERE || offloaded->position < next->position ||
           (had_time_for(merge->latest, &offloaded->event, &next->event) &&
            !has_better_hole(merge, offloaded, core));
}

// Whether the core has jumped back into the full hole before `offloaded` ran. If so, an ordinary
// loop begins there, not a hardware loop.
static bool core_loops_to(const struct offload_merge *merge, const struct held_event *offloaded,
                          const struct held_queue *core)
{
    for (struct held_event *item = held_head(core), *next;
         item < held_end(core) && item->position < offloaded->position; item = next) {
        next = held_next_instruction(core, item);
        if (next < held_end(core) && next->event.pc != merge->hole.end)
            continue;
        enum lead lead = lead_of(merge, core_step_of(&item->event), offloaded->event.pc, 0);
        // The instruction that led to the start of the hole would do so again.
        bool may_loop = next < held_end(core) && item->event.pc != merge->latest.pc;
        if (lead == LEADS_THERE || (lead == MAY_DO_ANYTHING && may_loop))
            return true;
    }
    return false;
}

enum offload_place offload_place_of(const struct offload_merge *merge,
                                    const struct held_event *offloaded,
                                    const struct held_queue *core)
{
    if (merge->hole.end == 0)
        return merge->has_latest && begins_hole(merge, offloaded, core) ? OFFLOAD_NEXT
                                                                        : OFFLOAD_ELSEWHERE;
    const struct held_event *next = held_head(core);
    uint64_t pc = offloaded->event.pc;
    bool is_full = next && next->event.pc == merge->hole.end;
    if (pc == merge->hole.end && !is_full)
        return OFFLOAD_NEXT;
    // The instruction that sets up a hardware loop comes before its body, and is not repeated.
    if (pc <= merge->hole.first || pc >= merge->hole.end)
        return OFFLOAD_ELSEWHERE;
    bool is_in_loop = pc >= merge->loop.first && pc < merge->loop.end;
    return is_in_loop || !is_full || !core_loops_to(merge, offloaded, core) ? OFFLOAD_REPEAT
                                                                            : OFFLOAD_ELSEWHERE;
}

void offload_note_offloaded(struct offload_merge *merge, const struct event *instruction,
                            enum offload_place place)
{
    merge->offloaded_cycle = instruction->cycle;
    if (place == OFFLOAD_NEXT) {
        if (merge->hole.end == 0)
            merge->hole.first = instruction->pc;
        merge->hole.end = instruction->pc + instruction->size;
    } else if (place == OFFLOAD_REPEAT && instruction->pc >= merge->loop.end) {
        merge->loop.first = instruction->pc;
        merge->loop.end = merge->hole.end;
    }
}
