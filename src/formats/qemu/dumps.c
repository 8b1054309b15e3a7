// The lines of `-d cpu`: "x2/sp 80020000 ..." for RISC-V, "R13=20010000 ..." for the others.
#include "formats/qemu/records.h"

#include "isa/registers.h"

enum {
    WORD_DIGITS = 16
};

static bool is_hex(struct text field)
{
    uint64_t value;
    for (; field.length > WORD_DIGITS; field = text_after(field, WORD_DIGITS)) {
        if (!field_hex((struct text){field.start, WORD_DIGITS}, &value))
            return false;
    }
    return field_hex(field, &value);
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
        return (line.length != 8 && line.length != WORD_DIGITS) ||
                       !text_take_hex(&(struct text){line.start, line.length}, &(uint64_t){0})
                   ? ISA_UNKNOWN
               : line.length == 8 ? ISA_RISCV32
                                  : ISA_RISCV64;
    }
    // Xtensa's dumps begin so too, and so does many a test bench's own line.
    if (text_starts_with(line, "PC=") && !text_find(line, " X00="))
        return ISA_UNKNOWN;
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
    // Arm's status register tells which instructions fail their condition.
    *id = REGISTER_FLAGS;
    if (reader->isa == ISA_ARM && text_ends_with(name, "PSR"))
        return true;
    *id = register_stack_pointer(reader->isa);
    return reader->needs & reader->supplies & CONTENT_STACK_POINTER &&
           is_stack_pointer(reader->isa, name);
}

// A value: hex digits, or for a vector several words with ':' or a blank between them.
static bool parse_value(struct text digits, struct event *record)
{
    size_t count = 0, length = digits.length;
    struct text word = digits;
    if (length > WORD_DIGITS) {
        event_set_digits(record, digits);
        for (; digits.length >= WORD_DIGITS; count += WORD_DIGITS) {
            word = (struct text){digits.start, WORD_DIGITS};
            digits = text_after(digits, WORD_DIGITS);
            if (!is_hex(word))
                return false;
            if (!text_take(&digits, ":"))
                text_take_blanks(&digits);
        }
        if (digits.length > 0)
            return false;
    } else if (length & (length - 1)) {
        return false;
    } else {
        count = length;
    }
    record->flags |= HAS_VALUE;
    record->size = count / 2 <= UINT8_MAX ? (uint8_t)(count / 2) : 0;
    return field_hex(word, &record->value);
}

// These return false if the line is damaged.

static bool add_register(const struct reader *reader, struct batch *batch, struct text name,
                         struct text digits)
{
    struct event record = {0};
    if (is_pc(reader->isa, name))
        record.kind = RECORD_DUMP_PC;
    else if (is_wanted(reader, name, &record.register_id))
        record.kind = RECORD_DUMP_VALUE;
    bool is_hart = text_is(name, "mhartid");
    if ((record.kind || is_hart) && !parse_value(digits, &record))
        return false;
    record.pc = record.value;
    if (record.kind)
        batch_add(batch, record);
    if (is_hart)
        batch_add(batch, (struct event){.kind = RECORD_DUMP_HART, .hart = (uint32_t)record.value});
    return true;
}

static bool add_riscv_registers(const struct reader *reader, struct batch *batch, struct text line)
{
    struct fields fields = fields_of(&batch->lines, line);
    for (struct text names, name; (names = fields_next(&fields)).length > 0;) {
        struct text digits = fields_next(&fields);
        size_t width = reader->isa == ISA_RISCV32 && names.start[0] != 'f' ? 8 : WORD_DIGITS;
        bool is_vector = names.length > 1 && names.start[0] == 'v' && is_digit(names.start[1]);
        if ((digits.length < width || is_vector) && batch_line_is_cut(batch, digits))
            return true;
        text_take_until(&names, '/', &name);
        if (digits.length == 0 || digits.length % 8 || !add_register(reader, batch, name, digits))
            return false;
    }
    return true;
}

