// The text that Renode's CreateExecutionTracing writes. An instruction has one of three layouts:
//
//     0x80000262                                                            PC
//     0x80000262: 0xCE06                                                    PCAndOpcode
//     0x80000262:   ce06           sw ra, 28(sp)        [main]              Disassembly
//
// What is tracked follows it:
//
//     MemoryWrite with address 0x8001FFFC [=> 0xPHYSICAL][, value 0x8000009C]
//      Pre: R0: 0x1 | SP / R13: 0x2000                                      also "Post:"
//     AMO operands before - RD: 0x0, RS1: 0x100 (memory value: 0x5), RS2: 0x1    also "after"
//     Vector configured to VL: 0x4, VTYPE: 0x40
#include "formats/each_line.h"
#include "formats/listing.h"
#include "formats/renode/renode.h"
#include "formats/riscv/events.h"
#include "isa/instruction.h"
#include "trace/effects.h"

#include <sys/param.h>

enum layout {
    LAYOUT_PC,
    LAYOUT_PC_AND_OPCODE,
    LAYOUT_DISASSEMBLY,
    LAYOUT_COUNT,
};

struct state {
    struct renode renode;
    enum layout layout;
    bool is_thumb; // where no ELF file tells
};

struct executed {
    enum layout layout;
    uint64_t pc;
    unsigned length;
    uint32_t word; // the first eight digits of the opcode
    struct text rest;
};

static inline bool is_byte(struct text field)
{
    return field.length == 2 && hex_digit(field.start[0]) >= 0 && hex_digit(field.start[1]) >= 0;
}

// `place` is the line's first field.
static inline bool read_executed(struct text place, struct fields *fields,
                                 struct executed *executed)
{
    bool has_opcode = text_ends_with(place, ":");
    struct text opcode = fields_next(fields);
    place.length -= has_opcode;
    *executed = (struct executed){LAYOUT_PC};
    if (!field_prefixed_hex(place, &executed->pc))
        return false;
    if (!has_opcode)
        return opcode.length == 0;
    executed->layout = text_take(&opcode, "0x") ? LAYOUT_PC_AND_OPCODE : LAYOUT_DISASSEMBLY;
    struct text next = fields_next(fields);
    executed->rest = text_between(next.start, fields->end);
    executed->length = (unsigned)opcode.length / 2;
    uint64_t word = 0;
    bool is_number = opcode.length % 2 == 0 && executed->length - 1 < INSTRUCTION_MAX_LENGTH &&
                     field_hex((struct text){opcode.start, MIN(opcode.length, 8)}, &word);
    executed->word = (uint32_t)word;
    for (size_t i = 8; i < opcode.length; i++)
        is_number &= hex_digit(opcode.start[i]) >= 0;
    return is_number && (executed->layout == LAYOUT_DISASSEMBLY ? !is_byte(next) : !next.length);
}

static bool is_thumb(const struct reader *reader, const struct executed *executed)
{
    const struct state *state = reader->state;
    if (executed->length == 2 || executed->pc & 2)
        return true;
    return reader->program && program_bytes(reader->program, executed->pc).length > 0
               ? program_is_thumb(reader->program, executed->pc)
               : state->is_thumb;
}

// Arm and RISC-V have their opcodes printed as numbers, and the others as bytes in memory's order.
static inline void set_opcode(const struct reader *reader, const struct executed *executed,
                              struct event *instruction)
{
    enum isa isa = reader->isa;
    uint32_t word = executed->word;
    if (isa == ISA_ARM && is_thumb(reader, executed)) {
        instruction->flags |= IS_THUMB;
        word = executed->length == 4 ? word << 16 | word >> 16 : word;
    } else if (!isa_is_riscv(isa) && isa != ISA_ARM && isa != ISA_AARCH64 && isa != ISA_UNKNOWN) {
        word = __builtin_bswap32(word) >> 8 * (4 - MIN(executed->length, 4));
    }
    instruction->flags |= HAS_OPCODE;
    instruction->opcode = word;
    instruction->size = (uint8_t)executed->length;
}

// A symbol in brackets may follow. Unlike an operand in brackets, it follows no comma.
static struct text without_symbol(struct text rest)
{
    rest = text_trim(rest);
    const char *bracket = text_ends_with(rest, "]") ? memrchr(rest.start, '[', rest.length) : NULL;
    if (!bracket || bracket == rest.start || !is_blank(bracket[-1]))
        return rest;
    struct text assembly = text_trim(text_between(rest.start, bracket));
    bool is_padded = bracket - text_end(assembly) > 1 || bracket[-1] == '\t';
    return is_padded || (assembly.length > 24 && !text_ends_with(assembly, ",") &&
                         !text_ends_with(assembly, "ptr"))
               ? assembly
               : rest;
}

