// The state and functions that the files of the JIT log's reader share.
//
// A record is a mark and its fields, with no length, so only reading it shows whether all of it has
// arrived. Each jit_read_* therefore reads its fields first, and changes nothing that matters if
// the cursor has failed: it is called again with more bytes. It returns false only for a fault.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "jit/log.h"

struct jit_op_type {
    uint32_t name;
    enum jit_role role;
    bool is_known;
};

struct jit_field_type {
    enum jit_meaning meaning;
    bool is_text;
    size_t prefix; // in the log's `strings`
};

// The first op of a trace, or the op after a label.
struct jit_counter {
    struct jit_trace *trace;
    size_t label; // from 1; 0 for the trace's entry
};

struct jit_counters {
    ARRAY(struct jit_counter) list; // in order of compilation, which is that of a flush
    size_t process_start;           // the first that belongs to the current process
    size_t next;                    // the first that a count of the current flush can belong to
    size_t indexed;                 // this many are in `by_number`
    struct map by_number[3];        // per kind, to the ascending places in `list`
};

struct jit_reader {
    struct jit_log *log;
    const struct jit_options *options;
    const char *name;
    struct error *error;
    struct cursor cursor;
    const uint8_t *record; // where the current one begins, which is at the log's `size`
    struct jit_layout layout;
    bool input_failed;
    uint32_t overlong;     // the length of a string that is beyond JIT_MAX_RECORD
    uint8_t previous_mark; // of the last whole record
    bool after_header;     // no trace has begun since

    ARRAY(struct jit_op_type) op_types; // by the log's own numbers
    struct jit_trace *trace;            // the open one, or NULL
    struct jit_stage *stage;            // likewise
    size_t op_count;                    // in the stage
    uint64_t code_offset;               // of the stage's last machine code

    // PyPy frees loops and uses their addresses again, so these hold the latest of each.
    ARRAY(struct jit_reference) references;
    struct map guards, labels; // by descr, to a place in `references` plus one
    struct map traces_by_address;

    struct jit_field_type field_types[JIT_MAX_FIELDS];
    size_t field_count;
    struct names position_keys;
    struct buffer field_text;

    struct jit_counters counters;

    size_t source_file;       // in the log's `strings`
    size_t source_lines_left; // in the current SOURCE_CODE record
    uint64_t first_non_ascii; // the offset of the first such line of source, or 0
    struct map suspect_lines; // the source lines from that offset on
};

// Each yields false, with a message that names the record's offset.
bool jit_fault(struct jit_reader *reader, const char *format, ...) PRINTF_LIKE(2);
bool jit_needs_stage(struct jit_reader *reader);

static inline uint64_t jit_take_word(struct jit_reader *reader)
{
    return reader->layout.word_size == 4 ? cursor_u32(&reader->cursor)
                                         : cursor_u64(&reader->cursor);
}

static inline struct text jit_take_string(struct jit_reader *reader)
{
    uint32_t length = cursor_u32(&reader->cursor);
    const uint8_t *bytes = cursor_bytes(&reader->cursor, length);
    if (length > JIT_MAX_RECORD)
        reader->overlong = length;
    return bytes ? (struct text){(const char *)bytes, length} : text_of("");
}

// Points the text at a copy that lives as long as the log.
static inline bool jit_keep(struct jit_reader *reader, struct text *text)
{
    text->start = arena_copy(&reader->log->storage, text->start, text->length);
    return text->start || error_no_memory(reader->error);
}

// Appends to the open stage, if that is kept.
static inline bool jit_add_item(struct jit_reader *reader, struct jit_item item)
{
    if (reader->stage->kind == JIT_NOOPT && reader->options->detail == JIT_COMPILED_OPS)
        return true;
    if (!array_push(&reader->log->items, item))
        return error_no_memory(reader->error);
    reader->stage->end++;
    return true;
}

// traces.c
bool jit_read_trace_start(struct jit_reader *reader);
bool jit_read_stage(struct jit_reader *reader, enum jit_stage_kind kind);
bool jit_read_inputs(struct jit_reader *reader);
bool jit_read_addresses(struct jit_reader *reader);
bool jit_read_stitch(struct jit_reader *reader);
bool jit_read_abort(struct jit_reader *reader);
bool jit_read_callback(struct jit_reader *reader);
bool jit_read_redirect(struct jit_reader *reader);
// The latest op in `guards` or `labels` with that descr.
struct jit_reference jit_look_up(const struct jit_reader *reader, const struct map *latest,
                                 uint64_t descr);

// ops.c
struct jit_op_record {
    uint16_t number;
    bool has_descr;
    uint64_t descr;
    struct text operands, fail_arguments;
};

// These three change only the reader's `cursor` and `code_offset`, and point into the record.
struct jit_op_record jit_take_op(struct jit_reader *reader, bool has_descr);
struct jit_op_text jit_op_text_of(struct jit_op_record record);
struct text jit_take_code(struct jit_reader *reader);

bool jit_read_op_table(struct jit_reader *reader);
bool jit_read_op(struct jit_reader *reader, bool has_descr);
bool jit_read_code(struct jit_reader *reader);

// merge_points.c
bool jit_read_field_types(struct jit_reader *reader);
bool jit_read_prefix(struct jit_reader *reader);
bool jit_read_merge_point(struct jit_reader *reader);

// counters.c
bool jit_read_counter(struct jit_reader *reader, bool starts_flush);
// Releases the counters. Those that a cut flush did not reach are unknown, not zero.
void jit_finish_counters(struct jit_counters *counters, bool flush_was_cut);

// Once all is read; false when memory runs out. repair.c mends names and fills in `line_key`.
// attribute.c gives each op its position, and fills the log's `counts`.
bool jit_repair_names(struct jit_log *log);
bool jit_attribute_ops(struct jit_log *log);
