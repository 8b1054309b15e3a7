#include "formats/port_fit.h"

#include "isa/computation.h"

#include <sys/param.h>

enum {
    LEAST_EVIDENCE = 3,       // instructions whose value is not 0
    RESULTS_FOR_A_FAULT = 50, // the core under test may have some
};

struct code_at code_at(const struct program *program, uint64_t pc)
{
    enum isa isa = program_image(program, 0)->isa;
    pc &= instruction_address_mask(isa);
    if (!program_image_at(program, pc))
        return (struct code_at){pc};
    bool is_thumb = isa_info(isa)->has_thumb_state && program_is_thumb(program, pc);
    return (struct code_at){pc, true, instruction_at(program, isa, is_thumb, pc)};
}

static bool leads_to(const struct instruction *from, uint64_t from_pc, uint64_t pc)
{
    if (from->kind == INSTRUCTION_UNKNOWN)
        return pc - from_pc - 1 < INSTRUCTION_MAX_LENGTH;
    bool goes_on = from->kind == INSTRUCTION_PLAIN || from->is_conditional || from->has_delay_slot;
    if (goes_on && pc == from_pc + from->length)
        return true;
    return from->is_direct ? pc == from->target : from->kind != INSTRUCTION_PLAIN && pc != from_pc;
}

void flow_fit_add(struct flow_fit *fit, const struct code_at *code)
{
    // A run may begin in a boot ROM, and a jump to itself fits any clock.
    if (fit->has_previous &&
        !(code->is_code && leads_to(&fit->previous, fit->previous_pc, code->pc))) {
        fit->breaks++;
        fit->repeats += code->pc == fit->previous_pc;
    } else if (fit->has_previous && code->pc != fit->previous_pc) {
        fit->steps++;
    }
    if (!code->is_code)
        return;
    fit->has_previous = true;
    fit->previous_pc = code->pc;
    fit->previous = code->instruction;
}

// What a field must hold at one instruction.
struct expectation {
    uint64_t value;
    uint8_t size; // of the bytes that count; 0 if nothing is expected
    bool may_be_expanded;
};

struct search {
    const struct port_table *table;
    unsigned word_size;
    uint32_t *words;
    struct expectation *expected;
    struct optional_value *results;
};

static bool fits(const struct search *search, const struct optional_value *values)
{
    size_t evidence = 0;
    for (size_t row = 0; row < search->table->rows; row++) {
        struct expectation expected = search->expected[row];
        struct optional_value value = values[row];
        if (expected.size == 0 || optional_is_undefined(value) ||
            (expected.may_be_expanded && value.is_known && !riscv_is_compressed(value.value)))
            continue;
        if (!value.is_known || low_bytes(value.value ^ expected.value, expected.size) != 0)
            return false;
        evidence += expected.value != 0;
    }
    return evidence >= LEAST_EVIDENCE;
}

typedef bool column_test(const struct search *search, const struct optional_value *values);

static size_t find_column(const struct search *search, const size_t taken[PORT_FIELD_COUNT],
                          column_test *test, bool is_flag)
{
    const struct port_table *table = search->table;
    for (size_t column = 0; column < table->columns; column++) {
        bool is_free = true;
        for (size_t field = 0; field < PORT_FIELD_COUNT; field++)
            is_free &= taken[field] != column;
        const struct optional_value *values =
            is_free ? table->read(table->context, column, is_flag) : NULL;
        if (values && test(search, values))
            return column;
    }
    return PORT_NO_COLUMN;
}

static void expect_opcodes(struct search *search, bool is_riscv)
{
    const struct port_table *table = search->table;
    for (size_t row = 0; row < table->rows; row++) {
        struct code_at code = code_at(table->program, table->pcs[row]);
        struct text bytes = program_bytes(table->program, code.pc);
        struct cursor cursor = cursor_over(bytes.start, bytes.length, false);
        uint8_t size = code.is_code && code.instruction.length <= 4 ? code.instruction.length : 0;
        search->words[row] = (uint32_t)cursor_unsigned(&cursor, size);
        search->expected[row] =
            (struct expectation){search->words[row], size, is_riscv && size == 2};
    }
}

static unsigned destination_of(const struct search *search, size_t row)
{
    return search->words[row] ? riscv_destination(search->words[row], search->word_size) : 0;
}

// Without an enable, a column that has rubbish where nothing is written would give false writes.
static void expect_destinations(struct search *search, bool has_enable)
{
    for (size_t row = 0; row < search->table->rows; row++) {
        uint32_t word = search->words[row];
        unsigned rd = destination_of(search, row);
        bool is_custom = (word & 0x5f) == 0x0b || (word & 0x5f) == 0x5b;
        bool counts = word && rd < 32 && !is_custom && (rd > 0 || !has_enable);
        search->expected[row] = (struct expectation){rd, counts ? 8 : 0};
    }
}

// A write to x0 may be enabled or not.
static void expect_enables(struct search *search, size_t rd_column)
{
    const struct port_table *table = search->table;
    const struct optional_value *shown = table->read(table->context, rd_column, false);
    expect_destinations(search, false);
    for (size_t row = 0; row < table->rows; row++) {
        struct expectation *expected = &search->expected[row];
        expected->size = shown[row].value ? expected->size : 0;
        expected->value = expected->value != 0;
    }
}

