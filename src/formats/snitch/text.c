// The text that gen_trace.py makes of a Snitch, Spatz or MemPool trace:
//
//     [TIME CYCLE] [M|S|U] [0xPC ASSEMBLY] #; NOTES
//
// A line without a time is in the cycle of the one before. One without a PC has only late results.
// MemPool has no privilege column. Performance metrics may follow the last instruction.
#include "formats/riscv/late.h"
#include "formats/snitch/notes.h"

#include <stdlib.h>

enum {
    STAMPED = HAS_TIME | HAS_CYCLE
};

struct stamp {
    uint64_t time, cycle;
    uint16_t flags;
};

struct state {
    uint32_t hart;
    struct late_results late;
    struct stamp latest;
    bool in_metrics;
};

static inline bool is_privilege(struct text field)
{
    char letter = (char)(field.start[0] & ~0x20);
    return field.length == 1 && (letter == 'M' || letter == 'S' || letter == 'U');
}

static inline bool is_notes_mark(struct text field)
{
    return text_starts_with(field, "#;");
}

// Whether the FPU, not the core, printed this instruction. MemPool has no FPU of that kind.
static inline bool is_beside_core(const struct event *event, struct text mnemonic, struct text line)
{
    if (!event->privilege)
        return false;
    if (!(event->flags & STAMPED)) // within a cycle the core comes first
        return true;
    struct text rest = text_between(text_end(mnemonic), text_end(line)), operand;
    switch (mnemonic.start[0] | 0x20) {
    case 'f':
        return !starts_in_any_case(mnemonic, "fence");
    case 'v':
        return starts_in_any_case(mnemonic, "vf");
    case 'c': // the CSR that turns streams on is the FPU's
        return text_take_word(&rest, &operand) &&
               (text_is_ignoring_case(operand, "ssr,") ||
                text_is_ignoring_case(operand, "unknown_7c0,") || text_is(operand, "1984,"));
    case 'u':
    case '.': // the disassembler did not know it, so its operands must tell
        text_take_until(&rest, ';', &operand);
        text_take_blanks(&rest);
        return starts_in_any_case(rest, "f") || starts_in_any_case(rest, "ac") ||
               text_starts_with(rest, "[");
    default:
        return false;
    }
}

// Fills in the event, which is text unless the line has a PC. False if it is no trace line.
static inline bool parse_line(const struct line_index *lines, struct text line, struct event *event)
{
    struct fields fields = fields_of(lines, line);
    struct text field = fields_next(&fields);
    const char *columns_end = NULL;
    if (field_decimal(field, &event->time)) {
        event->printed_time = span_of(line, field);
        field = fields_next(&fields);
        if (!field_decimal(field, &event->cycle))
            return false;
        event->flags = STAMPED;
        columns_end = text_end(field);
        field = fields_next(&fields);
    }
    if (is_privilege(field)) {
        event->privilege = (char)(field.start[0] & ~0x20);
        columns_end = text_end(field);
        field = fields_next(&fields);
    }
    if (is_notes_mark(field)) {
        // One blank after the columns is where a PC would stand.
        event->body =
            span_of(line, (struct text){columns_end ? columns_end + 1 : line.start}).start;
        return columns_end || field.start > line.start;
    }
    // Without a mnemonic after it, the PC may have been cut.
    struct text mnemonic = fields_next(&fields);
    if (!field_prefixed_hex(field, &event->pc) || mnemonic.length == 0 ||
        !(event->privilege || text_find(line, "#;")))
        return false;
    event->kind = EVENT_INSTRUCTION;
    event->flags |= HAS_PC | (is_beside_core(event, mnemonic, line) ? IS_BESIDE_CORE : 0);
    event->size = 4;
    event->body = span_of(line, field).start;
    event->assembly = span_of(line, mnemonic);
    return true;
}

static struct span whole_assembly(const struct line_index *lines, const struct event *event)
{
    struct text rest = text_after(event_text(event), event->assembly.start);
    // RISC-V assembly has no '#', so this is the mark of the notes.
    const char *notes = memchr(rest.start, '#', rest.length);
    return span_of(event_text(event),
                   fields_trim_end(lines, notes ? text_between(rest.start, notes) : rest));
}

