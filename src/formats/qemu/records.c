#include "formats/qemu/records.h"

#include "formats/qemu/system_calls.h"
#include "formats/qemu/traps.h"

enum {
    MAX_BRACKET_FIELDS = 4,
    ARM_THUMB_STATE = 1 << 23, // in the first field, from 6.1 on
    USUAL_HOST_DIGITS = 12,
    LONGEST_USUAL_ENTRY = 80, // up to its bracket, in whole vectors
};

// "0x7f7958007ac0 [", which a Windows host writes without its prefix.
static bool take_host_address(struct text *text, uint64_t *address)
{
    text_take_blanks(text);
    return text_take_address(text, address) && text_take_blanks(text) && text_take(text, "[");
}

// "0: ", which early releases put in the brackets, or left out.
static void take_cpu(struct text *text, uint32_t *cpu)
{
    struct text rest = *text;
    uint64_t number;
    if (text_take_decimal(&rest, &number) && number <= UINT32_MAX && text_take(&rest, ":")) {
        text_take_blanks(&rest);
        *cpu = (uint32_t)number;
        *text = rest;
    }
}

static inline void set_compile_flags(struct event *record, uint64_t base, uint64_t cflags)
{
    record->flags = HAS_VALUE | (base & ARM_THUMB_STATE ? IS_THUMB : 0);
    record->value = cflags;
}

static inline uint64_t eight(const char *digits)
{
    return digits_load(digits, 8);
}

// "BASE/PC/FLAGS/CFLAGS]", where the first two have 8 or 16 digits.
static inline __attribute__((always_inline)) bool
parse_usual_fields(const char *base, size_t base_width, size_t pc_width, struct event *record)
{
    const char *pc = base + base_width + 1, *flags = pc + pc_width + 1, *cflags = flags + 9;
    uint64_t base_low, pc_low, pc_high = 0, compile_flags, unused;
    bool valid = (pc[-1] == '/') & (flags[-1] == '/') & (cflags[-1] == '/') & (cflags[8] == ']');
    valid &= digits_as_hex_pair(eight(pc - 9), eight(flags - 9), &base_low, &pc_low);
    valid &= digits_as_hex_pair(eight(flags), eight(cflags), &unused, &compile_flags);
    if (pc_width == 16)
        valid &= digits_as_hex_pair(eight(base), eight(pc), &unused, &pc_high);
    record->pc = pc_high << 32 | pc_low;
    set_compile_flags(record, base_low, compile_flags);
    return valid;
}

// Nearly all of a log is "Trace 0: 0x7f7958007ac0 [" and one of three layouts of four fields, whose
// columns are fixed. The padding lets this read past a short line, whose end fails some test.
static inline bool parse_usual_entry(struct text line, struct event *record)
{
    enum {
        SHORTEST = sizeof "Trace 0: 0x7f7958007ac0 [00000000/8000014e/00109003/ff000200]" - 1
    };
    if (line.length < SHORTEST || !eight_bytes_match(line.start, "Trace ?:") ||
        !is_digit(line.start[6]) || !eight_bytes_match(line.start + 8, " 0x?????"))
        return false;
    const char *host = line.start + 11, *fields = host + USUAL_HOST_DIGITS + 2;
    record->kind = RECORD_ENTRY;
    record->hart = (uint32_t)(line.start[6] - '0');
    if (!field_hex((struct text){host, USUAL_HOST_DIGITS}, &record->address) ||
        !eight_bytes_match(fields - 2, " [??????"))
        return false;
    if (fields[8] != '/')
        return line.length >= SHORTEST + 16 && parse_usual_fields(fields, 16, 16, record);
    if (fields[17] != '/')
        return line.length >= SHORTEST + 8 && parse_usual_fields(fields, 8, 16, record);
    return parse_usual_fields(fields, 8, 8, record);
}

bool qemu_parse_entry(struct text line, struct event *record)
{
    if (!text_take(&line, "Trace") || !text_take_blanks(&line))
        return false;
    take_cpu(&line, &record->hart);
    if (!take_host_address(&line, &record->address))
        return false;
    if (line.length > 4 && memchr(line.start, ':', 4))
        take_cpu(&line, &record->hart);
    uint64_t fields[MAX_BRACKET_FIELDS];
    size_t widths[MAX_BRACKET_FIELDS], count = 0;
    do {
        size_t left = line.length;
        if (count == MAX_BRACKET_FIELDS || !text_take_address(&line, &fields[count]))
            return false;
        widths[count++] = left - line.length;
    } while (text_take(&line, "/"));
    // QEMU pads these, so any other width is the work of some other output.
    size_t pc = count > 1;
    if (!text_take(&line, "]") || (widths[pc] != 8 && widths[pc] != 16) ||
        (count == MAX_BRACKET_FIELDS && widths[3] != 8))
        return false;
    record->kind = RECORD_ENTRY;
    record->pc = fields[pc];
    if (count == MAX_BRACKET_FIELDS)
        set_compile_flags(record, fields[0], fields[3]);
    return true;
}

