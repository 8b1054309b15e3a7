#include "formats/qemu/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct cpu *end_of(const struct qemu_machine *machine)
{
    return machine->cpus.count > 0 ? machine->cpus.items + machine->cpus.count
                                   : machine->cpus.items;
}

struct cpu *machine_cpu(struct qemu_machine *machine, const struct reader *reader, uint32_t number,
                        struct error *error)
{
    if (number >= MACHINE_MAX_CPUS) {
        error_format(error, "%s: CPU %" PRIu32 " is beyond the limit of %d CPUs", reader->name,
                     number, MACHINE_MAX_CPUS);
        return NULL;
    }
    while (number >= machine->cpus.count) {
        struct cpu added = {.number = (uint32_t)machine->cpus.count};
        if (!array_push(&machine->cpus, added)) {
            error_no_memory(error);
            return NULL;
        }
    }
    return &machine->cpus.items[number];
}

// If several CPUs are in the block, the one that was stopped is the one that next shows up at its
// start.
void machine_stop_block(struct qemu_machine *machine, const struct event *record)
{
    struct cpu *only = NULL;
    size_t count = 0;
    for (struct cpu *cpu = machine->cpus.items; cpu < end_of(machine); cpu++) {
        if (cpu->count > 0 && cpu->host == record->address && !cpu->has_trap) {
            cpu->doubts++;
            only = cpu;
            count++;
        }
    }
    if (count == 1)
        only->count = only->doubts = 0;
}

static void end_doubt(struct qemu_machine *machine, struct cpu *cpu, bool was_stopped)
{
    if (cpu->doubts == 0)
        return;
    if (was_stopped) {
        for (struct cpu *other = machine->cpus.items; other < end_of(machine); other++)
            other->doubts -= other->doubts > 0 && other->host == cpu->host;
        cpu->count = 0;
    }
    cpu->doubts = 0;
}

// Up to QEMU 7.2, most targets name the start of the block, however much of it ran.
void machine_rewind_block(struct qemu_machine *machine, const struct event *record)
{
    struct cpu *newest = NULL;
    size_t count = 0, index;
    for (struct cpu *cpu = machine->cpus.items; cpu < end_of(machine); cpu++) {
        if ((!newest || cpu->serial > newest->serial) && cpu_find(cpu, record->pc, &index)) {
            newest = cpu;
            count = index;
        }
    }
    if (newest && count == 0 && newest->count > 1)
        newest->is_rewound = true;
    else if (newest)
        newest->count = count;
}

static void hold_trap(struct qemu_machine *machine, struct cpu *cpu, const struct reader *reader,
                      struct batch *batch, struct trap trap)
{
    struct event *event = &trap.event;
    bool has_pc = event->flags & HAS_PC;
    end_doubt(machine, cpu, event->flags & IS_INTERRUPT && (!has_pc || event->pc == cpu->pc));
    if (cpu->has_trap) {
        // It came before the first instruction of the other's handler.
        if (!has_pc && cpu->trap.has_handler) {
            event->flags |= HAS_PC;
            event->pc = cpu->trap.handler;
        }
        cpu_flush(cpu, reader, batch);
    }
    cpu->has_trap = true;
    cpu->trap = trap;
}

static enum answer can_take(const struct cpu *cpu, enum isa isa, const struct event *trap)
{
    size_t index;
    if (cpu->has_trap) // as a page fault turns into a double fault
        return cpu->trap.event.pc == trap->pc && !(trap->flags & IS_INTERRUPT) ? ANSWER_PERHAPS
                                                                               : ANSWER_NO;
    if (!(trap->flags & IS_INTERRUPT) && cpu_find(cpu, trap->pc, &index))
        return ANSWER_YES;
    if (cpu->doubts > 0 && cpu->pc == trap->pc)
        return ANSWER_YES;
    // An interrupt comes between blocks, and so does a failed fetch.
    enum answer leads = cpu_leads_to(cpu, isa, trap->pc);
    return trap->flags & IS_INTERRUPT || leads == ANSWER_NO ? leads : ANSWER_PERHAPS;
}

static struct trap remove_stray(struct qemu_machine *machine, size_t index)
{
    struct trap trap = machine->strays[index];
    memmove(&machine->strays[index], &machine->strays[index + 1],
            (--machine->stray_count - index) * sizeof trap);
    return trap;
}

// The one CPU that can have taken an x86 trap, or NULL.
static struct cpu *only_taker(struct qemu_machine *machine, enum isa isa, const struct event *trap)
{
    struct cpu *takers[ANSWER_YES + 1] = {0};
    size_t counts[ANSWER_YES + 1] = {0};
    for (struct cpu *cpu = machine->cpus.items; cpu < end_of(machine); cpu++) {
        enum answer answer = can_take(cpu, isa, trap);
        takers[answer] = cpu;
        counts[answer]++;
    }
    if (counts[ANSWER_YES] == 1 && !(trap->flags & IS_INTERRUPT))
        return takers[ANSWER_YES];
    if (counts[ANSWER_YES] + counts[ANSWER_PERHAPS] != 1)
        return NULL;
    return counts[ANSWER_YES] ? takers[ANSWER_YES] : takers[ANSWER_PERHAPS];
}

