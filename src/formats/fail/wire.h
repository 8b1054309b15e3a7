// The records of a FAIL* trace, decoded straight from protobuf's wire format.
//
// A trace is a row of Trace_Event messages, each after its length as four big-endian bytes. Until
// May 2012 it was unframed: one message, with a group for each event. The old tools print things
// that events do not carry, so they share this decoder with the reader.
#pragma once

#include "base/cursor.h"
#include "trace/format.h"

enum {
    FAIL_LENGTH_SIZE = 4,
    FAIL_MAX_RECORD = 1 << 20, // real ones are below 1 KB
    FAIL_MAX_WIDTH = 4096,
};

// The first byte of each field of a Trace_Event: its number and wire type.
enum fail_tag {
    FAIL_TAG_IP = 0x08,
    FAIL_TAG_ADDRESS = 0x10,
    FAIL_TAG_WIDTH = 0x18,
    FAIL_TAG_ACCESS_TYPE = 0x20,
    FAIL_TAG_EXTENSION = 0x2a,
    FAIL_TAG_TIME_DELTA = 0x30,
    FAIL_TAG_MEMORY_TYPE = 0x38,
};

enum fail_access_type {
    FAIL_READ = 1,
    FAIL_WRITE = 2
};

// An instruction or a memory access. Absent numbers are 0.
struct fail_record {
    uint64_t ip, address, data;
    uint64_t time_delta; // in two's complement
    uint32_t width;
    bool has_ip, is_access, is_write, has_extension, has_data;
    bool is_beside_ram; // in flash, tags or EEPROM
    struct text fields; // encoded; set if it has an extension
};

// Walks the records of a block, which must be padded as a batch's is.
struct fail_records {
    const uint8_t *at, *end;
    bool unframed;
    const char *damage; // why the walk stopped at `at`; NULL if no whole record is left
};

// Whether a trace that starts with these bytes is of the oldest version.
bool fail_is_unframed(struct text head);

static inline struct fail_records fail_records_of(struct text block, bool unframed)
{
    return (struct fail_records){(const uint8_t *)block.start, (const uint8_t *)text_end(block),
                                 unframed, NULL};
}

// The split step.
size_t fail_whole_records(struct text bytes, bool unframed);

// Decodes fields that have no frame. False unless all are whole and well-formed.
bool fail_decode_fields(struct text fields, struct fail_record *record);

// The slow path of fail_next: fields in any order, repeated or unknown, and every fault.
bool fail_next_in_any_form(struct fail_records *records, struct fail_record *record);

static inline uint32_t fail_length_at(const uint8_t *frame)
{
    uint32_t length;
    memcpy(&length, frame, sizeof length);
    return be32toh(length);
}

// Takes the field if it is next and its varint has at most eight bytes.
static inline bool fail_take_field(const uint8_t **at, enum fail_tag tag, uint64_t *value)
{
    if (**at != tag)
        return false;
    if ((*at)[1] < 0x80) {
        *value = (*at)[1];
        *at += 2;
        return true;
    }
    uint64_t word;
    memcpy(&word, *at + 1, sizeof word);
    word = le64toh(word);
    uint64_t last_bytes = ~word & EVERY_BYTE(0x80);
    if (last_bytes == 0)
        return false;
    word &= (last_bytes ^ (last_bytes - 1)) & EVERY_BYTE(0x7f);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    *value = (word & 0x0fffffff) | (word >> 32) << 28;
    *at += 2 + __builtin_ctzll(last_bytes) / 8;
    return true;
}

// The next record; false at the end or at damage.
//
// Writers emit fields in ascending order. Reading them so needs no check of bounds: the padding
// covers the furthest that it can stray, and the result counts only if it ends with the record.
__attribute__((always_inline)) static inline bool fail_next(struct fail_records *records,
                                                            struct fail_record *record)
{
    const uint8_t *body = records->at + FAIL_LENGTH_SIZE, *at = body;
    uint64_t ip = 0, address = 0, width = 0, access_type = 0, time_delta = 0;
    bool has_ip = fail_take_field(&at, FAIL_TAG_IP, &ip);
    bool is_access = fail_take_field(&at, FAIL_TAG_ADDRESS, &address);
    if (is_access) {
        fail_take_field(&at, FAIL_TAG_WIDTH, &width);
        fail_take_field(&at, FAIL_TAG_ACCESS_TYPE, &access_type);
    }
    fail_take_field(&at, FAIL_TAG_TIME_DELTA, &time_delta);
    if (__builtin_expect(!has_ip || records->unframed || at > records->end ||
                             at - body != fail_length_at(records->at),
                         0)) {
        // Copies, so that the caller's two structs can stay in registers.
        struct fail_records walk = *records;
        struct fail_record found = {0};
        bool has_next = fail_next_in_any_form(&walk, &found);
        *records = walk;
        *record = found;
        return has_next;
    }
    *record = (struct fail_record){
        .ip = ip,
        .address = address,
        .time_delta = time_delta,
        .width = (uint32_t)width,
        .has_ip = true,
        .is_access = is_access,
        .is_write = (uint32_t)access_type == FAIL_WRITE,
    };
    records->at = at;
    return true;
}

// As fail_next, but it also reports as damage what protobuf accepts and no producer writes, such as
// the zeros at the end of a file after a crash.
__attribute__((always_inline)) static inline bool fail_next_plausible(struct fail_records *records,
                                                                      struct fail_record *record)
{
    const uint8_t *start = records->at;
    if (!fail_next(records, record))
        return false;
    if (record->has_ip && !(record->is_access && record->width > FAIL_MAX_WIDTH))
        return true;
    records->at = start;
    records->damage = record->has_ip ? "the access is wider than the limit of 4096 bytes"
                                     : "the record is damaged: it has no instruction address";
    return false;
}

// Tells the batch why the walk of its block stopped, if it stopped early.
static inline void fail_report_damage(const struct fail_records *records, struct batch *batch)
{
    batch->damage = records->damage;
    batch->damage_at = (const char *)records->at;
}

// A register or a stack word in a record's extension.
struct fail_detail {
    bool is_stack_word; // then it has only `value`
    bool has_value, has_pointee;
    uint32_t id;
    uint32_t pointee; // the word that `value` points to
    uint64_t value;
};

struct fail_details {
    struct cursor fields, extension;
};

static inline struct fail_details fail_details_of(const struct fail_record *record)
{
    return (struct fail_details){cursor_over(record->fields.start, record->fields.length, false),
                                 cursor_over(NULL, 0, false)};
}

bool fail_next_detail(struct fail_details *details, struct fail_detail *detail);
