// The lines of `-d cpu`: "x2/sp 80020000 ..." for RISC-V, "R13=20010000 ..." for the others.
#include "formats/qemu/records.h"

#include "isa/registers.h"

enum {
    WORD_DIGITS = 16
};

static bool is_hex(struct text field)
{
    uint64_t value;
    return field.length <= WORD_DIGITS && field_hex(field, &value);
}

enum isa qemu_dump_isa(struct text line)
{
    static const struct {
        const char *opening;
        enum isa isa;
    } dumps[] = {{"R00=", ISA_ARM}, {"PC=", ISA_AARCH64}, {"EAX=", ISA_X86}, {"RAX=", ISA_X86_64}};
    text_take_blanks(&line);
    if (text_take(&line, "pc")) {
        line = text_trim(line);
        return !is_hex(line) || line.length % 8 ? ISA_UNKNOWN
               : line.length == 8               ? ISA_RISCV32
                                                : ISA_RISCV64;
    }
    for (size_t i = 0; i < COUNT_OF(dumps); i++) {
        if (text_starts_with(line, dumps[i].opening))
            return dumps[i].isa;
    }
    return ISA_UNKNOWN;
}

static bool is_pc(enum isa isa, struct text name)
{
    if (isa == ISA_ARM)
        return text_is(name, "R15");
    return text_is(name, "pc") || text_is(name, "PC") || text_is(name, "RIP") ||
           text_is(name, "EIP");
}

static bool is_stack_pointer(enum isa isa, struct text name)
{
    if (isa == ISA_ARM)
        return text_is(name, "R13");
    return text_is(name, "x2") || text_is(name, "SP") || text_is(name, "RSP") ||
           text_is(name, "ESP");
}

// Whether the view wants this register, and if so its id.
static bool is_wanted(const struct reader *reader, struct text name, uint32_t *id)
{
    if (reader->needs & CONTENT_REGISTERS || reader->needs & reader->supplies & CONTENT_MEMORY)
        return register_named(reader->isa, name, id);
    *id = register_stack_pointer(reader->isa);
    return reader->needs & reader->supplies & CONTENT_STACK_POINTER &&
           is_stack_pointer(reader->isa, name);
}

static void add_register(const struct reader *reader, struct batch *batch, struct text name,
                         struct text digits, size_t size)
{
    struct event record = {.size = size <= UINT8_MAX ? (uint8_t)size : 0, .flags = HAS_VALUE};
    if (is_pc(reader->isa, name))
        record.kind = RECORD_DUMP_PC;
    else if (is_wanted(reader, name, &record.register_id))
        record.kind = RECORD_DUMP_VALUE;
    if (record.kind && field_hex(digits, &record.value)) {
        record.pc = record.value;
        batch_add(batch, record);
    }
    if (text_is(name, "mhartid") && field_hex(digits, &record.value))
        batch_add(batch, (struct event){.kind = RECORD_DUMP_HART, .hart = (uint32_t)record.value});
}

static void add_riscv_registers(const struct reader *reader, struct batch *batch, struct text line)
{
    struct fields fields = fields_of(&batch->lines, line);
    for (struct text names, name; (names = fields_next(&fields)).length > 0;) {
        struct text digits = fields_next(&fields);
        size_t width = reader->isa == ISA_RISCV32 && names.start[0] != 'f' ? 8 : WORD_DIGITS;
        if (digits.length < width && batch_line_is_cut(batch, digits))
            return;
        text_take_until(&names, '/', &name);
        add_register(reader, batch, name, digits, digits.length / 2);
    }
}

// Of a vector written as words with ':' between them, the low one.
static struct text low_word(struct text digits, size_t *size)
{
    struct text word = digits;
    for (*size = 0; text_take_until(&digits, ':', &word);)
        *size += word.length / 2;
    return word;
}

// An SVE register fills several lines, "Z00[3-2]=..." and then "[1-0]=...".
static void add_vector_part(const struct reader *reader, struct batch *batch, struct text label,
                            struct text digits)
{
    struct text name;
    text_take_until(&label, '[', &name);
    struct event record = {.kind = RECORD_DUMP_VALUE};
    if (name.length > 0 && is_wanted(reader, name, &record.register_id))
        batch_add(batch, record);
    record.kind = RECORD_DUMP_REST;
    if (text_ends_with(label, "-0]") && field_hex(digits, &record.value))
        batch_add(batch, record);
}

static void add_assignments(const struct reader *reader, struct batch *batch, struct text line)
{
    struct fields fields = fields_of(&batch->lines, line);
    struct text before = {line.start, 0}, field = fields_next(&fields);
    size_t earlier_width = 0;
    while (field.length > 0) {
        struct text digits = field, name, next = fields_next(&fields);
        text_take_until(&digits, '=', &name);
        size_t size;
        digits = low_word(digits, &size);
        // x86 writes "R8 =0000", and has blanks between the words of a vector.
        if (name.length == 0)
            name = before;
        bool is_x86_vector = name.length > 3 && name.start[1] == 'M';
        for (; is_x86_vector && is_hex(next); next = fields_next(&fields))
            size += (digits = next).length / 2;
        bool is_vector = is_x86_vector || text_starts_with(name, "Q") || text_ends_with(name, "]");
        if (next.length == 0 && batch_line_is_cut(batch, line) &&
            (is_vector || digits.length != earlier_width))
            return;
        if (text_ends_with(name, "]"))
            add_vector_part(reader, batch, name, digits);
        else if (digits.length > 0)
            add_register(reader, batch, name, digits, size);
        earlier_width = digits.length ? digits.length : earlier_width;
        before = field;
        field = next;
    }
}

// "NAME=" or "NAME =" at the start, with a digit or the line's end after it.
static bool is_assignment(struct text first, struct text second)
{
    const char *sign = memchr(first.start, '=', first.length);
    if (!sign)
        return first.length <= 3 && text_starts_with(second, "=");
    return sign - first.start <= 12 && (sign + 1 == text_end(first) || hex_digit(sign[1]) >= 0);
}

bool qemu_parse_dump(const struct reader *reader, struct batch *batch, struct text line)
{
    // x86 has a dump with each trap, even without `cpu`.
    if (!(reader->supplies & CONTENT_REGISTERS) &&
        (line.length == 0 || line.start[0] < 'A' || line.start[0] > 'Z'))
        return false;
    struct fields fields = fields_of(&batch->lines, line);
    struct text first = fields_next(&fields), second = fields_next(&fields);
    bool is_pair = isa_is_riscv(reader->isa) && second.length % 8 == 0 && is_hex(second) &&
                   first.start[0] >= 'a';
    if (!is_pair && !is_assignment(first, second) && !text_is(first, "FPSCR:"))
        return false;
    if (qemu_dump_isa(line) != ISA_UNKNOWN)
        batch_add_text(batch, line)->kind = RECORD_DUMP;
    else if (reader->needs & CONTENT_TEXT)
        batch_add_text(batch, line);
    if (is_pair)
        add_riscv_registers(reader, batch, line);
    else
        add_assignments(reader, batch, line);
    return true;
}
