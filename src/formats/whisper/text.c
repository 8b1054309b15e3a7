// Whisper's --logfile, of VeeR-ISS and of Tenstorrent's Whisper:
//
//     #COUNT HART [MODE] PC OPCODE RESOURCE NUMBER VALUE ASSEMBLY [[ADDRESSES]] [(MARK)] [+]
//
// A line has one change: of a register ('r', 'f', 'v' or 'c') or of memory ('m'). Lines with
// the same COUNT, all but the last ending in '+', are of one instruction. Only Tenstorrent's has
// MODE.
#include "formats/each_line.h"
#include "formats/riscv/joining.h"
#include "formats/riscv/operands.h"

struct columns {
    uint64_t count, hart, pc, opcode;
    size_t pc_digits;
    char privilege, resource;
    bool has_mode;
    struct text number, value, rest;
};

static inline bool is_resource(char letter)
{
    return letter == 'r' || letter == 'm' || letter == 'c' || letter == 'f' || letter == 'v';
}

static inline bool read_columns(const struct line_index *lines, struct text line,
                                struct columns *columns)
{
    struct fields fields = fields_of(lines, line);
    struct text count = fields_next(&fields);
    if (!text_take(&count, "#") || !field_decimal(count, &columns->count) ||
        !field_decimal(fields_next(&fields), &columns->hart) || columns->hart > UINT32_MAX)
        return false;
    struct text pc = fields_next(&fields);
    columns->has_mode = pc.length <= 2;
    columns->privilege = 0;
    if (columns->has_mode) {
        if (!(columns->privilege = riscv_privilege_named(pc)) && !text_is(pc, "?"))
            return false;
        pc = fields_next(&fields);
    }
    columns->pc_digits = pc.length;
    struct text opcode = fields_next(&fields), resource = fields_next(&fields);
    if (pc.length > 8) // the value lies past the bytes that `fields` has looked at
        fields = fields_of(lines, text_between(text_end(resource), text_end(line)));
    columns->resource = resource.start[0];
    columns->number = fields_next(&fields);
    columns->value = fields_next(&fields);
    columns->rest = text_between(text_end(columns->value), text_end(line));
    return (pc.length == 8 || pc.length == 16) && field_hex(pc, &columns->pc) &&
           (opcode.length == 4 || opcode.length == 8) && field_hex(opcode, &columns->opcode) &&
           resource.length == 1 && is_resource(columns->resource) && columns->value.length > 0 &&
           columns->value.length % 8 == 0;
}

// What follows the value, taken apart from its end.
struct tail {
    struct text assembly, addresses;
};

static inline bool take_last(struct text *text, const char *suffix)
{
    if (!text_ends_with(*text, suffix))
        return false;
    text->length -= strlen(suffix);
    while (text->length > 0 && is_blank(text_end(*text)[-1]))
        text->length--;
    return true;
}

static void take_marks(struct tail *tail)
{
    take_last(&tail->assembly, "(interrupted)");
    take_last(&tail->assembly, "(exception)");
}

// The two versions have the mark on different sides of the addresses.
static inline struct tail tail_of(struct text rest)
{
    struct tail tail = {rest};
    take_last(&tail.assembly, "");
    take_last(&tail.assembly, "+");
    take_marks(&tail);
    const char *bracket = text_ends_with(tail.assembly, "]")
                              ? memrchr(tail.assembly.start, '[', tail.assembly.length)
                              : NULL;
    if (bracket) {
        tail.addresses = text_between(bracket + 1, text_end(tail.assembly) - 1);
        tail.assembly = text_between(tail.assembly.start, bracket);
        take_last(&tail.assembly, "");
        take_marks(&tail);
    }
    return tail;
}

// "0xADDRESS", and perhaps ":0xPHYSICAL" and "=0xDATA". In VeeR-ISS, the data follows the colon.
static bool read_element(struct text element, bool has_mode, uint64_t *address, struct text *data)
{
    uint64_t physical;
    if (!text_take_prefixed_hex(&element, address) ||
        (has_mode && text_take(&element, ":") && !text_take_prefixed_hex(&element, &physical)))
        return false;
    bool has_data = text_take(&element, has_mode ? "=0x" : ":0x");
    *data = element;
    return has_data == (element.length > 0);
}

