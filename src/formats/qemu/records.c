#include "formats/qemu/records.h"

enum {
    MAX_BRACKET_FIELDS = 4,
    X86_NMI = 2,
    X86_FIRST_INTERRUPT = 32,
    ARM_THUMB_STATE = 1 << 23, // in the first field, from 6.1 on
};

// Hex digits up to the first other byte. Most of QEMU's numbers have 8 or 16.
static inline bool take_padded_hex(struct text *text, uint64_t *value)
{
    for (size_t width = 8; width <= 16 && width < text->length; width += 8) {
        if (hex_digit(text->start[width]) < 0 &&
            field_hex((struct text){text->start, width}, value)) {
            *text = text_after(*text, width);
            return true;
        }
    }
    return text_take_address(text, value);
}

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
    size_t count = 0;
    do {
        if (count == MAX_BRACKET_FIELDS || !take_padded_hex(&line, &fields[count++]))
            return false;
    } while (text_take(&line, "/"));
    if (!text_take(&line, "]"))
        return false;
    record->kind = RECORD_ENTRY;
    record->pc = fields[count > 1];
    if (count == MAX_BRACKET_FIELDS) {
        record->flags = HAS_VALUE | (fields[0] & ARM_THUMB_STATE ? IS_THUMB : 0);
        record->value = fields[3];
    }
    return true;
}

// A phrase, whatever blanks stand between its words and after them.
static bool take_phrase(struct text *text, const char *phrase)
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

// hart:0, async:0, cause:0000000b, epc:0x8000015a, tval:0x00000000, desc=machine_ecall
static bool parse_riscv_trap(struct text rest, struct event *record)
{
    uint64_t hart, is_async;
    if (!take_phrase(&rest, "hart:") || !text_take_decimal(&rest, &hart) || hart > UINT32_MAX ||
        !take_phrase(&rest, ", async:") || !text_take_decimal(&rest, &is_async) ||
        !take_phrase(&rest, ", cause:") || !text_take_address(&rest, &record->value) ||
        !take_phrase(&rest, ", epc:") || !text_take_address(&rest, &record->pc) ||
        !text_take(&rest, ","))
        return false;
    record->kind = RECORD_TRAP;
    record->hart = (uint32_t)hart;
    record->flags = HAS_PC | HAS_VALUE | (is_async ? IS_INTERRUPT : 0);
    return true;
}

static bool is_arm_interrupt(uint64_t number)
{
    return number == ARM_IRQ || number == ARM_FIQ || number == ARM_VIRTUAL_IRQ ||
           number == ARM_VIRTUAL_FIQ || number == ARM_VIRTUAL_SERROR || number == ARM_NMI ||
           number == ARM_VIRTUAL_IRQ_NMI || number == ARM_VIRTUAL_FIQ_NMI;
}

// 2 [SVC] on CPU 0. Releases before 7.0 name no CPU.
static bool parse_arm_trap(struct text rest, struct event *record)
{
    const char *name_end = text_find(rest, "]");
    if (!name_end || !text_take_decimal(&rest, &record->value))
        return false;
    rest = text_between(name_end + 1, text_end(rest));
    uint64_t cpu = CPU_UNNAMED;
    if (rest.length > 0 &&
        (!take_phrase(&rest, " on CPU") || !text_take_decimal(&rest, &cpu) || cpu > UINT32_MAX))
        return false;
    record->kind = RECORD_TRAP;
    record->hart = (uint32_t)cpu;
    record->flags = HAS_VALUE | (is_arm_interrupt(record->value) ? IS_INTERRUPT : 0);
    return true;
}

// 12: v=0e e=0002 i=0 cpl=3 IP=0033:0000000000401000 pc=0000000000401000 SP=...
static bool parse_x86_trap(struct text rest, struct event *record)
{
    if (!text_take_decimal(&rest, &(uint64_t){0}) || !take_phrase(&rest, ": v=") ||
        !text_take_hex(&rest, &record->value))
        return false;
    bool is_from_instruction =
        text_find(rest, "i=1") || (record->value < X86_FIRST_INTERRUPT && record->value != X86_NMI);
    const char *pc = text_find(rest, "pc=");
    rest = text_between(pc ? pc : rest.start, text_end(rest));
    if (!text_take(&rest, "pc=") || !text_take_hex(&rest, &record->pc) || !text_take_blanks(&rest))
        return false;
    record->kind = RECORD_TRAP;
    record->hart = CPU_UNNAMED;
    record->flags = HAS_PC | HAS_VALUE | (is_from_instruction ? 0 : IS_INTERRUPT);
    return true;
}

