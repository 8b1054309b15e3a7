#include "formats/retirement.h"

const char *const port_field_names[PORT_FIELD_COUNT] = {
    [PORT_CLOCK] = "clock",
    [PORT_VALID] = "valid",
    [PORT_PC] = "pc",
    [PORT_OPCODE] = "opcode",
    [PORT_TRAP] = "trap",
    [PORT_INTERRUPT] = "interrupt",
    [PORT_MODE] = "mode",
    [PORT_HART] = "hart",
    [PORT_CYCLE] = "cycle",
    [PORT_TIME] = "time",
    [PORT_ASSEMBLY] = "assembly",
    [PORT_RD] = "rd",
    [PORT_RD_VALUE] = "rd_value",
    [PORT_RD_ENABLE] = "rd_enable",
    [PORT_ADDRESS] = "address",
    [PORT_LOAD] = "load",
    [PORT_STORE] = "store",
    [PORT_ACCESS] = "access",
    [PORT_READ_MASK] = "read_mask",
    [PORT_WRITE_MASK] = "write_mask",
    [PORT_READ_DATA] = "read_data",
    [PORT_VALUE] = "value",
};

static bool has(const struct retirement *retired, enum port_field field)
{
    return retired->present & PORT_BIT(field);
}

static bool has_both(uint32_t present, enum port_field one, enum port_field other)
{
    return (present & PORT_BIT(one)) && (present & PORT_BIT(other));
}