static bool add_elements(const struct reader *reader, struct batch *batch,
                         const struct columns *columns, struct text list,
                         struct riscv_access access)
{
    for (struct text element, data; text_take_until(&list, ';', &element);) {
        uint64_t address;
        if (!read_element(element, columns->has_mode, &address, &data) ||
            !joining_add_access(reader, batch, access.stores ? EVENT_STORE : EVENT_LOAD,
                                access.size, address, data))
            return false;
        if (!batch->out_of_memory)
            batch->events.items[batch->events.count - 1].flags |= JOINING_IS_REPEATED;
    }
    return true;
}

static bool add_accesses(const struct reader *reader, struct batch *batch,
                         const struct columns *columns, const struct tail *tail, uint64_t number)
{
    uint32_t opcode = (uint32_t)columns->opcode;
    struct riscv_operands operands;
    const struct riscv_access *access = &operands.access;
    riscv_operands_start(&operands, reader, opcode);
    if (access->is_shared)
        riscv_operands_choose(&operands, reader, opcode, riscv_meaning_in(tail->assembly));
    if (access->is_multiple && !riscv_is_compressed(opcode) && tail->addresses.length > 0)
        return add_elements(reader, batch, columns, tail->addresses, *access);
    struct text value = columns->value;
    if (columns->resource == 'm') {
        size_t size = access->size ? access->size : value.length / 2;
        value.length = 2 * size > value.length ? 0 : value.length; // only its low half is shown
        // An atomic operation that drops its result has no other line.
        if (access->loads && operands.destination == RISCV_ZERO && tail->addresses.length > 0) {
            uint64_t address;
            if (!read_element(tail->addresses, true, &address, &(struct text){0}))
                return false;
            joining_add_access(reader, batch, EVENT_LOAD, size, address, (struct text){0});
        }
        return joining_add_access(reader, batch, EVENT_STORE, size, number, value);
    }
    // A load that faults has only lines of control registers.
    unsigned written = (columns->resource == 'f' ? REGISTER_FLOAT : 0) + (unsigned)number;
    bool is_result = columns->resource == 'r' || columns->resource == 'f';
    if (!access->loads || access->is_multiple || !is_result || written != operands.destination ||
        tail->addresses.length == 0)
        return true;
    uint64_t address;
    value.length = written == RISCV_ZERO || access->is_pair ? 0 : value.length;
    return read_element(tail->addresses, true, &address, &(struct text){0}) &&
           joining_add_access(reader, batch, EVENT_LOAD, access->size, address, value);
}

static inline bool add_change(const struct reader *reader, struct batch *batch,
                              const struct columns *columns, const struct tail *tail)
{
    uint64_t number;
    if (columns->resource != 'c' && !riscv_needs_effects(reader, (uint32_t)columns->opcode))
        return true;
    if (!field_hex(columns->number, &number))
        return false;
    if (columns->resource != 'm') {
        bool is_control = columns->resource == 'c';
        unsigned bank = is_control                 ? REGISTER_CONTROL
                        : columns->resource == 'r' ? REGISTER_INTEGER
                        : columns->resource == 'f' ? REGISTER_FLOAT
                                                   : REGISTER_VECTOR;
        if (is_control) // above that is the number of a trigger
            number &= UINT16_MAX;
        if (number >= (is_control ? 4096 : 32) ||
            !joining_add_register(reader, batch, EVENT_REGISTER_WRITE, bank + (unsigned)number,
                                  columns->value))
            return false;
    }
    return !(reader->needs & CONTENT_MEMORY) ||
           (columns->resource != 'm' && tail->addresses.length == 0) ||
           add_accesses(reader, batch, columns, tail, number);
}

// A label of --loglabel, or a line of --traceptw.
static bool is_remark(struct text line)
{
    static const char *const starts[] = {"satp mode:", "vsatp mode:", "hgatp mode:", "iptw:",
                                         "dptw:",      "gpa: 0x",     "gva: 0x",     "res:0x"};
    struct text rest = text_trim(line), word;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (text_starts_with(rest, starts[i]))
            return true;
    }
    if (text_starts_with(rest, "0x"))
        return text_find(rest, ", ma=") ||
               (text_ends_with(rest, "+") && !text_find(rest, "[") && !text_find(rest, "("));
    return text_take_word(&rest, &word) && rest.length == 0 && text_ends_with(word, ":");
}

