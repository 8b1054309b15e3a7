// The forms for programs, JSON Lines and CSV: one schema, written field by field.
//
// CSV has every column in every row. A JSON object has only the keys of its kind of event.
#include "base/quote.h"
#include "isa/registers.h"
#include "views/dump/layout.h"

enum column {
    COLUMN_KIND,
    COLUMN_INDEX,
    COLUMN_HART,
    COLUMN_TIME,
    COLUMN_CYCLE,
    COLUMN_PC,
    COLUMN_FUNCTION,
    COLUMN_FILE,
    COLUMN_LINE,
    COLUMN_OPCODE,
    COLUMN_PRIVILEGE,
    COLUMN_REGISTER,
    COLUMN_ADDRESS,
    COLUMN_VARIABLE,
    COLUMN_SIZE,
    COLUMN_VALUE,
    COLUMN_COUNT,
    COLUMN_TEXT,
    COLUMN_FLAGS,
};

static const char *const column_names[] = {
    "kind", "index", "hart",   "time",      "cycle",    "pc",      "function",
    "file", "line",  "opcode", "privilege", "register", "address", "variable",
    "size", "value", "count",  "text",      "flags",
};
_Static_assert(COUNT_OF(column_names) == COLUMN_FLAGS + 1, "each column has a name");

// Fields are added in the order of their columns.
struct record {
    struct buffer *buffer;
    bool is_json;
    enum column last;
};

// With these in line, the form and the columns are constants, and keys become plain stores.
#define FOLDED static inline __attribute__((always_inline))

// True if the value is to follow.
FOLDED bool begin_field(struct record *record, enum column column, bool is_known)
{
    if (record->is_json) {
        size_t length = strlen(column_names[column]);
        char *room = buffer_reserve(record->buffer, length + sizeof ",\"\":null");
        if (!room)
            return false;
        room = mempcpy(mempcpy(room, ",\"", 2), column_names[column], length);
        memcpy(room, "\":null", sizeof "\":null");
        record->buffer->length += length + (is_known ? 4 : 8);
    } else {
        buffer_add_repeated(record->buffer, ',', column - record->last);
    }
    record->last = column;
    return is_known;
}

// Around a string that never needs escapes.
FOLDED void add_quote(struct record *record)
{
    if (record->is_json)
        buffer_add_char(record->buffer, '"');
}

FOLDED void add_number(struct record *record, enum column column, bool is_known, uint64_t value)
{
    if (begin_field(record, column, is_known))
        buffer_add_decimal(record->buffer, value);
}

FOLDED void add_hex(struct record *record, enum column column, bool is_known, uint64_t value)
{
    if (begin_field(record, column, is_known)) {
        add_quote(record);
        buffer_add_address(record->buffer, value);
        add_quote(record);
    }
}

FOLDED void add_string(struct record *record, enum column column, struct text text)
{
    if (begin_field(record, column, text.length > 0))
        (record->is_json ? quote_json : quote_csv)(record->buffer, text);
}

FOLDED void add_size_and_value(struct record *record, const struct event *event)
{
    add_number(record, COLUMN_SIZE, event->size > 0, event->size);
    add_hex(record, COLUMN_VALUE, event->flags & HAS_VALUE, event->value);
}

FOLDED void add_flags(struct record *record, const struct event *event)
{
    if (begin_field(record, COLUMN_FLAGS, event->flags & DUMP_NAMED_FLAGS)) {
        add_quote(record);
        dump_add_flags(record->buffer, event->flags);
        add_quote(record);
    }
}

