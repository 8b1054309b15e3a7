#include "formats/qemu/log.h"

#include "formats/qemu/machine.h"
#include "formats/qemu/siblings.h"
#include "formats/qemu/system_calls.h"
#include "trace/code_names.h"
#include "trace/mapping.h"
#include "trace/original_lines.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_HELD_TEXT = 1 << 20,
    USUAL_STEP = 7, // most instructions are no longer, and most blocks are
    HOST_PAGE = 4096,
};

struct log {
    struct log_traits traits;
    struct listings listings;
    struct siblings siblings;
    struct qemu_machine machine;
    struct system_calls system_calls;
    uint64_t serial;

    // The dump that is being read.
    bool is_dumping, has_dump_pc, is_dump_aside;
    uint64_t dump_pc;
    uint32_t dump_hart;
    struct dump dump;

    // Lines wait for the held block, so that its instructions come right after its entry. A byte
    // before each says whether it is part of a listing.
    struct buffer held_lines;

    // The block that the log begins with, which a second run lists again.
    const struct listing *first_listing;
    uint64_t first_host;
    bool has_start_code;

    // The blocks that were first entered from a system call, with the CPU's number plus one.
    struct map after_system_call;
    bool has_forked;

    bool is_chained;
    uint64_t unlisted;          // entries into blocks of which only the first address is known
    uint64_t unsized, stepwise; // those that may be single steps, and those that look it
};

struct log *qemu_log_create(struct log_traits traits)
{
    struct log *log = calloc(1, sizeof *log);
    if (!log || !array_push(&log->machine.cpus, (struct cpu){0})) {
        free(log);
        return NULL;
    }
    log->traits = traits;
    return log;
}

