#include "formats/qemu/cpu.h"

void cpu_enter(struct cpu *cpu, const struct event *entry, const struct listing *listing,
               uint64_t serial)
{
    size_t limit = entry->value & CFLAGS_LIMIT;
    cpu->serial = serial;
    cpu->pc = entry->pc;
    cpu->host = entry->address;
    cpu->listing = listing;
    cpu->is_thumb = entry->flags & IS_THUMB;
    cpu->has_dump = cpu->is_rewound = false;
    cpu->has_run = true;
    cpu->count = !listing ? 1 : limit && limit < listing->count ? limit : listing->count;
    cpu->doubts = 0;
}

static uint64_t pc_at(const struct cpu *cpu, size_t index)
{
    return cpu->listing ? cpu->listing->range->instructions[index].pc : cpu->pc;
}

bool cpu_find(const struct cpu *cpu, uint64_t pc, size_t *index)
{
    for (*index = 0; *index < cpu->count; ++*index) {
        if (pc_at(cpu, *index) == pc)
            return true;
    }
    return false;
}

static const struct range_instruction *last_of(const struct cpu *cpu)
{
    return cpu->listing && cpu->count ? &cpu->listing->range->instructions[cpu->count - 1] : NULL;
}

struct instruction cpu_last_instruction(const struct cpu *cpu, enum isa isa)
{
    const struct range_instruction *last = last_of(cpu);
    if (!last || !(last->flags & HAS_OPCODE))
        return (struct instruction){0};
    return instruction_of_opcode(isa, last->flags & IS_THUMB, last->pc, last->opcode, last->size);
}

enum answer cpu_leads_to(const struct cpu *cpu, enum isa isa, uint64_t pc)
{
    if (cpu->count == 0)
        return cpu->serial && pc == cpu->pc ? ANSWER_YES : ANSWER_NO;
    const struct range_instruction *listed = last_of(cpu);
    struct instruction last = cpu_last_instruction(cpu, isa);
    if (last.kind == INSTRUCTION_UNKNOWN)
        return ANSWER_PERHAPS;
    bool is_next = pc == listed->pc + listed->size;
    if (last.kind == INSTRUCTION_PLAIN || last.kind == INSTRUCTION_SYSTEM_CALL) {
        bool repeats = pc == listed->pc && text_starts_with(listed->assembly, "rep");
        return is_next || repeats ? ANSWER_YES : ANSWER_NO;
    }
    if (!last.is_direct)
        return ANSWER_PERHAPS;
    return is_next || pc == last.target ? ANSWER_YES : ANSWER_NO;
}

// Besides a rewind, QEMU gives up a block without a word: when it changes its own code, and for an
// atomic instruction that needs the other CPUs stopped.
void cpu_resume_at(struct cpu *cpu, enum isa isa, uint64_t pc, bool is_alone)
{
    size_t index;
    bool may_be_silent = is_alone && cpu->count > 1 && !cpu->has_trap;
    if ((cpu->is_rewound || may_be_silent) && cpu_find(cpu, pc, &index) &&
        (cpu->is_rewound || (cpu_last_instruction(cpu, isa).kind != INSTRUCTION_UNKNOWN &&
                             cpu_leads_to(cpu, isa, pc) != ANSWER_YES))) {
        cpu->count = index;
        cpu->is_rewound = false;
    }
}

void cpu_check_ending(struct cpu *cpu, const struct event *entry)
{
    enum {
        MIPS_SIZE = 4
    };
    if (!cpu->listing || cpu->count != cpu->listing->count || cpu->has_trap)
        return;
    uint64_t distance = entry->pc - last_of(cpu)->pc;
    switch ((enum ending)cpu->listing->ending) {
    case ENDING_USUAL:
        break;
    case ENDING_FORBIDDEN_SLOT:
        cpu->count -= distance != MIPS_SIZE;
        break;
    case ENDING_LIKELY_SLOT:
        cpu->count -= distance == MIPS_SIZE;
        break;
    case ENDING_WINDOW_OVERFLOW:
        cpu->count -= distance == 0 && entry->address != cpu->host;
        break;
    case ENDING_WINDOW_UNDERFLOW:
        cpu->count -= distance == 0;
        break;
    }
}

