// QEMU's execlog plugin:
//     0, 0x7e, 0x3f04f842, "str r3, [r2, #4]!", store, 0x20000004, RAM, r2 -> 0x20000004
#include "formats/access_size.h"
#include "formats/riscv/habits.h"
#include "isa/registers.h"
#include "isa/riscv_opcode.h"
#include "trace/format.h"

#include <sys/param.h>

enum {
    WORD_DIGITS = 16,
    ARM_PC = REGISTER_INTEGER + 15,
};

struct line {
    uint64_t cpu, pc, opcode;
    struct text assembly, effects;
};

static struct text without_comma(struct text field)
{
    return (struct text){field.start, text_ends_with(field, ",") ? field.length - 1 : 0};
}

static bool parse_line(const struct line_index *lines, struct text text, struct line *line)
{
    struct fields fields = fields_of(lines, text);
    if (!field_decimal(without_comma(fields_next(&fields)), &line->cpu) ||
        !field_prefixed_hex(without_comma(fields_next(&fields)), &line->pc) ||
        !field_prefixed_hex(without_comma(fields_next(&fields)), &line->opcode))
        return false;
    struct text rest = text_between(fields_next(&fields).start, text_end(text));
    const char *quote = text_take(&rest, "\"") ? memchr(rest.start, '"', rest.length) : NULL;
    if (!quote || line->cpu > UINT32_MAX || line->opcode > UINT32_MAX)
        return false;
    line->assembly = text_trim(text_between(rest.start, quote));
    line->effects = text_between(quote + 1, text_end(text));
    return true;
}

static size_t detect(const struct line_index *head)
{
    size_t records = 0;
    for (size_t i = 0; i < head->ends.count; i++)
        records += parse_line(head, line_index_get(head, i), &(struct line){0});
    return records;
}

// "sp -> 0x20010000"
static bool parse_write(struct text item, struct text *name, struct text *digits)
{
    struct text arrow;
    return text_take_word(&item, name) && text_take_word(&item, &arrow) && text_is(arrow, "->") &&
           text_take_word(&item, digits) && take_in_any_case(digits, "0x") &&
           text_trim(item).length == 0;
}

// The log does not say, so the ELF file tells, or else what only Thumb has.
static bool is_thumb(const struct reader *reader, const struct line *line)
{
    if (reader->program && program_bytes(reader->program, line->pc).length > 0)
        return program_is_thumb(reader->program, line->pc);
    struct text assembly = line->assembly, mnemonic;
    return line->pc & 2 || line->opcode <= UINT16_MAX ||
           (text_take_word(&assembly, &mnemonic) && text_ends_with(mnemonic, ".w"));
}

// Without an ELF file, the instruction set is the one that has the most of the registers named.
static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)error;
    static const enum isa candidates[] = {ISA_ARM, ISA_AARCH64, ISA_RISCV32, ISA_X86, ISA_X86_64};
    size_t votes[COUNT_OF(candidates)] = {0}, best = 0, width = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct line line;
        if (!parse_line(head, line_index_get(head, i), &line))
            continue;
        for (struct text item, name, digits; text_take_until(&line.effects, ',', &item);) {
            if (!parse_write(item, &name, &digits))
                continue;
            width = width ? width : digits.length;
            for (size_t j = 0; j < COUNT_OF(candidates); j++) {
                votes[j] += register_named(candidates[j], name, &(uint32_t){0}) &&
                            !(candidates[j] == ISA_ARM && digits.length > 8);
                best = votes[j] > votes[best] ? j : best;
            }
        }
    }
    if (width == 0)
        reader->supplies &= ~(CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    else if (reader->isa == ISA_UNKNOWN && votes[best] > 0)
        reader->isa = candidates[best] == ISA_RISCV32 && width > 8 ? ISA_RISCV64 : candidates[best];
    if (reader->isa == ISA_UNKNOWN || isa_is_riscv(reader->isa))
        reader->habits.boot_rom = (struct boot_rom)RISCV_BOOT_ROM;
    return true;
}

// QEMU 7 reads four bytes whatever the length; x86's length cannot be told from four.
static void set_opcode(const struct reader *reader, const struct line *line, struct event *event)
{
    uint32_t opcode = (uint32_t)line->opcode;
    if (isa_is_riscv(reader->isa)) {
        event->size = riscv_is_compressed(opcode) ? 2 : 4;
    } else if (reader->isa == ISA_ARM && is_thumb(reader, line)) {
        event->flags |= IS_THUMB;
        event->size = (uint16_t)opcode >= 0xe800 ? 4 : 2;
    } else if (reader->isa == ISA_ARM || reader->isa == ISA_AARCH64) {
        event->size = 4;
    }
    event->opcode = (uint32_t)low_bytes(opcode, event->size);
}

