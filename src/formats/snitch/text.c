// The text that gen_trace.py makes of a Snitch, Spatz or MemPool trace:
//
//     [TIME CYCLE] [M|S|U] [0xPC ASSEMBLY] #; NOTES
//
// A line without a time is in the cycle of the one before. One without a PC has only late results.
// MemPool has no privilege column. Performance metrics may follow the last instruction.
#include "formats/riscv/habits.h"
#include "formats/riscv/late.h"
#include "formats/riscv/stamp.h"
#include "formats/snitch/notes.h"
#include "formats/snitch/ssr.h"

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
    struct ssr ssr;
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

// The CSR that turns streams on is the FPU's.
static bool accesses_stream_switch(struct text assembly)
{
    struct text mnemonic, operand;
    return text_take_word(&assembly, &mnemonic) && text_take_word(&assembly, &operand) &&
           ssr_is_switch(operand);
}

// For an instruction that the disassembler did not know.
static bool has_notes_of_fpu(struct text rest)
{
    struct text assembly;
    text_take_until(&rest, ';', &assembly);
    text_take_blanks(&rest);
    return starts_in_any_case(rest, "f") || starts_in_any_case(rest, "ac") ||
           text_starts_with(rest, "[");
}

// Whether the FPU, not the core, printed this instruction. MemPool has no FPU of that kind.
// `rest` is the line from its mnemonic on.
static inline bool is_beside_core(const struct event *event, struct text rest)
{
    if (!event->privilege)
        return false;
    if (!(event->flags & STAMPED)) // within a cycle the core comes first
        return true;
    char letter = (char)(rest.start[0] | 0x20);
    if (letter == 'f')
        return !starts_in_any_case(rest, "fence");
    if (letter == 'v')
        return starts_in_any_case(rest, "vf");
    if (letter == 'c')
        return accesses_stream_switch(rest);
    return (letter == 'u' || letter == '.') && has_notes_of_fpu(rest);
}

// What comes before the PC. All may be empty.
struct columns {
    struct text all, time, cycle;
};

static inline bool parse_columns(const struct line_index *lines, struct text line,
                                 struct event *event, struct columns *columns)
{
    struct fields fields = fields_of(lines, line);
    struct text field = fields_next(&fields);
    const char *end = line.start;
    *columns = (struct columns){0};
    if (field_decimal(field, &event->time)) {
        columns->time = field;
        columns->cycle = fields_next(&fields);
        if (!field_decimal(columns->cycle, &event->cycle))
            return false;
        event->printed_time = span_of(line, field);
        event->flags = STAMPED;
        end = text_end(columns->cycle);
        field = fields_next(&fields);
    }
    if (is_privilege(field)) {
        event->privilege = (char)(field.start[0] & ~0x20);
        end = text_end(field);
    }
    // With one blank, after which a PC would stand.
    columns->all = text_between(line.start, end + (end > line.start && end < text_end(line)));
    return true;
}

static inline void set_instruction(struct event *event, struct text line, const char *pc,
                                   const char *mnemonic)
{
    struct text rest = text_between(mnemonic, text_end(line));
    event->kind = EVENT_INSTRUCTION;
    event->flags |= HAS_PC | (is_beside_core(event, rest) ? IS_BESIDE_CORE : 0);
    event->size = 4;
    event->body = span_of(line, (struct text){pc}).start;
    event->assembly = riscv_rough_assembly(line, rest);
}

// What follows the columns, which take `offset` bytes. The event stays text unless there is a PC.
static inline bool parse_body(const struct line_index *lines, struct text line, size_t offset,
                              struct event *event)
{
    struct text body = text_after(line, offset);
    const size_t usual = strlen("0x12345678 ");
    if (__builtin_expect(event->privilege && body.length > usual &&
                             eight_bytes_match(body.start, "0x??????") &&
                             body.start[usual - 1] == ' ' && body.start[usual] > ' ' &&
                             digits_as_hex(digits_load(body.start + 2, 8), &event->pc),
                         true)) {
        set_instruction(event, line, body.start, body.start + usual);
        return true;
    }
    struct fields fields = fields_of(lines, body);
    struct text field = fields_next(&fields);
    if (is_notes_mark(field)) {
        event->pc = 0;
        event->body = span_of(line, (struct text){body.start}).start;
        return field.start > line.start;
    }
    // Without a mnemonic after it, the PC may have been cut.
    struct text mnemonic = fields_next(&fields);
    if (!field_prefixed_hex(field, &event->pc) || mnemonic.length == 0 ||
        !(event->privilege || text_find(body, "#;")))
        return false;
    set_instruction(event, line, field.start, mnemonic.start);
    return true;
}

// The latest line with a time that was parsed field by field.
struct model {
    struct stamp_model stamp;
    struct span printed_time;
    char privilege;
};

// Fills in an event that has only its text so far. False if that is no trace line. `model`, if
// given, learns from it.
__attribute__((noinline)) static bool parse_line(const struct line_index *lines,
                                                 struct event *event, struct model *model)
{
    struct text line = event_text(event);
    struct columns columns;
    *event = (struct event){.text = event->text, .text_length = event->text_length};
    if (!parse_columns(lines, line, event, &columns) ||
        !parse_body(lines, line, columns.all.length, event))
        return false;
    if (model && event->flags & STAMPED) {
        stamp_model_learn(&model->stamp, columns.all, columns.time, columns.cycle);
        model->printed_time = event->printed_time;
        model->privilege = event->privilege;
    }
    return true;
}

static inline bool parse_like_model(const struct line_index *lines, struct text line,
                                    struct event *event, const struct model *model)
{
    if (!stamp_model_read(&model->stamp, line, &event->time, &event->cycle))
        return false;
    event->flags = STAMPED;
    event->printed_time = model->printed_time;
    event->privilege = model->privilege;
    return parse_body(lines, line, model->stamp.length, event);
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
        event_set_text(&event, line);
        // The raw .dasm has a dictionary where the notes are.
        count += parse_line(head, &event, NULL) && event.kind == EVENT_INSTRUCTION &&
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
    if (!state)
        return;
    late_results_free(&state->late);
    ssr_free(&state->ssr);
    free(state);
}

FLATTEN static void parse(const struct reader *restrict reader, struct batch *restrict batch)
{
    const struct state *state = reader->state;
    const char *next_note = find_wanted_note(reader, batch->block);
    struct stamp latest = {0};
    struct model model = {0};
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct event *event = batch_add_text(batch, line);
        if (!parse_like_model(&batch->lines, line, event, &model) &&
            !parse_line(&batch->lines, event, &model)) {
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
    if (batch->has_unfinished)
        ssr_resolve(&state->ssr, reader, batch);
    return !batch->has_unfinished || late_match(&state->late, reader, batch, error);
}

const struct format snitch_format = {
    .name = "snitch",
    .summary = "Snitch, Spatz and MemPool text from gen_trace.py",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_TRAPS | CONTENT_TIME | CONTENT_CYCLES |
                CONTENT_ASSEMBLY | RISCV_EFFECTS | CONTENT_TEXT,
    .has_one_hart = true,
    .habits = {.offloading = SNITCH_OFFLOADING,
               .boot_rom = RISCV_BOOT_ROM,
               .has_late_results = true},
    .detect = detect,
    .open = open_text,
    .close = close_text,
    .parse = parse,
    .resolve = resolve,
};
