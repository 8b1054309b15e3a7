#include "jit/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum mark {
    MARK_INPUT_ARGS = 0x11,
    MARK_RESOP_META,
    MARK_RESOP,
    MARK_RESOP_DESCR,
    MARK_ASM_ADDR,
    MARK_ASM,
    MARK_TRACE,
    MARK_TRACE_OPT,
    MARK_TRACE_ASM,
    MARK_STITCH_BRIDGE,
    MARK_START_TRACE,
    MARK_COUNTER,
    MARK_INIT_MERGE_POINT,
    MARK_HEADER,
    MARK_MERGE_POINT,
    MARK_COMMON_PREFIX,
    MARK_ABORT_TRACE,
    MARK_SOURCE_CODE,
    MARK_REDIRECT_ASSEMBLER,
    MARK_TMP_CALLBACK,
};

enum {
    NEWEST_VERSION = 4,
    LONGEST_MACHINE = 64,
    LONGEST_HEADER = 8 + LONGEST_MACHINE,
    WINDOW = 256 << 10
};

bool jit_fault(struct jit_reader *reader, const char *format, ...)
{
    char what[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    return error_set(reader->error, "%s: byte %" PRIu64 ": %s", reader->name, reader->log->size,
                     what);
}

bool jit_needs_stage(struct jit_reader *reader)
{
    return jit_fault(reader, "this record belongs in a trace, and none is open");
}

// The version is left to read_header, which can name it.
bool jit_is_log(struct input *input)
{
    struct text head;
    struct error ignored; // the next read reports it
    if (!input_peek(input, LONGEST_HEADER + 1, &head, &ignored))
        return false;
    struct cursor cursor = cursor_over(head.start, head.length, false);
    uint8_t mark = cursor_u8(&cursor);
    cursor_u16(&cursor);
    uint8_t is_32_bit = cursor_u8(&cursor);
    cursor_bytes(&cursor, cursor_u32(&cursor));
    return mark == MARK_HEADER && is_32_bit <= 1 && cursor_u8(&cursor) == MARK_RESOP_META;
}

static bool read_header(struct jit_reader *reader)
{
    struct jit_log *log = reader->log;
    unsigned version = cursor_u16(&reader->cursor);
    if (!reader->cursor.failed && (version < 1 || version > NEWEST_VERSION))
        return jit_fault(reader, "unknown JIT log version %u in this header; 1 to %d are known",
                         version, NEWEST_VERSION);
    bool is_32_bit = cursor_u8(&reader->cursor);
    struct text machine = jit_take_string(reader);
    if (reader->cursor.failed)
        return true;
    if (!jit_keep(reader, &machine))
        return false;
    log->version = version;
    log->word_size = is_32_bit ? 4 : 8;
    log->machine = machine;
    reader->layout = (struct jit_layout){log->version, log->word_size};
    reader->after_header = true;
    reader->stage = NULL; // a stage has one layout
    return true;
}

// The record's lines follow, and are read as if each were a record.
static bool read_source_file(struct jit_reader *reader)
{
    struct text file = jit_take_string(reader);
    reader->source_lines_left = cursor_u16(&reader->cursor);
    return reader->cursor.failed || names_add(&reader->log->strings, file, &reader->source_file) ||
           error_no_memory(reader->error);
}

static bool is_ascii(struct text text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.start[i] & 0x80)
            return false;
    }
    return true;
}

// Under Python 3, vmprof counts a line's length in characters and writes UTF-8. So from the first
// line that is not ASCII on, lines are believed only if the rest of the file can be read.
static bool read_source_line(struct jit_reader *reader)
{
    uint16_t number = cursor_u16(&reader->cursor);
    unsigned indent = cursor_u8(&reader->cursor);
    struct text text = jit_take_string(reader);
    if (reader->cursor.failed)
        return true;
    reader->source_lines_left--;
    if (!reader->first_non_ascii && !is_ascii(text))
        reader->first_non_ascii = reader->log->size;
    struct map *lines =
        reader->first_non_ascii ? &reader->suspect_lines : &reader->log->source_lines;
    struct jit_source_line *line = arena_allocate(&reader->log->storage, sizeof *line);
    if (!line || !map_put_pointer(lines, jit_source_key(reader->source_file, number), line))
        return error_no_memory(reader->error);
    *line = (struct jit_source_line){indent, text};
    return jit_keep(reader, &line->text);
}

