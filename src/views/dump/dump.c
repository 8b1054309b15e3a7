#include "views/dump/dump.h"

#include "base/names.h"
#include "program/labels.h"
#include "views/dump/layout.h"

#include <stdlib.h>

// A run may touch any number of data addresses, so only recent ones are remembered.
enum {
    REMEMBERED_ADDRESSES = 1 << 14
};

struct known_pc {
    uint64_t pc;
    struct text place, assembly;
};

struct data_address {
    uint64_t address;
    struct text variable; // NULL in an unused slot
    uint64_t offset;
};

struct dump {
    const struct dump_layout *layout;
    const struct trace_facts *facts;
    struct program *program;
    struct disassembly *disassembly; // NULL unless it is needed
    uint64_t instructions;           // so far

    struct mappings mappings;
    struct map known_pcs; // by address in the program, in `storage`
    struct arena storage;
    struct data_address *data_addresses;
    struct names variables;
    struct buffer scratch, short_name;
};

static struct text lay_out(struct dump *dump, const struct dump_place *place)
{
    dump->scratch.length = 0;
    dump->layout->add_place(&dump->scratch, place);
    return buffer_text(&dump->scratch);
}

static const struct known_pc *learn_pc(struct dump *dump, uint64_t pc, uint64_t address,
                                       struct error *error)
{
    struct dump_place place = {.has_pc = true, .pc = pc};
    if (dump->program) {
        struct location location;
        if (!program_locate(dump->program, address, &location, error))
            return NULL;
        const struct frame *frame = &location.frames[0];
        const char *name = frame->function ? frame->function : location.symbol;
        if (name)
            place.function = text_of(program_display_name(dump->program, name));
        if (name && dump->layout == &dump_as_text && program_shortens_names(dump->program)) {
            dump->short_name.length = 0;
            name_add_shortened(&dump->short_name, place.function.start, (struct name_detail){0});
            place.function = buffer_text(&dump->short_name);
        }
        place.path = frame->path;
        place.line = frame->line;
    }
    struct known_pc code = {.pc = pc, .place = lay_out(dump, &place)};
    if (dump->disassembly && !disassembly_get(dump->disassembly, address, &code.assembly, error))
        return NULL;
    code.place.start = arena_copy(&dump->storage, code.place.start, code.place.length);
    struct known_pc *kept = arena_copy(&dump->storage, &code, sizeof code);
    if (code.place.start && kept && !dump->short_name.failed &&
        map_put_pointer(&dump->known_pcs, address, kept))
        return kept;
    error_no_memory(error);
    return NULL;
}

static bool has_own_name(const struct event *event)
{
    bool is_call = event->kind == EVENT_ENTRY || event->kind == EVENT_EXIT;
    return event->text_length > 0 && (event->kind == EVENT_SAMPLE || event->kind == EVENT_CALLER ||
                                      (is_call && !(event->flags & HAS_PC)));
}

static bool find_place(struct dump *dump, struct batch *batch, struct dump_row *row,
                       uint64_t address, struct error *error)
{
    const struct event *event = row->event;
    bool is_named = has_own_name(event);
    if ((event->flags & HAS_PC) && !is_named) {
        const struct known_pc *code = map_get_pointer(&dump->known_pcs, address);
        if ((!code || code->pc != event->pc) && !(code = learn_pc(dump, event->pc, address, error)))
            return false;
        row->place = code->place;
        if (row->assembly.length == 0)
            row->assembly = code->assembly;
        return true;
    }
    struct dump_place place = {.has_pc = event->flags & HAS_PC, .pc = event->pc};
    if (is_named) {
        place.function = event_text(event);
        place.path = event->source_path;
        place.line = event->source_line;
    }
    row->place = batch_keep_text(batch, lay_out(dump, &place));
    return true;
}

static bool learn_data_address(struct dump *dump, uint64_t address, struct data_address *slot,
                               struct error *error)
{
    struct variable variable;
    if (!program_variable_at(dump->program, address, &variable, error))
        return false;
    *slot = (struct data_address){.address = address, .variable = text_of("")};
    if (!variable.name)
        return true;
    dump->scratch.length = 0;
    buffer_add(&dump->scratch, program_display_name(dump->program, variable.name));
    buffer_add(&dump->scratch, variable.field);
    size_t number;
    if (!names_add(&dump->variables, buffer_text(&dump->scratch), &number))
        return error_no_memory(error);
    slot->variable = dump->variables.list.items[number];
    slot->offset = variable.field[0] ? 0 : address - variable.start;
    return true;
}

static bool find_variable(struct dump *dump, struct dump_row *row, struct error *error)
{
    const struct event *event = row->event;
    bool is_access = event->kind == EVENT_LOAD || event->kind == EVENT_STORE;
    if (!is_access || !(event->flags & HAS_ADDRESS) || !dump->program)
        return true;
    uint64_t address = event->address;
    struct data_address *slot =
        &dump->data_addresses[(address ^ address / REMEMBERED_ADDRESSES) % REMEMBERED_ADDRESSES];
    if ((!slot->variable.start || slot->address != address) &&
        !learn_data_address(dump, address, slot, error))
        return false;
    row->variable = slot->variable;
    row->variable_offset = slot->offset;
    return true;
}

