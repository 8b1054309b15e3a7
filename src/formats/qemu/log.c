#include "formats/qemu/log.h"

#include "formats/qemu/cpu.h"
#include "formats/qemu/records.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_CPUS = 4096,
    MAX_HELD_TEXT = 1 << 20,
    MAX_DUMPED_REGISTERS = 8192,
    USUAL_STEP = 7, // most instructions are no longer, and most blocks are
};

struct log {
    bool has_entries;
    struct listings listings;
    ARRAY(struct cpu) cpus;    // by number
    uint32_t entered, trapped; // the CPUs that did so last
    uint64_t serial;

    // The dump that is being read.
    bool is_dumping, has_dump_pc;
    uint64_t dump_pc;
    uint32_t dump_hart;
    struct dump dump;

    // Lines wait for the held block, so that its instructions come right after its entry. A byte
    // before each says whether it is part of a listing.
    struct buffer held_lines;

    bool is_chained;
    uint64_t unlisted;          // entries into blocks of which only the first address is known
    uint64_t unsized, stepwise; // those that may be single steps, and those that look it
};

struct log *qemu_log_create(bool has_entries)
{
    struct log *log = calloc(1, sizeof *log);
    if (!log || !array_push(&log->cpus, (struct cpu){0})) {
        free(log);
        return NULL;
    }
    log->has_entries = has_entries;
    return log;
}

void qemu_log_free(struct log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->cpus.count; i++)
        cpu_free(&log->cpus.items[i]);
    free(log->cpus.items);
    listings_free(&log->listings);
    free(log->dump.items);
    buffer_free(&log->held_lines);
    free(log);
}

static struct cpu *cpu_numbered(const struct reader *reader, uint32_t number, struct error *error)
{
    struct log *log = reader->state;
    if (number >= MAX_CPUS) {
        error_format(error, "%s: CPU %" PRIu32 " is beyond the limit of %d CPUs", reader->name,
                     number, MAX_CPUS);
        return NULL;
    }
    while (number >= log->cpus.count) {
        struct cpu added = {.number = (uint32_t)log->cpus.count};
        if (!array_push(&log->cpus, added)) {
            error_no_memory(error);
            return NULL;
        }
    }
    return &log->cpus.items[number];
}

static void release_lines(struct log *log, struct batch *batch)
{
    if (log->held_lines.length == 0)
        return;
    struct text lines = batch_keep_text(batch, buffer_text(&log->held_lines));
    for (struct text line; text_take_until(&lines, '\n', &line);)
        batch_add_text(batch, text_after(line, 1))->flags |= line.start[0] ? IS_ASIDE : 0;
    log->held_lines.length = 0;
}

// A listing shows what QEMU translated, not what ran.
static bool is_of_listing(const struct event *record)
{
    struct text line = text_trim(event_text(record));
    return record->kind == RECORD_LISTING || record->kind == RECORD_LISTED || line.length == 0 ||
           text_starts_with(line, "----");
}

static void hold_line(struct log *log, struct batch *batch, const struct event *record)
{
    buffer_add_char(&log->held_lines, (char)is_of_listing(record));
    buffer_add_text(&log->held_lines, event_text(record));
    buffer_add_char(&log->held_lines, '\n');
    batch->out_of_memory |= log->held_lines.failed;
    if (log->held_lines.length > MAX_HELD_TEXT)
        release_lines(log, batch);
}

// The line names no CPU. If several are in the block, the one that was stopped is the one that
// next shows up at its start.
static void stop_block(struct log *log, uint64_t host)
{
    struct cpu *only = NULL;
    size_t count = 0;
    for (struct cpu *cpu = log->cpus.items; cpu < log->cpus.items + log->cpus.count; cpu++) {
        if (cpu->count > 0 && cpu->host == host && !cpu->has_trap) {
            cpu->doubts++;
            only = cpu;
            count++;
        }
    }
    if (count == 1)
        only->count = only->doubts = 0;
}

static void end_doubt(struct log *log, struct cpu *cpu, bool was_stopped)
{
    for (size_t i = 0; was_stopped && i < log->cpus.count; i++) {
        struct cpu *other = &log->cpus.items[i];
        other->doubts -= other->doubts > 0 && other->host == cpu->host;
    }
    cpu->count = was_stopped ? 0 : cpu->count;
    cpu->doubts = 0;
}

