// Valgrind's lackey: "I  0040114f,5", and under it " L", " S" or " M" and an address and a size.
#include "trace/format.h"

#include <stdlib.h>

enum {
    RECORD_IMAGE = EVENT_FIRST_SCRATCH, // text: the path that the next mapping is for
    RECORD_THREAD,                      // hart: the one that runs from here on
};

struct state {
    bool has_run; // since the latest banner
    bool has_pc;
    uint64_t pc; // of the latest instruction
    uint32_t hart;
    struct buffer image;
};

struct line {
    char type;
    uint64_t address, size;
};

static inline bool parse_line(const struct line_index *lines, struct text text, struct line *line)
{
    struct fields fields = fields_of(lines, text);
    struct text type = fields_next(&fields), place = fields_next(&fields);
    if (type.length != 1 || place.length < 3 || fields.starts != 0)
        return false;
    const char *comma = text_end(place) - 2;
    while (*comma != ',' && comma > place.start)
        comma--;
    line->type = type.start[0];
    return (line->type == 'I' || line->type == 'L' || line->type == 'S' || line->type == 'M') &&
           comma > place.start && field_hex(text_between(place.start, comma), &line->address) &&
           field_decimal(text_between(comma + 1, text_end(place)), &line->size);
}

// "==PID== " or "--PID-- ", which may have a time before the number.
static bool take_valgrinds_prefix(struct text *line)
{
    struct text rest = text_trim(*line);
    const char *mark = text_starts_with(rest, "==") ? "==" : "--";
    if (!text_take(&rest, mark) || rest.length == 0 || !is_digit(rest.start[0]))
        return false;
    const char *end = text_find(rest, mark);
    if (end)
        *line = text_trim(text_between(end + 2, text_end(rest)));
    return end != NULL;
}

static size_t detect(const struct line_index *head)
{
    size_t records = 0;
    bool has_banner = false;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text text = line_index_get(head, i);
        records += parse_line(head, text, &(struct line){0});
        has_banner |= take_valgrinds_prefix(&text) && text_starts_with(text, "Lackey");
    }
    return records + has_banner;
}

static bool open_trace(struct reader *reader, const struct line_index *head, struct error *error)
{
    size_t records = 0, instructions = 0;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct line line;
        if (parse_line(head, line_index_get(head, i), &line)) {
            records++;
            instructions += line.type == 'I';
        }
    }
    if (records == 0 && detect(head) > 0)
        return error_set(error, "%s: this lackey log has no trace; record it with --trace-mem=yes",
                         reader->name);
    // Traces for cache simulators have the accesses alone.
    if (records > 0 && instructions == 0)
        reader->supplies &= ~CONTENT_INSTRUCTIONS;
    reader->state = calloc(1, sizeof(struct state));
    return reader->state || error_no_memory(error);
}

static void close_trace(struct reader *reader)
{
    struct state *state = reader->state;
    if (state)
        buffer_free(&state->image);
    free(state);
}

// "SCHED[2]:  acquired lock", from --trace-sched=yes. Valgrind counts threads from 1.
static bool take_thread(struct text rest, uint64_t *thread)
{
    return text_take(&rest, "SCHED[") && text_take_decimal(&rest, thread) && *thread > 0 &&
           *thread <= UINT32_MAX && text_take(&rest, "]:") &&
           text_starts_with(text_trim(rest), "acquired lock");
}

