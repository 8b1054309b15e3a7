#include "formats/gem5/records.h"

#include "formats/access_size.h"
#include "isa/registers.h"
#include "isa/riscv_opcode.h"

enum {
    DATA_DIGITS = 16,
    RISCV_RA = REGISTER_INTEGER + 1,
};

static struct text without_last(struct text text)
{
    return (struct text){text.start, text.length - 1};
}

static bool read_tagged(struct text field, char tag, uint64_t *number)
{
    return field.length > 1 && field.start[0] == tag && field_decimal(text_after(field, 1), number);
}

// Passes over fields up to one that is a colon, which it returns; empty if there is none.
static inline __attribute__((always_inline)) struct text find_colon(struct fields *fields)
{
    struct text field;
    do
        field = fields_next(fields);
    while (field.length > 0 && !text_is(field, ":"));
    return field;
}

// Takes a number that follows `mark` from the end. A micro-op's may have a blank before it.
static bool take_last_number(struct text *text, char mark, uint64_t *number)
{
    size_t start = text->length;
    while (start > 0 && is_digit(text->start[start - 1]))
        start--;
    struct text digits = text_after(*text, start);
    start -= start > 0 && is_blank(text->start[start - 1]);
    if (start == 0 || text->start[start - 1] != mark || !field_decimal(digits, number))
        return false;
    text->length = start - 1;
    return true;
}

// Where a micro-op has its number, any other line has three blanks. So "walk.part.12" is a name.
static bool read_place(struct text place, bool has_thread, struct gem5_line *line)
{
    size_t blanks = 0;
    for (; is_blank(text_end(place)[-1]); place.length--)
        blanks += text_end(place)[-1] == '\t' ? 4 : 1;
    line->is_micro_op = blanks < 4 && take_last_number(&place, '.', &line->micro_pc);
    // In a line that has kept its blanks, only damage leaves fewer.
    if (!line->is_micro_op && blanks < 4 && memchr(place.start, '@', place.length) &&
        text_find(line->rest, "   "))
        return false;
    struct text address = place;
    const char *at = memchr(place.start, '@', place.length);
    if (at) {
        line->symbol = text_between(at + 1, text_end(place));
        address = text_trim(text_between(place.start, at));
    }
    line->has_pc = address.length > 0;
    // Without a thread, only the layout tells an instruction from other debug output.
    return (has_thread || at || line->is_micro_op || blanks >= 4) &&
           (line->has_pc ? field_prefixed_hex(address, &line->pc) : at != NULL);
}

// What is left of a line that other output has broken may start with its "A0", or an operand.
static bool may_name_cpu(struct text field)
{
    return field.length > 0 && !is_digit(field.start[0]) && !text_ends_with(field, ",") &&
           !read_tagged(field, 'A', &(uint64_t){0});
}

bool gem5_parse_line(const struct line_index *lines, struct text text, struct gem5_line *line)
{
    *line = (struct gem5_line){0};
    struct fields fields = fields_of(lines, text);
    struct text field = fields_next(&fields);
    if (text_ends_with(field, ":") && field_decimal(without_last(field), &line->tick)) {
        line->has_tick = true;
        field = fields_next(&fields);
    }
    if (text_starts_with(field, "Exec") && text_ends_with(field, ":"))
        field = fields_next(&fields);
    line->cpu = text_ends_with(field, ":") ? without_last(field) : field;
    if (!may_name_cpu(line->cpu))
        return false;
    field = fields_next(&fields);
    if (read_tagged(field, 'A', &(uint64_t){0}))
        field = fields_next(&fields);
    bool has_thread = read_tagged(field, 'T', &line->thread);
    if (has_thread && (line->thread > UINT32_MAX || !text_is(fields_next(&fields), ":")))
        return false;
    if (!has_thread)
        line->thread = 0;
    struct text start = has_thread ? fields_next(&fields) : field;
    if (!text_starts_with(start, "0x") && !text_starts_with(start, "@"))
        return false;
    struct text colon = find_colon(&fields);
    line->rest = text_between(fields_next(&fields).start, text_end(text));
    return colon.length > 0 && read_place(text_between(start.start, colon.start), has_thread, line);
}