struct text qemu_entry_symbol(struct text line)
{
    const char *entry = text_find(line, "Trace");
    struct text fields;
    line = text_between(entry ? entry : text_end(line), text_end(line));
    text_take_until(&line, ']', &fields);
    return text_trim(line);
}

bool qemu_take_phrase(struct text *text, const char *phrase)
{
    struct text rest = *text;
    for (; *phrase; phrase++) {
        if (*phrase == ' ') {
            if (!text_take_blanks(&rest))
                return false;
        } else if (rest.length > 0 && rest.start[0] == *phrase) {
            rest = text_after(rest, 1);
        } else {
            return false;
        }
    }
    text_take_blanks(&rest);
    *text = rest;
    return true;
}

static bool is_listed(struct text line)
{
    uint64_t address;
    return (text_take_prefixed_hex(&line, &address) && text_take(&line, ":")) ||
           text_take(&line, "OBJD-T:") || text_take(&line, "Priv:");
}

static bool is_remark(struct text line)
{
    static const char *const openings[] = {
        // From `in_asm` and `int`.
        "----------------",
        "Exception return",
        "AArch32 mode switch",
        "Servicing hardware",
        "check_exception",
        "env->regs[R_EAX]=",
        // From `page`.
        "host mmap_min_addr",
        "Locating guest",
        "pgb_",
        "Reserved 0x",
        "guest_base",
        "page layout changed",
        "start end size",
        "start_",
        "end_",
        "brk 0x",
        "entry 0x",
        "argv_start",
        "env_start",
        "auxv_start",
        // The register dumps of PowerPC and MIPS.
        "NIP ",
        "MSR ",
        "TB ",
        "GPR",
        "CR ",
        "pc=0x",
        "CP0 Status",
        "Config0 ",
        "Config2 ",
        "Config4 ",
    };
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (line.start[0] == openings[i][0] && qemu_take_phrase(&line, openings[i]))
            return true;
    }
    uint64_t start, end;
    return text_take_hex(&line, &start) && text_take(&line, "-") && text_take_hex(&line, &end) &&
           text_take_blanks(&line);
}

static bool set_kind(struct event *record, uint8_t kind)
{
    record->kind = kind;
    return true;
}

// All that is left of a line, and as wide as QEMU pads an address.
static bool parse_last_address(struct text rest, uint64_t *address)
{
    text_take(&rest, "0x");
    return (rest.length == 8 || rest.length == 16) && text_take_hex(&rest, address) &&
           rest.length == 0;
}

static bool parse_reset(struct text line, struct event *record)
{
    uint64_t cpu;
    if (qemu_take_phrase(&line, "CPU Reset (CPU") && text_take_decimal(&line, &cpu) &&
        cpu < CPU_UNNAMED && text_is(line, ")")) {
        record->hart = (uint32_t)cpu;
        return set_kind(record, RECORD_RESET);
    }
    if (qemu_take_phrase(&line, "Loaded reset SP")) {
        record->hart = CPU_UNNAMED;
        return set_kind(record, RECORD_RESET);
    }
    // The first needs `cpu_reset`. The second is a fault while a double fault is delivered.
    return (qemu_take_phrase(&line, "Triple fault") ||
            qemu_take_phrase(&line, "check_exception old: 0x8 new")) &&
           set_kind(record, RECORD_TRIPLE_FAULT);
}

bool qemu_parse_rare(struct text line, bool is_cut, struct event *record)
{
    if (line.length == 0)
        return true;
    if (is_listed(line))
        return set_kind(record, RECORD_LISTED);
    if (text_take(&line, "IN:"))
        return set_kind(record, RECORD_LISTING);
    if (qemu_take_phrase(&line, "Stopped execution of TB chain before"))
        return take_host_address(&line, &record->address) && set_kind(record, RECORD_STOPPED);
    if (qemu_take_phrase(&line, "cpu_io_recompile: rewound execution of TB to"))
        return parse_last_address(line, &record->pc) && set_kind(record, RECORD_REWOUND);
    if (qemu_take_phrase(&line, "Linking TBs"))
        return set_kind(record, RECORD_LINK);
    if (qemu_take_phrase(&line, "start_code"))
        return !is_cut && parse_last_address(line, &record->address) &&
               set_kind(record, RECORD_START_CODE);
    if (text_take(&line, "SMM:"))
        return set_kind(record, RECORD_ASIDE);
    if (text_take(&line, "..."))
        return is_cut || trap_parse_detail(line, record);
    struct event found = *record;
    if (trap_parse(line, is_cut, &found) || parse_reset(line, &found)) {
        *record = found;
        return true;
    }
    found = *record;
    if (!is_cut && trap_parse_other_target(line, &found)) {
        *record = found;
        return true;
    }
    if (system_call_is_line(line))
        return is_cut || set_kind(record, RECORD_SYSTEM_CALL);
    return is_remark(line);
}

bool qemu_announces_dump(const struct event *record)
{
    return record->kind == RECORD_ASIDE ||
           (record->kind == RECORD_RESET && record->hart != CPU_UNNAMED) ||
           (record->kind == RECORD_TRAP && record->size == DIALECT_X86);
}