// With "-v -v", Valgrind says where it put each image.
static void parse_other(struct batch *batch, struct text line)
{
    struct text rest = text_trim(line);
    uint64_t linked, address, thread;
    if (!take_valgrinds_prefix(&rest)) {
        // A superblock, --trace-sched's word of a signal or a killed thread, or the second line of
        // a complaint about unwind tables.
        if (text_starts_with(rest, "SB ") || text_starts_with(rest, "SCHEDSETJMP(") ||
            (text_starts_with(rest, "0x") && text_find(line, "]={")))
            batch_add_text(batch, line);
        else
            batch_add_unparsed(batch, line);
        return;
    }
    batch_add_text(batch, line);
    if (text_starts_with(rest, "Lackey, an example"))
        event_set_text(batch_add_kind(batch, EVENT_RESTART, IS_FOR_ALL_HARTS),
                       text_of("the run starts again"));
    else if (take_thread(rest, &thread))
        batch_add_kind(batch, RECORD_THREAD, 0)->hart = (uint32_t)(thread - 1);
    else if (text_take(&rest, "Reading syms from "))
        batch_add_text(batch, rest)->kind = RECORD_IMAGE;
    else if (text_take(&rest, "svma ") && text_take_prefixed_hex(&rest, &linked) &&
             text_take(&rest, ", avma ") && text_take_prefixed_hex(&rest, &address) &&
             !batch_line_is_cut(batch, line))
        batch_add(batch, (struct event){.kind = EVENT_MAPPING,
                                        .flags = HAS_ADDRESS | HAS_VALUE,
                                        .address = address,
                                        .value = linked});
}

// Without its line end, "1" could be the start of 16; so could 3 of 32.
static uint8_t size_of(const struct batch *batch, struct text text, const struct line *line)
{
    bool may_be_longer = line->size == 1 || (line->size == 3 && line->type != 'I');
    if (line->size > UINT8_MAX || (may_be_longer && batch_line_is_cut(batch, text)))
        return 0;
    return (uint8_t)line->size;
}

static void add_access(struct batch *batch, enum event_kind kind, uint64_t address, uint8_t size)
{
    struct event *access = batch_add_blank(batch);
    access->kind = kind;
    access->flags = HAS_ADDRESS;
    access->size = size;
    access->address = address;
}

// A line exactly as lackey prints it: "I  0040114f,5" or " S 1fff000d58,8".
static inline bool parse_in_columns(struct text text, struct line *line)
{
    const size_t lead = strlen("I  "), shortest = strlen("I  0040114f,5");
    if (text.length < shortest)
        return false;
    const char *at = text.start, *comma = text_end(text) - 2;
    line->type = (char)(at[0] ^ at[1] ^ ' ');
    line->size = (uint64_t)(comma[1] - '0');
    bool is_access = (at[0] == ' ') & ((at[1] == 'L') | (at[1] == 'S') | (at[1] == 'M'));
    bool is_instruction = (at[0] == 'I') & (at[1] == ' ');
    size_t digits = (size_t)(comma - at) - lead;
    if (!((is_access | is_instruction) & (at[2] == ' ') & (*comma == ',') & (line->size <= 9) &
          (digits <= 16)))
        return false;
    // Addresses of 8 and of 10 digits alternate at random, so both take the same path.
    uint64_t high = digits_load(at + lead, 8), low, zeros = EVERY_BYTE('0');
    unsigned extra = 4 * (unsigned)(digits - 8); // half of the bits of the digits before the last 8
    high = high << (32 - extra) << (32 - extra) | zeros >> extra >> extra;
    bool is_hex = digits_as_hex_pair(high, digits_load(comma - 8, 8), &high, &low);
    line->address = high << 32 | low;
    return is_hex;
}

