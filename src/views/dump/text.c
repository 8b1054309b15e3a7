// The form for people: when, what, and last where in the source, since that varies most in width.
#include "isa/registers.h"
#include "views/dump/layout.h"

enum {
    CLOCK_WIDTH = 11,
    EVENT_WIDTH = 52,
};

// Without instructions, the column holds the ids of threads.
static int hart_width(const struct trace_facts *facts)
{
    return facts->supplies & CONTENT_INSTRUCTIONS ? 4 : 7;
}

static int pc_width(const struct trace_facts *facts)
{
    return isa_word_size(facts->isa) == 4 ? 10 : 14;
}

static void add_heading(struct buffer *buffer, const struct trace_facts *facts)
{
    buffer_style(buffer, STYLE_HEADING);
    if (facts->supplies & CONTENT_TIME)
        buffer_printf(buffer, "%*s ", CLOCK_WIDTH, "time");
    if (facts->supplies & CONTENT_CYCLES)
        buffer_printf(buffer, "%*s ", CLOCK_WIDTH, "cycle");
    buffer_printf(buffer, "%*s %*s  event", hart_width(facts), "hart", pc_width(facts), "pc");
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
}

static void add_place(struct buffer *buffer, const struct dump_place *place)
{
    if (place->function.length > 0)
        buffer_add_styled(buffer, STYLE_FUNCTION, place->function);
    if (!place->path)
        return;
    buffer_add(buffer, place->function.length > 0 ? " " : "");
    buffer_style(buffer, STYLE_PLACE);
    buffer_add_untrusted(buffer, text_of(basename(place->path)));
    if (place->line > 0) {
        buffer_add_char(buffer, ':');
        buffer_add_decimal(buffer, place->line);
    }
    buffer_style(buffer, STYLE_PLAIN);
}

static void add_column(struct buffer *buffer, void (*add)(struct buffer *, uint64_t), bool is_known,
                       uint64_t value, int width)
{
    size_t start = buffer->length;
    if (is_known)
        add(buffer, value);
    buffer_align_right(buffer, start, (size_t)width);
    buffer_add_char(buffer, ' ');
}

static void add_hex_after(struct buffer *buffer, const char *words, bool is_known, uint64_t value)
{
    if (is_known) {
        buffer_add(buffer, words);
        buffer_add_address(buffer, value);
    }
}

static void add_text_after(struct buffer *buffer, const char *words, struct text text)
{
    if (text.length > 0) {
        buffer_add(buffer, words);
        buffer_add_untrusted(buffer, text);
    }
}

static void add_instruction(struct buffer *buffer, const struct dump_row *row)
{
    struct text rest = row->assembly, word;
    if (rest.length == 0) {
        buffer_add(buffer, "instruction");
        add_hex_after(buffer, " ", row->event->flags & HAS_OPCODE, row->event->opcode);
        return;
    }
    // Producers pad and tabulate in their own ways, which would break the columns.
    for (const char *separator = ""; text_take_word(&rest, &word); separator = " ")
        add_text_after(buffer, separator, word);
}

static void add_access(struct buffer *buffer, const struct dump_row *row)
{
    const struct event *event = row->event;
    buffer_add(buffer, event->kind == EVENT_LOAD ? "  load" : "  store");
    if (event->size > 0) {
        buffer_add_char(buffer, ' ');
        buffer_add_decimal(buffer, event->size);
    }
    add_hex_after(buffer, " at ", event->flags & HAS_ADDRESS, event->address);
    add_text_after(buffer, " ", row->variable);
    add_hex_after(buffer, "+", row->variable_offset > 0, row->variable_offset);
    add_hex_after(buffer, " = ", event->flags & HAS_VALUE, event->value);
    if (!(event->flags & HAS_DIGITS))
        add_text_after(buffer, ", ", event_text(event));
}

static void add_port_event(struct buffer *buffer, const struct event *event)
{
    if (event->flags & HAS_ADDRESS) {
        buffer_add(buffer, "port ");
        buffer_add_decimal(buffer, event->address);
        buffer_add(buffer, event->kind == EVENT_MESSAGE ? ": " : " gets ");
    }
    if (event->kind == EVENT_MESSAGE) {
        buffer_add_untrusted(buffer, event_text(event));
        return;
    }
    buffer_add_decimal(buffer, event->size);
    add_hex_after(buffer, event->size == 1 ? " byte = " : " bytes = ", true, event->value);
}

