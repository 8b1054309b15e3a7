#include "formats/qemu/registers.h"

#include "formats/qemu/records.h"
#include "formats/riscv/operands.h"
#include "isa/accesses.h"
#include "isa/instruction.h"
#include "isa/registers.h"

#include <stdlib.h>

enum {
    MAX_REGISTERS = 8192,
    MAX_DIGITS = 8 << 20,
    RISCV_MIP = REGISTER_CONTROL + 0x344, // which devices change
    ARM_REGISTERS = 15,                   // without the PC
    ARM_MODE = 0x1f,
    CORTEX_M_THUMB = 1 << 24, // always set in xPSR, and never in CPSR
    CORTEX_M_EXCEPTION = 0x1ff,
    AARCH64_MODE = 0xf,
};

bool dump_add(struct dump *dump, const struct event *record)
{
    size_t count = dump->registers.count;
    if (count >= MAX_REGISTERS || dump->digits.length > MAX_DIGITS)
        return true;
    if (record->kind == RECORD_DUMP_VALUE) {
        struct dumped_register added = {.id = record->register_id,
                                        .digits_start = (uint32_t)dump->digits.length};
        if (!array_push(&dump->registers, added))
            return false;
    } else if (count == 0 || dump->registers.items[count - 1].has_value) {
        return true;
    }
    struct dumped_register *last = &dump->registers.items[dump->registers.count - 1];
    last->has_value = record->flags & HAS_VALUE;
    last->value = record->value;
    // A size that does not fit is unknown.
    bool is_too_wide =
        (last->digits_length > 0 && last->size == 0) || last->size + record->size > UINT8_MAX;
    last->size = is_too_wide ? 0 : (uint8_t)(last->size + record->size);
    if (record->flags & HAS_DIGITS) {
        buffer_add_text(&dump->digits, event_text(record));
        last->digits_length += record->text_length;
    }
    return !dump->digits.failed;
}

// `hint` is where it probably is.
static const struct dumped_register *find(const struct dump *dump, uint32_t id, size_t hint)
{
    const struct dumped_register *items = dump->registers.items;
    size_t count = dump->registers.count;
    if (hint >= count || items[hint].id != id) {
        for (hint = 0; hint < count && items[hint].id != id;)
            hint++;
    }
    return hint < count && items[hint].has_value ? &items[hint] : NULL;
}

static struct text digits_of(const struct dump *dump, const struct dumped_register *dumped)
{
    if (dumped->digits_length == 0)
        return text_of("");
    return (struct text){buffer_text(&dump->digits).start + dumped->digits_start,
                         dumped->digits_length};
}

bool dump_skips(const struct dump *dump, enum isa isa, const struct event *instruction)
{
    const struct isa_accesses *decoder = isa_info(isa)->accesses;
    bool is_thumb = instruction->flags & IS_THUMB;
    if (!decoder || !decoder->is_skipped || !(is_thumb || instruction->flags & HAS_OPCODE))
        return false;
    const struct dumped_register *flags = find(dump, REGISTER_FLAGS, ARM_REGISTERS);
    return flags && decoder->is_skipped(instruction->opcode, is_thumb, (uint32_t)flags->value);
}

static void add_register(const struct dump *dump, const struct dumped_register *dumped,
                         const struct reader *reader, const struct event *owner,
                         enum event_kind kind, struct batch *batch)
{
    bool is_needed =
        reader->needs & CONTENT_REGISTERS || (reader->needs & CONTENT_STACK_POINTER &&
                                              dumped->id == register_stack_pointer(reader->isa));
    if (!is_needed || !dumped->has_value)
        return;
    struct event *added = batch_add_effect(batch, owner, kind);
    added->flags |= HAS_VALUE;
    added->size = dumped->size;
    added->register_id = dumped->id;
    added->value = dumped->value;
    if (dumped->digits_length > 0)
        event_set_digits(added, batch_keep_text(batch, digits_of(dump, dumped)));
}

void dump_add_values(const struct dump *dump, const struct reader *reader,
                     const struct event *instruction, struct batch *batch)
{
    for (size_t i = 0; i < dump->registers.count; i++)
        add_register(dump, &dump->registers.items[i], reader, instruction, EVENT_REGISTER_VALUE,
                     batch);
}

// Taking a trap changes registers too: on RISC-V its CSRs, elsewhere any that are banked or
// stacked.
static bool is_instructions_doing(const struct dumped_step *step, enum isa isa, uint32_t id)
{
    if (!step->was_trapped)
        return id != RISCV_MIP;
    return isa_is_riscv(isa) && id < REGISTER_CONTROL;
}

static void take_operand(struct riscv_registers *registers, const struct dump *dump, unsigned id)
{
    const struct dumped_register *dumped = find(dump, id, 0);
    if (dumped)
        riscv_registers_add(registers,
                            (struct riscv_register){id, dumped->size, known(dumped->value)});
}