static void rewind_block(struct log *log, uint64_t pc)
{
    struct cpu *newest = NULL;
    size_t count = 0, index;
    for (struct cpu *cpu = log->cpus.items; cpu < log->cpus.items + log->cpus.count; cpu++) {
        if ((!newest || cpu->serial > newest->serial) && cpu_find(cpu, pc, &index)) {
            newest = cpu;
            count = index;
        }
    }
    if (newest)
        newest->count = count;
}

static void note_unlisted(struct log *log, const struct cpu *cpu, const struct event *entry)
{
    if (entry->flags & HAS_VALUE) {
        log->unlisted += (entry->value & CFLAGS_LIMIT) != 1;
    } else {
        log->unsized++;
        log->stepwise += entry->pc - cpu->pc <= USUAL_STEP;
    }
}

static bool enter(const struct reader *reader, struct batch *batch, struct event entry,
                  struct error *error)
{
    struct log *log = reader->state;
    struct cpu *cpu = cpu_numbered(reader, entry.hart, error);
    if (!cpu)
        return false;
    if (cpu->doubts > 0)
        end_doubt(log, cpu, entry.pc == cpu->pc);
    cpu_flush(cpu, batch);
    release_lines(log, batch);

    if (reader->isa != ISA_ARM)
        entry.flags &= ~IS_THUMB;
    const struct listing *listing;
    if (!listings_find(&log->listings, &entry, reader->isa, &listing))
        return error_no_memory(error);
    if (!listing)
        note_unlisted(log, cpu, &entry);

    log->is_chained |= entry.flags & HAS_VALUE && !(entry.value & CFLAGS_NO_CHAIN);
    log->entered = entry.hart;
    cpu_enter(cpu, &entry, listing, ++log->serial);
    return true;
}

static bool hold_trap(const struct reader *reader, struct batch *batch, const struct event *trap,
                      struct text name, struct error *error)
{
    struct log *log = reader->state;
    struct cpu *cpu =
        cpu_numbered(reader, trap->hart == CPU_UNNAMED ? log->entered : trap->hart, error);
    if (!cpu)
        return false;
    log->trapped = cpu->number;
    bool has_pc = trap->flags & HAS_PC;
    if (!has_pc && (trap->value == ARM_EXCEPTION_EXIT || trap->value == ARM_SEMIHOSTING))
        return true;
    if (cpu->doubts > 0)
        end_doubt(log, cpu, trap->flags & IS_INTERRUPT && (!has_pc || trap->pc == cpu->pc));
    if (cpu->has_trap)
        cpu_flush(cpu, batch);
    cpu_hold_trap(cpu, trap, name);
    return true;
}

static bool awaits_dump(const struct log *log, size_t number)
{
    const struct cpu *cpu = &log->cpus.items[number];
    return cpu->serial && !cpu->has_dump && cpu->pc == log->dump_pc;
}

// Another CPU's entry can come between an entry and its dump.
static bool end_dump(const struct reader *reader, struct batch *batch, struct error *error)
{
    struct log *log = reader->state;
    log->is_dumping = false;
    if (!log->has_dump_pc)
        return true;
    struct event entry = {.hart = log->dump_hart, .pc = log->dump_pc, .address = log->dump_pc};
    if (!log->has_entries && !enter(reader, batch, entry, error))
        return false;
    size_t number = log->dump_hart;
    if (number >= log->cpus.count || !awaits_dump(log, number)) {
        for (number = 0; number < log->cpus.count && !awaits_dump(log, number);)
            number++;
    }
    if (number < log->cpus.count && reader->supplies & CONTENT_REGISTERS)
        cpu_swap_dump(&log->cpus.items[number], &log->dump, reader, batch);
    return true;
}

static bool add_to_dump(struct log *log, const struct event *record)
{
    struct dump *dump = &log->dump;
    if (record->kind == RECORD_DUMP_PC) {
        log->has_dump_pc = true;
        log->dump_pc = record->pc;
    } else if (record->kind == RECORD_DUMP_HART) {
        log->dump_hart = record->hart;
    } else if (record->kind == RECORD_DUMP_VALUE && dump->count < MAX_DUMPED_REGISTERS) {
        return array_push(dump, (struct dumped_register){record->value, record->register_id,
                                                         record->size, record->flags & HAS_VALUE});
    } else if (dump->count > 0 && !dump->items[dump->count - 1].has_value) {
        dump->items[dump->count - 1].value = record->value;
        dump->items[dump->count - 1].has_value = true;
    }
    return true;
}

