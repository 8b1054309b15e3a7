// Finds the saved profile in a pprof file, and checks that the file is whole.
#include "analysis/merge/profile_file.h"
#include "base/cursor.h"

#include <inttypes.h>
#include <isa-l/crc.h>

enum {
    SAMPLE_TYPE_LOOK = 32 << 10,
    LONGEST_HEADER = 40, // the bytes before the tables
    PIECE_SIZE = 64 << 10,

    WIRE_NUMBER = 0,
    WIRE_DELIMITED = 2,
    CHECKSUM_FIELD_SIZE = 6,

    // Of pprof's own fields.
    SAMPLE_TYPE = 1,
    PERIOD_TYPE = 11,
    LAST_FIELD = 15,
};

static bool take_tag(struct cursor *cursor, unsigned field, unsigned wire_type)
{
    return cursor_uleb(cursor) == (field << 3 | wire_type);
}

static bool take_signature(struct cursor *cursor)
{
    if (!take_tag(cursor, PROFILE_FILE_FIELD_SIGNATURE, WIRE_DELIMITED))
        return false;
    struct cursor word = cursor_part(cursor, cursor_uleb(cursor));
    return text_is((struct text){(const char *)word.at, cursor_left(&word)},
                   PROFILE_FILE_SIGNATURE);
}

// A ValueType message: the numbers of a name and of a unit.
static bool is_value_type(struct cursor message)
{
    return take_tag(&message, 1, WIRE_NUMBER) && cursor_uleb(&message) &&
           take_tag(&message, 2, WIRE_NUMBER) && cursor_uleb(&message) &&
           cursor_left(&message) == 0;
}

// pprof files have no signature. But writers put a sample type or a period type among the first
// fields, which is enough to recognize one.
static bool is_of_another_program(struct cursor cursor)
{
    while (cursor_left(&cursor) > 0) {
        uint64_t tag = cursor_uleb(&cursor), field = tag >> 3, value = cursor_uleb(&cursor);
        bool is_delimited = (tag & 7) == WIRE_DELIMITED;
        if (field == 0 || field > LAST_FIELD || !(is_delimited || (tag & 7) == WIRE_NUMBER))
            return false;
        struct cursor contents = cursor_part(&cursor, is_delimited ? value : 0);
        if (field == SAMPLE_TYPE || field == PERIOD_TYPE)
            return is_value_type(contents);
    }
    return false;
}

bool profile_file_is_pprof(struct input *input)
{
    struct text head;
    struct error ignored; // the real reading will meet the error again
    if (!input_peek(input, SAMPLE_TYPE_LOOK, &head, &ignored))
        return false;
    struct cursor cursor = cursor_over(head.start, head.length, false);
    return is_of_another_program(cursor) ||
           take_tag(&cursor, PROFILE_FILE_FIELD_SIGNATURE, WIRE_DELIMITED);
}

struct reading {
    struct input *input;
    uint64_t offset; // of what has not been consumed
    uint32_t checksum;
    uint64_t version;
    struct error *error;
};

static bool fail_at(const struct reading *reading, uint64_t offset, const char *fault)
{
    return error_set(
        reading->error, "%s: byte %" PRIu64 "%s: %s", input_facts(reading->input)->name, offset,
        input_facts(reading->input)->compression ? " of the unpacked profile" : "", fault);
}

static void consume(struct reading *reading, struct text bytes)
{
    reading->checksum =
        crc32_gzip_refl(reading->checksum, (const uint8_t *)bytes.start, bytes.length);
    reading->offset += bytes.length;
    input_skip(reading->input, bytes.length);
}

// Fails at the end of the input, of which `rest` is left. A damaged compressed file also ends
// early; then the decompressor's error is the better one.
static bool fail_at_end(struct reading *reading, struct text rest, const char *fault)
{
    consume(reading, rest);
    return input_peek(reading->input, 1, &rest, reading->error) &&
           fail_at(reading, reading->offset,
                   input_was_cut(reading->input) ? "the file is cut short" : fault);
}

