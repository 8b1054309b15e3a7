// QEMU's log: which of the `-d` options it was made with, and so what it can supply.
#include "formats/qemu/log.h"
#include "formats/qemu/records.h"
#include "formats/qemu/siblings.h"
#include "formats/qemu/traps.h"
#include "formats/riscv/habits.h"
#include "trace/effects.h"

enum {
    SHORTEST_PARTIAL_HEAD = 32 << 10
};

struct survey {
    size_t entries, whole_blocks, single_steps, listings, listed_lines, dumps;
    size_t others; // traps, resets and the like
    bool logs_traps, omits_interrupts, has_other_cpu;
    enum isa isa;
};

static void survey_rare(struct survey *found, struct text line, const struct event *record)
{
    bool is_cortex_m = record->kind == RECORD_RESET && record->hart == CPU_UNNAMED;
    bool is_trap = record->kind == RECORD_TRAP && record->size != DIALECT_SIGNAL;
    if (is_cortex_m)
        found->isa = ISA_ARM;
    found->logs_traps |= is_cortex_m || is_trap || record->kind == RECORD_ASIDE;
    found->omits_interrupts |= is_trap && record->size == DIALECT_MIPS;
    found->others += is_trap || qemu_announces_dump(record);
    found->listed_lines += record->kind == RECORD_LISTED && text_starts_with(line, "0x");
}

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    bool has_rule = false; // which stands above each listing
    bool is_dump_aside = false;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = text_trim(line_index_get(head, i));
        struct event record = {0};
        enum isa isa = qemu_dump_isa(line);
        if (qemu_parse_entry(line, &record)) {
            found.entries++;
            found.has_other_cpu |= record.hart > 0;
            found.whole_blocks += record.flags & HAS_VALUE && (record.value & CFLAGS_LIMIT) != 1;
            found.single_steps += record.flags & HAS_VALUE && (record.value & CFLAGS_LIMIT) == 1;
            is_dump_aside = false;
        } else if (isa != ISA_UNKNOWN) {
            found.dumps += !is_dump_aside;
            found.isa = isa;
            is_dump_aside = false;
        } else if (qemu_parse_rare(line, false, &record)) {
            survey_rare(&found, line, &record);
            is_dump_aside |= qemu_announces_dump(&record);
        }
        found.listings += has_rule && text_starts_with(line, "IN:");
        has_rule |= text_is(line, "----------------");
    }
    return found;
}

// A log of listings or traps alone is known only to be refused with advice.
static size_t detect(const struct line_index *head)
{
    struct survey found = survey(head);
    size_t records = found.entries + found.dumps;
    return records ? records : found.listings + found.others > 0;
}

static bool logs_registers(const struct survey *found)
{
    return found->dumps > 0 && 2 * found->dumps >= found->entries;
}

// The enum content bits that the start of this log does not show.
static unsigned what_is_lacking(const struct survey *found, enum isa isa)
{
    unsigned lacking = 0;
    if (found->listings == 0)
        lacking |= CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_MEMORY | CONTENT_RANGES;
    if (!found->logs_traps)
        lacking |= CONTENT_TRAPS;
    if (!logs_registers(found))
        lacking |= CONTENT_REGISTERS | CONTENT_STACK_POINTER | CONTENT_MEMORY;
    // Accesses follow from the opcode and the registers around each instruction.
    if (!(isa_is_riscv(isa) || isa_info(isa)->accesses) || found->entries == 0 ||
        found->single_steps < found->entries)
        lacking |= CONTENT_MEMORY;
    return lacking;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct survey found = survey(head);
    uint64_t is_unchained = 0;
    if (!reader_setting_number(reader, "nochain", 1, &is_unchained, error))
        return false;
    // With `-dfilter`, a PC's resets and firmware can fill the head before the first entry.
    bool may_begin_later = found.listings == 0 && head->block.length >= SHORTEST_PARTIAL_HEAD;
    if (found.listings + found.others > 0 && found.entries + found.dumps == 0 && !may_begin_later)
        return error_set(error, "%s: " NOTHING_RAN, reader->name);
    if (found.whole_blocks > 0 && found.listings == 0) {
        if (!found.has_other_cpu || !siblings_exist(reader))
            return error_set(
                error, "%s: this QEMU log names blocks but not their instructions; " HOW_TO_RECORD,
                reader->name);
        found.listings = 1;
    }
    if (reader->isa == ISA_UNKNOWN)
        reader->isa = found.isa;
    if (reader->isa == ISA_UNKNOWN || isa_is_riscv(reader->isa))
        reader->habits.boot_rom = (struct boot_rom)RISCV_BOOT_ROM;
    if (found.omits_interrupts)
        reader->shows.traps = SHOWS_SOME;
    found.listings += found.entries + found.dumps == 0;
    reader->supplies &= ~what_is_lacking(&found, reader->isa);
    bool has_entries = found.entries > 0 || found.dumps == 0;
    // Single steps are never chained. An x86 instruction may take two lines.
    bool lists_blocks = found.listed_lines > found.listings + found.listings / 2;
    reader->state = qemu_log_create((struct log_traits){
        .has_entries = has_entries,
        .may_be_chained = !has_entries && lists_blocks && !is_unchained,
        .needs_entry = found.entries + found.dumps == 0 && found.others > 0,
    });
    return reader->state || error_no_memory(error);
}

static void close_log(struct reader *reader)
{
    qemu_log_free(reader->state);
}

const struct format qemu_format = {
    .name = "qemu",
    .summary = "QEMU's log: -d in_asm,exec,nochain",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_OPCODES | CONTENT_ASSEMBLY |
                CONTENT_REGISTERS | CONTENT_STACK_POINTER | CONTENT_MEMORY | CONTENT_TEXT |
                CONTENT_RANGES,
    .shows = {.traps = SHOWS_ALL}, // with `-d int`
    .habits = {.smallest_dump = SMALLEST_DUMP},
    .options =
        (const struct format_option[]){
            {.key = "nochain",
             .help = "1 if a log of `cpu` without `exec` was made with `nochain`"},
            {0}},
    .reads_columns = true,
    .detect = detect,
    .open = open_log,
    .close = close_log,
    .parse = qemu_parse,
    .resolve = qemu_resolve,
};
