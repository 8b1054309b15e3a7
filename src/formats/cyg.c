// Logs of the -finstrument-functions hooks: CygProfiler's lines, which our recorder extends, and
// the layouts of the recorders that people copy from each other. docs/call-logs.md lists them.
#include "trace/format.h"
#include "trace/mapping.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LOG_VERSION = 2,
    BYTE_ORDER_MARK_LENGTH = 3,
    NANOSECONDS = 1000000000,
    MICROSECONDS = 1000000,
};

// The layout of a log, which a single line does not show. It is judged from the log's first lines.
struct dialect {
    uint64_t whole_unit, part_unit; // of the two time fields after 'e' and 'x', in nanoseconds
    bool has_trailers;              // numbers follow the addresses
};

// The fields of one entry or exit, as written.
struct record {
    enum event_kind kind;
    bool is_signed; // CygProfiler's layout
    bool has_site, has_fraction;
    uint64_t thread, function, site, stack;
    uint64_t trailers[2], fraction; // the fraction belongs to the last trailer, in nanoseconds
    size_t trailer_count;
};

static const struct {
    const char *word;
    enum event_kind kind;
} directions[] = {
    {"e", EVENT_ENTRY},
    {"x", EVENT_EXIT},
    {"enter", EVENT_ENTRY},
    {"exit", EVENT_EXIT},
    {"entering", EVENT_ENTRY},
    {"leaving", EVENT_EXIT},
    {"__cyg_profile_func_enter", EVENT_ENTRY},
    {"__cyg_profile_func_exit", EVENT_EXIT},
};

static bool is_word_character(char c)
{
    return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool take_direction(struct text *text, enum event_kind *kind)
{
    struct text word = {text->start, 0};
    while (word.length < text->length && is_word_character(word.start[word.length]))
        word.length++;
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        if (word.length == strlen(directions[i].word) &&
            text_is_ignoring_case(word, directions[i].word)) {
            *kind = directions[i].kind;
            *text = text_after(*text, word.length);
            return true;
        }
    }
    return false;
}

// As printf's %p writes it, after any blanks.
static bool take_pointer(struct text *text, uint64_t *value)
{
    struct text rest = *text;
    text_take_blanks(&rest);
    *value = 0;
    if (!text_take_prefixed_hex(&rest, value) && !text_take(&rest, "(nil)"))
        return false;
    // A letter after it is console text, which may have taken the place of more digits.
    if (rest.length > 0 && is_word_character(rest.start[0]) && !text_starts_with(rest, "__cyg"))
        return false;
    *text = rest;
    return true;
}

// Blanks, then a decimal number that is not the start of a word or of an address.
static bool take_count(struct text *text, uint64_t *value)
{
    struct text rest = *text;
    if (!text_take_blanks(&rest) || !text_take_decimal(&rest, value) ||
        (rest.length > 0 && is_word_character(rest.start[0])))
        return false;
    *text = rest;
    return true;
}

static void take_trailers(struct text *text, struct record *record)
{
    while (record->trailer_count < COUNT_OF(record->trailers) && !record->has_fraction &&
           take_count(text, &record->trailers[record->trailer_count])) {
        record->trailer_count++;
        record->has_fraction = text_take(text, ".");
    }
    for (uint64_t unit = NANOSECONDS / 10;
         record->has_fraction && text->length > 0 && is_digit(text->start[0]); unit /= 10) {
        record->fraction += unit * (uint64_t)(text->start[0] - '0');
        *text = text_after(*text, 1);
    }
}

// Only at the end of the line, since other recorders may be followed by the program's output.
static void take_stack(struct text *text, struct record *record)
{
    struct text rest = *text;
    uint64_t stack;
    if (take_count(&rest, &stack) && rest.length == 0) {
        record->stack = stack;
        *text = rest;
    }
}

// The depth is ignored: threads, fork and longjmp all falsify it.
static bool take_signed(struct text *text, struct record *record)
{
    record->is_signed = record->has_site = true;
    record->kind = text->start[0] == '+' ? EVENT_ENTRY : EVENT_EXIT;
    *text = text_after(*text, 1);
    if (!text_take_blanks(text))
        return false;
    uint64_t depth;
    text_take(text, "-");
    return text_take_decimal(text, &depth) && take_pointer(text, &record->function) &&
           take_pointer(text, &record->site);
}