// Only a trap makes an integer instruction write mstatus, and more lines follow if that comes
// first.
static bool cannot_stand_alone(const struct columns *columns)
{
    // Loads, stores, arithmetic, branches and jumps, by bits 6 to 2.
    const uint32_t integer_opcodes = 0x0b007171;
    uint32_t opcode = (uint32_t)columns->opcode;
    bool is_integer = riscv_is_compressed(opcode) ? opcode & 1 || !(opcode >> 13 & 1)
                                                  : integer_opcodes >> (opcode >> 2 & 31) & 1;
    uint64_t number;
    return is_integer && field_hex(columns->number, &number) && number == 0x300 &&
           !text_ends_with(text_trim(columns->rest), "+");
}

static inline bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    struct columns columns;
    if (!read_columns(&batch->lines, line, &columns)) {
        riscv_add_remark(reader, batch, line);
        return is_remark(line);
    }
    // A cut may have taken digits, the mark of an instruction that did not run, or the address of
    // an atomic operation's load.
    if (batch_line_is_cut(batch, line) &&
        (columns.resource == 'c' || columns.rest.length == 0 || (columns.opcode & 0x7f) == 0x2f))
        return false;
    struct tail tail = {columns.rest};
    if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT | CONTENT_MEMORY))
        tail = tail_of(columns.rest);
    struct event *added =
        joining_add_instruction(reader, batch, line, columns.pc, columns.opcode, tail.assembly);
    added->hart = (uint32_t)columns.hart;
    added->time = columns.count;
    added->privilege = columns.privilege;
    added->scratch_mark = JOINING_IS_NUMBERED;
    // Console text may follow the mark.
    if (columns.resource == 'c' && text_find(columns.rest, "(interrupted)")) {
        added->scratch_mark |= JOINING_DID_NOT_RUN;
        batch_add_kind(batch, EVENT_TRAP, IS_INTERRUPT);
    } else if (columns.resource == 'c' && cannot_stand_alone(&columns)) {
        added->scratch_mark |= JOINING_CANNOT_STAND_ALONE;
    }
    return add_change(reader, batch, &columns, &tail);
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    parse_each_line(reader, batch, add_line);
}

struct survey {
    size_t records;
    bool is_wide, has_mode, has_addresses;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct columns columns;
        struct text line = line_index_get(head, i);
        if (!read_columns(head, line, &columns)) {
            // Without its '#', what is left of a cut line is one of Ibex's.
            found.records += found.records > 0 && text_take(&line, "#") && line.length > 0 &&
                             is_digit(line.start[0]);
            continue;
        }
        found.records++;
        found.is_wide |= columns.pc_digits > 8;
        found.has_mode |= columns.has_mode;
        found.has_addresses |= tail_of(columns.rest).addresses.length > 0;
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
    riscv_choose_isa(reader, found.is_wide ? ISA_RISCV64 : ISA_RISCV32);
    if (!found.has_addresses)
        reader->shows.loads = SHOWS_SOME;
    reader->habits.omits_device_accesses = !found.has_mode;
    reader->habits.has_physical_addresses = found.has_mode || found.has_addresses;
    struct joining_rules rules = {.infers = found.has_addresses ? INFERS_NOTHING : INFERS_LOADS,
                                  .has_physical_stores = !found.has_mode};
    return joining_open(reader, rules, error);
}

const struct format whisper_format = {
    .name = "whisper",
    .summary = "Whisper's --logfile (VeeR-ISS and Tenstorrent's)",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_OPCODES | CONTENT_ASSEMBLY |
                RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.traps = SHOWS_ALL,
              .loads = SHOWS_ALL,
              .stores = SHOWS_ALL,
              .register_writes = SHOWS_ALL,
              .other_writes = SHOWS_SOME},
    .detect = detect,
    .open = open_log,
    .close = joining_close,
    .parse = parse,
    .resolve = joining_resolve,
};
