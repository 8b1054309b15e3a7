// The exec.log of the test benches of VeeR and SweRV (EH1, EH2 and EL2), in its three layouts:
//
//     CYCLE : #COUNT HART PC OPCODE [a0=VALUE] [c305=VALUE] ; ASSEMBLY
//     CYCLE : [HART] a0=VALUE ; nbL                   a load's late result; nbD for a division's
//     CYCLE : #COUNT HART PC OPCODE [r10=VALUE]
//     TIME : #COUNT HART PC OPCODE r 10 VALUE
//
// The two older ones print the write-back port even if nothing is written.
#include "formats/each_line.h"
#include "formats/riscv/joining.h"

enum {
    WORD_DIGITS = 8
};

struct columns {
    struct text printed_clock, printed_pc;
    uint64_t clock, hart, pc, opcode;
    size_t opcode_digits;
    bool is_late;
    struct text item; // the first after those, and `fields` has the others
    struct fields fields;
};

static inline bool read_columns(const struct line_index *lines, struct text line,
                                struct columns *columns)
{
    struct fields *fields = &columns->fields;
    *fields = fields_of(lines, line);
    columns->printed_clock = fields_next(fields);
    if (!field_decimal(columns->printed_clock, &columns->clock) ||
        !text_is(fields_next(fields), ":"))
        return false;
    struct text field = fields_next(fields);
    columns->is_late = !text_take(&field, "#");
    columns->hart = 0;
    if (columns->is_late) {
        bool has_hart = field.length > 0 && is_digit(field.start[0]);
        columns->item = has_hart ? fields_next(fields) : field;
        return !has_hart || (field_decimal(field, &columns->hart) && columns->hart <= UINT32_MAX);
    }
    if (!field_decimal(field, &(uint64_t){0}) ||
        !field_decimal(fields_next(fields), &columns->hart) || columns->hart > UINT32_MAX)
        return false;
    columns->printed_pc = fields_next(fields);
    struct text opcode = without_hex_prefix(fields_next(fields));
    columns->opcode_digits = opcode.length;
    *fields = fields_of(lines, text_between(text_end(opcode), text_end(line)));
    columns->item = fields_next(fields);
    return field_hex(without_hex_prefix(columns->printed_pc), &columns->pc) &&
           columns->pc <= UINT32_MAX && opcode.length <= WORD_DIGITS &&
           field_hex(opcode, &columns->opcode);
}

// "a0=VALUE", "r10=VALUE" or "c305=VALUE".
static inline bool read_write(struct text item, uint32_t *id, struct text *digits)
{
    if (item.length < WORD_DIGITS + 3 || text_end(item)[-WORD_DIGITS - 1] != '=')
        return false;
    struct text name = {item.start, item.length - WORD_DIGITS - 1};
    *digits = text_after(item, name.length + 1);
    uint64_t number = 0;
    bool is_control = name.length == 4 && (name.start[0] | 0x20) == 'c';
    if (!is_control && !(name.start[0] == 'r' && is_digit(name.start[1])))
        return riscv_register_named(name, id) && *id < 32;
    bool is_number = is_control ? field_hex(text_after(name, 1), &number)
                                : field_decimal(text_after(name, 1), &number) && number < 32;
    *id = (is_control ? REGISTER_CONTROL : REGISTER_INTEGER) + (uint32_t)number;
    return is_number;
}

static inline void set_clock(const struct reader *reader, struct event *event, uint64_t clock)
{
    if (reader->supplies & CONTENT_CYCLES) {
        event->flags |= HAS_CYCLE;
        event->cycle = clock;
    } else if (reader->supplies & CONTENT_TIME) {
        event->flags |= HAS_TIME;
        event->time = clock;
    }
}

static inline bool read_late_result(struct columns *columns, uint32_t *id, struct text *digits)
{
    if (!read_write(columns->item, id, digits) || *id >= REGISTER_CONTROL ||
        !text_is(fields_next(&columns->fields), ";"))
        return false;
    struct text mark = fields_next(&columns->fields);
    return (text_is(mark, "nbL") || text_is(mark, "nbD")) &&
           fields_next(&columns->fields).length == 0;
}

static inline bool add_late_result(const struct reader *reader, struct batch *batch,
                                   struct text line, struct columns *columns)
{
    uint32_t id;
    struct text digits;
    if (!read_late_result(columns, &id, &digits))
        return false;
    riscv_add_remark(reader, batch, line);
    size_t count = batch->events.count;
    if (!joining_add_register(reader, batch, EVENT_REGISTER_WRITE, id, digits))
        return false;
    if (batch->events.count > count) {
        struct event *result = &batch->events.items[count];
        result->flags |= IS_LATE;
        result->hart = (uint32_t)columns->hart;
        set_clock(reader, result, columns->clock);
    }
    return true;
}

// The line has what was sent to a control register. Most of them keep only some of those bits.
static bool keeps_what_is_written(uint32_t id)
{
    return id == REGISTER_CONTROL + 0x305 || id - (REGISTER_CONTROL + 0x340) < 4;
}

