// The log of the Sail model of RISC-V. Each kind of line is there only if it was asked for:
//
//     mem[X,0x080000084] -> 0x0113                    a fetch, of the next instruction
//     [2] [M]: 0x80000084 (0xF8010113) addi x2, x2, -0x80          _start+4
//     x2 <- 0x80020000                                also "sp", "f1" and "v1"
//     CSR mtvec (0x305) <- 0x80000100                 "->" for a read; until 2025 no number
//     mem[W,0x08001FFFC] <- 0x8000009C                "->" for a load; until 2025 "mem[0x...] <-"
//     handling exc#m-call at priv M with tval 0x0     until 2025 "exc#0x0B"; "int#" is an interrupt
#include "formats/each_line.h"
#include "formats/riscv/causes.h"
#include "formats/riscv/habits.h"
#include "formats/riscv/joining.h"

// By their numbers.
static const char *const exceptions[] = {
    "misaligned-fetch",
    "fetch-access-fault",
    "illegal-instruction",
    "breakpoint",
    "misaligned-load",
    "load-access-fault",
    "misaligned-store/amo",
    "store/amo-access-fault",
    "u-call",
    "s-call",
    "vs-call",
    "m-call",
    "fetch-page-fault",
    "load-page-fault",
    [15] = "store/amo-page-fault",
    [18] = "software-check-fault",
    [20] = "fetch-guest-page-fault",
    "load-guest-page-fault",
    "virtual-instruction",
    "store/amo-guest-page-fault",
};

static const char *const interrupts[] = {
    [1] = "supervisor-software-interrupt", "virtual-supervisor-software-interrupt",
    "machine-software-interrupt",          [5] = "supervisor-timer-interrupt",
    "virtual-supervisor-timer-interrupt",  "machine-timer-interrupt",
    [9] = "supervisor-external-interrupt", "virtual-supervisor-external-interrupt",
    "machine-external-interrupt",          "supervisor guest-external-interrupt",
    "counter-overflow interrupt",
};

// How the lines begin that add nothing to the others.
// clang-format off
static const char *const remarks[] = {
    "trapping from ", "ret-ing from ", "Handling interrupt: ", "htif", "clint", "reservation",
    "entering ", "remaining in ", "interrupt exit ", "forced exit ", "timed-out exit ",
    "PTW: ", "TLB ", "\xe2\x95", "PMA access ", "MAG PMA ", "within_phys_mem", "plat_r",
    "SUCCESS", "FAILURE", "Running file ", "ELF Entry ", "Entry point: ", "Loading additional ",
    "tohost located ", "HTIF located ", "begin_signature: ", "end_signature: ", "PMP ", "using ",
    "setting ", "enabling ", "disabling ",
};
// clang-format on

struct executed {
    uint64_t pc, opcode;
    size_t pc_digits;
    char privilege;
    struct text rest;
};

// `step` is the line's first field.
static inline bool read_executed(struct text step, struct fields *fields, struct executed *executed)
{
    struct text mode = fields_next(fields), pc = fields_next(fields), word = fields_next(fields);
    if (step.length < 3 || !text_ends_with(step, "]") ||
        !field_decimal((struct text){step.start + 1, step.length - 2}, &(uint64_t){0}) ||
        !text_take(&mode, "[") || !text_ends_with(mode, "]:") || !text_take(&word, "(") ||
        !text_ends_with(word, ")"))
        return false;
    executed->rest = text_between(text_end(word), fields->end);
    executed->pc_digits = pc.length - 2;
    mode.length -= 2;
    word.length--;
    return (executed->privilege = riscv_privilege_named(mode)) &&
           (pc.length == 2 + 8 || pc.length == 2 + 16) && field_prefixed_hex(pc, &executed->pc) &&
           (word.length == 2 + 4 || word.length == 2 + 8) &&
           field_prefixed_hex(word, &executed->opcode);
}

// "symbol+12" stands after a gap, which assembly text never has.
static struct text without_symbol(struct text rest)
{
    rest = text_trim(rest);
    const char *start = text_end(rest);
    while (start > rest.start && !is_blank(start[-1]))
        start--;
    bool has_gap = start - rest.start > 2 && (start[-1] == '\t' || is_blank(start[-2]));
    return has_gap && memchr(start, '+', (size_t)(text_end(rest) - start))
               ? text_between(rest.start, start)
               : rest;
}

static inline bool add_executed(const struct reader *reader, struct batch *batch, struct text line,
                                struct text step, struct fields *fields)
{
    struct executed executed;
    if (!read_executed(step, fields, &executed))
        return false;
    if (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT))
        executed.rest = without_symbol(executed.rest);
    joining_add_instruction(reader, batch, line, executed.pc, executed.opcode, executed.rest)
        ->privilege = executed.privilege;
    return true;
}

