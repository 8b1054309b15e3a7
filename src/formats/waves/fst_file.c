#include "formats/waves/fst_file.h"

#include <inttypes.h>
#include <sys/param.h>

enum block_type {
    BLOCK_HEADER = 0,
    BLOCK_OLDEST_CHANGES = 1,
    BLOCK_PAUSES = 2,
    BLOCK_WIDTHS = 3,
    BLOCK_NAMES = 4,
    BLOCK_OLD_CHANGES = 5,
    BLOCK_NAMES_LZ4 = 6,
    BLOCK_NAMES_LZ4_TWICE = 7,
    BLOCK_CHANGES = 8,
    BLOCK_WRAPPER = 254,
};

enum {
    BLOCK_HEAD = 9, // the type and the length
    NAME_ATTRIBUTE = 252,
    NAME_ATTRIBUTE_END,
    NAME_SCOPE,
    NAME_SCOPE_END,
    REAL_SIZE = 8,
    TIMESCALE_AT = 64, // in the header
    MAX_RATIO = 1100,  // a little more than deflate can reach
};

bool fst_damaged(const struct fst_file *file, struct error *error)
{
    return error_set(error, "%s: the block at byte %" PRIu64 " is damaged", file->reader->name,
                     file->at);
}

bool fst_past_limit(struct fst_file *file, struct error *error)
{
    file->is_past_limit = true;
    return error_set(error,
                     "%s: the block at byte %" PRIu64 " unpacks to more than the limit of %d MB",
                     file->reader->name, file->at, FST_MAX_UNPACKED >> 20);
}

static uint8_t *make_room(struct fst_file *file, struct buffer *room, uint64_t size,
                          struct error *error)
{
    if (size > FST_MAX_UNPACKED) {
        fst_past_limit(file, error);
        return NULL;
    }
    room->length = 0;
    char *bytes = buffer_reserve(room, size + 1);
    if (!bytes)
        error_no_memory(error);
    room->length = bytes ? size : 0;
    return (uint8_t *)bytes;
}

bool fst_read(struct fst_file *file, struct fst_span span, struct buffer *room,
              struct cursor *bytes, struct error *error)
{
    if (span.start > span.end || span.end > file->size)
        return fst_damaged(file, error);
    size_t size = span.end - span.start, got;
    if (file->whole.bytes) {
        *bytes = cursor_over(file->whole.bytes + span.start, size, true);
        return true;
    }
    uint8_t *target = make_room(file, room, size, error);
    if (!target ||
        !input_read_at(file->reader->input, span.start, (char *)target, size, &got, error))
        return false;
    *bytes = cursor_over(target, got, true);
    return true;
}

bool fst_expand(struct fst_file *file, enum fst_method method, struct cursor packed, uint64_t size,
                struct buffer *room, struct cursor *bytes, struct error *error)
{
    if (!fst_has_method(method))
        return error_set(error,
                         "%s: it needs liblz4, which this build lacks; convert it with fst2vcd",
                         file->reader->name);
    if (packed.failed || size / MAX_RATIO > cursor_left(&packed))
        return fst_damaged(file, error);
    uint8_t *target = make_room(file, room, size, error);
    if (!target)
        return false;
    // What zlib cannot shorten is stored as it is.
    if (method == FST_ZLIB && size == cursor_left(&packed))
        memcpy(target, packed.at, size);
    else if (!fst_unpack(method, packed, target, size))
        return fst_damaged(file, error);
    *bytes = cursor_over(target, size, true);
    return true;
}

static struct text take_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->at, *end = memchr(start, 0, cursor_left(cursor));
    cursor_bytes(cursor, end ? (size_t)(end - start) + 1 : SIZE_MAX);
    return (struct text){(const char *)start, end ? (size_t)(end - start) : 0};
}

// A signal's code is its handle.
static bool take_names(struct fst_file *file, struct cursor names, struct wave_signals *signals,
                       struct error *error)
{
    uint64_t handles = 0;
    bool done = true;
    while (done && cursor_left(&names) > 0) {
        uint8_t type = cursor_u8(&names);
        if (type == NAME_SCOPE_END) {
            wave_signals_leave(signals);
        } else if (type == NAME_SCOPE) {
            cursor_u8(&names);
            done = wave_signals_enter(signals, take_string(&names), error);
            take_string(&names); // the component
        } else if (type == NAME_ATTRIBUTE) {
            cursor_u16(&names);
            take_string(&names);
            cursor_uleb(&names);
        } else if (type != NAME_ATTRIBUTE_END) {
            cursor_u8(&names); // the direction
            struct text name = take_string(&names);
            uint64_t width = cursor_uleb(&names), alias = cursor_uleb(&names);
            done = wave_signals_add(signals, name, width, alias ? alias - 1 : handles++,
                                    file->reader->name, error);
        }
    }
    return done && (!names.failed || fst_damaged(file, error));
}