static bool read_fields(struct jit_reader *reader, uint8_t mark)
{
    switch (mark) {
    case MARK_HEADER:
        return read_header(reader);
    case MARK_RESOP_META:
        return jit_read_op_table(reader);
    case MARK_START_TRACE:
        return jit_read_trace_start(reader);
    case MARK_TRACE:
    case MARK_TRACE_OPT:
    case MARK_TRACE_ASM:
        return jit_read_stage(reader, mark - MARK_TRACE);
    case MARK_INPUT_ARGS:
        return jit_read_inputs(reader);
    case MARK_RESOP:
    case MARK_RESOP_DESCR:
        return jit_read_op(reader, mark == MARK_RESOP_DESCR);
    case MARK_ASM_ADDR:
        return jit_read_addresses(reader);
    case MARK_ASM:
        return jit_read_code(reader);
    case MARK_INIT_MERGE_POINT:
        return jit_read_field_types(reader);
    case MARK_COMMON_PREFIX:
        return jit_read_prefix(reader);
    case MARK_MERGE_POINT:
        return jit_read_merge_point(reader);
    case MARK_STITCH_BRIDGE:
        return jit_read_stitch(reader);
    case MARK_COUNTER:
        return jit_read_counter(reader, reader->previous_mark != MARK_COUNTER);
    case MARK_ABORT_TRACE:
        return jit_read_abort(reader);
    case MARK_SOURCE_CODE:
        return read_source_file(reader);
    case MARK_REDIRECT_ASSEMBLER:
        return jit_read_redirect(reader);
    case MARK_TMP_CALLBACK:
        return jit_read_callback(reader);
    default:
        return jit_fault(reader, "unknown mark 0x%02x; nothing after it can be read", mark);
    }
}

static bool read_record(struct jit_reader *reader)
{
    if (reader->source_lines_left > 0)
        return read_source_line(reader);
    uint8_t mark = cursor_u8(&reader->cursor);
    if (!reader->log->version && mark != MARK_HEADER)
        return jit_fault(reader, "not a JIT log; PyPy writes one when run with JITLOG=FILE");
    if (reader->first_non_ascii && mark != MARK_SOURCE_CODE && mark != MARK_HEADER)
        return jit_fault(reader, "mark 0x%02x follows source text", mark);
    if (!read_fields(reader, mark))
        return false;
    if (!reader->cursor.failed)
        reader->previous_mark = mark;
    return true;
}

// Reads the whole records at the start of the bytes.
static bool read_window(struct jit_reader *reader, struct text bytes)
{
    reader->cursor = cursor_over(bytes.start, bytes.length, false);
    while (cursor_left(&reader->cursor) > 0) {
        reader->record = reader->cursor.at;
        if (!read_record(reader))
            return false;
        if (!reader->cursor.failed)
            reader->log->size += (size_t)(reader->cursor.at - reader->record);
    }
    return !reader->overlong ||
           jit_fault(reader, "a length of %" PRIu32 " bytes is past the limit of %d MiB a record",
                     reader->overlong, JIT_MAX_RECORD >> 20);
}

static bool peek(struct jit_reader *reader, struct input *input, size_t size, struct text *bytes)
{
    reader->input_failed = !input_peek(input, size, bytes, reader->error);
    return !reader->input_failed;
}