// Some results follow from the code alone: those of calls, lui, auipc and li.
static void expect_results(struct search *search)
{
    const struct port_table *table = search->table;
    for (size_t row = 0; row < table->rows; row++) {
        uint32_t word = search->words[row];
        struct code_at code = code_at(table->program, table->pcs[row]);
        struct expectation expected = {.size = destination_of(search, row) ? search->word_size : 0};
        if (code.instruction.kind == INSTRUCTION_CALL)
            expected.value = code.pc + code.instruction.length;
        else if ((word & 0x5f) == 0x17)
            expected.value = (uint64_t)(int32_t)(word & 0xfffff000) + (word & 0x20 ? 0 : code.pc);
        else if ((word & 0xff07f) == 0x13)
            expected.value = (uint64_t)((int32_t)word >> 20);
        else if ((word & 0xf003) == 0x4001)
            expected.value = word >> 2 & 31;
        else
            expected.size = 0;
        search->expected[row] = expected;
    }
}

// An adder's output has those results too. But it has the address of a load, and nothing right for
// a shift: a column must also agree with what the code computes from its own earlier values.
static bool fits_as_results(const struct search *search, const struct optional_value *values)
{
    const struct port_table *table = search->table;
    enum isa isa = program_image(table->program, 0)->isa;
    struct known_registers registers = {0};
    size_t checked = 0, wrong = 0;
    if (!fits(search, values))
        return false;
    for (size_t row = 0; row < table->rows && !table->mixes_harts; row++) {
        struct computation computation =
            computation_of(isa, false, table->pcs[row], search->words[row]);
        struct computed_access access = computation.access;
        bool loads = access.is_load && access.has_offset && registers_know(&registers, access.base);
        uint64_t address = registers.values[access.base] + (uint64_t)access.offset;
        computation_apply(&computation, search->word_size, &registers);
        unsigned rd = destination_of(search, row);
        if (rd - 1 >= 31)
            continue;
        if (values[row].is_known && (loads || registers_know(&registers, rd))) {
            uint64_t other = loads ? address : registers.values[rd];
            checked++;
            wrong += (low_bytes(values[row].value ^ other, search->word_size) == 0) == loads;
        }
        registers_set(&registers, rd, values[row].is_known,
                      low_bytes(values[row].value, search->word_size));
    }
    return wrong <= 1 + checked / RESULTS_FOR_A_FAULT;
}

// Follows the registers through the results. False unless some access is to a part of a word: only
// that shows that a column has the byte's address and lane, not the word's.
static bool expect_accesses(struct search *search, enum port_field field)
{
    struct optional_value registers[32] = {known(0)};
    bool has_part = false;
    for (size_t row = 0; row < search->table->rows; row++) {
        struct riscv_access access = riscv_access_of(search->words[row], search->word_size);
        struct expectation *expected = &search->expected[row];
        *expected = (struct expectation){0};
        if (search->words[row] && !access.is_multiple && access.loads != access.stores &&
            access.base < 32 && registers[access.base].is_known) {
            uint64_t address = registers[access.base].value + (uint64_t)access.offset;
            if (field == PORT_ADDRESS)
                *expected = (struct expectation){address, search->word_size};
            else if (access.stores && access.data < 32 && registers[access.data].is_known)
                *expected = (struct expectation){registers[access.data].value, access.size};
            has_part |= address % search->word_size != 0;
        }
        unsigned rd = destination_of(search, row);
        if (rd - 1 < 31)
            registers[rd] = search->results[row];
    }
    return has_part;
}

static void find_effects(struct search *search, size_t columns[PORT_FIELD_COUNT])
{
    const struct port_table *table = search->table;
    expect_destinations(search, false);
    size_t rd = find_column(search, columns, fits, false), enable = PORT_NO_COLUMN;
    if (rd == PORT_NO_COLUMN) {
        expect_destinations(search, true);
        if ((rd = find_column(search, columns, fits, false)) == PORT_NO_COLUMN)
            return;
        expect_enables(search, rd);
        if ((enable = find_column(search, columns, fits, true)) == PORT_NO_COLUMN)
            return;
    }
    expect_results(search);
    if ((columns[PORT_RD_VALUE] = find_column(search, columns, fits_as_results, false)) ==
        PORT_NO_COLUMN)
        return;
    columns[PORT_RD] = rd;
    columns[PORT_RD_ENABLE] = enable;
    memcpy(search->results, table->read(table->context, columns[PORT_RD_VALUE], false),
           table->rows * sizeof *search->results);
    if (!expect_accesses(search, PORT_ADDRESS) ||
        (columns[PORT_ADDRESS] = find_column(search, columns, fits, false)) == PORT_NO_COLUMN)
        return;
    expect_accesses(search, PORT_VALUE);
    columns[PORT_VALUE] = find_column(search, columns, fits, false);
}

bool port_find_fields(const struct port_table *table, size_t columns[PORT_FIELD_COUNT])
{
    enum isa isa = program_image(table->program, 0)->isa;
    size_t rows = MAX(table->rows, 1);
    struct search search = {table, isa_word_size(isa), calloc(rows, sizeof *search.words),
                            calloc(rows, sizeof *search.expected),
                            calloc(rows, sizeof *search.results)};
    bool has_room = search.words && search.expected && search.results;
    for (size_t field = 0; field < PORT_FIELD_COUNT; field++)
        columns[field] = PORT_NO_COLUMN;
    if (has_room) {
        expect_opcodes(&search, isa_is_riscv(isa));
        columns[PORT_OPCODE] = find_column(&search, columns, fits, false);
    }
    if (has_room && isa_is_riscv(isa))
        find_effects(&search, columns);
    free(search.words);
    free(search.expected);
    free(search.results);
    return has_room;
}
