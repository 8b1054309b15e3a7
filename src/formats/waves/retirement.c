#include "formats/waves/retirement.h"

static bool has(const struct retirement *retired, enum wave_field field)
{
    return retired->present >> field & 1;
}

static bool is_set(const struct retirement *retired, enum wave_field field)
{
    return retired->fields[field].is_known && retired->fields[field].value != 0;
}

// The bytes of a bus from `lane` on. Those outside the access may be unknown.
static struct optional_value bytes_from(struct optional_value bus, unsigned lane, unsigned size)
{
    uint16_t undefined = (bus.x_digits >> 2 * lane) & ((1U << 2 * size) - 1);
    return (struct optional_value){.is_known = (bus.is_known || bus.x_digits) && !undefined,
                                   .x_digits = undefined,
                                   .value = bus.value >> 8 * lane};
}

static struct optional_value plus(struct optional_value address, uint64_t offset)
{
    address.value += offset;
    return address;
}

// Some cores give the aligned word's address and shift the mask; others give the byte's address.
static void add_stores(const struct reader *reader, const struct retirement *retired,
                       const struct event *instruction, struct batch *batch)
{
    const struct optional_value *fields = retired->fields;
    unsigned mask = is_set(retired, WAVE_WRITE_MASK) ? fields[WAVE_WRITE_MASK].value & 0xff : 0;
    while (mask) {
        unsigned lane = (unsigned)__builtin_ctz(mask),
                 size = (unsigned)__builtin_ctz(~(mask >> lane));
        riscv_add_access(reader, batch, instruction, EVENT_STORE, size,
                         plus(fields[WAVE_ADDRESS], lane),
                         bytes_from(fields[WAVE_WRITE_DATA], lane, size));
        mask &= ~0U << (lane + size);
    }
}

// The read mask alone says little: Ibex sets it for any instruction, and PicoRV32 to a whole word.
static void add_load(const struct reader *reader, const struct retirement *retired,
                     struct riscv_access access, const struct event *instruction,
                     struct batch *batch)
{
    const struct optional_value *fields = retired->fields;
    struct optional_value address = fields[WAVE_ADDRESS], data = {0};
    unsigned mask = fields[WAVE_READ_MASK].value & 0xff;
    if (!is_set(retired, WAVE_READ_MASK) || mask == 0)
        return;
    uint64_t lane = (unsigned)__builtin_ctz(mask);
    if (__builtin_popcount(mask) != access.size) {
        lane = fields[WAVE_RS1_VALUE].value + (uint64_t)access.offset - address.value;
        lane = fields[WAVE_RS1_VALUE].is_known ? low_bytes(lane, riscv_register_size(reader)) : 8;
    }
    if (lane + access.size <= sizeof(uint64_t) && lane < sizeof(uint64_t)) {
        address = plus(address, lane);
        data = bytes_from(fields[WAVE_READ_DATA], (unsigned)lane, access.size);
    } else {
        address = (struct optional_value){0};
    }
    riscv_add_access(reader, batch, instruction, EVENT_LOAD, access.size, address, data);
}

static void add_accesses(const struct reader *reader, const struct retirement *retired,
                         const struct event *instruction, struct batch *batch)
{
    const struct optional_value *fields = retired->fields;
    struct riscv_access access = {0};
    if (instruction->flags & HAS_OPCODE)
        access = riscv_access_of(instruction->opcode, riscv_register_size(reader));
    if (has(retired, WAVE_WRITE_MASK)) {
        if (access.loads)
            add_load(reader, retired, access, instruction, batch);
        add_stores(reader, retired, instruction, batch);
    } else if (!access.is_multiple && access.loads != access.stores) {
        riscv_add_access(reader, batch, instruction, access.loads ? EVENT_LOAD : EVENT_STORE,
                         access.size, fields[WAVE_ADDRESS],
                         fields[access.loads ? WAVE_RD_VALUE : WAVE_VALUE]);
    }
}

// NEORV32 shows a compressed instruction as the long one that it stands for.
static uint32_t as_in_memory(const struct reader *reader, uint64_t pc, uint32_t opcode)
{
    struct text bytes = reader->program ? program_bytes(reader->program, pc) : text_of("");
    if (riscv_is_compressed(opcode) || bytes.length < 2 ||
        !riscv_is_compressed((uint8_t)*bytes.start))
        return opcode;
    return (uint8_t)bytes.start[0] | (uint32_t)(uint8_t)bytes.start[1] << 8;
}

static void set_opcode(const struct reader *reader, const struct retirement *retired,
                       struct event *instruction)
{
    if (!retired->fields[WAVE_OPCODE].is_known)
        return;
    instruction->flags |= HAS_OPCODE;
    instruction->opcode = (uint32_t)retired->fields[WAVE_OPCODE].value;
    if (!isa_is_riscv(reader->isa))
        return;
    // RVFI has the word as it was fetched.
    if (!has(retired, WAVE_TRAP))
        instruction->opcode = as_in_memory(reader, instruction->pc, instruction->opcode);
    instruction->size = riscv_is_compressed(instruction->opcode) ? 2 : 4;
    instruction->opcode = (uint32_t)low_bytes(instruction->opcode, instruction->size);
}

static void add_effects(const struct reader *reader, const struct retirement *retired,
                        const struct event *instruction, struct batch *batch)
{
    const struct optional_value *fields = retired->fields;
    if (is_set(retired, WAVE_RD) && has(retired, WAVE_RD_VALUE)) {
        struct riscv_register written = {.id = fields[WAVE_RD].value % 32,
                                         .contents = fields[WAVE_RD_VALUE]};
        riscv_add_register(reader, batch, instruction, EVENT_REGISTER_WRITE, written);
    }
    if (has(retired, WAVE_ADDRESS) && (reader->needs & CONTENT_MEMORY))
        add_accesses(reader, retired, instruction, batch);
}

void retirement_add(const struct reader *reader, const struct retirement *retired,
                    const struct event *stamp, struct retired_before *before, struct batch *batch)
{
    struct event instruction = *stamp;
    instruction.kind = EVENT_INSTRUCTION;
    instruction.flags |= HAS_PC;
    instruction.pc = retired->fields[WAVE_PC].value;
    set_opcode(reader, retired, &instruction);
    if (retired->fields[WAVE_MODE].is_known)
        instruction.privilege =
            riscv_privilege_of((char)('0' + retired->fields[WAVE_MODE].value % 4));

    // Cores differ in whether they mark the instruction that traps, its handler, or both.
    if (is_set(retired, WAVE_INTERRUPT) && !before->has_trapped) {
        struct event cause = instruction;
        cause.pc = before->pc;
        riscv_add_trap(batch, &cause, !before->was_system_call);
    }
    *before = (struct retired_before){
        .pc = instruction.pc,
        .has_trapped = is_set(retired, WAVE_TRAP),
        .was_system_call =
            has(retired, WAVE_INTERRUPT) && (instruction.flags & HAS_OPCODE) &&
            instruction_of_opcode(reader->isa, false, 0, instruction.opcode, 0).kind ==
                INSTRUCTION_SYSTEM_CALL,
    };
    if (before->has_trapped || (before->was_system_call && has(retired, WAVE_INTERRUPT)))
        instruction.flags |= IS_UNRETIRED;
    batch_add(batch, instruction);
    if (before->has_trapped)
        riscv_add_trap(batch, &instruction, false);
    else if (isa_is_riscv(reader->isa))
        add_effects(reader, retired, &instruction, batch);
}