static inline bool add_executed(const struct reader *reader, struct batch *batch, struct text line,
                                struct text place, struct fields *fields)
{
    const struct state *state = reader->state;
    struct executed executed;
    if (!read_executed(place, fields, &executed) || executed.layout != state->layout)
        return false;
    bool is_riscv = isa_is_riscv(reader->isa) && executed.length > 0;
    if (is_riscv && executed.length <= 4 &&
        executed.length != (riscv_is_compressed(executed.word) ? 2U : 4U))
        return false;
    if (batch_line_is_cut(batch, line) && executed.rest.length == 0 &&
        !(is_riscv && executed.length == 4))
        return false;
    if (renode_is_exception_return(reader->isa, executed.pc)) {
        riscv_add_remark(reader, batch, line);
        return true;
    }
    struct event *added = batch_add_text(batch, line);
    added->kind = EVENT_INSTRUCTION;
    added->flags = HAS_PC;
    added->pc = executed.pc;
    if (executed.length > 0)
        set_opcode(reader, &executed, added);
    if (executed.rest.length > 0 && reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT))
        added->assembly = span_of(line, without_symbol(executed.rest));
    return true;
}

static inline bool take_number_after(struct text *rest, const char *words, uint64_t *number)
{
    text_take_blanks(rest);
    return text_take(rest, words) && text_take_blanks(rest) && text_take_prefixed_hex(rest, number);
}

// `rest` is what follows "Memory".
static inline bool add_access(const struct reader *reader, struct batch *batch, struct text rest)
{
    text_take(&rest, "IO");
    bool is_store = text_take(&rest, "Write");
    if (!is_store && !text_take(&rest, "Read"))
        return false;
    if (!(reader->needs & CONTENT_MEMORY))
        return text_starts_with(rest, " with address 0x");
    uint64_t address, physical, value;
    if (!take_number_after(&rest, "with address", &address) ||
        (text_starts_with(rest, " =>") && !take_number_after(&rest, "=>", &physical)))
        return false;
    bool has_value = text_take(&rest, ",");
    if (has_value && !take_number_after(&rest, "value", &value))
        return false;
    renode_add_access(reader, batch, is_store, address, has_value ? &value : NULL);
    return text_trim(rest).length == 0;
}

static bool add_registers(const struct reader *reader, struct batch *batch, struct text rest,
                          bool is_before)
{
    if (!(reader->needs & (CONTENT_REGISTERS | CONTENT_STACK_POINTER)))
        return true;
    for (struct text item, names; text_take_until(&rest, '|', &item);) {
        uint64_t value;
        if (!text_take_until(&item, ':', &names) || !field_prefixed_hex(text_trim(item), &value))
            return false;
        renode_add_register(reader, batch, names, 0, value, is_before);
    }
    return true;
}

static bool add_atomic(struct batch *batch, struct text rest)
{
    uint64_t values[4];
    bool is_before = text_take(&rest, "before");
    if ((!is_before && !text_take(&rest, "after")) ||
        !take_number_after(&rest, "- RD:", &values[0]) ||
        !take_number_after(&rest, ", RS1:", &values[1]) ||
        !take_number_after(&rest, "(memory value:", &values[3]) ||
        !take_number_after(&rest, "), RS2:", &values[2]) || rest.length > 0)
        return false;
    renode_add_atomic(batch, is_before, values);
    return true;
}

static bool add_rare_line(const struct reader *reader, struct batch *batch, struct text line)
{
    struct text rest = text_trim(line);
    uint64_t first, second;
    if (take_number_after(&rest, "Couldn't disassemble opcode at PC", &first) && !rest.length) {
        bool has_run = !renode_is_exception_return(reader->isa, first);
        struct event *added = batch_add_text(batch, line);
        added->kind = has_run ? RENODE_UNDECODED : EVENT_TEXT;
        added->flags = has_run ? HAS_PC : 0;
        added->pc = has_run ? first : 0;
        return true;
    }
    riscv_add_remark(reader, batch, line);
    rest = text_trim(line);
    bool is_before = text_take(&rest, "Pre:");
    if (is_before || text_take(&rest, "Post:"))
        return add_registers(reader, batch, rest, is_before);
    if (text_take(&rest, "AMO operands "))
        return add_atomic(batch, rest);
    if (!take_number_after(&rest, "Vector configured to VL:", &first) ||
        !take_number_after(&rest, ", VTYPE:", &second) || rest.length > 0)
        return false;
    renode_add_vector_setting(reader, batch, first, second);
    return true;
}