// An x86 micro-op has a colon of its own, after the name of its macro-op.
static struct text assembly_of(const struct line_index *lines, const struct gem5_line *line)
{
    struct fields fields = fields_of(lines, line->rest);
    struct text first = fields_next(&fields);
    if (line->is_micro_op && first.length > 0 && first.start[0] >= 'A' && first.start[0] <= 'Z')
        fields_next(&fields);
    return text_trim(text_between(line->rest.start, find_colon(&fields).start));
}

// The number after a key such as "A=0x", unless other output or the file's end has cut it.
static bool read_result(const struct batch *batch, struct text results, const char *key,
                        uint64_t *value)
{
    const char *found = text_find(results, key);
    if (!found || found == results.start || !is_blank(found[-1]))
        return false;
    struct text digits = text_between(found + strlen(key), text_end(results)), rest = digits;
    if (!text_take_hex(&rest, value))
        return false;
    return rest.length > 0 ? is_blank(rest.start[0])
                           : digits.length == DATA_DIGITS || !batch_line_is_cut(batch, rest);
}

// Whether other output has broken into "D=0x..." or "A=0x...".
static bool are_results_broken(const struct batch *batch, struct text results)
{
    if (batch_line_is_cut(batch, results))
        return false;
    struct fields fields = fields_of(&batch->lines, results);
    for (struct text field; (field = fields_next(&fields)).length > 0;) {
        if (!text_take(&field, "D=") && !text_take(&field, "A=")) {
            if (text_find(field, "=0x"))
                return true;
        } else if (!text_starts_with(field, "0x[") && !text_starts_with(field, "[") &&
                   (field.length > strlen("0x") + DATA_DIGITS ||
                    !field_prefixed_hex(field, &(uint64_t){0}))) {
            return true;
        }
    }
    return false;
}

// Since version 24.1, gem5 extends the sign of RV32's addresses.
static uint64_t address_in(const struct reader *reader, uint64_t printed)
{
    return low_bytes(printed, isa_word_size(reader->isa));
}

static void add_access(const struct reader *reader, struct batch *batch, const struct event *owner,
                       struct text assembly, struct text results)
{
    uint64_t address, data;
    if (!read_result(batch, results, "A=0x", &address))
        return;
    bool is_store = text_find(results, "MemWrite") || text_find(results, "Store");
    if (!is_store && !text_find(results, "MemRead") && !text_find(results, "Load"))
        return;
    struct event *access = batch_add_effect(batch, owner, is_store ? EVENT_STORE : EVENT_LOAD);
    access->flags |= HAS_ADDRESS;
    access->address = address_in(reader, address);
    access->size = access_size_of(reader->isa, assembly, 1);
    if (read_result(batch, results, "D=0x", &data)) {
        access->flags |= HAS_VALUE;
        access->value = low_bytes(data, access->size);
    }
}

// The data is the last value written, with no name. On RISC-V that is the first operand's, unless
// a CSR or the floating-point flags were written too.
static void add_riscv_result(const struct reader *reader, struct batch *batch,
                             const struct event *owner, struct text assembly, struct text results)
{
    struct text mnemonic, name;
    uint32_t id = RISCV_RA;
    uint64_t data;
    if (!text_take_word(&assembly, &mnemonic) || !text_take_until(&assembly, ',', &name))
        return;
    name = text_trim(name);
    bool needs_all = reader->needs & CONTENT_REGISTERS, links = text_starts_with(mnemonic, "c_jal");
    bool is_vector = needs_all && (text_find(results, " D=0x[") || text_find(results, " D=["));
    if ((!needs_all && (links || !text_is(name, "sp"))) ||
        (!links && !register_named(reader->isa, name, &id)) || id == RISCV_ZERO ||
        (!is_vector && !read_result(batch, results, "D=0x", &data)) ||
        text_find(results, "MemWrite") ||
        (text_find(results, " A=0x") && !text_find(results, "MemRead") &&
         !text_find(results, "Load")))
        return;
    struct event *write = batch_add_effect(batch, owner, EVENT_REGISTER_WRITE);
    write->register_id = id;
    if (is_vector)
        return;
    write->size = reader->isa == ISA_RISCV32 && id < REGISTER_FLOAT ? 4 : 8;
    if (text_find(results, "MemRead") ||
        !(text_starts_with(mnemonic, "csr") || text_starts_with(mnemonic, "f"))) {
        write->flags |= HAS_VALUE;
        write->value = low_bytes(data, write->size);
    }
}

