#include "formats/qemu/cpu.h"

#include "formats/qemu/records.h"
#include "formats/riscv/operands.h"

#include <stdlib.h>

enum {
    RISCV_MIP = REGISTER_CONTROL + 0x344, // which devices change
};

void cpu_enter(struct cpu *cpu, const struct event *entry, const struct listing *listing,
               uint64_t serial)
{
    size_t limit = entry->value & CFLAGS_LIMIT;
    cpu->serial = serial;
    cpu->pc = entry->pc;
    cpu->host = entry->address;
    cpu->listing = listing;
    cpu->is_thumb = entry->flags & IS_THUMB;
    cpu->has_dump = false;
    cpu->count = !listing ? 1 : limit && limit < listing->count ? limit : listing->count;
    cpu->doubts = 0;
}

static uint64_t pc_at(const struct cpu *cpu, size_t index)
{
    const struct listing *listing = cpu->listing;
    return cpu->pc + (listing ? listing->instructions[index].pc - listing->pc : 0);
}

bool cpu_find(const struct cpu *cpu, uint64_t pc, size_t *index)
{
    for (*index = 0; *index < cpu->count; ++*index) {
        if (pc_at(cpu, *index) == pc)
            return true;
    }
    return false;
}

void cpu_hold_trap(struct cpu *cpu, const struct event *record, struct text name)
{
    cpu->has_trap = true;
    cpu->is_arm_trap = !(record->flags & HAS_PC);
    cpu->trap = (struct event){.kind = EVENT_TRAP,
                               .flags = record->flags,
                               .hart = cpu->number,
                               .pc = record->pc,
                               .value = record->value};
    cpu->trap_name.length = 0;
    buffer_add_text(&cpu->trap_name, name);
}

// Arm's exceptions come without an address, or with that of the return. Some can only come from
// the end of a block.
static bool is_from_last_instruction(const struct cpu *cpu)
{
    uint64_t cause = cpu->trap.value;
    if (cause == ARM_PREFETCH_ABORT)
        return false;
    return cpu->count == 1 || cause == ARM_UNDEFINED || cause == ARM_SVC ||
           cause == ARM_BREAKPOINT || cause == ARM_HVC || cause == ARM_SMC;
}

// Ends the block at the instruction that caused the trap, if that can be told.
static bool cut_at_trap(struct cpu *cpu)
{
    struct event *trap = &cpu->trap;
    if (trap->flags & IS_INTERRUPT || cpu->count == 0)
        return false;
    size_t index;
    if (trap->flags & HAS_PC && cpu_find(cpu, trap->pc, &index))
        cpu->count = index + 1;
    else if (!cpu->is_arm_trap || !is_from_last_instruction(cpu))
        return false;
    trap->pc = pc_at(cpu, cpu->count - 1);
    trap->flags |= HAS_PC;
    return true;
}

static void add_register(const struct cpu *cpu, struct batch *batch, enum event_kind kind,
                         uint64_t pc, const struct dumped_register *dumped)
{
    if (dumped->has_value)
        batch_add(batch, (struct event){.kind = kind,
                                        .size = dumped->size,
                                        .flags = HAS_PC | HAS_VALUE,
                                        .hart = cpu->number,
                                        .register_id = dumped->id,
                                        .pc = pc,
                                        .value = dumped->value});
}

static inline struct event *add_instruction(const struct cpu *cpu, struct batch *batch,
                                            size_t index)
{
    const struct listing *listing = cpu->listing;
    if (!listing)
        return batch_add(batch, (struct event){.kind = EVENT_INSTRUCTION,
                                               .flags = HAS_PC | (cpu->is_thumb ? IS_THUMB : 0),
                                               .hart = cpu->number,
                                               .pc = cpu->pc});
    struct event *instruction = batch_add(batch, listing->instructions[index]);
    instruction->hart = cpu->number;
    if (listing->pc != cpu->pc) {
        // The text shows the other address.
        instruction->pc = pc_at(cpu, index);
        instruction->assembly = (struct span){0};
        event_set_text(instruction, (struct text){0});
    }
    return instruction;
}

