#include "analysis/replay/machine.h"

#include "isa/instruction.h"

#include <stdlib.h>

static bool open_files(struct machine *machine, const struct program *program, struct error *error)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        if (!array_push(&machine->files, (struct elf){0}))
            return error_no_memory(error);
        if (!elf_open(&machine->files.items[i], program_image(program, i)->path, error))
            return false;
    }
    machine->big_endian = program_image(program, 0)->big_endian;
    return true;
}

static bool has_run(const struct journal *journal, uint64_t pc)
{
    uint64_t key = pc / CELL_SIZE;
    for (size_t i = 0; i < journal->chunks.count; i++) {
        struct cells cells = journal_summary(journal, &journal->chunks.items[i], key, key);
        if (cells.at < cells.end && cells.at->touched[ENTRY_STEP] >> pc % CELL_SIZE & 1)
            return true;
    }
    return false;
}

// A core's reset address need not be the ELF file's entry.
static bool look_for_start(void *context, const struct symbol *symbol)
{
    struct machine *machine = context;
    if (strcmp(symbol->name, "_start") == 0 || strcmp(symbol->name, "main") == 0)
        machine->knows_initial_data |= has_run(&machine->journal, symbol->start);
    return !machine->knows_initial_data;
}

bool machine_open(struct machine *machine, struct run *run, const char *folder, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    *machine = (struct machine){.run = run, .isa = facts->isa};
    if (facts->isa == ISA_UNKNOWN)
        return error_set(error, "%s: the processor is not known; give the ELF file",
                         facts->input->name);
    const struct isa_info *isa = isa_info(facts->isa);
    if (!isa->gdb)
        return error_set(error, "%s: a run on %s cannot be replayed", facts->input->name,
                         isa->name);
    machine->word_size = isa->word_size;
    machine->has_overlapping_floats = isa->has_overlapping_floats;
    if ((run->program && !open_files(machine, run->program, error)) ||
        !journal_open(&machine->journal, folder, error) || !machine_record(machine, run, error))
        return false;
    if (machine->journal.step_count == 0)
        return run_finish(run, error) &&
               error_set(error, "%s: there is no instruction to replay", facts->input->name);
    if (!journal_seal(&machine->journal, error))
        return false;
    if (machine->has_stores && run->program) {
        const struct image *image = program_image(run->program, 0);
        uint64_t entry = (image->entry + image->bias) & instruction_address_mask(machine->isa);
        machine->knows_initial_data = has_run(&machine->journal, entry);
        program_each_symbol(run->program, look_for_start, machine);
    }
    return true;
}

void machine_close(struct machine *machine)
{
    for (size_t i = 0; i < machine->files.count; i++)
        elf_close(&machine->files.items[i]);
    free(machine->files.items);
    free(machine->harts.items);
    free(machine->threads.items);
    free(machine->turns.items);
    free(machine->unseen_writes.items);
    free(machine->control_registers.items);
    journal_close(&machine->journal);
}

bool machine_register(struct machine *machine, uint32_t hart, uint32_t id, uint64_t *value)
{
    struct register_place place = machine_place_of(machine, hart, id);
    struct cell cell = {.known = WHOLE_CELL};
    bool is_zero = id == REGISTER_INTEGER && isa_info(machine->isa)->has_zero_register;
    if (!is_zero)
        journal_read(&machine->journal, machine->position, place.key, 1, &cell);
    *value = (cell.value & bits_of_mask(place.mask)) >> place.shift;
    return (cell.known & place.mask) == place.mask;
}