static bool read_records(struct jit_reader *reader, struct input *input)
{
    struct jit_log *log = reader->log;
    struct text bytes;
    for (size_t window = WINDOW;;) {
        uint64_t before = log->size;
        if (!peek(reader, input, window, &bytes) || !read_window(reader, bytes))
            return false;
        input_skip(input, log->size - before);
        if (log->size > before)
            continue;
        if (bytes.length < window)
            break;
        if (window >= JIT_MAX_RECORD)
            return jit_fault(reader, "this record is past the limit of %d MiB",
                             JIT_MAX_RECORD >> 20);
        window *= 2;
    }
    log->is_cut = bytes.length > 0 || reader->source_lines_left > 0 || input_was_cut(input);
    // A damaged compressed stream says so once all before the damage has been taken.
    input_skip(input, bytes.length);
    return peek(reader, input, 1, &bytes);
}

static bool accept_suspect_lines(struct jit_reader *reader)
{
    for (size_t i = 0; i < reader->suspect_lines.capacity; i++) {
        const struct map_slot *slot = &reader->suspect_lines.slots[i];
        if (slot->value && !map_put_pointer(&reader->log->source_lines, slot->key, slot->pointer))
            return error_no_memory(reader->error);
    }
    return true;
}

// Reports a log that was cut or damaged.
static bool judge_end(struct jit_reader *reader, bool all_read)
{
    const struct jit_log *log = reader->log;
    if (all_read && !log->is_cut)
        return log->version ? accept_suspect_lines(reader)
                            : error_set(reader->error, "%s: the file is empty", reader->name);
    if (reader->first_non_ascii && !reader->input_failed)
        error_format(reader->error,
                     "%s: byte %" PRIu64 ": the embedded source is dropped from here on; vmprof "
                     "writes a wrong length for a line that is not ASCII",
                     reader->name, reader->first_non_ascii);
    else if (all_read)
        jit_fault(reader, "the log is cut short; it was read up to here");
    else
        return false;
    if (reader->options->strict || !log->version)
        return false;
    warner_send(&reader->options->warner, "%s", reader->error->message);
    return true;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct map_slot *)a)->key, ((const struct map_slot *)b)->key);
}

static bool warn_of_overlaps(const struct jit_reader *reader)
{
    const struct jit_log *log = reader->log;
    ARRAY(struct map_slot) ranges = {0};
    if (!array_reserve(&ranges, log->traces.count))
        return false;
    for (size_t i = 0; i < log->traces.count; i++) {
        const struct jit_trace *trace = log->traces.items[i];
        if (trace->start < trace->end)
            ranges.items[ranges.count++] = (struct map_slot){trace->start, {trace->end}};
    }
    array_sort(&ranges, by_address);
    size_t overlaps = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < ranges.count; i++) {
        overlaps += ranges.items[i].key < covered;
        if (ranges.items[i].value > covered)
            covered = ranges.items[i].value;
    }
    free(ranges.items);
    if (overlaps > 0)
        warner_send(&reader->options->warner,
                    "%s: the code addresses of %zu of the traces overlap others', as when PyPy "
                    "frees old loops; each link goes to the latest trace before it",
                    reader->name, overlaps);
    return true;
}

bool jit_log_read(struct jit_log *log, struct input *input, const struct jit_options *options,
                  struct error *error)
{
    struct jit_reader reader = {
        .log = log, .options = options, .name = input_facts(input)->name, .error = error};
    bool all_read = read_records(&reader, input);
    jit_finish_counters(&reader.counters,
                        (log->is_cut || !all_read) && reader.previous_mark == MARK_COUNTER);
    bool done = judge_end(&reader, all_read);
    free(reader.op_types.items);
    free(reader.references.items);
    map_free(&reader.guards);
    map_free(&reader.labels);
    map_free(&reader.traces_by_address);
    names_free(&reader.position_keys);
    buffer_free(&reader.field_text);
    map_free(&reader.suspect_lines);
    if (jit_repair_names(log) && jit_attribute_ops(log) && warn_of_overlaps(&reader))
        return done;
    jit_log_free(log);
    return error_no_memory(error);
}