static bool read_names(struct fst_file *file, enum block_type type, struct cursor body,
                       struct wave_signals *signals, struct error *error)
{
    struct buffer middle = {0}, room = {0};
    uint64_t size = cursor_u64(&body);
    uint64_t middle_size = type == BLOCK_NAMES_LZ4_TWICE ? cursor_uleb(&body) : 0;
    bool done =
        (!middle_size || fst_expand(file, FST_LZ4, body, middle_size, &middle, &body, error)) &&
        fst_expand(file, type == BLOCK_NAMES ? FST_GZIP : FST_LZ4, body, size, &room, &body,
                   error) &&
        take_names(file, body, signals, error);
    buffer_free(&middle);
    buffer_free(&room);
    return done;
}

static bool read_widths(struct fst_file *file, struct cursor body, struct error *error)
{
    struct buffer room = {0};
    uint64_t size = cursor_u64(&body);
    cursor_u64(&body); // their number
    bool done = fst_expand(file, FST_ZLIB, body, size, &room, &body, error);
    while (done && cursor_left(&body) > 0 && file->widths.count < WAVE_MAX_SIGNALS) {
        uint32_t width = (uint32_t)cursor_uleb(&body);
        width = width == 0 ? REAL_SIZE : width == UINT32_MAX ? 0 : width; // the last is a string
        done = array_push(&file->widths, width) || error_no_memory(error);
    }
    buffer_free(&room);
    return done;
}

static bool read_pauses(struct fst_file *file, struct cursor body, struct error *error)
{
    uint64_t time = 0;
    for (uint64_t count = cursor_uleb(&body); count > 0 && !body.failed; count--) {
        bool is_on = cursor_u8(&body);
        time += cursor_uleb(&body);
        if (!is_on && !array_push(&file->pauses, time))
            return error_no_memory(error);
    }
    return !body.failed || fst_damaged(file, error);
}

static bool read_header(struct fst_file *file, struct cursor body)
{
    cursor_bytes(&body, TIMESCALE_AT);
    file->time_exponent = (cursor_u8(&body) ^ 0x80) - 0x80;
    file->has_header = !body.failed;
    return true;
}

static bool unwrap(struct fst_file *file, struct cursor body, struct error *error)
{
    struct buffer whole = {0};
    uint64_t size = cursor_u64(&body);
    bool done = fst_expand(file, FST_GZIP, body, size, &whole, &body, error);
    file->whole = whole;
    file->size = whole.length;
    return done;
}

static bool take_block(struct fst_file *file, enum block_type type, struct fst_span span,
                       struct wave_signals *signals, struct error *error)
{
    if (type == BLOCK_CHANGES)
        return array_push(&file->changes, span) || error_no_memory(error);
    if (type == BLOCK_OLDEST_CHANGES || type == BLOCK_OLD_CHANGES)
        return error_set(error, "%s: it is of an early version of FST; convert it with fst2vcd",
                         file->reader->name);
    bool is_wrapper = type == BLOCK_WRAPPER && !file->whole.bytes;
    if (!is_wrapper && type > BLOCK_NAMES_LZ4_TWICE)
        return true;
    struct buffer room = {0};
    struct cursor body;
    bool done = fst_read(file, span, &room, &body, error) &&
                (is_wrapper             ? unwrap(file, body, error)
                 : type == BLOCK_HEADER ? read_header(file, body)
                 : type == BLOCK_PAUSES ? read_pauses(file, body, error)
                 : type == BLOCK_WIDTHS ? read_widths(file, body, error)
                                        : read_names(file, type, body, signals, error));
    buffer_free(&room);
    return done;
}

bool fst_file_open(struct fst_file *file, const struct reader *reader, struct wave_signals *signals,
                   struct error *error)
{
    *file = (struct fst_file){.reader = reader, .size = input_facts(reader->input)->stored_size};
    struct buffer room = {0};
    bool done = true;
    while (done && file->size - file->at >= BLOCK_HEAD) {
        struct cursor head = {0};
        done =
            fst_read(file, (struct fst_span){file->at, file->at + BLOCK_HEAD}, &room, &head, error);
        uint8_t type = done ? cursor_u8(&head) : 0;
        uint64_t length = done ? cursor_u64(&head) : 0;
        if (length < BLOCK_HEAD - 1 || length > file->size - file->at - 1)
            break;
        struct fst_span span = {file->at + BLOCK_HEAD, file->at + 1 + length};
        bool was_wrapped = file->whole.bytes;
        done = take_block(file, type, span, signals, error);
        file->at = file->whole.bytes && !was_wrapped ? 0 : span.end;
    }
    buffer_free(&room);
    if (done && (signals->list.count == 0 || file->widths.count == 0))
        return error_set(error,
                         "%s: it is cut short at byte %" PRIu64 ", and the names of its signals "
                         "come last; let the simulation close the file, or dump a VCD",
                         reader->name, file->at);
    return done;
}

void fst_file_free(struct fst_file *file)
{
    buffer_free(&file->whole);
    free(file->changes.items);
    free(file->widths.items);
    free(file->pauses.items);
}