// `has_result` tells whether the line shows the destination.
static inline bool add_write(const struct reader *reader, struct batch *batch, struct text item,
                             unsigned destination, bool *has_result)
{
    uint32_t id;
    struct text digits;
    if (!read_write(item, &id, &digits))
        return false;
    if (id != destination && item.start[0] == 'r' && is_digit(item.start[1]))
        return true;
    *has_result |= id == destination;
    size_t count = batch->events.count;
    if (!joining_add_register(reader, batch, EVENT_REGISTER_WRITE, id, digits))
        return false;
    if (id >= REGISTER_CONTROL && !keeps_what_is_written(id) && batch->events.count > count)
        batch->events.items[count].flags |= IS_INEXACT;
    return true;
}

// What follows the "r" of the oldest layout.
static bool add_port(const struct reader *reader, struct batch *batch, struct fields *fields,
                     unsigned destination)
{
    uint64_t number;
    if (!field_decimal(fields_next(fields), &number))
        return false;
    struct text digits = without_hex_prefix(fields_next(fields));
    return digits.length - 1 < WORD_DIGITS && fields_next(fields).length == 0 &&
           (number != destination ||
            joining_add_register(reader, batch, EVENT_REGISTER_WRITE, destination, digits));
}

// Loads, atomic operations and divisions do not hold up the instructions after them.
static bool may_be_late(uint32_t opcode)
{
    return (opcode & 0xfe00407f) == 0x02004033 || riscv_access_of(opcode, 4).loads;
}

static inline bool add_effects(const struct reader *reader, struct batch *batch,
                               struct columns *columns)
{
    uint32_t opcode = (uint32_t)columns->opcode;
    unsigned destination = riscv_destination(opcode, 4);
    if (text_is(columns->item, "r"))
        return add_port(reader, batch, &columns->fields, destination);
    bool has_result = false;
    for (; columns->item.length > 0 && !text_is(columns->item, ";");
         columns->item = fields_next(&columns->fields)) {
        if (!add_write(reader, batch, columns->item, destination, &has_result))
            return false;
    }
    // Its value may never come, since the core drops a result whose register is written again.
    if (!has_result && joining_needs_register(reader, destination) && may_be_late(opcode)) {
        struct event *write = batch_add_kind(batch, EVENT_REGISTER_WRITE, 0);
        write->register_id = destination;
        write->size = 4;
    }
    return true;
}

static inline bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    struct columns columns;
    if (!read_columns(&batch->lines, line, &columns)) {
        riscv_add_remark(reader, batch, line);
        return text_starts_with(text_trim(line), "//");
    }
    if (columns.is_late)
        return add_late_result(reader, batch, line, &columns);
    if (columns.opcode_digits < WORD_DIGITS && !text_is(columns.item, "r"))
        return false;
    struct text assembly = text_between(columns.item.start, text_end(line));
    bool is_cut = batch_line_is_cut(batch, line);
    bool looks = is_cut || reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT);
    const char *semicolon = looks ? memchr(assembly.start, ';', assembly.length) : NULL;
    assembly = text_between(semicolon ? semicolon + 1 : text_end(line), text_end(line));
    struct event *added =
        joining_add_instruction(reader, batch, line, columns.pc, columns.opcode, assembly);
    added->hart = (uint32_t)columns.hart;
    added->printed_time = span_of(line, columns.printed_clock);
    added->body = span_of(line, columns.printed_pc).start;
    set_clock(reader, added, columns.clock);
    return (is_cut && !semicolon) || !riscv_needs_effects(reader, added->opcode) ||
           add_effects(reader, batch, &columns);
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    parse_each_line(reader, batch, add_line);
}

struct survey {
    size_t records;
    bool has_times, has_clock, has_assembly;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        struct columns columns;
        if (!read_columns(head, line, &columns) ||
            (columns.is_late && !read_late_result(&columns, &(uint32_t){0}, &(struct text){0})))
            continue;
        found.records++;
        found.has_times |= text_is(columns.item, "r") && fields_next(&columns.fields).length > 0;
        found.has_clock |= columns.clock != 0;
        found.has_assembly |= text_find(line, ";") != NULL;
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    return survey(head).records;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct survey found = survey(head);
    riscv_choose_isa(reader, ISA_RISCV32);
    reader->supplies &= ~(found.has_times ? CONTENT_CYCLES : CONTENT_TIME);
    if (!found.has_clock) // under Verilator, $time may stand still
        reader->supplies &= ~(CONTENT_CYCLES | CONTENT_TIME);
    if (!found.has_assembly)
        reader->supplies &= ~CONTENT_ASSEMBLY;
    struct joining_rules rules = {.infers = INFERS_LOADS_AND_STORES, .omits_traps = true};
    return joining_open(reader, rules, error);
}

const struct format veer_format = {
    .name = "veer",
    .summary = "exec.log of VeeR and SweRV (EH1, EH2 and EL2)",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TIME | CONTENT_CYCLES | CONTENT_OPCODES |
                CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.register_writes = SHOWS_ALL},
    .habits = {.has_late_results = true},
    .detect = detect,
    .open = open_log,
    .close = joining_close,
    .parse = parse,
    .resolve = joining_resolve,
};
