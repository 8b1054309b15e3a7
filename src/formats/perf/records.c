#include "formats/perf/records.h"

#include "trace/mapping.h"
#include "trace/time_scale.h"

enum {
    ADDRESS_WIDTH = 16,
    PERIOD_WIDTH = 10,
    COLUMNS_BEFORE_TIME = 3, // thread, CPU and the letters of `-F +misc`
};

// ---- Places ----

// A symbol may have brackets too, but none that open as a file's do.
static const char *find_file(struct text text)
{
    for (const char *open; (open = memchr(text.start, '(', text.length));) {
        bool follows_blank = open > text.start && is_blank(open[-1]);
        text = text_between(open + 1, text_end(text));
        if (follows_blank && (text_starts_with(text, "/") || text_starts_with(text, "[") ||
                              text_starts_with(text, "inlined)")))
            return open;
    }
    return NULL;
}

// `text` follows the opening bracket. Further columns may follow the closing one.
static const char *find_file_end(struct text text)
{
    const char *close = memchr(text.start, ')', text.length);
    if (!close || close + 1 == text_end(text))
        return close;
    for (size_t i = 0, depth = 1; i < text.length; i++) {
        depth += text.start[i] == '(';
        if (text.start[i] == ')' && --depth == 0)
            return &text.start[i];
    }
    return memrchr(text.start, ')', text.length);
}

// Removes "+0x25" from the end.
static uint64_t take_offset(struct text *name)
{
    size_t length = name->length;
    while (length > 0 && hex_digit(name->start[length - 1]) >= 0)
        length--;
    struct text before = {name->start, length};
    uint64_t offset;
    if (!text_ends_with(before, "+0x") || !field_hex(text_after(*name, length), &offset))
        return PERF_NO_OFFSET;
    name->length = length - strlen("+0x");
    return offset;
}

static struct text unless_unknown(struct text name)
{
    return text_is(name, "[unknown]") ? (struct text){name.start, 0} : name;
}

static bool read_file(struct text *text, struct perf_place *place)
{
    const char *open = find_file(*text);
    if (!open)
        return true;
    const char *close = find_file_end(text_between(open + 1, text_end(*text)));
    if (!close)
        return false;
    struct text file = text_between(open + 1, close);
    take_offset(&file); // -F +dsoff
    place->has_file_column = true;
    place->is_inlined = text_is(file, "inlined");
    place->file = place->is_inlined ? (struct text){0} : unless_unknown(file);
    *text = text_between(text->start, open);
    return true;
}

// A sample's own columns, such as a data address, may stand before its address. That is padded,
// unlike any number in a symbol.
static const char *find_last_address(const struct line_index *index, struct text text,
                                     uint64_t *address)
{
    struct fields fields = fields_of(index, text);
    const char *found = NULL, *previous = NULL;
    for (struct text word; (word = fields_next(&fields)).length > 0; previous = text_end(word)) {
        uint64_t value;
        if ((!previous || text_end(word) - previous > ADDRESS_WIDTH) && field_hex(word, &value)) {
            *address = value;
            found = text_end(word);
        }
    }
    return found;
}

static bool read_place(const struct line_index *index, struct text text, struct perf_place *place)
{
    *place = (struct perf_place){0};
    const char *symbol =
        read_file(&text, place) ? find_last_address(index, text, &place->address) : NULL;
    if (!symbol)
        return false;
    struct text name = text_trim(text_between(symbol, text_end(text)));
    place->offset = take_offset(&name);
    place->symbol = unless_unknown(name);
    return true;
}

// Without a file, only the tab tells a frame from other text that starts with a number.
static bool read_frame(const struct line_index *index, struct text line, struct perf_record *record)
{
    struct fields fields = fields_of(index, line);
    uint64_t address;
    return field_hex(fields_next(&fields), &address) && read_place(index, line, &record->place) &&
           record->place.address == address &&
           (record->place.has_file_column || line.start[0] == '\t');
}

// ---- Branches ----

static unsigned flag_of_word(struct text word)
{
    static const char *const transfers[] = {"call", "return", "int", "iret", "syscall", "sysret"};
    static const char *const interruptions[] = {"async", "hw", "abrt", "vmexit"};
    if (text_is(word, "jcc") || text_is(word, "jmp"))
        return PERF_TRANSFERS | PERF_JUMPS;
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        if (text_is(word, transfers[i]))
            return PERF_TRANSFERS;
    }
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        if (text_is(word, interruptions[i]))
            return PERF_ASYNC;
    }
    return 0;
}

static bool read_branch(const struct line_index *index, struct text source, struct text target,
                        struct perf_record *record)
{
    struct fields fields = fields_of(index, source);
    struct text word;
    for (uint64_t address; (word = fields_next(&fields)).length > 0 && !field_hex(word, &address);)
        record->branch_flags |= PERF_HAS_FLAGS | flag_of_word(word);
    return read_place(index, text_between(word.start, text_end(source)), &record->place) &&
           read_place(index, target, &record->target) &&
           record->place.has_file_column == record->target.has_file_column;
}