// For a view of instructions alone. Adds the lines from `number` on for as long as they are in
// columns, and returns the first that is not. Each line is written as an event, but only an
// instruction's is kept: a branch on the type would often be mispredicted.
static size_t parse_instructions(struct batch *restrict batch, size_t number)
{
    const uint32_t *ends = batch->lines.ends.items;
    const char *block = batch->block.start, *at = line_index_get(&batch->lines, number).start;
    size_t whole_lines = batch->lines.ends.count - !text_ends_with(batch->block, "\n");
    if (!array_reserve(&batch->events, batch->lines.ends.count - number))
        return number;
    struct event *event = batch->events.items + batch->events.count;
    for (struct line line; number < whole_lines; number++) {
        struct text text = text_between(at, block + ends[number]);
        if (!parse_in_columns(text, &line))
            break;
        *event = (struct event){.kind = EVENT_INSTRUCTION, .flags = HAS_PC, .pc = line.address};
        event_set_text(event, text);
        event->size = (uint8_t)line.size;
        event += line.type == 'I';
        at = text_end(text) + 1;
    }
    batch->events.count = (size_t)(event - batch->events.items);
    return number;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    // Accesses are all that some traces have, and a file without events would be refused.
    bool needs_accesses =
        reader->needs & CONTENT_MEMORY || !(reader->supplies & CONTENT_INSTRUCTIONS);
    bool needs_only_instructions = !needs_accesses && !(reader->needs & CONTENT_TEXT);
    batch->has_unfinished = needs_accesses;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        if (needs_only_instructions &&
            (i = parse_instructions(batch, i)) == batch->lines.ends.count)
            break;
        struct text text = line_index_get(&batch->lines, i);
        struct line line;
        if (!parse_in_columns(text, &line) && !parse_line(&batch->lines, text, &line)) {
            batch->has_unfinished = true;
            parse_other(batch, text);
            continue;
        }
        uint8_t size = size_of(batch, text, &line);
        if (line.type == 'I') {
            struct event *instruction = batch_add_text(batch, text);
            instruction->kind = EVENT_INSTRUCTION;
            instruction->size = size;
            instruction->flags = HAS_PC;
            instruction->pc = line.address;
            continue;
        }
        if (reader->needs & CONTENT_TEXT)
            batch_add_text(batch, text);
        if (needs_accesses && line.type != 'S')
            add_access(batch, EVENT_LOAD, line.address, size);
        if (needs_accesses && line.type != 'L')
            add_access(batch, EVENT_STORE, line.address, size);
    }
}

static bool resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct state *state = reader->state;
    struct events *events = &batch->events;
    size_t kept = 0;
    state->has_run |= !batch->has_unfinished && events->count > 0;
    if (!batch->has_unfinished && state->hart == 0)
        return true;
    for (size_t i = 0; i < events->count; i++) {
        struct event *event = &events->items[i];
        if (event->kind == EVENT_INSTRUCTION) {
            state->has_run = state->has_pc = true;
            state->pc = event->pc;
        } else if (event->kind == EVENT_LOAD || event->kind == EVENT_STORE) {
            event->flags |= state->has_pc ? HAS_PC : 0;
            event->pc = state->pc;
        } else if (event->flags & IS_DAMAGED) { // perhaps the instruction of the next accesses
            state->has_pc = false;
            state->pc = 0;
        } else if (event->kind == EVENT_MAPPING) {
            if (state->image.length == 0)
                continue;
            event_set_text(event, batch_keep_text(batch, buffer_text(&state->image)));
        } else if (event->kind == EVENT_RESTART) {
            if (!state->has_run)
                continue;
            state->has_run = state->has_pc = false;
            state->hart = 0;
        } else if (event->kind == RECORD_THREAD) {
            state->hart = event->hart;
            continue;
        } else if (event->kind == RECORD_IMAGE) {
            state->image.length = 0;
            buffer_add_text(&state->image, event_text(event));
            continue;
        }
        event->hart = state->hart;
        if (kept++ != i)
            events->items[kept - 1] = *event;
    }
    events->count = kept;
    return !state->image.failed || error_no_memory(error);
}

const struct format lackey_format = {
    .name = "lackey",
    .summary = "valgrind --tool=lackey --trace-mem=yes",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_MEMORY | CONTENT_TEXT,
    .reports_restarts = true,
    .shows = {.loads = SHOWS_ALL, .stores = SHOWS_ALL},
    .reads_columns = true,
    .detect = detect,
    .open = open_trace,
    .close = close_trace,
    .parse = parse,
    .resolve = resolve,
};