// An SVE register fills several lines, "Z00[3-2]=..." and then "[1-0]=...".
static bool add_vector_part(const struct reader *reader, struct batch *batch, struct text label,
                            struct text digits)
{
    struct text name;
    text_take_until(&label, '[', &name);
    struct event record = {.kind = name.length > 0 ? RECORD_DUMP_VALUE : RECORD_DUMP_REST};
    if (name.length > 0 && !is_wanted(reader, name, &record.register_id))
        return true;
    if (!parse_value(digits, &record))
        return false;
    if (!text_ends_with(label, "-0]") && !text_is(label, "0]"))
        record.flags &= ~HAS_VALUE;
    batch_add(batch, record);
    return true;
}

static bool add_assignments(const struct reader *reader, struct batch *batch, struct text line)
{
    struct fields fields = fields_of(&batch->lines, line);
    struct text before = {line.start, 0}, field = fields_next(&fields);
    size_t earlier_width = 0;
    bool is_whole = true;
    while (is_whole && field.length > 0) {
        struct text digits = field, name, next = fields_next(&fields);
        text_take_until(&digits, '=', &name);
        // x86 writes "R8 =0000", and has blanks between the words of a vector.
        if (name.length == 0)
            name = before;
        bool is_x86_vector = name.length > 3 && name.start[1] == 'M';
        for (; is_x86_vector && is_hex(next); next = fields_next(&fields))
            digits = text_between(digits.start, text_end(next));
        bool is_vector = is_x86_vector || text_starts_with(name, "Q") ||
                         text_starts_with(name, "Z") || text_ends_with(name, "]");
        if (next.length == 0 && batch_line_is_cut(batch, line) &&
            (is_vector || digits.length != earlier_width))
            return true;
        if (text_is(name, "FPSCR:"))
            return batch_line_is_cut(batch, line) ||
                   add_register(reader, batch, text_of("fpscr"), next);
        if (digits.length > 0)
            is_whole = text_ends_with(name, "]") ? add_vector_part(reader, batch, name, digits)
                                                 : add_register(reader, batch, name, digits);
        earlier_width = digits.length ? digits.length : earlier_width;
        before = field;
        field = next;
    }
    return is_whole;
}

// "NAME=" or "NAME =" at the start, with a digit or the line's end after it.
static bool is_assignment(struct text first, struct text second)
{
    const char *sign = memchr(first.start, '=', first.length);
    if (!sign)
        return first.length <= 3 && text_starts_with(second, "=");
    return sign > first.start && !is_digit(first.start[0]) && sign - first.start <= 12 &&
           (sign + 1 == text_end(first) || hex_digit(sign[1]) >= 0);
}

bool qemu_parse_dump(const struct reader *reader, struct batch *batch, struct text line)
{
    // A reset and an x86 trap have a dump even without `cpu`.
    if (line.length == 0 || (!(reader->supplies & CONTENT_REGISTERS) &&
                             (line.start[0] < 'A' || line.start[0] > 'Z') && line.start[0] != ' '))
        return false;
    struct fields fields = fields_of(&batch->lines, line);
    struct text first = fields_next(&fields), second = fields_next(&fields);
    bool is_pair = isa_is_riscv(reader->isa) && second.length % 8 == 0 && is_hex(second) &&
                   first.start[0] >= 'a';
    if (!is_pair && !is_assignment(first, second) && !text_is(first, "FPSCR:"))
        return false;
    size_t count = batch->events.count;
    if (qemu_dump_isa(line) != ISA_UNKNOWN)
        batch_add_text(batch, line)->kind = RECORD_DUMP;
    else if (reader->needs & CONTENT_TEXT)
        batch_add_text(batch, line);
    // The end of an x86 trap's line, which may have another CPU's record behind it.
    if (text_starts_with(first, "CR2="))
        return true;
    if (!(is_pair ? add_riscv_registers : add_assignments)(reader, batch, line))
        batch_reject_line(batch, count, line);
    return true;
}
