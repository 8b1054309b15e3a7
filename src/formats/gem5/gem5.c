// gem5's Exec trace: from records to events.
#include "formats/gem5/records.h"
#include "formats/streams.h"
#include "trace/code_names.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    // gem5 names the nearest symbol below an address, however far: "_end+140737350460435".
    LARGEST_FUNCTION = 1 << 20
};

// An address, or for want of one a symbol's number and an offset.
struct place {
    bool has_pc;
    uint64_t pc;
    size_t symbol;
};

struct thread {
    uint32_t hart;
    bool has_run;
    bool shows_macro_ops; // so a micro-op with the same PC never begins an instruction
    bool was_micro_op;
    struct place place;
};

// Up to version 20.1, a line that has a symbol has no address.
struct definition {
    bool is_ambiguous;
    uint64_t address;
};

struct state {
    struct streams streams;
    struct buffer stream_name;
    ARRAY(struct thread) threads;
    size_t current;

    struct names symbols;
    ARRAY(struct definition) definitions; // by symbol, of those in the ELF files
    bool has_definitions, out_of_memory;
    struct place named;  // by the latest GEM5_SYMBOL
    uint64_t unresolved; // instructions
};

static size_t detect(const struct line_index *head)
{
    size_t records = 0;
    for (size_t i = 0; i < head->ends.count; i++)
        records += gem5_parse_line(head, line_index_get(head, i), &(struct gem5_line){0});
    return records;
}

// Mnemonics that no other instruction set has in gem5's spelling.
static bool is_riscv(struct text assembly)
{
    return text_starts_with(assembly, "c_") || text_starts_with(assembly, "auipc") ||
           text_starts_with(assembly, "csrr");
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    size_t ticks = 0, results = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct gem5_line line;
        if (gem5_parse_line(head, line_index_get(head, i), &line)) {
            ticks += line.has_tick;
            if (reader->isa == ISA_UNKNOWN && is_riscv(line.rest))
                reader->isa = ISA_RISCV64;
            results += text_find(line.rest, "D=0x") != NULL;
        }
    }
    if (ticks == 0)
        reader->supplies &= ~CONTENT_TIME;
    if (results == 0 || !isa_is_riscv(reader->isa))
        reader->supplies &= ~(CONTENT_REGISTERS | CONTENT_STACK_POINTER);
    reader->state = calloc(1, sizeof(struct state));
    return reader->state || error_no_memory(error);
}

static void close_trace(struct reader *reader)
{
    struct state *state = reader->state;
    if (!state)
        return;
    streams_free(&state->streams);
    buffer_free(&state->stream_name);
    free(state->threads.items);
    names_free(&state->symbols);
    free(state->definitions.items);
    free(state);
}

static bool switch_stream(const struct reader *reader, const struct event *record,
                          struct error *error)
{
    struct state *state = reader->state;
    struct buffer *name = &state->stream_name;
    name->length = 0;
    buffer_add_bytes(name, &record->hart, sizeof record->hart);
    buffer_add_text(name, event_text(record));
    if (!streams_find(&state->streams, reader, buffer_text(name), event_text(record),
                      &state->current, error))
        return false;
    struct thread added = {.hart = state->streams.harts.items[state->current]};
    return (!name->failed &&
            (state->current < state->threads.count || array_push(&state->threads, added))) ||
           error_no_memory(error);
}

static bool define(void *context, const struct symbol *symbol)
{
    struct state *state = context;
    size_t number;
    if (!names_add(&state->symbols, text_of(symbol->name), &number) ||
        (number == state->definitions.count &&
         !array_push(&state->definitions, (struct definition){.address = symbol->start}))) {
        state->out_of_memory = true;
        return false;
    }
    struct definition *definition = &state->definitions.items[number];
    definition->is_ambiguous |= definition->address != symbol->start;
    return true;
}

static bool look_up(const struct reader *reader, const struct event *record, struct error *error)
{
    struct state *state = reader->state;
    if (!state->has_definitions && reader->program)
        program_each_symbol(reader->program, define, state);
    state->has_definitions = true;
    size_t number;
    if (state->out_of_memory || !names_add(&state->symbols, event_text(record), &number))
        return error_no_memory(error);
    state->named = (struct place){.pc = record->value, .symbol = number};
    if (number < state->definitions.count && !state->definitions.items[number].is_ambiguous)
        state->named =
            (struct place){true, state->definitions.items[number].address + record->value, 0};
    return true;
}

static void set_place(struct event *event, const struct thread *thread)
{
    event->hart = thread->hart;
    event->flags |= thread->place.has_pc ? HAS_PC : 0;
    event->pc = thread->place.has_pc ? thread->place.pc : 0;
}

// A macro-op has a line of its own before those of its micro-ops, unless ExecMacro is off.
static void place_line(struct state *state, struct thread *thread, struct event *event)
{
    struct place place = event->flags & HAS_PC ? (struct place){true, event->pc, 0} : state->named;
    bool is_micro_op = event->kind != EVENT_INSTRUCTION;
    bool has_stayed = thread->has_run && place.has_pc == thread->place.has_pc &&
                      place.pc == thread->place.pc && place.symbol == thread->place.symbol;
    thread->shows_macro_ops |= is_micro_op && has_stayed && !thread->was_micro_op;
    bool begins = !is_micro_op || !has_stayed ||
                  (event->kind == GEM5_FIRST_MICRO_OP && !thread->shows_macro_ops);
    thread->has_run = true;
    thread->was_micro_op = is_micro_op;
    thread->place = place;
    if (begins) {
        event->kind = EVENT_INSTRUCTION;
        set_place(event, thread);
        state->unresolved += !place.has_pc;
    } else {
        *event = (struct event){.kind = EVENT_TEXT,
                                .hart = thread->hart,
                                .text = event->text,
                                .text_length = event->text_length};
    }
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct state *state = reader->state;
    struct events records = batch_take_events(batch);
    for (struct event *record = records.items; records.count-- > 0; record++) {
        if (record->kind == GEM5_NAME) {
            if (record->value < LARGEST_FUNCTION &&
                !code_names_add(reader->names, record->pc, event_text(record), record->value))
                return error_no_memory(error);
            continue;
        }
        if (record->kind == GEM5_STREAM || record->kind == GEM5_SYMBOL) {
            if (!(record->kind == GEM5_STREAM ? switch_stream : look_up)(reader, record, error))
                return false;
            continue;
        }
        if (record->kind == EVENT_INSTRUCTION || record->kind >= GEM5_FIRST_MICRO_OP)
            place_line(state, &state->threads.items[state->current], record);
        else if (record->kind != EVENT_TEXT)
            set_place(record, &state->threads.items[state->current]);
        batch_add(batch, *record);
    }
    if (batch->is_last && state->unresolved > 0)
        warner_send(reader->warner,
                    "%s: %" PRIu64 " instructions have a symbol in place of an address, and %s",
                    reader->name, state->unresolved,
                    reader->program ? "the ELF file has no such code, or more than one; record "
                                      "with --debug-flags=Exec,-ExecSymbol"
                                    : "only the ELF file can tell where they are");
    return true;
}

const struct format gem5_format = {
    .name = "gem5",
    .summary = "gem5 --debug-flags=Exec",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TIME | CONTENT_ASSEMBLY | CONTENT_REGISTERS |
                CONTENT_STACK_POINTER | CONTENT_MEMORY | CONTENT_TEXT,
    .habits = {.omits_trapping_instructions = true, .shows_failed_attempts = true},
    .detect = detect,
    .open = open_trace,
    .close = close_trace,
    .parse = gem5_parse,
    .resolve = resolve,
};