void retirement_declare(struct reader *reader, uint32_t present)
{
    bool has_words =
        isa_is_riscv(reader->isa) && (reader->program || (present & PORT_BIT(PORT_OPCODE)));
    bool has_masks = has_both(present, PORT_READ_MASK, PORT_WRITE_MASK);
    bool has_address = (present & PORT_BIT(PORT_ADDRESS)) && (has_words || has_masks);
    if (!(present & PORT_BIT(PORT_OPCODE)))
        reader->supplies &= ~(unsigned)CONTENT_OPCODES;
    if (!has_both(present, PORT_TRAP, PORT_INTERRUPT))
        reader->supplies &= ~(unsigned)CONTENT_TRAPS;
    if (reader->isa == ISA_UNKNOWN || !has_both(present, PORT_RD, PORT_RD_VALUE))
        reader->supplies &= ~(unsigned)(CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    if (!has_address && !(present & (PORT_BIT(PORT_LOAD) | PORT_BIT(PORT_STORE))))
        reader->supplies &= ~(unsigned)CONTENT_MEMORY;
    if (has_words && (reader->supplies & CONTENT_REGISTERS))
        reader->shows.register_writes = SHOWS_ALL;
    if (has_words && has_address && has_masks)
        reader->shows.loads = reader->shows.stores = SHOWS_ALL;
    reader->habits.omits_trapping_instructions = !(present & PORT_BIT(PORT_TRAP));

    if ((present & PORT_BIT(PORT_ADDRESS)) && !has_address)
        warner_send(reader->warner,
                    "%s: 'address' is not read: only a RISC-V opcode or ELF file, or 'read_mask' "
                    "and 'write_mask', tell a load from a store",
                    reader->name);
    if ((present & (PORT_BIT(PORT_RD) | PORT_BIT(PORT_RD_VALUE))) &&
        !(reader->supplies & CONTENT_REGISTERS))
        warner_send(reader->warner, "%s: registers are not read: they need %s", reader->name,
                    reader->isa == ISA_UNKNOWN ? "the ELF file" : "both 'rd' and 'rd_value'");
}

void code_window_move(struct code_window *window, const struct program *program, uint64_t pc)
{
    *window = (struct code_window){pc, program ? program_bytes(program, pc) : text_of("")};
}

uint32_t retirement_word(const struct reader *reader, const struct event *instruction)
{
    if (!isa_is_riscv(reader->isa) || (instruction->flags & HAS_OPCODE) || !reader->program)
        return isa_is_riscv(reader->isa) ? instruction->opcode : 0;
    struct text bytes = program_bytes(reader->program, instruction->pc);
    struct cursor cursor = cursor_over(bytes.start, bytes.length, false);
    uint32_t word = cursor_u16(&cursor);
    return riscv_is_compressed(word) ? word : word | (uint32_t)cursor_u16(&cursor) << 16;
}

// The bytes of a bus from `lane` on. Those outside the access may be unknown.
static struct optional_value bytes_from(struct optional_value bus, unsigned lane, unsigned size)
{
    unsigned digits = bus.x_digits | bus.z_digits;
    uint16_t undefined = (digits >> 2 * lane) & ((1U << 2 * size) - 1);
    return (struct optional_value){.is_known = (bus.is_known || digits) && !undefined,
                                   .x_digits = undefined,
                                   .value = bus.value >> 8 * lane};
}

static struct optional_value plus(struct optional_value address, uint64_t offset)
{
    address.value += offset;
    return address;
}

// Some cores give the aligned word's address and shift the mask; others give the byte's address.
static void add_masked(const struct reader *reader, const struct retirement *retired,
                       enum event_kind kind, const struct event *instruction, struct batch *batch)
{
    enum port_field field = kind == EVENT_LOAD ? PORT_READ_MASK : PORT_WRITE_MASK;
    struct optional_value data =
        retirement_get(retired, kind == EVENT_LOAD ? PORT_READ_DATA : PORT_VALUE);
    unsigned mask = retirement_is_set(retired, field) ? retired->fields[field].value & 0xff : 0;
    while (mask) {
        unsigned lane = (unsigned)__builtin_ctz(mask),
                 size = (unsigned)__builtin_ctz(~(mask >> lane));
        riscv_add_access(reader, batch, instruction, kind, size,
                         plus(retired->fields[PORT_ADDRESS], lane), bytes_from(data, lane, size));
        mask &= ~0U << (lane + size);
    }
}

// The read mask alone says little: Ibex sets it for any instruction, and PicoRV32 to a whole word.
static void add_masked_load(const struct reader *reader, const struct retirement *retired,
                            struct riscv_access access, const struct event *instruction,
                            struct batch *batch)
{
    struct optional_value address = retired->fields[PORT_ADDRESS], data = {0};
    unsigned mask = retired->fields[PORT_READ_MASK].value & 0xff;
    if (!retirement_is_set(retired, PORT_READ_MASK) || mask == 0)
        return;
    uint64_t lane = (unsigned)__builtin_ctz(mask);
    if (__builtin_popcount(mask) != access.size) {
        struct optional_value base = retirement_get(retired, PORT_RS1_VALUE);
        lane = base.value + (uint64_t)access.offset - address.value;
        lane = base.is_known ? low_bytes(lane, riscv_register_size(reader)) : 8;
    }
    if (lane + access.size <= sizeof(uint64_t) && lane < sizeof(uint64_t)) {
        address = plus(address, lane);
        data = bytes_from(retirement_get(retired, PORT_READ_DATA), (unsigned)lane, access.size);
    } else {
        address = (struct optional_value){0};
    }
    riscv_add_access(reader, batch, instruction, EVENT_LOAD, access.size, address, data);
}

// The result register has the loaded bytes lowest, unless it is x0 or no integer register.
static struct optional_value loaded_value(const struct retirement *retired)
{
    if (has(retired, PORT_READ_DATA) || !retirement_is_set(retired, PORT_RD) ||
        retired->fields[PORT_RD].value >= 32)
        return retirement_get(retired, PORT_READ_DATA);
    return retirement_get(retired, PORT_RD_VALUE);
}

static void add_accesses(const struct reader *reader, const struct retirement *retired,
                         const struct event *instruction, struct batch *batch)
{
    uint32_t word = retirement_word(reader, instruction);
    struct riscv_access access = {0};
    if (word)
        access = riscv_access_of(word, riscv_register_size(reader));
    const struct optional_value *fields = retired->fields;
    struct optional_value value = retirement_get(retired, PORT_VALUE);
    if (has(retired, PORT_LOAD))
        riscv_add_access(
            reader, batch, instruction, EVENT_LOAD, access.size, fields[PORT_LOAD],
            has(retired, PORT_VALUE) && !has(retired, PORT_STORE) ? value : loaded_value(retired));
    if (has(retired, PORT_STORE))
        riscv_add_access(reader, batch, instruction, EVENT_STORE, access.size, fields[PORT_STORE],
                         value);
    if (!has(retired, PORT_ADDRESS))
        return;
    bool is_plain = !access.is_multiple && access.loads != access.stores;
    if (!isa_is_riscv(reader->isa))
        add_masked(reader, retired, EVENT_LOAD, instruction, batch);
    else if (access.loads && has(retired, PORT_READ_MASK))
        add_masked_load(reader, retired, access, instruction, batch);
    else if (access.loads && is_plain)
        riscv_add_access(reader, batch, instruction, EVENT_LOAD, access.size, fields[PORT_ADDRESS],
                         loaded_value(retired));
    if (has(retired, PORT_WRITE_MASK))
        add_masked(reader, retired, EVENT_STORE, instruction, batch);
    else if (access.stores && is_plain)
        riscv_add_access(reader, batch, instruction, EVENT_STORE, access.size, fields[PORT_ADDRESS],
                         value);
}

static void add_result(const struct reader *reader, const struct retirement *retired,
                       const struct event *instruction, struct batch *batch)
{
    struct optional_value rd = retired->fields[PORT_RD];
    const struct isa_info *isa = isa_info(reader->isa);
    if (!rd.is_known || rd.value > UINT16_MAX || (rd.value == 0 && isa->has_zero_register) ||
        (has(retired, PORT_RD_ENABLE) && !retirement_is_set(retired, PORT_RD_ENABLE)))
        return;
    // PicoRV32 numbers its interrupt registers from 32.
    if (rd.value >= 32 && rd.value < REGISTER_FLOAT)
        return;
    if (!(reader->needs & CONTENT_REGISTERS) &&
        !((reader->needs & CONTENT_STACK_POINTER) && rd.value == isa->stack_pointer))
        return;
    struct event *write = batch_add_effect(batch, instruction, EVENT_REGISTER_WRITE);
    write->register_id = (uint32_t)rd.value;
    write->size = rd.value < REGISTER_FLOAT || rd.value >= REGISTER_CONTROL ? isa->word_size : 0;
    riscv_set_value(batch, write, retired->fields[PORT_RD_VALUE]);
}

void retirement_add_effects(const struct reader *reader, const struct retirement *retired,
                            const struct event *instruction, struct batch *batch)
{
    if ((reader->supplies & CONTENT_REGISTERS) &&
        has_both(retired->present, PORT_RD, PORT_RD_VALUE))
        add_result(reader, retired, instruction, batch);
    if (reader->supplies & reader->needs & CONTENT_MEMORY)
        add_accesses(reader, retired, instruction, batch);
}

bool retirement_add(const struct reader *reader, const struct retirement *retired,
                    struct event *instruction, struct retired_before *before, struct batch *batch)
{
    struct optional_value mode = retirement_get(retired, PORT_MODE);
    if (mode.is_known)
        instruction->privilege = riscv_privilege_of((char)('0' + mode.value % 4));

    // Cores differ in whether they mark the instruction that traps, its handler, or both.
    if (retirement_is_set(retired, PORT_INTERRUPT) && !before->has_trapped) {
        struct event cause = *instruction;
        cause.pc = before->pc;
        riscv_add_trap(batch, &cause, !before->was_system_call);
    }
    *before = (struct retired_before){
        .pc = instruction->pc,
        .has_trapped = retirement_is_set(retired, PORT_TRAP),
        .was_system_call =
            has(retired, PORT_INTERRUPT) && (instruction->flags & HAS_OPCODE) &&
            instruction_of_opcode(reader->isa, false, 0, instruction->opcode, 0).kind ==
                INSTRUCTION_SYSTEM_CALL,
    };
    if (before->has_trapped || before->was_system_call)
        instruction->flags |= IS_UNRETIRED;
    batch_add(batch, *instruction);
    if (before->has_trapped)
        riscv_add_trap(batch, instruction, false);
    return !before->has_trapped;
}