// "<- 0xVALUE" or "-> 0xVALUE", where `arrow` is the first of those fields.
static inline bool read_transfer(struct text arrow, struct fields *fields, bool *is_write,
                                 struct text *digits)
{
    *is_write = text_is(arrow, "<-");
    *digits = fields_next(fields);
    return (*is_write || text_is(arrow, "->")) && text_take(digits, "0x") && digits->length > 0 &&
           digits->length % 2 == 0;
}

static inline bool is_at_end(const struct fields *fields, struct text last)
{
    return text_end(last) == fields->end ||
           text_trim(text_between(text_end(last), fields->end)).length == 0;
}

// `place` is what follows "mem[": "R,0xADDRESS]", or only the address.
static inline bool add_access(const struct reader *reader, struct batch *batch, struct text place,
                              struct fields *fields)
{
    bool is_write, is_fetch = text_starts_with(place, "X,"), has_type = true;
    struct text digits;
    if (!read_transfer(fields_next(fields), fields, &is_write, &digits) ||
        !is_at_end(fields, digits) || !text_ends_with(place, "]"))
        return false;
    if (is_fetch || !(reader->needs & CONTENT_MEMORY))
        return true;
    place.length--;
    if (text_starts_with(place, "0x"))
        has_type = false;
    else
        text_take_until(&place, ',', &(struct text){0});
    uint64_t address;
    // Until 2019 a read had no type, so a load cannot be told from a fetch.
    return field_prefixed_hex(place, &address) && !batch_line_is_cut(batch, digits) &&
           ((!is_write && !has_type) ||
            joining_add_access(reader, batch, is_write ? EVENT_STORE : EVENT_LOAD,
                               digits.length / 2, address, digits));
}

static inline bool add_register(const struct reader *reader, struct batch *batch, uint32_t id,
                                struct text arrow, struct fields *fields)
{
    bool is_write, is_control = id >= REGISTER_CONTROL;
    struct text digits;
    if (!read_transfer(arrow, fields, &is_write, &digits) || (!is_write && !is_control))
        return false;
    bool is_integer = is_control || id < REGISTER_FLOAT;
    if (batch_line_is_cut(batch, digits) &&
        (!is_integer || digits.length < 2 * (size_t)riscv_register_size(reader)))
        return false;
    return (is_at_end(fields, digits) || (is_control && text_is(fields_next(fields), "(input:"))) &&
           joining_add_register(reader, batch,
                                is_write ? EVENT_REGISTER_WRITE : EVENT_REGISTER_VALUE, id, digits);
}

static bool add_control_register(const struct reader *reader, struct batch *batch,
                                 struct fields *fields)
{
    struct text name = fields_next(fields), next = fields_next(fields);
    uint64_t number;
    uint32_t id;
    if (!text_take(&next, "("))
        return register_named(ISA_RISCV32, name, &id) && id >= REGISTER_CONTROL &&
               add_register(reader, batch, id, next, fields);
    return text_take_prefixed_hex(&next, &number) && number < 4096 && text_is(next, ")") &&
           add_register(reader, batch, REGISTER_CONTROL + (uint32_t)number, fields_next(fields),
                        fields);
}

static struct event trap_named(struct text name, bool is_interrupt)
{
    const char *const *names = is_interrupt ? interrupts : exceptions;
    size_t count = is_interrupt ? COUNT_OF(interrupts) : COUNT_OF(exceptions);
    uint64_t number;
    if (field_prefixed_hex(name, &number))
        return riscv_trap_numbered(number, is_interrupt);
    (void)(text_take(&name, "hardware-") ||
           (text_ends_with(name, "breakpoint") && text_take(&name, "software-")));
    for (size_t i = 0; i < count; i++) {
        if (names[i] && text_is(name, names[i]))
            return riscv_trap_numbered(i, is_interrupt);
    }
    return (struct event){.kind = EVENT_TRAP, .flags = is_interrupt ? IS_INTERRUPT : 0};
}

// `rest` is what follows "handling".
static bool add_trap(const struct reader *reader, struct batch *batch, struct text rest)
{
    rest = text_trim(rest);
    bool is_interrupt = text_take(&rest, "int#");
    if (!is_interrupt && !text_take(&rest, "exc#"))
        return false;
    const char *level = text_find(rest, " at priv "), *tval = text_find(rest, " with tval ");
    uint64_t value;
    if (!level || !tval || batch_line_is_cut(batch, rest) ||
        !field_prefixed_hex(text_between(tval + strlen(" with tval "), text_end(rest)), &value))
        return false;
    struct event trap = trap_named(text_between(rest.start, level), is_interrupt);
    if (!is_interrupt) {
        trap.flags |= HAS_ADDRESS;
        trap.address = low_bytes(value, riscv_register_size(reader));
    }
    // The instruction before a fetch that faults has completed.
    if (joining_trap_is_between(&trap)) {
        batch_add_kind(batch, JOINING_BETWEEN, 0);
        trap.flags |= is_interrupt ? 0 : HAS_PC;
        trap.pc = trap.address;
    }
    batch_add(batch, trap);
    return true;
}