// ---- Side-band records ----

static uint64_t read_build(struct text text)
{
    char id[sizeof(uint64_t)];
    size_t length = 0;
    for (; length < sizeof id && text.length >= 2; text = text_after(text, 2)) {
        int high = hex_digit(text.start[0]), low = hex_digit(text.start[1]);
        if (high < 0 || low < 0)
            break;
        id[length++] = (char)(high << 4 | low);
    }
    return mapping_build_of_id((struct text){id, length});
}

// "PID/TID: [0xSTART(0xLENGTH) @ 0xOFFSET DEVICE INODE GENERATION]: r-xp FILE", where "<BUILD ID>"
// may stand for the three.
static enum perf_record_kind read_mapping(struct text text, struct perf_record *record)
{
    struct perf_mapping *mapping = &record->mapping;
    struct text owner, details, rights;
    if (!text_take_until(&text, '[', &owner) || !text_take_until(&text, ']', &details) ||
        !text_take_address(&details, &mapping->start) || !text_take(&details, "(") ||
        !text_take_address(&details, &mapping->length) || !text_take(&details, ") @ ") ||
        !text_take_address(&details, &mapping->offset) || !text_take(&text, ":") ||
        !text_take_word(&text, &rights) || (record->name = text_trim(text)).length == 0)
        return PERF_NOTHING;
    mapping->build = text_take(&details, " <") ? read_build(details) : 0;
    // The columns in front are 0 for what was mapped before the recording began.
    struct text process;
    uint64_t thread;
    if (text_take_until(&owner, '/', &process) && text_take_decimal(&owner, &thread))
        record->thread = (uint32_t)thread;
    bool is_code = text_find(rights, "x") && record->name.start[0] == '/';
    return is_code && mapping->start + mapping->length > mapping->start ? PERF_MAPPING : PERF_ASIDE;
}

static enum perf_record_kind read_side_band(struct text name, struct text rest,
                                            struct perf_record *record)
{
    if (text_is(name, "MMAP") || text_is(name, "MMAP2"))
        return read_mapping(rest, record);
    if (!text_starts_with(name, "LOST"))
        return PERF_ASIDE;
    record->name = text_of("perf lost records");
    record->thread = PERF_ANY_THREAD;
    return PERF_LOSS;
}

// " instruction trace error type 1 time 0 cpu -1 pid 42 tid 42 ip 0x401430 code 7: Overflow packet"
static enum perf_record_kind read_trace_error(struct text line, struct perf_record *record)
{
    // A log's prefix passes for part of the command on other lines, and so is still there.
    const char *start = text_find(line, "instruction trace error ");
    if (!start)
        return PERF_NOTHING;
    line = text_between(start, text_end(line));
    const char *thread = text_find(line, " tid "), *cause = text_find(line, ": ");
    if (!thread || !cause)
        return PERF_NOTHING;
    struct text digits = text_between(thread + strlen(" tid "), text_end(line));
    uint64_t number;
    record->thread = text_take_decimal(&digits, &number) ? (uint32_t)number : PERF_ANY_THREAD;
    record->name = text_trim(text_between(cause + 1, text_end(line)));
    return PERF_LOSS;
}

// ---- The columns in front ----

static bool read_time(struct text word, uint64_t *time)
{
    static const struct time_scale nanoseconds = {.decimals = 9};
    return word.length > 0 && is_digit(word.start[0]) && text_ends_with(word, ":") &&
           memchr(word.start, '.', word.length) && time_scale_take(&nanoseconds, &word, time) &&
           word.length == 1;
}

// "TID" or "PID/TID".
static bool read_thread(struct text word, uint32_t *thread)
{
    const char *slash = word.length > 0 ? memchr(word.start, '/', word.length) : NULL;
    uint64_t number = PERF_ANY_THREAD;
    word = slash ? text_between(slash + 1, text_end(word)) : word;
    if (word.length == 0 || !(text_is(word, "-1") || field_decimal(word, &number)))
        return false;
    *thread = (uint32_t)number;
    return true;
}

static bool is_cpu(struct text word)
{
    return text_starts_with(word, "[") && text_ends_with(word, "]");
}

static bool is_event_name(struct text word)
{
    return word.length > 1 && is_letter(word.start[0]) && text_ends_with(word, ":");
}

// The words before the time or the event's name, the nearest first.
struct columns {
    struct text words[COLUMNS_BEFORE_TIME];
};

static bool find_thread(const struct columns *columns, size_t first, uint32_t *thread)
{
    first += is_cpu(columns->words[first]);
    return read_thread(columns->words[first], thread);
}