// The first line that may have a note for this reading, or the end.
static const char *find_wanted_note(const struct reader *reader, struct text rest)
{
    if (reader->needs & (CONTENT_REGISTERS | CONTENT_MEMORY))
        return rest.start;
    if (reader->needs & (CONTENT_TRAPS | CONTENT_STACK_POINTER))
        return snitch_next_note_for_stacks(rest);
    return text_end(rest);
}

static void inherit(struct event *event, struct stamp *latest)
{
    if (event->flags & STAMPED) {
        *latest = (struct stamp){event->time, event->cycle, STAMPED};
    } else {
        event->time = latest->time;
        event->cycle = latest->cycle;
        event->flags |= latest->flags;
    }
}

static size_t detect(const struct line_index *head)
{
    size_t count = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        struct event event = {0};
        // The raw .dasm has a dictionary where the notes are.
        count += parse_line(head, line, &event) && event.kind == EVENT_INSTRUCTION &&
                 !text_find(line, "#; {");
    }
    return count;
}

static bool open_text(struct reader *reader, const struct line_index *head, struct error *error)
{
    (void)head;
    reader->isa = ISA_RISCV32;
    struct state *state = reader->state = calloc(1, sizeof *state);
    if (!state)
        return error_no_memory(error);
    state->hart = riscv_hart_in_name(reader, "hart_", 16);
    return true;
}

static void close_text(struct reader *reader)
{
    struct state *state = reader->state;
    if (state)
        late_results_free(&state->late);
    free(state);
}

FLATTEN static void parse(const struct reader *reader, struct batch *batch)
{
    const struct state *state = reader->state;
    const char *next_note = find_wanted_note(reader, batch->block);
    struct stamp latest = {0};
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct event *event = batch_add_text(batch, line);
        if (!parse_line(&batch->lines, line, event)) {
            batch->events.count--;
            batch_add_unparsed(batch, line);
            continue;
        }
        event->hart = state->hart;
        inherit(event, &latest);
        if (event->kind == EVENT_INSTRUCTION && (reader->needs & CONTENT_ASSEMBLY))
            event->assembly = whole_assembly(&batch->lines, event);
        if (next_note >= text_end(line))
            continue;
        snitch_add_notes(reader, batch);
        next_note = find_wanted_note(reader, text_between(text_end(line), text_end(batch->block)));
    }
}

// Only the lines before the block's first time still lack theirs.
static void carry_time(struct state *state, struct events events)
{
    for (size_t i = 0; i < events.count && !(events.items[i].flags & STAMPED); i++) {
        if (!(events.items[i].flags & IS_ASIDE))
            inherit(&events.items[i], &state->latest);
    }
    for (size_t i = events.count; i-- > 0;) {
        if (events.items[i].flags & STAMPED) {
            inherit(&events.items[i], &state->latest);
            return;
        }
    }
}

static void accept_metrics(struct state *state, struct events events)
{
    for (size_t i = 0; i < events.count; i++) {
        struct event *event = &events.items[i];
        if (!(event->flags & IS_ASIDE))
            state->in_metrics = false;
        else if (starts_in_any_case(text_trim(event_text(event)), "## Performance metrics"))
            state->in_metrics = true;
        if (state->in_metrics)
            event->flags &= ~IS_UNPARSED;
    }
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct state *state = reader->state;
    carry_time(state, batch->events);
    if (batch->unparsed_count > 0 || state->in_metrics)
        accept_metrics(state, batch->events);
    return late_match(&state->late, reader, batch, error);
}

const struct format snitch_format = {
    .name = "snitch",
    .summary = "Snitch, Spatz and MemPool text from gen_trace.py",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_TIME | CONTENT_CYCLES |
                CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .has_one_hart = true,
    .detect = detect,
    .open = open_text,
    .close = close_text,
    .parse = parse,
    .resolve = resolve,
};