// QEMU writes an x86 trap and a system call in pieces, and another CPU's record may come between
// them. Returns the line from there on.
static struct text embedded_record(struct text line)
{
    static const char *const openings[] = {"Trace ", "----------------", "Stopped execution",
                                           "check_exception", "cpu_io_recompile"};
    const char *first = text_end(line);
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        const char *found = text_find(line, openings[i]);
        first = found && found < first ? found : first;
    }
    return text_between(first, text_end(line));
}

static bool is_written_in_pieces(const struct event *record, struct text line)
{
    return record->kind == RECORD_SYSTEM_CALL ||
           (record->kind == RECORD_TRAP && record->size == DIALECT_X86) ||
           text_starts_with(line, "env->") || text_starts_with(line, "CR2=");
}

static void add_embedded(struct batch *batch, struct text line)
{
    struct text part = embedded_record(line);
    struct event record = {0};
    if (part.length == 0 || !(qemu_parse_entry(part, &record) ||
                              qemu_parse_rare(part, batch_line_is_cut(batch, part), &record)))
        return;
    event_set_text(&record, part);
    record.flags |= RECORD_IS_EMBEDDED;
    batch_add(batch, record);
}

static void parse_unusual(const struct reader *reader, struct batch *batch, struct text line)
{
    struct text trimmed = text_trim(line);
    struct event record = {0};
    bool is_known = qemu_parse_entry(trimmed, &record);
    if (!is_known && !text_starts_with(trimmed, "0x") && qemu_parse_dump(reader, batch, line)) {
        if (is_written_in_pieces(&record, trimmed))
            add_embedded(batch, trimmed);
        return;
    }
    if (!is_known) {
        record = (struct event){0};
        is_known = qemu_parse_rare(trimmed, batch_line_is_cut(batch, line), &record);
    }
    if (!is_known) {
        batch_add_unparsed(batch, line);
        return;
    }
    event_set_text(&record, line);
    batch_add(batch, record);
    if (is_written_in_pieces(&record, trimmed))
        add_embedded(batch, trimmed);
}

// A usual entry. Most of those after it differ only in the low eight digits of both addresses.
struct model_entry {
    const char *line; // NULL before the first
    size_t length;    // up to and with the bracket
    struct event record;
    char fixed[LONGEST_USUAL_ENTRY]; // all bits are set in the bytes that must be equal
};

static inline size_t low_host_column(void)
{
    return strlen("Trace 0: 0x") + USUAL_HOST_DIGITS - 8;
}

static inline size_t low_pc_column(const struct model_entry *model)
{
    return model->length - strlen("8000014e/00109003/ff000200]");
}

static void set_model(struct model_entry *model, struct text line, const struct event *record)
{
    size_t length = (size_t)((const char *)memchr(line.start, ']', line.length) - line.start) + 1;
    model->line = line.start;
    model->record = *record;
    if (length == model->length)
        return;
    model->length = length;
    memset(model->fixed, 0, sizeof model->fixed);
    memset(model->fixed, 0xff, length);
    memset(model->fixed + low_host_column(), 0, 8);
    memset(model->fixed + low_pc_column(model), 0, 8);
}

// Adds the lines from `number` on for as long as they are like the model, and returns the first
// that is not.
static size_t parse_like_model(const struct model_entry *restrict model,
                               struct batch *restrict batch, size_t number)
{
    size_t count = batch->lines.ends.count, pc_column = low_pc_column(model);
    if (!model->line || !array_reserve(&batch->events, count - number))
        return number;
    struct event *record = batch->events.items + batch->events.count;
    for (; number < count; number++, record++) {
        struct text line = line_index_get(&batch->lines, number);
        if (line.length < model->length)
            break;
        byte_vector differences = {0};
        for (size_t i = 0; i < LONGEST_USUAL_ENTRY; i += sizeof differences)
            differences |= (vector_load(line.start + i) ^ vector_load(model->line + i)) &
                           vector_load(model->fixed + i);
        uint64_t host, pc;
        if (!vector_is_zero(differences) ||
            !digits_as_hex_pair(eight(line.start + low_host_column()),
                                eight(line.start + pc_column), &host, &pc))
            break;
        *record = model->record;
        event_set_text(record, line);
        record->address = (model->record.address & ~(uint64_t)UINT32_MAX) | host;
        record->pc = (model->record.pc & ~(uint64_t)UINT32_MAX) | pc;
    }
    batch->events.count = (size_t)(record - batch->events.items);
    return number;
}

void qemu_parse(const struct reader *reader, struct batch *batch)
{
    struct model_entry model = {0};
    for (size_t i = 0; (i = parse_like_model(&model, batch, i)) < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        size_t count = batch->events.count;
        struct event *record = batch_add_text(batch, line);
        if (parse_usual_entry(line, record)) {
            set_model(&model, line, record);
            continue;
        }
        batch->events.count = count;
        parse_unusual(reader, batch, line);
    }
}
