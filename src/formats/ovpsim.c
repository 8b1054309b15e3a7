// The --trace output of riscvOVPsim, which is also that of Imperas's other RISC-V models:
//
//     Info [COUNT:] 'riscvOVPsim/cpu', 0xPC[(SYMBOL+4)]: [MODE] OPCODE ASSEMBLY
//     Info   sp OLD -> NEW [[FIELDS]]                                        --tracechange
//     Info   MEMW 0xADDRESS 0xPHYSICAL SIZE VALUE        --tracemem; MEMR is a load, MEMX a fetch
//
// Where a trap came first, "*** FETCH EXCEPTION ***" stands for the opcode and the assembly.
#include "formats/each_line.h"
#include "formats/riscv/joining.h"
#include "trace/damaged_line.h"

struct executed {
    uint64_t pc, opcode;
    uint32_t hart;
    char privilege;
    bool has_run;
    struct text assembly;
};

// The number that ends a name such as 'top/cpu_hart1'.
static inline uint32_t hart_named(struct text name)
{
    const char *start = text_end(name);
    while (start > name.start && is_digit(start[-1]) && text_end(name) - start < 9)
        start--;
    uint64_t hart;
    return field_decimal(text_between(start, text_end(name)), &hart) ? (uint32_t)hart : 0;
}

static inline char privilege_named(struct text mode)
{
    return (char)(text_is(mode, "Machine")      ? 'M'
                  : text_is(mode, "Supervisor") ? 'S'
                  : text_is(mode, "User")       ? 'U'
                  : text_is(mode, "Debug")      ? 'D'
                                                : 0);
}

// `name` is the field after "Info".
static inline bool read_executed(struct text name, struct fields *fields, struct executed *executed)
{
    if (name.length > 1 && is_digit(name.start[0]) && text_ends_with(name, ":"))
        name = fields_next(fields);
    if (!text_take(&name, "'") || !text_ends_with(name, "',"))
        return false;
    executed->hart = hart_named((struct text){name.start, name.length - 2});
    struct text place = fields_next(fields);
    size_t digits = place.length > 2 + 16 && hex_digit(place.start[2 + 8]) >= 0 ? 16 : 8;
    if (place.length <= 2 + digits ||
        !field_prefixed_hex((struct text){place.start, 2 + digits}, &executed->pc) ||
        (place.start[2 + digits] != '(' && place.start[2 + digits] != ':'))
        return false;
    while (place.length > 0 && !text_ends_with(place, ":")) // a symbol may have blanks
        place = fields_next(fields);
    *fields = fields_of(fields->index, text_between(text_end(place), fields->end));
    struct text word = fields_next(fields);
    if (text_is(word, "Virtual"))
        word = fields_next(fields);
    if ((executed->privilege = privilege_named(word)))
        word = fields_next(fields);
    executed->assembly = text_between(text_end(word), fields->end);
    executed->has_run = !text_is(word, "***");
    executed->opcode = 0;
    if (!executed->has_run)
        return text_find(executed->assembly, "EXCEPTION") != NULL;
    return (word.length == 4 || word.length == 8) && field_hex(word, &executed->opcode) &&
           riscv_is_compressed((uint32_t)executed->opcode) == (word.length == 4) &&
           executed->assembly.length > 0;
}

static inline bool add_executed(const struct reader *reader, struct batch *batch, struct text line,
                                struct text name, struct fields *fields)
{
    struct executed executed;
    if (!read_executed(name, fields, &executed))
        return false;
    struct event *added = joining_add_instruction(reader, batch, line, executed.pc, executed.opcode,
                                                  executed.assembly);
    added->hart = executed.hart;
    added->privilege = executed.privilege;
    if (!executed.has_run) {
        added->scratch_mark = JOINING_DID_NOT_RUN;
        batch_add_kind(batch, EVENT_TRAP, 0);
    }
    return true;
}

struct change {
    uint32_t id;
    struct text before, after;
};

static inline bool read_change(struct text name, struct fields *fields, struct change *change)
{
    change->before = fields_next(fields);
    if (!text_is(fields_next(fields), "->"))
        return false;
    change->after = fields_next(fields);
    struct text explanation = fields_next(fields);
    return change->before.length == change->after.length &&
           (explanation.length == 0 || explanation.start[0] == '[') &&
           riscv_register_named(name, &change->id);
}

static inline bool add_change(const struct reader *reader, struct batch *batch,
                              const struct change *change)
{
    return (!(reader->needs & CONTENT_REGISTERS) ||
            joining_add_register(reader, batch, EVENT_REGISTER_VALUE, change->id,
                                 change->before)) &&
           joining_add_register(reader, batch, EVENT_REGISTER_WRITE, change->id, change->after);
}

