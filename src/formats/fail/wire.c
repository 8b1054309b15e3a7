#include "formats/fail/wire.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2,
    WIRE_GROUP_START = 3,
    WIRE_GROUP_END = 4,
    WIRE_FIXED32 = 5,
};

enum {
    MAX_VARINT_SIZE = 10,
    TAG_UNFRAMED_EVENT = 0x0b,
    // In an extension.
    TAG_DATA = 0x28,
    TAG_REGISTER = 0x33,
    TAG_STACK_WORD = 0x3b,
    // In a register, and in a stack word.
    TAG_REGISTER_ID = 0x08,
    TAG_REGISTER_VALUE = 0x10,
    TAG_REGISTER_POINTEE = 0x18,
    TAG_STACK_VALUE = 0x08,
    // Memory types from this one on are flash, tags and EEPROM.
    FIRST_TYPE_BESIDE_RAM = 2,
};

// A field, or one end of a group.
struct token {
    uint64_t tag;
    uint64_t value; // of a varint; the size of a sized field, whose bytes the cursor has passed
};

// Everything below returns false for bytes that are malformed or run out. The cursor has `failed`
// only in the second case.

static inline bool take_varint(struct cursor *cursor, uint64_t *value)
{
    const uint8_t *start = cursor->at;
    if (start < cursor->end && *start < 0x80) {
        *value = *cursor->at++;
        return true;
    }
    *value = cursor_uleb(cursor);
    return !cursor->failed && cursor->at - start <= MAX_VARINT_SIZE;
}

static inline bool take_token(struct cursor *cursor, struct token *token)
{
    token->value = 0;
    if (!take_varint(cursor, &token->tag) || token->tag >> 3 == 0 || token->tag > UINT32_MAX)
        return false;
    switch (token->tag & 7) {
    case WIRE_VARINT:
        return take_varint(cursor, &token->value);
    case WIRE_FIXED64:
        return cursor_bytes(cursor, 8) != NULL;
    case WIRE_FIXED32:
        return cursor_bytes(cursor, 4) != NULL;
    case WIRE_SIZED:
        return take_varint(cursor, &token->value) && token->value <= FAIL_MAX_RECORD &&
               cursor_bytes(cursor, token->value) != NULL;
    case WIRE_GROUP_START:
    case WIRE_GROUP_END:
        return true;
    default:
        return false;
    }
}

static struct cursor contents_of(const struct cursor *cursor, struct token sized)
{
    return cursor_over(cursor->at - sized.value, sized.value, false);
}

static uint64_t end_of_group(uint64_t start_tag)
{
    return start_tag - WIRE_GROUP_START + WIRE_GROUP_END;
}

// Passes over the rest of a field that means nothing here, which is all of a group.
static bool skip_field(struct cursor *cursor, struct token token)
{
    if ((token.tag & 7) != WIRE_GROUP_START)
        return (token.tag & 7) != WIRE_GROUP_END;
    uint64_t end = end_of_group(token.tag);
    for (size_t depth = 1; depth > 0;) {
        if (!take_token(cursor, &token))
            return false;
        depth += (token.tag & 7) == WIRE_GROUP_START;
        depth -= (token.tag & 7) == WIRE_GROUP_END;
    }
    return token.tag == end;
}

static bool is_detail(struct token token)
{
    return token.tag == TAG_REGISTER || token.tag == TAG_STACK_WORD;
}

static bool take_detail(struct cursor *cursor, uint64_t start_tag, struct fail_detail *detail)
{
    *detail = (struct fail_detail){.is_stack_word = start_tag == TAG_STACK_WORD};
    for (struct token token; take_token(cursor, &token);) {
        if (token.tag == end_of_group(start_tag))
            return true;
        if (detail->is_stack_word && token.tag == TAG_STACK_VALUE) {
            detail->value = (uint32_t)token.value;
        } else if (!detail->is_stack_word && token.tag == TAG_REGISTER_ID) {
            detail->id = (uint32_t)token.value;
        } else if (!detail->is_stack_word && token.tag == TAG_REGISTER_VALUE) {
            detail->value = token.value;
            detail->has_value = true;
        } else if (!detail->is_stack_word && token.tag == TAG_REGISTER_POINTEE) {
            detail->pointee = (uint32_t)token.value;
            detail->has_pointee = true;
        } else if (!skip_field(cursor, token)) {
            return false;
        }
    }
    return false;
}

// Checks all of it, so that fail_next_detail cannot meet a fault.
static bool decode_extension(struct cursor cursor, struct fail_record *record)
{
    record->has_extension = true;
    while (cursor_left(&cursor) > 0) {
        struct token token;
        struct fail_detail detail;
        if (!take_token(&cursor, &token) ||
            !(is_detail(token) ? take_detail(&cursor, token.tag, &detail)
                               : skip_field(&cursor, token)))
            return false;
        if (token.tag == TAG_DATA) {
            record->data = token.value;
            record->has_data = true;
        }
    }
    return true;
}