static bool take_worded(struct text *text, struct record *record)
{
    if (!take_direction(text, &record->kind))
        return false;
    text_take(text, ":");
    uint64_t thread;
    if (take_count(text, &thread))
        record->thread = thread;
    text_take_blanks(text);
    text_take(text, "func =");
    if (!take_pointer(text, &record->function))
        return false;
    text_take(text, ",");
    struct text rest = text_trim(*text);
    if (text_take(&rest, "called by ="))
        *text = rest;
    record->has_site = take_pointer(text, &record->site);
    return true;
}

// The next record of a line. A sign or a hook's name is distinctive enough to be found after the
// program's own output; the short words must fill their line.
static bool take_record(struct text line, struct text *rest, struct record *record)
{
    for (; rest->length > 0; *rest = text_after(*rest, 1)) {
        char first = rest->start[0];
        bool is_signed = first == '+' || first == '-';
        bool is_telling = is_signed || text_starts_with(*rest, "__cyg");
        if (!is_telling && rest->start != line.start)
            continue;
        struct text after = *rest;
        *record = (struct record){0};
        if (!(is_signed ? take_signed : take_worded)(&after, record))
            continue;
        take_trailers(&after, record);
        if (is_signed && record->trailer_count == 2 && !record->has_fraction)
            take_stack(&after, record);
        if (is_telling || after.length == 0) {
            *rest = after;
            return true;
        }
    }
    return false;
}

static bool first_record(struct text line, struct record *record)
{
    struct text rest = text_trim(line);
    return take_record(rest, &rest, record);
}

// How many of the trailers are a time. After a sign, the first whole number is the thread.
static size_t time_fields(const struct record *record)
{
    bool has_thread = record->is_signed && record->trailer_count > (size_t)record->has_fraction;
    return record->trailer_count - has_thread;
}

static uint64_t time_of(const struct record *record, const struct dialect *dialect)
{
    uint64_t last = record->trailers[record->trailer_count - 1];
    if (record->has_fraction)
        return last * NANOSECONDS + record->fraction;
    if (record->is_signed)
        return last;
    if (record->trailer_count == 1)
        return last * dialect->whole_unit;
    return record->trailers[0] * NANOSECONDS + last * dialect->part_unit;
}

// Some recorders print pthread_self(), which is wider than a thread id.
static uint32_t thread_id(uint64_t number)
{
    return (uint32_t)(number ^ number >> 32);
}

static struct event event_of(const struct record *record, const struct dialect *dialect)
{
    bool has_time = time_fields(record) > 0;
    bool thread_trails = time_fields(record) < record->trailer_count;
    return (struct event){
        .kind = record->kind,
        .flags = HAS_PC | (record->has_site ? HAS_ADDRESS : 0) | (has_time ? HAS_TIME : 0) |
                 (record->stack ? HAS_VALUE : 0),
        .hart = thread_id(thread_trails ? record->trailers[0] : record->thread),
        .pc = record->function,
        .address = record->site,
        .value = record->stack,
        .time = has_time ? time_of(record, dialect) : 0,
    };
}

// A line of under 64 bytes whose fields are one blank apart.
struct plain_line {
    const char *start, *next;
    uint64_t stops; // a bit for the byte after each field that is left
};

// There must be one left.
static inline struct text next_plain_field(struct plain_line *line)
{
    struct text field = text_between(line->next, line->start + __builtin_ctzll(line->stops));
    line->next = text_end(field) + 1;
    line->stops &= line->stops - 1;
    return field;
}

// The fields after the addresses: the thread, its time and its stack, as far as they go.
static inline bool parse_plain_trailers(struct plain_line line, struct event *event)
{
    uint64_t thread;
    if (!field_decimal(next_plain_field(&line), &thread))
        return false;
    event->hart = thread_id(thread);
    if (!line.stops)
        return true;
    event->flags |= HAS_TIME;
    if (!field_decimal(next_plain_field(&line), &event->time))
        return false;
    if (!line.stops)
        return true;
    if (!field_decimal(next_plain_field(&line), &event->value))
        return false;
    event->flags |= event->value ? HAS_VALUE : 0;
    return !line.stops;
}

