// The records of source positions. A string may be written as a field's prefix and a rest.
#include "jit/reader.h"

enum tag {
    TAG_PREFIX_AND_REST = 0x00,
    TAG_PREFIX_ALONE = 0xef,
    TAG_WHOLE = 0xff,
};

// Without padding, since an array of these is a position's key.
struct field_key {
    uint64_t value; // a number, or one of the log's `strings`
    uint32_t meaning;
    uint16_t is_text, is_spoiled;
};

// Each meaning is written as one bit.
static enum jit_meaning meaning_of(uint8_t code)
{
    enum jit_meaning meaning = 0;
    while (meaning < JIT_OTHER && code != 1 << meaning)
        meaning++;
    return meaning;
}

static bool intern(struct jit_reader *reader, struct text text, size_t *number)
{
    if (text.length > JIT_MAX_FIELD_TEXT)
        return jit_fault(reader, "a name of %zu bytes is past the limit of %d", text.length,
                         JIT_MAX_FIELD_TEXT);
    return names_add(&reader->log->strings, text, number) || error_no_memory(reader->error);
}

bool jit_read_field_types(struct jit_reader *reader)
{
    size_t count = cursor_u16(&reader->cursor);
    const uint8_t *pairs = cursor_bytes(&reader->cursor, 2 * count);
    if (reader->cursor.failed)
        return true;
    if (count > JIT_MAX_FIELDS)
        return jit_fault(reader, "merge points of %zu fields are past the limit of %d", count,
                         JIT_MAX_FIELDS);
    size_t empty = 0;
    if (!intern(reader, text_of(""), &empty))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint8_t type = pairs[2 * i + 1];
        if (type != 's' && type != 'i')
            return jit_fault(reader, "unknown type 0x%02x of a merge point's field", type);
        reader->field_types[i] =
            (struct jit_field_type){meaning_of(pairs[2 * i]), type == 's', empty};
    }
    reader->field_count = count;
    return true;
}

bool jit_read_prefix(struct jit_reader *reader)
{
    size_t field = cursor_u8(&reader->cursor);
    struct text prefix = jit_take_string(reader);
    if (reader->cursor.failed)
        return true;
    if (field >= reader->field_count)
        return jit_fault(reader, "a prefix for field %zu, which merge points do not have", field);
    return intern(reader, prefix, &reader->field_types[field].prefix);
}

static bool take_field(struct jit_reader *reader, struct jit_field_type type, struct field_key *key)
{
    uint8_t tag = cursor_u8(&reader->cursor);
    *key = (struct field_key){type.prefix, type.meaning, type.is_text};
    if (!type.is_text) {
        key->value = cursor_u64(&reader->cursor);
        return true;
    }
    if (tag == TAG_PREFIX_ALONE)
        return true;
    if (tag != TAG_WHOLE && tag != TAG_PREFIX_AND_REST)
        return jit_fault(reader, "unknown tag 0x%02x in a merge point", tag);
    struct text text = jit_take_string(reader);
    if (tag == TAG_PREFIX_AND_REST) {
        key->is_spoiled = text.length == 0;
        struct buffer *joined = &reader->field_text;
        joined->length = 0;
        buffer_add_text(joined, reader->log->strings.list.items[type.prefix]);
        buffer_add_text(joined, text);
        if (joined->failed)
            return error_no_memory(reader->error);
        text = buffer_text(joined);
    }
    size_t number = 0;
    bool done = intern(reader, text, &number);
    key->value = number;
    return done;
}

static void add_field(const struct jit_log *log, struct jit_position *position,
                      struct field_key key)
{
    struct jit_field *field = &position->fields[position->field_count++];
    *field = (struct jit_field){key.meaning, key.is_text};
    if (!key.is_text) {
        field->number = (int64_t)key.value;
        if (key.meaning == JIT_LINE)
            position->line = field->number;
        if (key.meaning == JIT_OFFSET)
            position->offset = field->number;
        return;
    }
    field->text = log->strings.list.items[key.value];
    struct jit_name name = {field->text, key.is_spoiled};
    if (key.meaning == JIT_FILE)
        position->file = name;
    if (key.meaning == JIT_SCOPE)
        position->scope = name;
    if (key.meaning == JIT_OPCODE)
        position->opcode = name;
}

// NULL when memory runs out.
static const struct jit_position *position_for(struct jit_reader *reader,
                                               const struct field_key *keys, size_t count)
{
    struct jit_log *log = reader->log;
    size_t number;
    struct text key = {(const char *)keys, count * sizeof *keys};
    if (!names_add(&reader->position_keys, key, &number))
        return NULL;
    if (number < log->positions.count)
        return log->positions.items[number];
    struct jit_position *position =
        arena_allocate(&log->storage, sizeof *position + count * sizeof *position->fields);
    if (!position || !array_push(&log->positions, position))
        return NULL;
    struct jit_name none = {text_of("")};
    *position = (struct jit_position){number, none, none, none, .line = -1, .offset = -1};
    for (size_t i = 0; i < count; i++)
        add_field(log, position, keys[i]);
    return position;
}

bool jit_read_merge_point(struct jit_reader *reader)
{
    struct field_key keys[JIT_MAX_FIELDS];
    for (size_t i = 0; i < reader->field_count; i++) {
        if (!take_field(reader, reader->field_types[i], &keys[i]))
            return false;
    }
    if (reader->cursor.failed)
        return true;
    if (!reader->stage)
        return jit_needs_stage(reader);
    const struct jit_position *position = position_for(reader, keys, reader->field_count);
    if (!position)
        return error_no_memory(reader->error);
    if (!reader->trace->first_position)
        reader->trace->first_position = position;
    return jit_add_item(reader, (struct jit_item){.position = position, .role = JIT_MERGE_POINT});
}