static void add_description(struct buffer *buffer, enum isa isa, const struct dump_row *row)
{
    const struct event *event = row->event;
    switch ((enum event_kind)event->kind) {
    case EVENT_INSTRUCTION:
        add_instruction(buffer, row);
        break;
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        buffer_add(buffer, event->kind == EVENT_REGISTER_WRITE ? "  write " : "  value ");
        register_add_name(buffer, isa, event->register_id);
        add_hex_after(buffer, " = ", event->flags & HAS_VALUE, event->value);
        break;
    case EVENT_LOAD:
    case EVENT_STORE:
        add_access(buffer, row);
        break;
    case EVENT_TRAP:
        buffer_add(buffer, "trap");
        add_hex_after(buffer, " ", event->flags & HAS_VALUE, event->value);
        add_text_after(buffer, " ", event_text(event));
        add_hex_after(buffer, ", address ", event->flags & HAS_ADDRESS, event->address);
        add_hex_after(buffer, ", status ", event->flags & HAS_STATUS, event->status);
        break;
    case EVENT_MAPPING:
        add_hex_after(buffer, "mapping at ", true, event->address);
        add_text_after(buffer, " ", event_text(event));
        break;
    case EVENT_ENTRY:
    case EVENT_EXIT:
        buffer_add(buffer, dump_kind_name(event->kind));
        add_hex_after(buffer, ", returns to ", event->flags & HAS_ADDRESS, event->address);
        break;
    case EVENT_SAMPLE:
        buffer_add_decimal(buffer, event->value);
        buffer_add(buffer, event->value == 1 ? " sample" : " samples");
        break;
    case EVENT_CALLER:
        buffer_add(buffer, "  called from");
        break;
    case EVENT_PORT_WRITE:
    case EVENT_MESSAGE:
        add_port_event(buffer, event);
        break;
    case EVENT_GAP:
    case EVENT_RESTART:
        buffer_add(buffer, dump_kind_name(event->kind));
        add_text_after(buffer, " ", event_text(event));
        break;
    case EVENT_CONTEXT_SAVE:
    case EVENT_CONTEXT_RESTORE:
    case EVENT_RANGE: // not asked for
        break;
    case EVENT_TEXT:
        add_text_after(buffer, "text: ", event_text(event));
        break;
    }
}

static void add_row(struct buffer *buffer, const struct trace_facts *facts,
                    const struct dump_row *row)
{
    const struct event *event = row->event;
    if (facts->supplies & CONTENT_TIME)
        add_column(buffer, buffer_add_decimal, event->flags & HAS_TIME, event->time, CLOCK_WIDTH);
    if (facts->supplies & CONTENT_CYCLES)
        add_column(buffer, buffer_add_decimal, event->flags & HAS_CYCLE, event->cycle, CLOCK_WIDTH);
    add_column(buffer, buffer_add_decimal, event->kind != EVENT_TEXT, event->hart,
               hart_width(facts));
    add_column(buffer, buffer_add_address, event->flags & HAS_PC, event->pc, pc_width(facts));
    buffer_add_char(buffer, ' ');

    size_t start = buffer->length;
    add_description(buffer, facts->isa, row);
    unsigned remarkable = event->flags & DUMP_NAMED_FLAGS & ~(unsigned)IS_THUMB;
    if (remarkable) {
        buffer_add(buffer, " (");
        dump_add_flags(buffer, remarkable);
        buffer_add_char(buffer, ')');
    }
    // A register's line would only repeat the place of the instruction above it.
    bool is_register = event->kind == EVENT_REGISTER_WRITE || event->kind == EVENT_REGISTER_VALUE;
    if (row->place.length > 0 && !(is_register && row->index > 0)) {
        size_t width = buffer->length - start;
        buffer_add_repeated(buffer, ' ', 2 + (width < EVENT_WIDTH ? EVENT_WIDTH - width : 0));
        buffer_add_text(buffer, row->place);
    }
    buffer_add_char(buffer, '\n');
}

const struct dump_layout dump_as_text = {add_heading, add_place, add_row};