// Those of a program that is not position-independent are short, and take one vector operation.
static inline bool convert_addresses(struct text first, struct text second, uint64_t *function,
                                     uint64_t *site)
{
    if (((first.length - 3) | (second.length - 3)) >= 8)
        return field_prefixed_hex(first, function) && field_prefixed_hex(second, site);
    return eight_bytes_match(first.start, "0x??????") &&
           eight_bytes_match(second.start, "0x??????") &&
           digits_as_hex_pair(digits_load(first.start + 2, first.length - 2),
                              digits_load(second.start + 2, second.length - 2), function, site);
}

// The fast path: a line of CygProfiler's or of our recorder's, and nothing else on it.
static inline bool parse_plain_line(struct batch *batch, struct text text)
{
    // '+' and '-' differ by 2. Which one comes cannot be predicted, so nothing branches on it.
    unsigned direction = (uint8_t)text.start[0] - (unsigned)'+';
    uint64_t stops = fields_of(&batch->lines, text).stops, depth, function, site;
    if (text.length >= 64 || (direction & ~2U) || (stops & 3) != 2 || stops >> text.length != 1)
        return false;
    // A second blank becomes part of a field, which is then no number.
    struct plain_line line = {text.start, text.start + 2, stops - 2};
    if (!line.stops || !field_decimal(next_plain_field(&line), &depth) ||
        !(line.stops & (line.stops - 1)))
        return false;
    struct text first = next_plain_field(&line);
    if (!convert_addresses(first, next_plain_field(&line), &function, &site))
        return false;
    _Static_assert(EVENT_EXIT == EVENT_ENTRY + 1, "the kind is computed");
    struct event *event = batch_add_kind(batch, EVENT_ENTRY + direction / 2, HAS_PC | HAS_ADDRESS);
    event->pc = function;
    event->address = site;
    if (!line.stops || parse_plain_trailers(line, event))
        return true;
    batch->events.count -= !batch->out_of_memory;
    return false;
}

static void add_mapping(struct batch *batch, struct text path, uint64_t loaded, uint64_t linked)
{
    struct event mapping = {.kind = EVENT_MAPPING,
                            .flags = HAS_ADDRESS | HAS_VALUE,
                            .address = loaded,
                            .value = linked};
    event_set_text(&mapping, path);
    batch_add(batch, mapping);
}

struct reference {
    struct text name;
    struct symbol symbol;
};

static bool match_reference(void *context, const struct symbol *symbol)
{
    struct reference *reference = context;
    if (text_is(reference->name, symbol->name))
        reference->symbol = *symbol;
    return !reference->symbol.image;
}

// etrace gives the address of one function, which places the image that holds it.
static void parse_reference(struct program *program, struct batch *batch, struct text rest)
{
    struct reference reference = {0};
    uint64_t address;
    if (!program || !text_take_word(&rest, &reference.name) || !take_pointer(&rest, &address))
        return;
    program_each_symbol(program, match_reference, &reference);
    const struct symbol *symbol = &reference.symbol;
    if (symbol->image)
        add_mapping(batch, text_of(symbol->image->path), address,
                    symbol->start - symbol->image->bias + symbol->is_thumb);
}

static bool take_header(struct text *line, uint64_t *version)
{
    return text_take(line, "# tracegloss call log") && take_count(line, version);
}

// A header that is not the first line begins another run: logs were joined with cat.
static void parse_header(struct batch *batch, struct text line, uint64_t version)
{
    if (version > LOG_VERSION) {
        batch->damage = "a call log of a later version begins here; use a newer tracegloss";
        batch->damage_at = line.start;
    } else if (batch->offset + (uint64_t)(line.start - batch->block.start) >
               BYTE_ORDER_MARK_LENGTH) {
        struct event *restart = batch_add_kind(batch, EVENT_RESTART, IS_FOR_ALL_HARTS);
        event_set_text(restart, text_of("another log"));
    }
}