// An instruction, or one of its effects.
static bool belongs_to_latest_instruction(const struct event *event)
{
    return event->kind >= EVENT_INSTRUCTION && event->kind <= EVENT_STORE &&
           !(event->flags & IS_LATE);
}

// The lines that a format explains are shown as the events that they stand for.
static bool is_shown(const struct event *event)
{
    return !(event->flags & IS_OUTSIDE) && event->kind != EVENT_CONTEXT_SAVE &&
           event->kind != EVENT_CONTEXT_RESTORE &&
           (event->kind != EVENT_TEXT || (event->flags & IS_UNPARSED)) &&
           (event->kind != EVENT_MAPPING || event->change != MAPPING_SWITCH);
}

// The ordered step: the batch's storage gets a row for each event, empty if that is not shown.
static bool prepare_rows(void *context, struct batch *batch, struct error *error)
{
    struct dump *dump = context;
    struct dump_row *rows = batch_storage(batch, sizeof *rows);
    if (!rows)
        return error_no_memory(error);
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        uint64_t address;
        if (!mappings_follow(&dump->mappings, event, &address))
            return error_no_memory(error);
        dump->instructions += event->kind == EVENT_INSTRUCTION;
        struct dump_row *row = &rows[i];
        *row = (struct dump_row){is_shown(event) ? event : NULL};
        if (!row->event)
            continue;
        if (event->kind == EVENT_INSTRUCTION)
            row->assembly = event_span(event, event->assembly);
        row->index = belongs_to_latest_instruction(event) ? dump->instructions : 0;
        if (!find_place(dump, batch, row, address, error) || !find_variable(dump, row, error))
            return false;
    }
    return !(dump->scratch.failed || batch->out_of_memory) || error_no_memory(error);
}

static void format_rows(const void *context, struct batch *batch)
{
    const struct dump *dump = context;
    const struct dump_row *rows = (const struct dump_row *)batch->marks.items;
    for (size_t i = 0; i < batch->events.count; i++) {
        if (rows[i].event)
            dump->layout->add_row(&batch->output, dump->facts, &rows[i]);
    }
}

bool dump_run(struct run *run, struct disassembly *disassembly, enum dump_form form,
              struct output *output, struct error *error)
{
    static const struct dump_layout *const layouts[] = {
        [DUMP_TEXT] = &dump_as_text, [DUMP_JSONL] = &dump_as_jsonl, [DUMP_CSV] = &dump_as_csv};
    struct dump dump = {
        .layout = layouts[form],
        .facts = trace_facts(run->trace),
        .program = run->program,
        .data_addresses = calloc(REMEMBERED_ADDRESSES, sizeof *dump.data_addresses),
        .scratch = buffer_like(&output->buffer),
    };
    if (!dump.data_addresses)
        return error_no_memory(error);
    if ((dump.facts->supplies & (CONTENT_INSTRUCTIONS | CONTENT_ASSEMBLY)) == CONTENT_INSTRUCTIONS)
        dump.disassembly = disassembly;
    if (dump.layout->add_heading)
        dump.layout->add_heading(&output->buffer, dump.facts);
    struct view view = {
        .needs = ~(unsigned)(CONTENT_TEXT | CONTENT_RANGES),
        .context = &dump,
        .consume = prepare_rows,
        .format = format_rows,
        .output = output,
    };
    bool done = (mappings_start(&dump.mappings, run->program) || error_no_memory(error)) &&
                run_read(run, &view, error);
    mappings_free(&dump.mappings);
    map_free(&dump.known_pcs);
    arena_free(&dump.storage);
    free(dump.data_addresses);
    names_free(&dump.variables);
    buffer_free(&dump.scratch);
    buffer_free(&dump.short_name);
    return done;
}

static void format_port(const void *context, struct batch *batch)
{
    const uint64_t *port = context;
    for (size_t i = 0; i < batch->events.count; i++) {
        const struct event *event = &batch->events.items[i];
        if (event->kind != EVENT_PORT_WRITE || event->address != *port || !is_shown(event))
            continue;
        for (size_t at = 0; at < event->size; at++) {
            char byte = (char)(event->value >> 8 * at);
            bool is_layout = byte == '\n' || byte == '\r' || byte == '\t';
            if (batch->output.terminal && !is_layout)
                buffer_add_untrusted(&batch->output, (struct text){&byte, 1});
            else
                buffer_add_char(&batch->output, byte);
        }
    }
}

bool dump_port(struct run *run, uint64_t port, struct output *output, struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    if (!(facts->supplies & CONTENT_MESSAGES))
        return error_set(error, "%s: this trace (format '%s') has no ports; an SWO capture has",
                         facts->input->name, facts->format->name);
    struct view view = {CONTENT_MESSAGES, &port, .format = format_port, .output = output};
    return run_read(run, &view, error);
}