void cpu_flush(struct cpu *cpu, struct batch *batch)
{
    bool ends_in_trap = cpu->has_trap && cut_at_trap(cpu);
    for (size_t i = 0; i < cpu->count; i++) {
        struct event *instruction = add_instruction(cpu, batch, i);
        if (ends_in_trap && i + 1 == cpu->count)
            instruction->flags |= IS_UNRETIRED;
        if (cpu->count == 1)
            cpu->step = *instruction;
        for (size_t j = 0; cpu->has_dump && i == 0 && j < cpu->dump.count; j++)
            add_register(cpu, batch, EVENT_REGISTER_VALUE, cpu->pc, &cpu->dump.items[j]);
    }
    cpu->steps += cpu->count;
    if (cpu->has_trap) {
        batch->out_of_memory |= cpu->trap_name.failed;
        event_set_text(batch_add(batch, cpu->trap),
                       batch_keep_text(batch, buffer_text(&cpu->trap_name)));
        cpu->was_trapped = true;
    }
    cpu->serial = cpu->count = cpu->doubts = 0;
    cpu->has_trap = false;
}

// Taking a trap changes registers too: on RISC-V its CSRs, elsewhere any that are banked or
// stacked.
static bool is_instructions_doing(const struct cpu *cpu, enum isa isa, uint32_t id)
{
    if (!cpu->was_trapped)
        return id != RISCV_MIP;
    return isa_is_riscv(isa) && id < REGISTER_CONTROL;
}

static void take_operand(struct riscv_registers *registers, const struct dump *dump, unsigned id)
{
    for (const struct dumped_register *dumped = dump->items; dumped < dump->items + dump->count;
         dumped++) {
        if (dumped->id == id && dumped->has_value)
            riscv_registers_add(registers,
                                (struct riscv_register){id, dumped->size, known(dumped->value)});
    }
}

// The address and a store's data are in the dump before the instruction, a load's in the one after.
static void add_accesses(const struct cpu *cpu, const struct dump *after,
                         const struct reader *reader, struct batch *batch)
{
    const struct event *step = &cpu->step;
    // Where the log has no traps, a fault shows only in where the run goes on.
    bool has_retired =
        cpu->was_trapped ? !(step->flags & IS_UNRETIRED) : cpu->pc == step->pc + step->size;
    if (!has_retired || !(step->flags & HAS_OPCODE) || cpu->dump.count == 0 || after->count == 0)
        return;
    struct riscv_operands operands;
    riscv_operands_start(&operands, reader, step->opcode);
    take_operand(&operands.reads, &cpu->dump, operands.access.base);
    take_operand(&operands.reads, &cpu->dump, operands.access.data);
    take_operand(&operands.writes, after, operands.destination);
    riscv_add_accesses(reader, batch, step, &operands);
}

void cpu_swap_dump(struct cpu *cpu, struct dump *dump, const struct reader *reader,
                   struct batch *batch)
{
    struct dump old = cpu->dump;
    for (size_t i = 0; cpu->steps == 1 && i < old.count && i < dump->count; i++) {
        const struct dumped_register *now = &dump->items[i];
        if (now->id == old.items[i].id && now->value != old.items[i].value &&
            is_instructions_doing(cpu, reader->isa, now->id))
            add_register(cpu, batch, EVENT_REGISTER_WRITE, cpu->step.pc, now);
    }
    if (cpu->steps == 1 && reader->needs & reader->supplies & CONTENT_MEMORY)
        add_accesses(cpu, dump, reader, batch);
    cpu->dump = *dump;
    *dump = old;
    cpu->has_dump = true;
    cpu->steps = 0;
    cpu->was_trapped = false;
}

void cpu_free(struct cpu *cpu)
{
    buffer_free(&cpu->trap_name);
    free(cpu->dump.items);
}