bool qemu_parse_trap(struct text line, struct event *record)
{
    if (take_phrase(&line, "riscv_cpu_do_interrupt:"))
        return parse_riscv_trap(line, record);
    if (take_phrase(&line, "Taking exception"))
        return parse_arm_trap(line, record);
    return parse_x86_trap(line, record);
}

struct text qemu_trap_name(struct text line)
{
    const char *start = text_find(line, "desc=");
    if (start)
        return text_trim(text_between(start + strlen("desc="), text_end(line)));
    struct text before, name = text_of("");
    text_take_until(&line, '[', &before);
    text_take_until(&line, ']', &name);
    return name;
}

// The lines that follow an Arm exception, without their "...".
static void parse_arm_detail(struct text rest, struct event *record)
{
    if (take_phrase(&rest, "with ELR") && text_take_address(&rest, &record->pc))
        record->kind = RECORD_TRAP_PC;
    else if (take_phrase(&rest, "handled as PSCI") || take_phrase(&rest, "really an SG"))
        record->kind = RECORD_TRAP_VOID;
    else if (take_phrase(&rest, "tailchaining"))
        record->kind = RECORD_TAIL_CHAIN;
}

static bool is_listed(struct text line)
{
    uint64_t address;
    return (text_take_prefixed_hex(&line, &address) && text_take(&line, ":")) ||
           text_take(&line, "OBJD-T:") || text_take(&line, "Priv:");
}

static bool is_remark(struct text line)
{
    // From `in_asm`, `int` and `page`.
    static const char *const openings[] = {
        "----------------",
        "Exception return",
        "Loaded reset SP",
        "AArch32 mode switch",
        "Servicing hardware",
        "check_exception",
        "SMM:",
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
    };
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (take_phrase(&line, openings[i]))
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

// Any line but an entry or a dump.
static bool parse_rare(struct text line, bool is_cut, struct event *record)
{
    if (is_listed(line))
        return set_kind(record, RECORD_LISTED);
    if (text_take(&line, "IN:"))
        return set_kind(record, RECORD_LISTING);
    if (take_phrase(&line, "Stopped execution of TB chain before"))
        return take_host_address(&line, &record->address) && set_kind(record, RECORD_STOPPED);
    if (take_phrase(&line, "cpu_io_recompile: rewound execution of TB to"))
        return (!is_cut || line.length == 8 || line.length == 16) &&
               text_take_address(&line, &record->pc) && set_kind(record, RECORD_REWOUND);
    if (take_phrase(&line, "Linking TBs"))
        return set_kind(record, RECORD_LINK);
    // Arm's line ends in the number of the CPU.
    if (qemu_parse_trap(line, record))
        return !is_cut || record->flags & HAS_PC;
    if (text_take(&line, "...")) {
        if (!is_cut)
            parse_arm_detail(line, record);
        return true;
    }
    if (take_phrase(&line, "start_code")) {
        record->flags = HAS_ADDRESS;
        return !is_cut && text_take_prefixed_hex(&line, &record->address) &&
               set_kind(record, EVENT_MAPPING);
    }
    return line.length == 0 || is_remark(line);
}

void qemu_parse(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i), rest = line;
        text_take_blanks(&rest);
        if (text_starts_with(rest, "Trace")) {
            if (qemu_parse_entry(rest, batch_add_text(batch, line)))
                continue;
            batch->events.count -= !batch->out_of_memory;
        }
        if (qemu_parse_dump(reader, batch, line))
            continue;
        struct event record = {.text = line.start, .text_length = (uint32_t)line.length};
        if (parse_rare(text_trim(rest), batch_line_is_cut(batch, line), &record))
            batch_add(batch, record);
        else
            batch_add_unparsed(batch, line);
    }
}