static bool is_hex(struct text digits)
{
    for (size_t i = 0; i < digits.length; i++) {
        if (hex_digit(digits.start[i]) < 0)
            return false;
    }
    return digits.length > 0;
}

static void add_write(const struct reader *reader, struct batch *batch, const struct event *owner,
                      struct text name, struct text digits)
{
    uint32_t id;
    size_t size = digits.length / 2;
    if (!register_named(reader->isa, name, &id) || (reader->isa == ISA_ARM && id == ARM_PC) ||
        !(reader->needs & CONTENT_REGISTERS || id == register_stack_pointer(reader->isa)))
        return;
    if (batch_line_is_cut(batch, digits) &&
        (id >= REGISTER_FLOAT || digits.length != (size_t)2 * isa_word_size(reader->isa)))
        return;
    struct event *write = batch_add_effect(batch, owner, EVENT_REGISTER_WRITE);
    write->register_id = id;
    field_hex(text_after(digits, digits.length - MIN(digits.length, WORD_DIGITS)), &write->value);
    write->flags |= HAS_VALUE;
    write->size = size <= UINT8_MAX ? (uint8_t)size : 0;
    if (digits.length > WORD_DIGITS)
        event_set_digits(write, digits);
}

// False if other output has broken into them.
static bool add_effects(const struct reader *reader, struct batch *batch, const struct event *owner,
                        const struct line *line)
{
    size_t first = batch->events.count, accesses = 0;
    struct text effects = line->effects;
    for (struct text item, name, digits; text_take_until(&effects, ',', &item);) {
        item = text_trim(item);
        bool is_load = text_is_ignoring_case(item, "load"), is_whole;
        uint64_t address;
        if (is_load || text_is_ignoring_case(item, "store")) {
            is_whole = text_take_until(&effects, ',', &item) && !batch_line_is_cut(batch, item) &&
                       field_prefixed_hex(text_trim(item), &address);
            if (is_whole && reader->needs & CONTENT_MEMORY) {
                struct event *access =
                    batch_add_effect(batch, owner, is_load ? EVENT_LOAD : EVENT_STORE);
                access->flags |= HAS_ADDRESS;
                access->address = address;
                accesses++;
            }
        } else if (parse_write(item, &name, &digits)) {
            is_whole = is_hex(digits);
            if (is_whole && reader->needs & (CONTENT_REGISTERS | CONTENT_STACK_POINTER))
                add_write(reader, batch, owner, name, digits);
        } else { // the name of a device
            is_whole =
                !text_starts_with(item, "0x") && !text_find(item, " 0x") && !text_find(item, "->");
        }
        if (!is_whole && !batch_line_is_cut(batch, line->effects))
            return false;
    }
    uint8_t size = accesses ? access_size_of(reader->isa, line->assembly, accesses) : 0;
    for (size_t i = first; size && i < batch->events.count; i++) {
        if (batch->events.items[i].kind != EVENT_REGISTER_WRITE)
            batch->events.items[i].size = size;
    }
    return true;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    bool needs_effects = reader->needs & reader->supplies &
                         (CONTENT_MEMORY | CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text text = line_index_get(&batch->lines, i);
        struct line line;
        if (!parse_line(&batch->lines, text, &line)) {
            batch_add_unparsed(batch, text);
            continue;
        }
        struct event instruction = {.kind = EVENT_INSTRUCTION,
                                    .flags = HAS_PC | HAS_OPCODE,
                                    .hart = (uint32_t)line.cpu,
                                    .pc = line.pc,
                                    .assembly = span_of(text, line.assembly)};
        event_set_text(&instruction, text);
        set_opcode(reader, &line, &instruction);
        size_t count = batch->events.count;
        batch_add(batch, instruction);
        if (needs_effects && line.effects.length > 0 &&
            !add_effects(reader, batch, &instruction, &line))
            batch_reject_line(batch, count, text);
    }
}

const struct format execlog_format = {
    .name = "execlog",
    .summary = "QEMU's execlog plugin",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_REGISTERS |
                CONTENT_STACK_POINTER | CONTENT_MEMORY | CONTENT_TEXT,
    .shows = {.loads = SHOWS_ALL, .stores = SHOWS_ALL},
    .detect = detect,
    .open = open_log,
    .parse = parse,
};