// Without a time between them, only its width tells "TID PERIOD" from a command that ends in a
// number, and its TID.
static bool read_untimed_columns(const struct columns *columns, struct perf_record *record)
{
    struct text last = columns->words[0], before = columns->words[1];
    record->has_period =
        before.length > 0 && field_decimal(last, &record->period) &&
        (text_end(last) - text_end(before) > PERIOD_WIDTH || *text_end(before) == '\t') &&
        find_thread(columns, 1, &record->thread);
    return record->has_period || find_thread(columns, 0, &record->thread);
}

static enum perf_record_kind read_event(const struct line_index *index, struct text rest,
                                        struct perf_record *record)
{
    bool may_branch = record->name.length == 0 || text_starts_with(record->name, "branches");
    const char *arrow = may_branch ? text_find(rest, " =>") : NULL;
    if (arrow)
        return read_branch(index, text_between(rest.start, arrow),
                           text_between(arrow + strlen(" =>"), text_end(rest)), record)
                   ? PERF_BRANCH
                   : PERF_NOTHING;
    record->has_place = read_place(index, rest, &record->place);
    // A tracepoint's own text follows its name, which has a colon.
    bool is_whole = record->has_time && record->name.length > 0;
    if (is_whole && !record->has_period && !record->place.has_file_column &&
        memchr(record->name.start, ':', record->name.length))
        record->has_place = false;
    if (record->has_place)
        return is_whole || record->place.has_file_column ? PERF_EVENT : PERF_NOTHING;
    bool is_blank_rest = text_trim(rest).length == 0;
    return (is_whole && (is_blank_rest || !record->has_period || !find_file(rest))) ||
                   (is_blank_rest && (record->has_time || record->has_period))
               ? PERF_EVENT
               : PERF_NOTHING;
}

static enum perf_record_kind read_after_time(const struct line_index *index, struct fields fields,
                                             const char *time_end, struct perf_record *record)
{
    struct text word = fields_next(&fields), name = word;
    if (text_take(&word, "PERF_RECORD_"))
        return read_side_band(word, text_between(text_end(word), fields.end), record);
    bool is_number = field_decimal(word, &record->period);
    if (is_number)
        name = fields_next(&fields);
    // `--insn-trace` leaves out both the period and the name.
    if (!is_event_name(name))
        return read_event(index, text_between(time_end, fields.end), record);
    record->has_period = is_number;
    record->name = (struct text){name.start, name.length - 1};
    return read_event(index, text_between(text_end(name), fields.end), record);
}

// A command may hold anything, so the line is read from its time or the name of its event.
static enum perf_record_kind read_columns(const struct line_index *index, struct text line,
                                          struct perf_record *record)
{
    struct columns columns = {0};
    struct fields fields = fields_of(index, line);
    for (struct text word; (word = fields_next(&fields)).length > 0;) {
        struct text rest = text_between(text_end(word), text_end(line));
        if (read_time(word, &record->time)) {
            record->has_time = true;
            record->has_thread = find_thread(&columns, 0, &record->thread) ||
                                 find_thread(&columns, 1, &record->thread);
            return read_after_time(index, fields, rest.start, record);
        }
        if (word.start[0] == 'P' && text_take(&word, "PERF_RECORD_"))
            return read_side_band(word, rest, record);
        if (is_event_name(word) && read_untimed_columns(&columns, record)) {
            record->has_thread = true;
            record->name = (struct text){word.start, word.length - 1};
            return read_event(index, rest, record);
        }
        columns = (struct columns){{word, columns.words[0], columns.words[1]}};
    }
    return PERF_NOTHING;
}

// What `-F +srcline` puts under a place: "  sort.c:59", "  libc.so.6[27249]".
static bool is_source_line(struct text line)
{
    struct text word;
    if (!text_take(&line, "  ") || !text_take_word(&line, &word))
        return false;
    line = text_trim(line);
    return (line.length == 0 || text_is(line, "(inlined)")) &&
           (text_ends_with(word, "]") || (text_find(word, ":") && is_digit(text_end(word)[-1])));
}

void perf_record_read(const struct line_index *index, struct text line, struct perf_record *record)
{
    *record = (struct perf_record){0};
    if (text_starts_with(line, "\t") && !memchr(line.start, ':', line.length) &&
        read_frame(index, line, record)) {
        record->kind = PERF_FRAME;
        return;
    }
    struct text trimmed = text_trim(line);
    if (text_is(trimmed, "#") || text_starts_with(trimmed, "# ")) // --header
        record->kind = PERF_ASIDE;
    else if ((record->kind = read_columns(index, line, record)) == PERF_NOTHING &&
             (record->kind = read_trace_error(line, record)) == PERF_NOTHING)
        record->kind = read_frame(index, line, record) ? PERF_FRAME
                       : is_source_line(line)          ? PERF_ASIDE
                                                       : PERF_NOTHING;
}