void qemu_log_free(struct log *log)
{
    if (!log)
        return;
    machine_free(&log->machine);
    listings_free(&log->listings);
    siblings_free(&log->siblings);
    system_calls_free(&log->system_calls);
    dump_free(&log->dump);
    buffer_free(&log->held_lines);
    map_free(&log->after_system_call);
    free(log);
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

static void hold_line(const struct reader *reader, struct batch *batch, const struct event *record)
{
    struct log *log = reader->state;
    struct event line = {.kind = EVENT_TEXT};
    event_set_text(&line, event_text(record));
    if (reader->needs & CONTENT_ORIGINAL_LINES)
        original_line_restore(batch, &line);
    buffer_add_char(&log->held_lines, (char)is_of_listing(record));
    buffer_add_text(&log->held_lines, event_text(&line));
    buffer_add_char(&log->held_lines, '\n');
    batch->out_of_memory |= log->held_lines.failed;
    if (log->held_lines.length > MAX_HELD_TEXT)
        release_lines(log, batch);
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

// Both processes of a fork translate the block after the system call, for the same place on the
// host, and both log as the same CPU.
static bool watch_for_fork(const struct reader *reader, const struct cpu *cpu,
                           const struct event *entry, enum claim claim)
{
    struct log *log = reader->state;
    if (claim == CLAIM_AGAIN && map_get(&log->after_system_call, entry->address) == cpu->number + 1)
        log->has_forked = log->listings.is_shared = true;
    if (claim != CLAIM_FIRST ||
        cpu_last_instruction(cpu, reader->isa).kind != INSTRUCTION_SYSTEM_CALL ||
        cpu_leads_to(cpu, reader->isa, entry->pc) != ANSWER_YES || !log->traits.has_entries)
        return true;
    return map_put(&log->after_system_call, entry->address, cpu->number + 1);
}

static bool start_again(const struct reader *reader, struct batch *batch)
{
    struct log *log = reader->state;
    listings_unbind(&log->listings);
    map_free(&log->after_system_call);
    log->listings.is_shared = false;
    return machine_restart(&log->machine, reader, batch, CPU_UNNAMED, "another run");
}

// QEMU puts the first block that it translates at the start of its code buffer.
static bool begins_another_run(const struct log *log, const struct event *entry)
{
    return log->first_listing && log->listings.latest == log->first_listing &&
           log->first_listing->pc == entry->pc && log->machine.running > 0 && entry->hart == 0 &&
           log->traits.has_entries && (entry->address - log->first_host) % HOST_PAGE == 0;
}

static bool add_names(const struct reader *reader, const struct event *entry,
                      const struct listing *listing)
{
    struct text symbol = qemu_entry_symbol(event_text(entry));
    bool done = true;
    for (size_t i = 0; done && symbol.length > 0 && i < (listing ? listing->count : 1U); i++)
        done =
            code_names_add(reader->names, listing ? listing->range->instructions[i].pc : entry->pc,
                           symbol, CODE_OFFSET_UNKNOWN);
    return done;
}

static bool find_listing(const struct reader *reader, const struct cpu *cpu,
                         const struct event *entry, const struct listing **listing)
{
    struct log *log = reader->state;
    enum claim claim;
    log->listings.is_shared |= log->machine.running + !cpu->has_run > 1;
    if (!listings_find(&log->listings, reader, entry, listing, &claim) ||
        !watch_for_fork(reader, cpu, entry, claim))
        return false;
    if (log->serial == 0) {
        log->first_listing = *listing;
        log->first_host = entry->address;
    }
    bool is_new = !*listing || claim != CLAIM_NONE;
    bool may_be_elsewhere = entry->flags & HAS_VALUE && reader->supplies & CONTENT_RANGES;
    if (!*listing && may_be_elsewhere &&
        (!siblings_find(&log->siblings, reader, entry, listing) ||
         (*listing && !map_put_pointer(&log->listings.by_host, entry->address, (void *)*listing))))
        return false;
    if (!*listing)
        note_unlisted(log, cpu, entry);
    return !reader->names || !is_new || add_names(reader, entry, *listing);
}

static bool enter(const struct reader *reader, struct batch *batch, struct event entry,
                  struct error *error)
{
    struct log *log = reader->state;
    struct cpu *cpu = machine_cpu(&log->machine, reader, entry.hart, error);
    if (!cpu)
        return false;
    if (reader->isa != ISA_ARM)
        entry.flags &= ~IS_THUMB;
    const struct listing *listing;
    if ((begins_another_run(log, &entry) && !start_again(reader, batch)) ||
        !find_listing(reader, cpu, &entry, &listing) ||
        !machine_leave_block(&log->machine, reader, batch, &entry))
        return error_no_memory(error);
    release_lines(log, batch);
    log->is_chained |= entry.flags & HAS_VALUE && !(entry.value & CFLAGS_NO_CHAIN);
    cpu_enter(cpu, &entry, listing, ++log->serial);
    return true;
}

// The short cut for nearly all of a log: entries into known blocks, each after one that ran whole.
// Returns the first record that is anything else.
static const struct event *enter_calmly(const struct reader *reader, struct batch *batch,
                                        const struct event *record, const struct event *end)
{
    struct log *log = reader->state;
    struct qemu_machine *machine = &log->machine;
    if (record->kind != RECORD_ENTRY || record->hart >= machine->cpus.count ||
        reader->needs & CONTENT_TEXT || !(reader->supplies & CONTENT_RANGES) || log->is_dumping ||
        log->listings.is_open || log->listings.latest || machine->stray_count > 0)
        return record;
    struct cpu *cpu = &machine->cpus.items[record->hart];
    const struct event *first = record;
    if (!cpu_is_calm(cpu) || !array_reserve(&batch->events, (size_t)(end - record)))
        return record;
    struct event *added = &batch->events.items[batch->events.count];
    const struct listing *held = cpu->listing;
    const uint32_t hart = cpu->number;
    for (uint16_t count = (uint16_t)cpu->count;
         record < end && record->kind == RECORD_ENTRY && record->hart == hart; record++) {
        const struct listing *listing = listings_find_bound(&log->listings, record);
        uint64_t flags = record->value & (CFLAGS_NO_CHAIN | CFLAGS_LIMIT);
        if (!listing || (flags != CFLAGS_NO_CHAIN &&
                         (flags != (CFLAGS_NO_CHAIN | 1) || count + listing->count != 2)))
            break;
        *added = (struct event){EVENT_RANGE,    HAS_PC,         hart,
                                .count = count, .pc = held->pc, .range = held->range};
        added++->privilege = held->privilege;
        held = listing;
        count = listing->count;
    }
    batch->events.count += (size_t)(record - first);
    if (record > first) {
        log->serial += (uint64_t)(record - first);
        machine->entered = cpu->number;
        cpu->steps += 2;
        cpu_enter(cpu, record - 1, held, log->serial);
    }
    return record;
}

static bool awaits_dump(const struct log *log, size_t number)
{
    const struct cpu *cpu = &log->machine.cpus.items[number];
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
    if (!log->traits.has_entries && !enter(reader, batch, entry, error))
        return false;
    size_t number = log->dump_hart, count = log->machine.cpus.count;
    if (number >= count || !awaits_dump(log, number)) {
        for (number = 0; number < count && !awaits_dump(log, number);)
            number++;
    }
    if (number < count && reader->supplies & CONTENT_REGISTERS)
        cpu_swap_dump(&log->machine.cpus.items[number], &log->dump, reader, batch);
    return true;
}

static void start_dump(struct log *log)
{
    log->is_dumping = !log->is_dump_aside;
    log->has_dump_pc = log->is_dump_aside = false;
    log->dump_hart = log->machine.entered;
    log->dump.registers.count = log->dump.digits.length = 0;
}

static bool add_to_dump(struct log *log, const struct event *record)
{
    if (record->kind == RECORD_DUMP_PC) {
        log->has_dump_pc = true;
        log->dump_pc = record->pc;
    } else if (record->kind == RECORD_DUMP_HART) {
        log->dump_hart = record->hart;
    } else {
        return dump_add(&log->dump, record);
    }
    return true;
}

static bool load_program(const struct reader *reader, struct batch *batch, uint64_t address)
{
    struct log *log = reader->state;
    if (log->has_start_code && !start_again(reader, batch))
        return false;
    log->has_start_code = true;
    struct event *mapping = batch_add_mapping_change(batch, 0, MAPPING_ADD);
    mapping->flags = HAS_ADDRESS;
    mapping->address = address;
    return true;
}

// Cortex-M's line names no CPU, and also appears when one core starts another.
static bool reset(const struct reader *reader, struct batch *batch, uint32_t number)
{
    struct log *log = reader->state;
    return (number == CPU_UNNAMED && log->machine.running > 1) ||
           machine_restart(&log->machine, reader, batch, number, "reset");
}

// The records that fail only when memory runs out.
static bool follow_simple(const struct reader *reader, struct batch *batch,
                          const struct event *record)
{
    struct log *log = reader->state;
    struct qemu_machine *machine = &log->machine;
    switch (record->kind) {
    case RECORD_LISTING:
        return listings_open(&log->listings);
    case RECORD_RESET:
        return reset(reader, batch, record->hart);
    case RECORD_TRIPLE_FAULT:
        return machine_restart(machine, reader, batch, CPU_UNNAMED, "triple fault");
    case RECORD_START_CODE:
        return load_program(reader, batch, record->address);
    case RECORD_SYSTEM_CALL:
        return system_calls_follow(&log->system_calls, event_text(record), machine->entered, batch);
    case RECORD_LISTED:
        listings_add_line(&log->listings, event_text(record));
        break;
    case RECORD_LINK:
        log->is_chained = true;
        break;
    case RECORD_STOPPED:
        machine_stop_block(machine, record);
        break;
    case RECORD_REWOUND:
        machine_rewind_block(machine, record);
        break;
    case RECORD_TRAP_DETAIL:
        machine_take_detail(machine, reader, batch, record);
        break;
    case RECORD_DUMP:
        start_dump(log);
        break;
    default:
        break;
    }
    return true;
}

static bool follow(const struct reader *reader, struct batch *batch, const struct event *record,
                   struct error *error)
{
    struct log *log = reader->state;
    if (log->is_dumping && !end_dump(reader, batch, error))
        return false;
    if (log->listings.is_open && record->kind != RECORD_LISTED && !listings_close(&log->listings))
        return error_no_memory(error);
    if (record->kind != RECORD_DUMP)
        log->is_dump_aside = qemu_announces_dump(record);
    if (record->kind == RECORD_ENTRY)
        return enter(reader, batch, *record, error);
    if (record->kind == RECORD_TRAP)
        return machine_take_trap(&log->machine, reader, batch, record, error);
    return follow_simple(reader, batch, record) || error_no_memory(error);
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
    if (record->kind != EVENT_TEXT && !follow(reader, batch, record, error))
        return false;
    if (!(reader->needs & CONTENT_TEXT) || record->flags & RECORD_IS_EMBEDDED)
        return true;
    if (record->kind == RECORD_ENTRY)
        batch_add_text(batch, event_text(record));
    else
        hold_line(reader, batch, record);
    return true;
}

// Views that only show the log may have it, with a warning. Any count would be false.
static bool refuse_counts(const struct reader *reader, const char *reason, struct error *error)
{
    if (!(reader->needs & (CONTENT_FRAGMENTS | CONTENT_TEXT)))
        return error_set(error, "%s: %s", reader->name, reason);
    warner_send(reader->warner, "%s: %s", reader->name, reason);
    return true;
}

static bool finish(const struct reader *reader, struct batch *batch, struct error *error)
{
    struct log *log = reader->state;
    if (log->is_dumping && !end_dump(reader, batch, error))
        return false;
    if (log->serial == 0 && log->traits.needs_entry)
        return error_set(error, "%s: " NOTHING_RAN, reader->name);
    if (!machine_flush(&log->machine, reader, batch))
        return error_no_memory(error);
    release_lines(log, batch);

    if (log->has_forked)
        warner_send(reader->warner,
                    "%s: the program called fork, and both processes log as one CPU; their "
                    "instructions are added up",
                    reader->name);
    if (log->machine.lost_traps > 0)
        warner_send(reader->warner,
                    "%s: the log does not tell which CPU took %" PRIu64 " of its traps",
                    reader->name, log->machine.lost_traps);
    if (log->unlisted > 0)
        warner_send(reader->warner,
                    "%s: %" PRIu64 " times a block ran that the log does not list, and only its "
                    "first instruction is counted; " HOW_TO_RECORD,
                    reader->name, log->unlisted);
    else if (log->stepwise < log->unsized / 2)
        return refuse_counts(reader,
                             "this QEMU log seems to name whole blocks, without their "
                             "instructions; " HOW_TO_RECORD,
                             error);
    return true;
}

bool qemu_resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct log *log = reader->state;
    bool was_chained = log->is_chained;
    if (log->traits.may_be_chained &&
        !refuse_counts(reader,
                       "without 'exec', a QEMU log does not show whether it was made with "
                       "'nochain'; record it with '-d in_asm,exec,nochain,cpu', or if it was, give "
                       "--trace-option nochain=1",
                       error))
        return false;
    log->traits.may_be_chained = false;
    struct events records = batch_take_events(batch);
    listings_prefetch(&log->listings, records);
    for (size_t i = 0; i < records.count; i++) {
        const struct event *end = records.items + records.count;
        i = (size_t)(enter_calmly(reader, batch, &records.items[i], end) - records.items);
        if (i < records.count && !take_record(reader, batch, &records.items[i], error))
            return false;
    }
    if (log->is_chained && !was_chained &&
        !refuse_counts(reader,
                       "this QEMU log was made without 'nochain', so most of the run is missing; "
                       "record it with '-d in_asm,exec,nochain'",
                       error))
        return false;
    return !batch->is_last || finish(reader, batch, error);
}