static void add_riscv_accesses(const struct dump *before, const struct dump *after,
                               const struct dumped_step *step, const struct reader *reader,
                               struct batch *batch)
{
    const struct event *instruction = &step->instruction;
    struct riscv_operands operands;
    riscv_operands_start(&operands, reader, instruction->opcode);
    riscv_operands_choose(&operands, reader, instruction->opcode, riscv_meaning_in(step->assembly));
    if (operands.access.is_pair) {
        take_operand(&operands.reads, before, operands.access.data + 1);
        take_operand(&operands.writes, after, operands.destination + 1);
    }
    take_operand(&operands.reads, before, operands.access.base);
    take_operand(&operands.reads, before, operands.access.data);
    take_operand(&operands.writes, after, operands.destination);
    size_t first = batch->events.count;
    riscv_add_accesses(reader, batch, instruction, &operands);
    for (size_t i = first; i < batch->events.count; i++)
        batch->events.items[i].flags |= IS_INFERRED;
}

// Whether an Arm processor entered or left an exception, which the log may not say.
static bool has_changed_mode(const struct dump *before, const struct dump *after, enum isa isa)
{
    const struct dumped_register *was = find(before, REGISTER_FLAGS, ARM_REGISTERS);
    const struct dumped_register *is = find(after, REGISTER_FLAGS, ARM_REGISTERS);
    if (!was || !is)
        return false;
    uint64_t mode = isa == ISA_AARCH64            ? AARCH64_MODE
                    : was->value & CORTEX_M_THUMB ? CORTEX_M_EXCEPTION
                                                  : ARM_MODE;
    return (was->value ^ is->value) & mode;
}

// False if the dump lacks one, as after a damaged line.
static bool take_integers(const struct dump *dump, enum isa isa, uint64_t values[ACCESS_REGISTERS])
{
    for (uint32_t id = 0; id < (isa == ISA_ARM ? ARM_REGISTERS : ACCESS_REGISTERS); id++) {
        const struct dumped_register *dumped = find(dump, REGISTER_INTEGER + id, id);
        if (!dumped)
            return false;
        values[id] = dumped->value;
    }
    return true;
}

static void add_decoded_accesses(const struct dump *before, const struct dump *after,
                                 const struct dumped_step *step, enum isa isa, struct batch *batch)
{
    const struct event *instruction = &step->instruction;
    uint64_t old[ACCESS_REGISTERS] = {0}, new[ACCESS_REGISTERS] = {0};
    struct accesses list = {0};
    if (take_integers(before, isa, old) && take_integers(after, isa, new))
        isa_info(isa)->accesses->find(&(struct access_query){instruction->pc, instruction->opcode,
                                                             instruction->flags & IS_THUMB, old,
                                                             new},
                                      &list);
    // Of Arm's registers, only r4 to r7 are neither banked nor restored by a return from a handler.
    bool is_veiled = isa == ISA_ARM && (step->was_trapped || has_changed_mode(before, after, isa));
    for (const struct access *access = list.items; access < list.items + list.count; access++) {
        struct event *added =
            batch_add_effect(batch, instruction, access->is_store ? EVENT_STORE : EVENT_LOAD);
        added->flags |= HAS_ADDRESS | IS_INFERRED;
        added->address = access->address;
        added->size = access->size;
        const struct dump *dump = access->is_store ? before : after;
        const struct dumped_register *data = find(dump, access->data, access->data);
        if (!access->is_store && is_veiled && (access->data < 4 || access->data > 7))
            data = NULL;
        added->flags |= data || access->data == ACCESS_ZERO ? HAS_VALUE : 0;
        added->value = data ? low_bytes(data->value, access->size) : 0;
        if (data && access->size > sizeof added->value && data->size == access->size)
            event_set_digits(added, batch_keep_text(batch, digits_of(dump, data)));
    }
}

// Where the log has no traps, a fault shows only in where the run goes on.
static bool has_retired(const struct dump *before, const struct dump *after,
                        const struct dumped_step *step, const struct reader *reader)
{
    const struct event *event = &step->instruction;
    if (event->flags & (IS_UNRETIRED | IS_SKIPPED))
        return false;
    if (step->was_trapped || step->next_pc == event->pc + event->size)
        return true;
    enum instruction_kind kind = instruction_of_opcode(reader->isa, event->flags & IS_THUMB,
                                                       event->pc, event->opcode, event->size)
                                     .kind;
    return kind == INSTRUCTION_RETURN || kind == INSTRUCTION_TRAP_RETURN ||
           (kind == INSTRUCTION_JUMP && !has_changed_mode(before, after, reader->isa));
}

void dump_add_effects(const struct dump *before, const struct dump *after,
                      const struct dumped_step *step, const struct reader *reader,
                      struct batch *batch)
{
    const struct event *instruction = &step->instruction;
    for (size_t i = 0; i < after->registers.count; i++) {
        const struct dumped_register *now = &after->registers.items[i];
        const struct dumped_register *old = find(before, now->id, i);
        if (old && is_instructions_doing(step, reader->isa, now->id) &&
            (now->value != old->value ||
             !text_equals(digits_of(after, now), digits_of(before, old))))
            add_register(after, now, reader, instruction, EVENT_REGISTER_WRITE, batch);
    }
    if (!(reader->needs & reader->supplies & CONTENT_MEMORY) ||
        !(instruction->flags & HAS_OPCODE) || before->registers.count == 0 ||
        after->registers.count == 0 || !has_retired(before, after, step, reader))
        return;
    if (isa_is_riscv(reader->isa))
        add_riscv_accesses(before, after, step, reader, batch);
    else
        add_decoded_accesses(before, after, step, reader->isa, batch);
}

void dump_free(struct dump *dump)
{
    free(dump->registers.items);
    buffer_free(&dump->digits);
}