static bool read_header(struct reading *reading, uint64_t *tables_size)
{
    struct text head;
    if (!input_peek(reading->input, LONGEST_HEADER, &head, reading->error))
        return false;
    struct cursor cursor = cursor_over(head.start, head.length, false);
    if (!take_signature(&cursor) && !cursor.failed)
        return fail_at(reading, 0,
                       "another program wrote or rewrote this pprof file; only those of "
                       "'tracegloss export' can be read");
    uint64_t version_at = head.length - cursor_left(&cursor);
    uint64_t version = reading->version =
        take_tag(&cursor, PROFILE_FILE_FIELD_VERSION, WIRE_NUMBER) ? cursor_uleb(&cursor) : 0;
    if (version > PROFILE_FILE_VERSION) {
        error_format(reading->error,
                     "this profile has version %" PRIu64 " of the format, and this tracegloss "
                     "reads up to version %d; use a newer one",
                     version, PROFILE_FILE_VERSION);
        return fail_at(reading, version_at, reading->error->message);
    }
    bool has_tables = take_tag(&cursor, PROFILE_FILE_FIELD_TABLES, WIRE_DELIMITED);
    *tables_size = cursor_uleb(&cursor);
    if (cursor.failed && head.length < LONGEST_HEADER)
        return fail_at_end(reading, head, "the file is cut short");
    if (cursor.failed || version == 0 || !has_tables)
        return fail_at(reading, version_at, "the header is damaged");
    if (*tables_size > PROFILE_FILE_MAX_SIZE)
        return fail_at(reading, version_at, "the profile is larger than the limit of 1 GB");
    consume(reading, text_between(head.start, (const char *)cursor.at));
    return true;
}

static bool read_tables(struct reading *reading, uint64_t size, struct saved_profile *saved)
{
    struct text bytes;
    if (!input_peek(reading->input, size, &bytes, reading->error))
        return false;
    if (bytes.length < size)
        return fail_at_end(reading, bytes, "the file is cut short");
    size_t offset;
    const char *fault = profile_file_decode(saved, reading->version, bytes, &offset);
    if (fault == profile_file_no_memory)
        return error_no_memory(reading->error);
    if (fault)
        return fail_at(reading, reading->offset + offset, fault);
    consume(reading, bytes);
    return true;
}

// Reads the fields that are meant for pprof, only to verify the checksum at the end.
static bool check_rest(struct reading *reading)
{
    struct text piece;
    do {
        if (!input_peek(reading->input, PIECE_SIZE, &piece, reading->error))
            return false;
        if (piece.length > CHECKSUM_FIELD_SIZE)
            consume(reading, (struct text){piece.start, piece.length - CHECKSUM_FIELD_SIZE});
    } while (piece.length > CHECKSUM_FIELD_SIZE);

    struct cursor cursor = cursor_over(piece.start, piece.length, false);
    if (cursor_uleb(&cursor) != PROFILE_FILE_CHECKSUM_TAG || input_was_cut(reading->input))
        return fail_at_end(reading, piece, "the file is cut short, or has been added to");
    uint64_t offset = reading->offset;
    bool agrees = cursor_u32(&cursor) == reading->checksum && !cursor.failed;
    consume(reading, piece);
    return input_peek(reading->input, 1, &piece, reading->error) &&
           (agrees || fail_at(reading, offset,
                              "the checksum is wrong: the file is damaged, or is several in one"));
}

bool profile_file_read(struct saved_profile *saved, struct input *input, struct error *error)
{
    struct reading reading = {input, .error = error};
    uint64_t size = 0;
    return read_header(&reading, &size) && read_tables(&reading, size, saved) &&
           check_rest(&reading);
}

const char *profile_file_kind_name(unsigned content)
{
    return content & CONTENT_INSTRUCTIONS ? "instructions"
           : content & CONTENT_CALLS      ? "calls"
                                          : "samples";
}