// Ends the block at the instruction that caused the trap, if that is one of its own.
static bool cut_at_trap(struct cpu *cpu, enum isa isa)
{
    struct trap *trap = &cpu->trap;
    struct event *event = &trap->event;
    size_t index;
    if (event->flags & HAS_PC && event->flags & IS_INTERRUPT)
        cpu_resume_at(cpu, isa, event->pc, false);
    if (event->flags & IS_INTERRUPT || cpu->count == 0)
        return false;
    // After a system call, AArch64 gives the address of the next instruction.
    if (!(event->flags & HAS_PC && cpu_find(cpu, event->pc, &index)) &&
        !trap_place(trap, isa, cpu->listing ? cpu->listing->range : NULL, cpu->count, &index))
        return false;
    cpu->count = index + 1;
    cpu->is_rewound = false;
    event->pc = pc_at(cpu, index);
    event->flags |= HAS_PC;
    return true;
}

// The log never said where a rewound block was given up, but it was at an access.
static void cut_at_device_access(struct cpu *cpu, enum isa isa)
{
    struct trap access = {.culprit = CULPRIT_ACCESS};
    size_t index;
    if (cpu->count > 0 &&
        trap_place(&access, isa, cpu->listing ? cpu->listing->range : NULL, cpu->count, &index))
        cpu->count = index;
}

static struct event *add_instruction(const struct cpu *cpu, struct batch *batch, size_t index)
{
    const struct listing *listing = cpu->listing;
    struct event *added = batch_add_kind(batch, EVENT_INSTRUCTION,
                                         HAS_PC | (!listing && cpu->is_thumb ? IS_THUMB : 0));
    added->hart = cpu->number;
    added->pc = pc_at(cpu, index);
    if (!listing)
        return added;
    const struct range_instruction *listed = &listing->range->instructions[index];
    struct text line = listing->lines ? listing->lines[index] : listed->assembly;
    added->flags |= listed->flags;
    added->opcode = listed->opcode;
    added->size = listed->size;
    added->privilege = listing->privilege;
    event_set_text(added, line);
    if (listed->assembly.length > 0) {
        const char *end = text_end(text_trim(line));
        added->assembly = span_of(line, text_between(end - listed->assembly.length, end));
    }
    return added;
}

// The dump belongs to the first instruction, which is therefore an event of its own.
static void add_block(struct cpu *cpu, const struct reader *reader, struct batch *batch,
                      bool ends_in_trap)
{
    bool has_registers = cpu->has_dump && cpu->dump.registers.count > 0;
    bool takes_range =
        cpu->listing && reader->supplies & CONTENT_RANGES && !(reader->needs & CONTENT_TEXT);
    size_t singles = takes_range ? has_registers : cpu->count;
    for (size_t i = 0; i < singles; i++) {
        struct event *added = add_instruction(cpu, batch, i);
        if (ends_in_trap && i + 1 == cpu->count)
            added->flags |= IS_UNRETIRED;
        if (i > 0 || !has_registers)
            continue;
        if (!(added->flags & IS_UNRETIRED) && dump_skips(&cpu->dump, reader->isa, added))
            added->flags |= IS_SKIPPED;
        cpu->step.instruction = *added;
        cpu->step.assembly =
            cpu->listing ? cpu->listing->range->instructions[0].assembly : text_of("");
        dump_add_values(&cpu->dump, reader, &cpu->step.instruction, batch);
    }
    if (singles < cpu->count)
        cpu_add_range(cpu, batch, singles)->flags |= ends_in_trap ? IS_UNRETIRED : 0;
    // A block without a dump leaves the next dump nothing to be compared with.
    cpu->steps += cpu->count + !has_registers;
}

void cpu_flush(struct cpu *cpu, const struct reader *reader, struct batch *batch)
{
    bool ends_in_trap = cpu->has_trap && cut_at_trap(cpu, reader->isa);
    if (cpu->is_rewound)
        cut_at_device_access(cpu, reader->isa);
    if (cpu->count > 0)
        add_block(cpu, reader, batch, ends_in_trap);
    if (cpu->has_trap) {
        cpu->trap.event.hart = cpu->number;
        trap_add_event(&cpu->trap, batch);
        cpu->step.was_trapped = true;
    }
    cpu->serial = cpu->count = cpu->doubts = 0;
    cpu->has_trap = cpu->is_rewound = false;
}

void cpu_swap_dump(struct cpu *cpu, struct dump *dump, const struct reader *reader,
                   struct batch *batch)
{
    struct dump old = cpu->dump;
    cpu->step.next_pc = cpu->pc;
    if (cpu->steps == 1)
        dump_add_effects(&old, dump, &cpu->step, reader, batch);
    cpu->dump = *dump;
    *dump = old;
    cpu->has_dump = true;
    cpu->steps = 0;
    cpu->step.was_trapped = false;
}

void cpu_free(struct cpu *cpu)
{
    dump_free(&cpu->dump);
}