static void add_line(const struct reader *reader, struct batch *batch, struct text text,
                     struct gem5_line *line)
{
    struct text assembly = assembly_of(&batch->lines, line);
    struct text results = text_between(text_end(assembly), text_end(text));
    if (reader->needs & (CONTENT_MEMORY | CONTENT_REGISTERS) &&
        are_results_broken(batch, results)) {
        batch_add_unparsed(batch, text);
        return;
    }
    if (!line->has_pc || (reader->names && line->symbol.length > 0)) {
        uint64_t offset = 0;
        take_last_number(&line->symbol, '+', &offset);
        struct event *symbol = batch_add_text(batch, line->symbol);
        symbol->kind = line->has_pc ? GEM5_NAME : GEM5_SYMBOL;
        symbol->pc = line->pc;
        symbol->value = offset;
    }
    struct event event = {
        .kind = !line->is_micro_op    ? EVENT_INSTRUCTION
                : line->micro_pc == 0 ? GEM5_FIRST_MICRO_OP
                                      : GEM5_MICRO_OP,
        .flags = (line->has_pc ? HAS_PC : 0) | (line->has_tick ? HAS_TIME : 0),
        .pc = address_in(reader, line->pc),
        .time = line->has_tick ? line->tick : 0,
        .assembly = span_of(text, assembly),
    };
    event_set_text(&event, text);
    if ((reader->isa == ISA_ARM || reader->isa == ISA_UNKNOWN) &&
        text_find(results, "Predicated False"))
        event.flags |= IS_SKIPPED;
    batch_add(batch, event);
    if (reader->needs & CONTENT_MEMORY && !(event.flags & IS_SKIPPED))
        add_access(reader, batch, &event, assembly, results);
    if (reader->needs & reader->supplies & (CONTENT_REGISTERS | CONTENT_STACK_POINTER))
        add_riscv_result(reader, batch, &event, assembly, results);
}

// Other debug flags write "TICK: name: ..." to the same file, and indent further lines.
static bool is_other_output(const struct line_index *lines, struct text text)
{
    struct fields fields = fields_of(lines, text);
    struct text tick = fields_next(&fields), name = fields_next(&fields),
                next = fields_next(&fields);
    if (text_starts_with(tick, "O3PipeView:") || text_starts_with(text, "\t"))
        return true;
    if (read_tagged(next, 'A', &(uint64_t){0}))
        next = fields_next(&fields);
    // An instruction's line has its thread, and colons that stand alone between its columns.
    struct fields rest = fields;
    size_t colons = 0;
    while (find_colon(&rest).length > 0)
        colons++;
    bool is_damaged =
        (read_tagged(next, 'T', &(uint64_t){0}) &&
         (text_starts_with(fields_next(&fields), ":") || (colons > 0 && text_find(text, " @")))) ||
        (colons >= 2 && text_find(text, "0x"));
    return text_ends_with(tick, ":") && field_decimal(without_last(tick), &(uint64_t){0}) &&
           text_ends_with(name, ":") && !is_damaged;
}

void gem5_parse(const struct reader *reader, struct batch *batch)
{
    struct gem5_line latest = {0};
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text text = line_index_get(&batch->lines, i);
        struct gem5_line line;
        if (!gem5_parse_line(&batch->lines, text, &line)) {
            if (!is_other_output(&batch->lines, text))
                batch_add_unparsed(batch, text);
            else if (reader->needs & CONTENT_TEXT)
                batch_add_text(batch, text);
            continue;
        }
        if (line.thread != latest.thread || !text_equals(line.cpu, latest.cpu)) {
            struct event *stream = batch_add_text(batch, line.cpu);
            stream->kind = GEM5_STREAM;
            stream->hart = (uint32_t)line.thread;
            latest = line;
        }
        add_line(reader, batch, text, &line);
    }
}