static inline bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    struct fields fields = fields_of(&batch->lines, line);
    struct text first = fields_next(&fields);
    if (text_starts_with(first, "0x"))
        return add_executed(reader, batch, line, first, &fields);
    if (batch_line_is_cut(batch, line)) // no number has a fixed width
        return false;
    if (!text_take(&first, "Memory"))
        return add_rare_line(reader, batch, line);
    riscv_add_remark(reader, batch, line);
    return add_access(reader, batch, text_between(first.start, text_end(line)));
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    parse_each_line(reader, batch, add_line);
}

struct survey {
    size_t counts[LAYOUT_COUNT], instructions, accesses, dumps;
    size_t in_line; // instructions that follow another one, and are not like it
    size_t like_riscv, like_thumb, halfwords;
    bool suggests_64_bits;
};

static void survey_executed(struct survey *found, const struct executed *executed,
                            const struct executed *previous)
{
    uint64_t step = executed->pc - previous->pc;
    uint32_t word = executed->word;
    found->counts[executed->layout]++;
    found->instructions++;
    found->in_line += executed->layout == LAYOUT_PC
                          ? step - 1 < INSTRUCTION_MAX_LENGTH
                          : step == previous->length && word != previous->word;
    found->halfwords += executed->length == 2;
    found->like_riscv += executed->length == (riscv_is_compressed(word) ? 2U : 4U);
    found->like_thumb +=
        executed->length == 2 ? word < 0xe800 : executed->length == 4 && word >= 0xe8000000;
    found->suggests_64_bits |= executed->pc > UINT32_MAX || riscv_suggests_64_bits(word);
}

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    struct executed executed, previous = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct fields fields = fields_of(head, line_index_get(head, i));
        struct text first = fields_next(&fields);
        if (text_starts_with(first, "0x") && read_executed(first, &fields, &executed)) {
            survey_executed(&found, &executed, &previous);
            previous = executed;
        } else if (text_starts_with(first, "Memory")) {
            found.accesses += text_is(fields_next(&fields), "with");
        } else {
            found.dumps += text_is(first, "Pre:") || text_is(first, "Post:");
        }
    }
    return found;
}

// PCs alone are a bare list, and so are pairs whose second number does not act like an opcode.
static size_t detect(const struct line_index *head)
{
    struct survey found = survey(head);
    size_t tracked = found.accesses + found.dumps;
    if (found.in_line == 0 || (tracked == 0 && found.counts[LAYOUT_PC] > found.instructions / 2) ||
        (tracked == 0 && 3 * found.in_line < found.instructions) ||
        listing_is_of_another_tool(head))
        return 0;
    return found.instructions + tracked;
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    struct survey found = survey(head);
    for (enum layout each = 0; each < LAYOUT_COUNT; each++)
        state->layout = found.counts[each] > found.counts[state->layout] ? each : state->layout;
    size_t most = found.instructions - found.instructions / 16;
    state->is_thumb = found.halfwords > 0 && found.like_thumb >= most;
    if (!reader->program && found.instructions > 0 && found.like_riscv >= most)
        reader->isa = found.suggests_64_bits ? ISA_RISCV64 : ISA_RISCV32;
    else if (!reader->program && state->is_thumb)
        reader->isa = ISA_ARM;
    if (state->layout != LAYOUT_DISASSEMBLY)
        reader->supplies &=
            ~(CONTENT_ASSEMBLY | (state->layout == LAYOUT_PC ? CONTENT_OPCODES : 0));
    if (found.accesses == 0)
        reader->supplies &= ~CONTENT_MEMORY;
    if (found.dumps == 0)
        reader->supplies &= ~(CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    reader->habits.has_physical_addresses = text_find(head->block, " => 0x") != NULL;
    return true;
}

const struct format renode_format = {
    .name = "renode",
    .summary = "Renode's execution trace, as text",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_REGISTERS |
                CONTENT_STACK_POINTER | CONTENT_MEMORY | CONTENT_TEXT,
    .shows = {.loads = SHOWS_ALL, .stores = SHOWS_ALL},
    .habits = {.has_exact_operands = true, .smallest_dump = SMALLEST_DUMP},
    .has_one_hart = true,
    .detect = detect,
    .open = open_trace,
    .close = reader_free_state,
    .parse = parse,
    .resolve = renode_resolve,
};