static bool decode_field(struct cursor *cursor, struct token token, struct fail_record *record)
{
    switch (token.tag) {
    case FAIL_TAG_IP:
        record->ip = token.value;
        record->has_ip = true;
        return true;
    case FAIL_TAG_ADDRESS:
        record->address = token.value;
        record->is_access = true;
        return true;
    case FAIL_TAG_WIDTH:
        record->width = (uint32_t)token.value;
        return true;
    case FAIL_TAG_ACCESS_TYPE:
        // To protobuf, a value that the enum lacks is an unknown field.
        if ((uint32_t)token.value == FAIL_READ || (uint32_t)token.value == FAIL_WRITE)
            record->is_write = (uint32_t)token.value == FAIL_WRITE;
        return true;
    case FAIL_TAG_EXTENSION:
        return decode_extension(contents_of(cursor, token), record);
    case FAIL_TAG_TIME_DELTA:
        record->time_delta = token.value;
        return true;
    case FAIL_TAG_MEMORY_TYPE:
        record->is_beside_ram = token.value >= FIRST_TYPE_BESIDE_RAM;
        return true;
    default:
        return skip_field(cursor, token);
    }
}

bool fail_decode_fields(struct text fields, struct fail_record *record)
{
    *record = (struct fail_record){.fields = fields};
    struct cursor cursor = cursor_over(fields.start, fields.length, false);
    while (cursor_left(&cursor) > 0) {
        struct token token;
        if (!take_token(&cursor, &token) || !decode_field(&cursor, token, record))
            return false;
    }
    return true;
}

bool fail_next_detail(struct fail_details *details, struct fail_detail *detail)
{
    // Protobuf merges the copies of a repeated extension.
    for (struct token token;;) {
        bool in_extension = cursor_left(&details->extension) > 0;
        struct cursor *cursor = in_extension ? &details->extension : &details->fields;
        if (!take_token(cursor, &token))
            return false;
        if (in_extension && is_detail(token))
            return take_detail(cursor, token.tag, detail);
        if (!in_extension && token.tag == FAIL_TAG_EXTENSION)
            details->extension = contents_of(cursor, token);
        else
            skip_field(cursor, token);
    }
}

bool fail_is_unframed(struct text head)
{
    return head.length >= 2 && head.start[0] == TAG_UNFRAMED_EVENT && head.start[1] == FAIL_TAG_IP;
}

static const char malformed[] = "the record is damaged: it is not a protobuf message";

// Each of these two finds the next record's fields, and returns where the record ends, or NULL.

static const uint8_t *find_framed(struct fail_records *records, struct text *fields)
{
    size_t left = (size_t)(records->end - records->at);
    if (left < FAIL_LENGTH_SIZE)
        return NULL;
    size_t length = fail_length_at(records->at);
    if (length > FAIL_MAX_RECORD)
        records->damage = "the record is damaged: its length is beyond the limit of 1 MB";
    if (length > FAIL_MAX_RECORD || length > left - FAIL_LENGTH_SIZE)
        return NULL;
    *fields = (struct text){(const char *)records->at + FAIL_LENGTH_SIZE, length};
    return records->at + FAIL_LENGTH_SIZE + length;
}

static const uint8_t *find_unframed(struct fail_records *records, struct text *fields)
{
    struct cursor cursor = cursor_over(records->at, (size_t)(records->end - records->at), false);
    struct token start = {.tag = cursor_u8(&cursor)};
    if (start.tag == TAG_UNFRAMED_EVENT && skip_field(&cursor, start)) {
        *fields = text_between((const char *)records->at + 1, (const char *)cursor.at - 1);
        return cursor.at;
    }
    if (!cursor.failed)
        records->damage = malformed;
    return NULL;
}

bool fail_next_in_any_form(struct fail_records *records, struct fail_record *record)
{
    struct text fields;
    const uint8_t *end =
        records->unframed ? find_unframed(records, &fields) : find_framed(records, &fields);
    if (!end)
        return false;
    if (!fail_decode_fields(fields, record)) {
        records->damage = malformed;
        return false;
    }
    records->at = end;
    return true;
}

size_t fail_whole_records(struct text bytes, bool unframed)
{
    struct fail_records records = fail_records_of(bytes, unframed);
    struct text fields;
    for (const uint8_t *end;
         (end = unframed ? find_unframed(&records, &fields) : find_framed(&records, &fields));)
        records.at = end;
    return records.damage ? bytes.length : (size_t)((const char *)records.at - bytes.start);
}