FOLDED void add_fields_of_kind(struct record *record, enum isa isa, const struct dump_row *row)
{
    const struct event *event = row->event;
    switch ((enum event_kind)event->kind) {
    case EVENT_INSTRUCTION:
        add_hex(record, COLUMN_OPCODE, event->flags & HAS_OPCODE, event->opcode);
        add_string(record, COLUMN_PRIVILEGE,
                   (struct text){&event->privilege, event->privilege != 0});
        add_number(record, COLUMN_SIZE, event->size > 0, event->size);
        add_string(record, COLUMN_TEXT, row->assembly);
        break;
    case EVENT_REGISTER_WRITE:
    case EVENT_REGISTER_VALUE:
        begin_field(record, COLUMN_REGISTER, true);
        add_quote(record);
        register_add_name(record->buffer, isa, event->register_id);
        add_quote(record);
        add_size_and_value(record, event);
        break;
    case EVENT_LOAD:
    case EVENT_STORE:
        add_hex(record, COLUMN_ADDRESS, event->flags & HAS_ADDRESS, event->address);
        add_string(record, COLUMN_VARIABLE, row->variable);
        add_size_and_value(record, event);
        add_string(record, COLUMN_TEXT,
                   event->flags & HAS_DIGITS ? text_of("") : event_text(event));
        break;
    case EVENT_TRAP:
        add_hex(record, COLUMN_ADDRESS, event->flags & HAS_ADDRESS, event->address);
        add_hex(record, COLUMN_VALUE, event->flags & HAS_VALUE, event->value);
        add_string(record, COLUMN_TEXT, event_text(event));
        break;
    case EVENT_MAPPING:
        add_hex(record, COLUMN_ADDRESS, true, event->address);
        add_string(record, COLUMN_TEXT, event_text(event));
        break;
    case EVENT_ENTRY:
    case EVENT_EXIT:
        add_hex(record, COLUMN_ADDRESS, event->flags & HAS_ADDRESS, event->address);
        break;
    case EVENT_SAMPLE:
        add_number(record, COLUMN_COUNT, true, event->value);
        break;
    case EVENT_TEXT:
    case EVENT_GAP:
    case EVENT_RESTART:
        add_string(record, COLUMN_TEXT, event_text(event));
        break;
    case EVENT_PORT_WRITE:
        add_hex(record, COLUMN_ADDRESS, true, event->address);
        add_size_and_value(record, event);
        break;
    case EVENT_MESSAGE:
        add_hex(record, COLUMN_ADDRESS, event->flags & HAS_ADDRESS, event->address);
        add_string(record, COLUMN_TEXT, event_text(event));
        break;
    case EVENT_CALLER: // it has only a place
    case EVENT_CONTEXT_SAVE:
    case EVENT_CONTEXT_RESTORE:
    case EVENT_RANGE: // these three are not shown
        break;
    }
}

FOLDED void add_row(struct buffer *buffer, bool is_json, enum isa isa, const struct dump_row *row)
{
    const struct event *event = row->event;
    struct record record = {buffer, is_json, COLUMN_KIND};
    buffer_add(buffer, is_json ? "{\"kind\":\"" : "");
    buffer_add(buffer, dump_kind_name(event->kind));
    add_quote(&record);
    add_number(&record, COLUMN_INDEX, row->index > 0, row->index);
    add_number(&record, COLUMN_HART, event->kind != EVENT_TEXT, event->hart);
    add_number(&record, COLUMN_TIME, event->flags & HAS_TIME, event->time);
    add_number(&record, COLUMN_CYCLE, event->flags & HAS_CYCLE, event->cycle);
    buffer_add_text(buffer, row->place);
    record.last = COLUMN_LINE;
    add_fields_of_kind(&record, isa, row);
    add_flags(&record, event);
    buffer_add(buffer, is_json ? "}\n" : "\n");
}

static void add_place(struct buffer *buffer, bool is_json, const struct dump_place *place)
{
    struct record record = {buffer, is_json, COLUMN_CYCLE};
    add_hex(&record, COLUMN_PC, place->has_pc, place->pc);
    add_string(&record, COLUMN_FUNCTION, place->function);
    add_string(&record, COLUMN_FILE, text_of(place->path ? place->path : ""));
    add_number(&record, COLUMN_LINE, place->line > 0, place->line);
}

static void add_json_place(struct buffer *buffer, const struct dump_place *place)
{
    add_place(buffer, true, place);
}

static void add_json_row(struct buffer *buffer, const struct trace_facts *facts,
                         const struct dump_row *row)
{
    add_row(buffer, true, facts->isa, row);
}

static void add_csv_heading(struct buffer *buffer, const struct trace_facts *facts)
{
    (void)facts;
    for (size_t i = 0; i < COUNT_OF(column_names); i++) {
        buffer_add(buffer, column_names[i]);
        buffer_add_char(buffer, i == COLUMN_FLAGS ? '\n' : ',');
    }
}

static void add_csv_place(struct buffer *buffer, const struct dump_place *place)
{
    add_place(buffer, false, place);
}

static void add_csv_row(struct buffer *buffer, const struct trace_facts *facts,
                        const struct dump_row *row)
{
    add_row(buffer, false, facts->isa, row);
}

const struct dump_layout dump_as_jsonl = {NULL, add_json_place, add_json_row};
const struct dump_layout dump_as_csv = {add_csv_heading, add_csv_place, add_csv_row};