bool machine_take_trap(struct qemu_machine *machine, const struct reader *reader,
                       struct batch *batch, const struct event *record, struct error *error)
{
    bool is_unnamed = record->hart == CPU_UNNAMED;
    struct cpu *cpu =
        machine_cpu(machine, reader, is_unnamed ? machine->entered : record->hart, error);
    if (!cpu)
        return false;
    machine->trapped = cpu->number;
    struct trap trap;
    if (!trap_start(&trap, record))
        return true;
    // Xtensa's interrupts of level 1 go through an exception's vector, which has a line too.
    if (trap.dialect == DIALECT_XTENSA && cpu->has_trap && cpu->trap.event.flags & IS_INTERRUPT &&
        !(trap.event.flags & IS_INTERRUPT) && cpu->trap.event.pc == trap.event.pc)
        return true;
    if (trap.dialect == DIALECT_X86 && machine->running > 1)
        cpu = only_taker(machine, reader->isa, &trap.event);
    else if (is_unnamed && machine->running > 1)
        trap.event.flags |= IS_GUESSED;
    if (cpu) {
        hold_trap(machine, cpu, reader, batch, trap);
        return true;
    }
    if (machine->stray_count == MACHINE_MAX_STRAYS) {
        remove_stray(machine, 0);
        machine->lost_traps++;
    }
    machine->strays[machine->stray_count++] = trap;
    return true;
}

void machine_take_detail(struct qemu_machine *machine, const struct reader *reader,
                         struct batch *batch, const struct event *record)
{
    struct cpu *cpu = &machine->cpus.items[machine->trapped];
    // A return from an exception may go straight to another handler, or fail and fault.
    bool is_tail_chain = record->size == DETAIL_TAIL_CHAIN;
    if (is_tail_chain || (record->size == DETAIL_EXCEPTION && !cpu->has_trap)) {
        struct trap trap = {.event = {.kind = EVENT_TRAP, .flags = IS_INTERRUPT},
                            .dialect = DIALECT_ARM};
        snprintf(trap.name, sizeof trap.name, "%s", is_tail_chain ? "tail chain" : "failed return");
        hold_trap(machine, cpu, reader, batch, trap);
    }
    if (record->size == DETAIL_SERVED)
        cpu->has_trap = false;
    else if (cpu->has_trap &&
             (cpu->trap.dialect == DIALECT_ARM || cpu->trap.dialect == DIALECT_MIPS))
        trap_amend(&cpu->trap, record);
}

static bool is_in_handler(const struct qemu_machine *machine, const struct cpu *cpu, enum isa isa,
                          const struct event *trap, uint64_t pc)
{
    enum answer can = can_take(cpu, isa, trap), leads = cpu_leads_to(cpu, isa, pc);
    uint64_t handler = map_get(&machine->handlers, trap->value);
    if (can == ANSWER_NO || leads == ANSWER_YES || (cpu->doubts > 0 && pc == cpu->pc))
        return false;
    return handler ? handler - 1 == pc || (can == ANSWER_YES && leads == ANSWER_NO)
                   : can == ANSWER_YES;
}

bool machine_leave_block(struct qemu_machine *machine, const struct reader *reader,
                         struct batch *batch, const struct event *entry)
{
    struct cpu *cpu = &machine->cpus.items[entry->hart];
    for (size_t i = 0; i < machine->stray_count && !cpu->has_trap; i++) {
        if (is_in_handler(machine, cpu, reader->isa, &machine->strays[i].event, entry->pc))
            hold_trap(machine, cpu, reader, batch, remove_stray(machine, i));
    }
    if (cpu->has_trap && cpu->trap.dialect == DIALECT_X86 &&
        !map_put(&machine->handlers, cpu->trap.event.value, entry->pc + 1))
        return false;
    end_doubt(machine, cpu, entry->pc == cpu->pc);
    cpu_check_ending(cpu, entry);
    cpu_resume_at(cpu, reader->isa, entry->pc, (entry->value & CFLAGS_LIMIT) == 1);
    cpu_flush(cpu, reader, batch);
    machine->running += !cpu->has_run;
    machine->entered = entry->hart;
    return true;
}

static int compare_serials(const void *a, const void *b)
{
    return COMPARE((*(struct cpu *const *)a)->serial, (*(struct cpu *const *)b)->serial);
}

bool machine_flush(struct qemu_machine *machine, const struct reader *reader, struct batch *batch)
{
    ARRAY(struct cpu *) order = {0};
    if (!array_reserve(&order, machine->cpus.count))
        return false;
    for (struct cpu *cpu = machine->cpus.items; cpu < end_of(machine); cpu++)
        order.items[order.count++] = cpu;
    array_sort(&order, compare_serials);
    for (size_t i = order.count; i-- > 0;)
        end_doubt(machine, order.items[i], true);
    for (size_t i = 0; i < order.count; i++)
        cpu_flush(order.items[i], reader, batch);
    free(order.items);
    machine->lost_traps += machine->stray_count;
    machine->stray_count = 0;
    return true;
}

bool machine_restart(struct qemu_machine *machine, const struct reader *reader, struct batch *batch,
                     uint32_t number, const char *cause)
{
    bool is_for_all = number == CPU_UNNAMED;
    size_t running = machine->running;
    if (is_for_all && running > 0 && !machine_flush(machine, reader, batch))
        return false;
    for (struct cpu *cpu = machine->cpus.items; cpu < end_of(machine); cpu++) {
        if (!cpu->has_run || (!is_for_all && cpu->number != number))
            continue;
        end_doubt(machine, cpu, true);
        cpu_flush(cpu, reader, batch);
        cpu->has_run = false;
        cpu->steps = 0;
        machine->running--;
    }
    if (machine->running < running) {
        struct event *restart =
            batch_add_kind(batch, EVENT_RESTART, is_for_all ? IS_FOR_ALL_HARTS : 0);
        restart->hart = is_for_all ? 0 : number;
        event_set_text(restart, text_of(cause));
    }
    return true;
}

void machine_free(struct qemu_machine *machine)
{
    for (struct cpu *cpu = machine->cpus.items; cpu < end_of(machine); cpu++)
        cpu_free(cpu);
    free(machine->cpus.items);
    map_free(&machine->handlers);
}