// The lines that recorders write beside entries and exits.
static bool parse_remark(const struct reader *reader, struct batch *batch, struct text line)
{
    struct text whole = line;
    uint64_t number;
    if (text_take(&line, "# image") && take_pointer(&line, &number))
        add_mapping(batch, text_trim(line), number, 0);
    else if (text_take(&line, "# unload") && take_pointer(&line, &number))
        batch_add_unmapping(batch, 0, number, 0);
    else if (take_header(&line, &number))
        parse_header(batch, whole, number);
    else if (text_take(&line, "REFERENCE:"))
        parse_reference(reader->program, batch, line);
    else
        return text_starts_with(line, "#") ||
               (text_take(&line, "EXIT") && take_count(&line, &number));
    return true;
}

static void parse_any_line(const struct reader *reader, struct batch *batch, struct text line)
{
    const struct dialect *dialect = reader->state;
    struct text trimmed = text_trim(line), rest = trimmed;
    bool is_cut = batch_line_is_cut(batch, line);
    if (!is_cut && parse_remark(reader, batch, trimmed))
        return;
    bool is_known = false;
    for (struct record record; take_record(trimmed, &rest, &record);) {
        // In a last line with no end, a number may have lost digits. Only an exit that is
        // identified by its function alone is kept.
        if (is_cut) {
            if (record.kind != EVENT_EXIT || !record.has_site || dialect->has_trailers)
                break;
            record = (struct record){
                .kind = EVENT_EXIT, .thread = record.thread, .function = record.function};
        }
        batch_add(batch, event_of(&record, dialect));
        is_known = true;
    }
    if (!is_known)
        batch_add_unparsed(batch, line);
}

static void parse(const struct reader *reader, struct batch *batch)
{
    for (size_t i = 0; i < batch->lines.ends.count && !batch->damage; i++) {
        struct text line = line_index_get(&batch->lines, i);
        if (batch_line_is_cut(batch, line) || !parse_plain_line(batch, line))
            parse_any_line(reader, batch, line);
    }
}

static size_t detect(const struct line_index *head)
{
    size_t count = 0;
    struct record record;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        count += !text_starts_with(line, "#") && first_record(line, &record);
    }
    return count;
}

static bool check_version(const struct reader *reader, struct text line, struct error *error)
{
    uint64_t version;
    if (!take_header(&line, &version) || version <= LOG_VERSION)
        return true;
    return error_set(error,
                     "%s: this call log has version %" PRIu64
                     ", and this tracegloss reads only up to %d; use a newer one",
                     reader->name, version, LOG_VERSION);
}

// True for a Unix time between 1973 and 2286. Any other lone number is in a unit of the recorder's
// own, and is kept.
static bool is_unix_time(uint64_t number)
{
    return number >= NANOSECONDS / 10 && number < UINT64_C(10) * NANOSECONDS;
}

static bool open_log(struct reader *reader, const struct line_index *head, struct error *error)
{
    struct dialect *dialect = reader->state = malloc(sizeof *dialect);
    if (!dialect)
        return error_no_memory(error);
    *dialect = (struct dialect){.whole_unit = NANOSECONDS, .part_unit = NANOSECONDS / MICROSECONDS};
    reader->supplies = CONTENT_CALLS;
    for (size_t i = 0; i < head->ends.count; i++) {
        struct text line = line_index_get(head, i);
        struct record record;
        if (!check_version(reader, line, error))
            return false;
        if (!first_record(line, &record) || record.trailer_count == 0)
            continue;
        dialect->has_trailers = true;
        if (time_fields(&record) > 0)
            reader->supplies |= CONTENT_TIME;
        if (!is_unix_time(record.trailers[0]))
            dialect->whole_unit = 1;
        if (record.trailers[1] >= MICROSECONDS)
            dialect->part_unit = 1;
    }
    return true;
}

const struct format cyg_format = {
    .name = "cyg",
    .summary = "-finstrument-functions logs: 'record', CygProfiler, etrace and others",
    .supplies = CONTENT_CALLS | CONTENT_TIME,
    .detect = detect,
    .open = open_log,
    .close = reader_free_state,
    .parse = parse,
};