static bool add_access(const struct reader *reader, struct batch *batch, enum event_kind kind,
                       struct fields *fields)
{
    uint64_t address, size;
    if (!field_prefixed_hex(fields_next(fields), &address) ||
        !field_prefixed_hex(fields_next(fields), &(uint64_t){0}) ||
        !field_decimal(fields_next(fields), &size) || size - 1 >= UINT8_MAX)
        return false;
    struct text digits = fields_next(fields), note = fields_next(fields);
    // A read of a page table is followed by its level.
    return digits.length == 2 * size &&
           (note.length > 0 ? note.start[0] == 'L'
                            : joining_add_access(reader, batch, kind, size, address, digits));
}

// Messages, the banner and the statistics, but not what is left of a damaged line.
static bool is_remark(struct text rest)
{
    struct text word, second;
    rest = text_trim(rest);
    if (rest.length == 0 || rest.start[0] == '(')
        return true;
    if (text_find(rest, "->") || text_find(rest, "',") || is_digit(rest.start[0]) ||
        line_may_be_record(rest))
        return false;
    return !(text_take_word(&rest, &word) && text_take_word(&rest, &second) && second.length >= 8 &&
             field_hex(second, &(uint64_t){0}));
}

static inline bool is_executed(struct text first)
{
    return first.length > 0 && (first.start[0] == '\'' || is_digit(first.start[0]));
}

static inline bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    struct fields fields = fields_of(&batch->lines, line);
    struct text level = fields_next(&fields), first = fields_next(&fields);
    bool is_info = text_is(level, "Info");
    if (is_info && is_executed(first))
        return add_executed(reader, batch, line, first, &fields);
    riscv_add_remark(reader, batch, line);
    if (!is_info)
        return (text_is(level, "Warning") || text_is(level, "Error")) &&
               text_starts_with(first, "(");
    if (text_is(first, "MEMR") || text_is(first, "MEMW"))
        return add_access(reader, batch, first.start[3] == 'R' ? EVENT_LOAD : EVENT_STORE, &fields);
    if (text_starts_with(first, "MEM"))
        return true;
    struct change change;
    return read_change(first, &fields, &change)
               ? add_change(reader, batch, &change)
               : is_remark(text_between(first.start, text_end(line)));
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    parse_each_line(reader, batch, add_line);
}

struct survey {
    size_t instructions, effects;
    size_t value_digits; // of an integer register; 0 if none changes
    bool suggests_64_bits, has_loads, has_stores;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct fields fields = fields_of(head, line_index_get(head, i));
        if (!text_is(fields_next(&fields), "Info"))
            continue;
        struct text first = fields_next(&fields);
        struct executed executed;
        struct change change;
        if (is_executed(first) && read_executed(first, &fields, &executed)) {
            found.instructions++;
            found.suggests_64_bits |=
                executed.pc > UINT32_MAX || riscv_suggests_64_bits((uint32_t)executed.opcode);
        } else if (text_starts_with(first, "MEM")) {
            found.effects++;
            found.has_loads |= text_is(first, "MEMR");
            found.has_stores |= text_is(first, "MEMW");
        } else if (read_change(first, &fields, &change)) {
            found.effects++;
            found.value_digits =
                change.id < REGISTER_FLOAT ? change.after.length : found.value_digits;
        }
    }
    return found;
}

static size_t detect(const struct line_index *head)
{
    struct survey found = survey(head);
    return found.instructions > 0 ? found.instructions + found.effects : 0;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct survey found = survey(head);
    bool has_changes = found.value_digits > 0, has_accesses = found.has_loads || found.has_stores;
    bool is_wide = has_changes ? found.value_digits > 8 : found.suggests_64_bits;
    riscv_choose_isa(reader, is_wide ? ISA_RISCV64 : ISA_RISCV32);
    if (!has_changes)
        reader->supplies &= ~(CONTENT_REGISTERS | CONTENT_STACK_POINTER | CONTENT_TRAPS |
                              (has_accesses ? 0 : CONTENT_MEMORY));
    reader->shows.loads = found.has_loads ? SHOWS_ALL : SHOWS_SOME;
    reader->shows.stores = found.has_stores ? SHOWS_ALL : SHOWS_SOME;
    reader->habits.has_physical_addresses = has_accesses;
    struct joining_rules rules = {
        .infers = has_changes && !has_accesses ? INFERS_LOADS_AND_STORES : INFERS_NOTHING,
        .shows_only_changes = true,
    };
    return joining_open(reader, rules, error);
}

const struct format ovpsim_format = {
    .name = "ovpsim",
    .summary = "riscvOVPsim's --trace",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_OPCODES | CONTENT_ASSEMBLY |
                RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.other_writes = SHOWS_SOME},
    .habits = {.has_exact_operands = true},
    .detect = detect,
    .open = open_log,
    .close = joining_close,
    .parse = parse,
    .resolve = joining_resolve,
};