static bool follow(const struct reader *reader, struct batch *batch, const struct event *record,
                   struct error *error)
{
    struct log *log = reader->state;
    struct cpu *trapped = &log->cpus.items[log->trapped];
    switch (record->kind) {
    case RECORD_ENTRY:
        return enter(reader, batch, *record, error);
    case RECORD_LINK:
        log->is_chained = true;
        return true;
    case RECORD_STOPPED:
        stop_block(log, record->address);
        return true;
    case RECORD_REWOUND:
        rewind_block(log, record->pc);
        return true;
    case RECORD_LISTING:
        return listings_open(&log->listings) || error_no_memory(error);
    case RECORD_LISTED:
        listings_add_line(&log->listings, event_text(record));
        return true;
    case RECORD_TRAP:
        return hold_trap(reader, batch, record, qemu_trap_name(event_text(record)), error);
    case RECORD_TRAP_PC:
        trapped->trap.pc = record->pc;
        trapped->trap.flags |= HAS_PC;
        return true;
    case RECORD_TRAP_VOID:
        trapped->has_trap = false;
        return true;
    case RECORD_TAIL_CHAIN:
        return hold_trap(reader, batch,
                         &(struct event){.flags = IS_INTERRUPT, .hart = log->trapped},
                         text_of("tail chain"), error);
    case RECORD_DUMP:
        log->is_dumping = true;
        log->has_dump_pc = false;
        log->dump_hart = log->entered;
        log->dump.count = 0;
        return true;
    default: // a mapping
        event_set_text(batch_add(batch, *record), (struct text){0});
        return true;
    }
}

static bool take_record(const struct reader *reader, struct batch *batch,
                        const struct event *record, struct error *error)
{
    struct log *log = reader->state;
    if (record->kind > RECORD_DUMP)
        return !log->is_dumping || add_to_dump(log, record) || error_no_memory(error);
    if (record->flags & IS_UNPARSED) {
        release_lines(log, batch);
        batch_add(batch, *record);
        return true;
    }
    if (record->kind != EVENT_TEXT) {
        if (log->is_dumping && !end_dump(reader, batch, error))
            return false;
        if (log->listings.is_open && record->kind != RECORD_LISTED &&
            !listings_close(&log->listings))
            return error_no_memory(error);
        if (!follow(reader, batch, record, error))
            return false;
    }
    if (reader->needs & CONTENT_TEXT && record->kind == RECORD_ENTRY)
        batch_add_text(batch, event_text(record));
    else if (reader->needs & CONTENT_TEXT)
        hold_line(log, batch, record);
    return true;
}

static int compare_serials(const void *a, const void *b)
{
    return COMPARE(((const struct cpu *)a)->serial, ((const struct cpu *)b)->serial);
}

static bool finish(const struct reader *reader, struct batch *batch, struct error *error)
{
    struct log *log = reader->state;
    if (log->is_dumping && !end_dump(reader, batch, error))
        return false;
    array_sort(&log->cpus, compare_serials);
    for (size_t i = log->cpus.count; i-- > 0;) {
        if (log->cpus.items[i].doubts > 0)
            end_doubt(log, &log->cpus.items[i], true);
    }
    for (size_t i = 0; i < log->cpus.count; i++)
        cpu_flush(&log->cpus.items[i], batch);
    release_lines(log, batch);

    if (log->unlisted > 0)
        warner_send(reader->warner,
                    "%s: %" PRIu64 " times a block ran that the log does not list, and only its "
                    "first instruction is counted; " HOW_TO_RECORD,
                    reader->name, log->unlisted);
    else if (log->stepwise < log->unsized / 2)
        warner_send(reader->warner,
                    "%s: this QEMU log seems to name whole blocks, of which only the first "
                    "instruction is counted; " HOW_TO_RECORD,
                    reader->name);
    return true;
}

bool qemu_resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct log *log = reader->state;
    bool was_chained = log->is_chained;
    struct events records = batch_take_events(batch);
    for (size_t i = 0; i < records.count; i++) {
        if (!take_record(reader, batch, &records.items[i], error))
            return false;
    }
    if (log->is_chained && !was_chained)
        warner_send(reader->warner,
                    "%s: this QEMU log was made without 'nochain', so most of the run is missing "
                    "and it is good for coverage only; record it with '-d in_asm,exec,nochain'",
                    reader->name);
    return !batch->is_last || finish(reader, batch, error);
}
