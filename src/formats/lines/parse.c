// Turns described lines into events.
#include "formats/lines/described.h"
#include "formats/lines/layout.h"

enum {
    // A line whose events depend on the lines before it, which `resolve` reads again.
    EVENT_DEFERRED = EVENT_FIRST_SCRATCH,
    RARE_FIELDS =
        PORT_BIT(PORT_VALID) | PORT_BIT(PORT_TRAP) | PORT_BIT(PORT_INTERRUPT) | PORT_BIT(PORT_MODE),
};

// One pass over some lines.
struct parser {
    const struct reader *reader;
    struct batch *batch;
    struct code_window window;
    struct layouts layouts;
};

static struct optional_value register_of(const struct reader *reader, struct matched_line line)
{
    uint32_t id;
    struct text name = pattern_text(line.match, line.text, PORT_RD);
    bool is_named = isa_is_riscv(reader->isa) ? riscv_register_named(name, &id)
                                              : register_named(reader->isa, name, &id);
    return is_named ? known(id) : (struct optional_value){0};
}

static void read_fields(const struct reader *reader, struct matched_line line, uint32_t wanted,
                        struct retirement *retired)
{
    retired->present = line.pattern->fields & wanted;
    for (uint32_t rest = retired->present; rest; rest &= rest - 1) {
        enum port_field field = (unsigned)__builtin_ctz(rest);
        retired->fields[field] = line.pattern->notations[field] == NOTATION_NAME
                                     ? register_of(reader, line)
                                     : line_value(line, field);
    }
}

__attribute__((noinline)) static void add_effects(const struct parser *parser,
                                                  struct matched_line line, struct event owner)
{
    struct retirement retired;
    read_fields(parser->reader, line, PORT_EFFECTS, &retired);
    retirement_add_effects(parser->reader, &retired, &owner, parser->batch);
}

static inline bool read_time(const struct reader *reader, struct matched_line line, uint64_t *time)
{
    if (reader->time_scale.decimals > 0) {
        struct text digits = pattern_text(line.match, line.text, PORT_TIME);
        return time_scale_take(&reader->time_scale, &digits, time);
    }
    struct optional_value read = line_value(line, PORT_TIME);
    *time = read.value;
    return read.is_known;
}

// Fills in an event that has only its text. False if it is not known where or on which hart it ran.
static inline bool read_instruction(struct parser *parser, struct matched_line line,
                                    struct event *event)
{
    const struct reader *reader = parser->reader;
    const struct described *described = reader->state;
    struct optional_value read = line_value(line, PORT_PC);
    if (!read.is_known)
        return false;
    event->kind = EVENT_INSTRUCTION;
    event->flags = HAS_PC;
    event->pc = reader->isa == ISA_RISCV32 ? (uint32_t)read.value : read.value;
    if (line_has(line, PORT_OPCODE) && (read = line_value(line, PORT_OPCODE)).is_known)
        retirement_opcode(reader, described->may_be_expanded ? &parser->window : NULL, event,
                          (uint32_t)read.value);
    if (line_has(line, PORT_CYCLE) && (read = line_value(line, PORT_CYCLE)).is_known) {
        event->flags |= HAS_CYCLE;
        event->cycle = read.value;
    }
    if (line_has(line, PORT_TIME) && read_time(reader, line, &event->time))
        event->flags |= HAS_TIME;
    if (line_has(line, PORT_ASSEMBLY) && (reader->needs & (CONTENT_ASSEMBLY | CONTENT_TEXT))) {
        struct text text = pattern_text(line.match, line.text, PORT_ASSEMBLY);
        if (line.pattern->steps[line.pattern->step_count - 1].field == PORT_ASSEMBLY)
            text = text_between(text.start, text_end(line.text));
        text = text_trim(text);
        event->assembly = text.length > 0 ? span_of(line.text, text) : (struct span){0};
    }
    if (!line_has(line, PORT_HART))
        return true;
    read = line_value(line, PORT_HART);
    event->hart = (uint32_t)read.value;
    return read.is_known && read.value <= UINT32_MAX;
}

static void defer(struct batch *batch, struct text line)
{
    batch_add_text(batch, line)->kind = EVENT_DEFERRED;
    batch->has_unfinished = true;
}

// For a line with RARE_FIELDS. `before` is NULL in `parse`, where that is not known.
__attribute__((noinline)) static void
add_marked_instruction(struct parser *parser, struct matched_line line, struct hart_table *before)
{
    struct retirement retired;
    struct event event = {0};
    event_set_text(&event, line.text);
    read_fields(parser->reader, line, RARE_FIELDS, &retired);
    if (line_has(line, PORT_VALID) && !retirement_is_set(&retired, PORT_VALID)) {
        riscv_add_remark(parser->reader, parser->batch, line.text);
    } else if (!read_instruction(parser, line, &event)) {
        batch_add_unparsed(parser->batch, line.text);
    } else if (!before && retirement_is_set(&retired, PORT_INTERRUPT)) {
        defer(parser->batch, line.text);
    } else {
        const struct retired_before *found = before ? hart_table_find(before, event.hart) : NULL;
        struct retired_before previous = found ? *found : (struct retired_before){0};
        if (retirement_add(parser->reader, &retired, &event, &previous, parser->batch) &&
            retirement_needs_effects(parser->reader, &event))
            add_effects(parser, line, event);
    }
}