static bool is_remark(struct text line)
{
    line = text_trim(line);
    for (size_t i = 0; i < COUNT_OF(remarks); i++) {
        if (line.start[0] == remarks[i][0] && text_starts_with(line, remarks[i]))
            return true;
    }
    return false;
}

// Half of all lines, and none is needed.
static inline bool is_plain_fetch(struct text line)
{
    return line.length - strlen("mem[X,0x01234567] -> 0x0123") <= 8 &&
           eight_bytes_match(line.start, "mem[X,0x") &&
           eight_bytes_match(text_end(line) - strlen("] -> 0x0123"), "] -> 0x?");
}

static inline bool add_line(const struct reader *reader, struct batch *batch, struct text line)
{
    if (line.length == 0 || is_plain_fetch(line)) {
        riscv_add_remark(reader, batch, line);
        return true;
    }
    struct fields fields = fields_of(&batch->lines, line);
    struct text first = fields_next(&fields);
    if (text_starts_with(first, "["))
        return add_executed(reader, batch, line, first, &fields);
    riscv_add_remark(reader, batch, line);
    if (first.length == 0)
        return true;
    if (text_take(&first, "mem["))
        return add_access(reader, batch, first, &fields);
    if (text_is(first, "CSR"))
        return add_control_register(reader, batch, &fields);
    uint32_t id;
    if (first.length <= 4 && riscv_register_named(first, &id))
        return id < REGISTER_FLAGS &&
               add_register(reader, batch, id, fields_next(&fields), &fields);
    if (text_is(first, "handling"))
        return add_trap(reader, batch, text_between(text_end(first), text_end(line)));
    return is_remark(line);
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    parse_each_line(reader, batch, add_line);
}

struct survey {
    size_t instructions, effects;
    bool is_wide, has_registers, has_memory, has_types, has_typed_stores, has_platform;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    for (size_t i = 0; i < head->ends.count; i++) {
        struct fields fields = fields_of(head, line_index_get(head, i));
        struct text first = fields_next(&fields);
        struct executed executed;
        if (text_starts_with(first, "[") && read_executed(first, &fields, &executed)) {
            found.instructions++;
            found.is_wide |= executed.pc_digits > 8;
        } else if (text_take(&first, "mem[")) {
            found.effects++;
            found.has_memory = true;
            found.has_types |= !text_starts_with(first, "0x");
            found.has_typed_stores |= text_starts_with(first, "W,");
        } else if (first.length <= 4 && text_is(fields_next(&fields), "<-")) {
            found.effects++;
            found.has_registers = true;
        } else {
            // The option that shows the clock's ticks, until 2025, shows traps too.
            found.has_platform |= text_is(first, "handling") || text_is(first, "ret-ing") ||
                                  text_ends_with(first, "::tick");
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
    riscv_choose_isa(reader, found.is_wide ? ISA_RISCV64 : ISA_RISCV32);
    if (!found.has_registers)
        reader->supplies &= ~(CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    if (!found.has_registers && !found.has_memory)
        reader->supplies &= ~(CONTENT_MEMORY | (found.has_platform ? 0 : CONTENT_TRAPS));
    reader->shows.traps = found.has_platform ? SHOWS_ALL : SHOWS_SOME;
    reader->shows.loads = found.has_types ? SHOWS_ALL : SHOWS_SOME;
    reader->shows.stores = found.has_memory ? SHOWS_ALL : SHOWS_SOME;
    // The versions that give a store its type also show those to devices.
    reader->habits.omits_device_accesses = !found.has_typed_stores;
    struct joining_rules rules = {.has_physical_loads = true, .has_physical_stores = true};
    if (found.has_registers && !found.has_types)
        rules.infers = found.has_memory ? INFERS_LOADS : INFERS_LOADS_AND_STORES;
    return joining_open(reader, rules, error);
}

const struct format sail_format = {
    .name = "sail",
    .summary = "the Sail model of RISC-V, with --trace",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_OPCODES | CONTENT_ASSEMBLY |
                RISCV_EFFECTS | CONTENT_TEXT,
    .shows = {.register_writes = SHOWS_ALL, .other_writes = SHOWS_SOME},
    .habits = {.boot_rom = RISCV_BOOT_ROM},
    .detect = detect,
    .open = open_log,
    .close = joining_close,
    .parse = parse,
    .resolve = joining_resolve,
};
