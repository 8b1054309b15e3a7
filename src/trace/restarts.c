#include "trace/restarts.h"

#include "isa/instruction.h"

enum {
    BOOT_ROM_ALIGNMENT = 0x1000,
};

static bool is_executed(const struct event *event)
{
    return (event->kind == EVENT_INSTRUCTION || event->kind == EVENT_RANGE) &&
           !(event->flags & IS_BESIDE_CORE);
}

static bool is_start(const struct trace_facts *facts, const struct program *program, uint64_t pc)
{
    uint64_t mask = instruction_address_mask(facts->isa);
    for (size_t i = 0; program && i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (((image->entry + image->bias) & mask) == (pc & mask))
            return true;
    }
    return pc < facts->habits.boot_rom.end && pc % BOOT_ROM_ALIGNMENT == 0;
}

// Moves `latest` on to the last instruction among these events.
static void pass_over(struct restarts *restarts, const struct event *first, const struct event *end)
{
    bool has_break = false, has_trap = false;
    while (end > first) {
        end--;
        if (end->hart == restarts->first.hart && is_executed(end)) {
            restarts->latest = *end;
            restarts->follows_break = restarts->follows_trap = false;
            break;
        }
        has_break |= event_breaks_flow(end);
        has_trap |= end->kind == EVENT_TRAP && end->hart == restarts->first.hart;
    }
    restarts->follows_break |= has_break;
    restarts->follows_trap |= has_trap;
}

// Without its opcode, an instruction may lead anywhere.
static bool may_lead_to(const struct trace_facts *facts, const struct program *program,
                        const struct event *from, uint64_t pc)
{
    bool thumb = from->flags & IS_THUMB;
    struct instruction instruction = {0};
    if (from->kind == EVENT_RANGE)
        return true;
    if (from->flags & HAS_OPCODE)
        instruction = instruction_of_opcode(facts->isa, thumb, from->pc, from->opcode, from->size);
    else if (program)
        instruction = instruction_at(program, facts->isa, thumb, from->pc);
    if (from->pc + instruction.length == pc)
        return true;
    if (instruction.is_direct)
        return instruction.target == pc;
    return instruction.kind != INSTRUCTION_PLAIN && instruction.kind != INSTRUCTION_SYSTEM_CALL;
}

static bool starts_again(const struct restarts *restarts, const struct trace_facts *facts,
                         const struct program *program, const struct event *event)
{
    const struct event *latest = &restarts->latest;
    unsigned clocks = event->flags & latest->flags;
    if (restarts->follows_break)
        return false;
    if ((clocks & HAS_CYCLE && event->cycle < latest->cycle) ||
        (clocks & HAS_TIME && event->time < latest->time))
        return true;
    return restarts->is_start && !restarts->follows_trap &&
           !may_lead_to(facts, program, latest, event->pc);
}

// The index of the next event with this PC, or the count.
static size_t find_pc(const struct events *events, size_t first, uint64_t pc)
{
    const struct event *event = events->items + first, *end = events->items + events->count;
#pragma GCC unroll 4
    for (; event < end; event++) {
        if (event->pc == pc)
            break;
    }
    return (size_t)(event - events->items);
}

void restarts_insert(struct restarts *restarts, const struct trace_facts *facts,
                     const struct program *program, struct batch *batch)
{
    struct events *events = &batch->events;
    size_t i = 0;
    for (; !restarts->has_first && i < events->count; i++) {
        if (is_executed(&events->items[i])) {
            restarts->has_first = true;
            restarts->first = restarts->latest = events->items[i];
            restarts->is_start = is_start(facts, program, restarts->first.pc);
        }
    }
    if (!restarts->has_first || events->count == 0 ||
        !(restarts->is_start || restarts->first.flags & (HAS_CYCLE | HAS_TIME)))
        return;
    size_t passed = i;
    for (; (i = find_pc(events, i, restarts->first.pc)) < events->count; i++) {
        const struct event *event = &events->items[i];
        if (!is_executed(event) || event->hart != restarts->first.hart)
            continue;
        pass_over(restarts, &events->items[passed], event);
        passed = i;
        if (!starts_again(restarts, facts, program, event))
            continue;
        batch_add_blank(batch);
        if (batch->out_of_memory)
            return;
        memmove(&events->items[i + 1], &events->items[i], (events->count - 1 - i) * sizeof *event);
        events->items[i] = (struct event){.kind = EVENT_RESTART, .flags = IS_FOR_ALL_HARTS};
        event_set_text(&events->items[i], text_of("the run starts again"));
        passed = ++i;
    }
    pass_over(restarts, &events->items[passed], &events->items[events->count]);
}