static inline void add_instruction(struct parser *parser, struct matched_line line)
{
    if (line.pattern->fields & RARE_FIELDS) {
        add_marked_instruction(parser, line, NULL);
        return;
    }
    struct event *event = batch_add_text(parser->batch, line.text);
    if (!read_instruction(parser, line, event))
        batch_reject_line(parser->batch, parser->batch->events.count - 1, line.text);
    else if ((line.pattern->fields & PORT_EFFECTS) &&
             retirement_needs_effects(parser->reader, event))
        add_effects(parser, line, *event);
}

// A line without a PC adds to the instruction before it, which may be in another block.
static void note_addition(struct parser *parser, struct matched_line line)
{
    unsigned needs = parser->reader->needs;
    if ((needs & CONTENT_MEMORY) || (line_has(line, PORT_RD) && (needs & RISCV_EFFECTS)))
        defer(parser->batch, line.text);
    else
        riscv_add_remark(parser->reader, parser->batch, line.text);
}

// Returns the line's kind, or NULL.
static inline const struct line_kind *classify(struct parser *parser, struct matched_line *line)
{
    const struct described *described = parser->reader->state;
    for (size_t i = 0; i < described->kinds.count; i++) {
        const struct line_kind *kind = &described->kinds.items[i];
        line->pattern = &kind->pattern;
        line->match =
            layouts_match(&parser->layouts, line->pattern, &parser->batch->lines, line->text);
        if (line->match)
            return kind;
    }
    return NULL;
}

static void start_parser(struct parser *parser, const struct reader *reader, struct batch *batch)
{
    parser->reader = reader;
    parser->batch = batch;
    parser->window = (struct code_window){0};
    layouts_start(&parser->layouts);
}

FLATTEN void described_parse(const struct reader *reader, struct batch *batch)
{
    struct parser parser;
    start_parser(&parser, reader, batch);
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct matched_line line = {line_index_get(&batch->lines, i)};
        const struct line_kind *kind = classify(&parser, &line);
        if (kind && batch_line_is_cut(batch, line.text) && line_last_width(line) > 0 &&
            line_last_width(line) != kind->last_width)
            kind = NULL;
        struct text setting;
        if (kind && !kind->is_skipped && line_has(line, PORT_PC))
            add_instruction(&parser, line);
        else if (kind && !kind->is_skipped)
            note_addition(&parser, line);
        else if (kind || line_is_setting(line.text, &setting))
            batch_add_text(batch, line.text)->flags = IS_ASIDE;
        else
            batch_add_unparsed(batch, line.text);
    }
}

// Keeps what later lines need to know of these events.
static bool remember(struct described *described, const struct event *event,
                     const struct event *end)
{
    for (; event < end; event++) {
        if (event->kind != EVENT_INSTRUCTION)
            continue;
        bool has_trapped = event + 1 < end && event[1].kind == EVENT_TRAP;
        described->owner = *event;
        if (has_trapped)
            described->owner.flags = 0;
        if (!described->has_interrupts)
            continue;
        struct retired_before *before =
            hart_table_get(&described->before, event->hart, sizeof *before);
        if (!before)
            return false;
        *before = (struct retired_before){event->pc, has_trapped, event->flags & IS_UNRETIRED};
    }
    return true;
}

static bool read_deferred(struct reader *reader, struct batch *batch)
{
    struct described *described = reader->state;
    struct parser parser;
    start_parser(&parser, reader, batch);
    struct events parsed = batch_take_events(batch);
    size_t seen = 0;
    for (size_t i = 0; i < parsed.count; i++) {
        if (parsed.items[i].kind != EVENT_DEFERRED) {
            batch_add(batch, parsed.items[i]);
            continue;
        }
        const struct event *events = batch->events.items;
        if (seen < batch->events.count &&
            !remember(described, events + seen, events + batch->events.count))
            return false;
        seen = batch->events.count;
        struct matched_line line = {event_text(&parsed.items[i])};
        bool is_known = classify(&parser, &line);
        if (is_known && line_has(line, PORT_PC)) {
            add_marked_instruction(&parser, line, &described->before);
            continue;
        }
        riscv_add_remark(reader, batch, line.text);
        if (is_known && (described->owner.flags & HAS_PC))
            add_effects(&parser, line, described->owner);
    }
    return true;
}

bool described_resolve(struct reader *reader, struct batch *batch, struct error *error)
{
    struct described *described = reader->state;
    const struct events *events = &batch->events;
    if ((batch->has_unfinished && !read_deferred(reader, batch)) ||
        ((described->has_interrupts || described->has_additions) && events->count > 0 &&
         !remember(described, events->items, events->items + events->count)))
        return error_no_memory(error);
    for (size_t i = 0; i < events->count && !described->has_instructions; i++)
        described->has_instructions = events->items[i].kind == EVENT_INSTRUCTION;
    if (!batch->is_last || described->has_instructions || !described->misfit.message[0])
        return true;
    *error = described->misfit;
    return false;
}
