// QEMU's log: which of the `-d` options it was made with, and so what it can supply.
#include "formats/qemu/log.h"
#include "formats/qemu/records.h"
#include "formats/riscv/habits.h"
#include "trace/effects.h"

struct survey {
    size_t entries, whole_blocks, single_steps, listings, dumps, traps;
    bool logs_traps;
    enum isa isa;
};

static struct survey survey(const struct line_index *head)
{
    struct survey found = {0};
    bool has_rule = false; // which stands above each listing
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = text_trim(line_index_get(head, i));
        struct event record = {0};
        enum isa isa = qemu_dump_isa(line);
        if (qemu_parse_entry(line, &record)) {
            found.entries++;
            found.whole_blocks += record.flags & HAS_VALUE && (record.value & CFLAGS_LIMIT) != 1;
            found.single_steps += record.flags & HAS_VALUE && (record.value & CFLAGS_LIMIT) == 1;
        } else if (isa != ISA_UNKNOWN) {
            found.dumps++;
            found.isa = isa;
        } else if (text_starts_with(line, "Loaded reset SP")) {
            found.logs_traps = true;
            found.isa = ISA_ARM;
        } else if (qemu_parse_trap(line, &record)) {
            found.logs_traps = true;
            found.traps++;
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
    return records ? records : found.listings + found.traps > 0;
}

// x86 has a dump with each trap, even without `cpu`.
static bool logs_registers(const struct survey *found)
{
    bool is_x86 = found->isa == ISA_X86 || found->isa == ISA_X86_64;
    return found->dumps > (is_x86 ? found->traps : 0) && 2 * found->dumps >= found->entries;
}

// The enum content bits that the start of this log does not show.
static unsigned what_is_lacking(const struct survey *found, enum isa isa)
{
    unsigned lacking = 0;
    if (found->listings == 0)
        lacking |= CONTENT_OPCODES | CONTENT_ASSEMBLY | CONTENT_MEMORY;
    if (!found->logs_traps)
        lacking |= CONTENT_TRAPS;
    if (!logs_registers(found))
        lacking |= CONTENT_REGISTERS | CONTENT_STACK_POINTER | CONTENT_MEMORY;
    // One stack pointer for a whole block would be stale by its end.
    if (found->whole_blocks > 0 || (found->entries == 0 && found->listings > 0))
        lacking |= CONTENT_STACK_POINTER;
    // Accesses follow from the opcode and the registers around each instruction.
    if (!isa_is_riscv(isa) || found->entries == 0 || found->single_steps < found->entries)
        lacking |= CONTENT_MEMORY;
    return lacking;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct survey found = survey(head);
    if (found.listings + found.traps > 0 && found.entries == 0 && !logs_registers(&found))
        return error_set(error,
                         "%s: this QEMU log does not show what ran; record it "
                         "with '-d in_asm,exec,nochain'",
                         reader->name);
    if (found.whole_blocks > 0 && found.listings == 0)
        return error_set(
            error, "%s: this QEMU log names blocks but not their instructions; " HOW_TO_RECORD,
            reader->name);
    if (reader->isa == ISA_UNKNOWN)
        reader->isa = found.isa;
    if (reader->isa == ISA_UNKNOWN || isa_is_riscv(reader->isa))
        reader->habits.boot_rom = (struct boot_rom)RISCV_BOOT_ROM;
    reader->supplies &= ~what_is_lacking(&found, reader->isa);
    reader->state = qemu_log_create(found.entries > 0);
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
                CONTENT_REGISTERS | CONTENT_STACK_POINTER | CONTENT_MEMORY | CONTENT_TEXT,
    .shows = {.traps = SHOWS_ALL}, // with `-d int`
    .habits = {.smallest_dump = SMALLEST_DUMP},
    .detect = detect,
    .open = open_log,
    .close = close_log,
    .parse = qemu_parse,
    .resolve = qemu_resolve,
};
