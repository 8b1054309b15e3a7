#include "base/json.h"

#include "base/quote.h"

static void break_line(struct json *json)
{
    buffer_add_char(json->buffer, '\n');
    buffer_add_repeated(json->buffer, ' ', 2 * (size_t)json->depth);
}

static struct buffer *begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        buffer_add_char(json->buffer, ',');
    if (json->depth > 0 && json->depth <= json->expanded_levels)
        break_line(json);
    if (key) {
        buffer_add_char(json->buffer, '"');
        buffer_add(json->buffer, key);
        buffer_add(json->buffer, json->expanded_levels ? "\": " : "\":");
    }
    json->needs_comma = true;
    return json->buffer;
}

static void open_level(struct json *json, const char *key, char bracket)
{
    buffer_add_char(begin_value(json, key), bracket);
    json->depth++;
    json->needs_comma = false;
}

static void close_level(struct json *json, char bracket)
{
    json->depth--;
    if (json->needs_comma && json->depth < json->expanded_levels)
        break_line(json);
    buffer_add_char(json->buffer, bracket);
    json->needs_comma = json->depth > 0;
    if (json->depth == 0)
        buffer_add_char(json->buffer, '\n');
}

void json_open_object(struct json *json, const char *key)
{
    open_level(json, key, '{');
}

void json_close_object(struct json *json)
{
    close_level(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
    open_level(json, key, '[');
}

void json_close_array(struct json *json)
{
    close_level(json, ']');
}

void json_null(struct json *json, const char *key)
{
    buffer_add(begin_value(json, key), "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    buffer_add(begin_value(json, key), value ? "true" : "false");
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    buffer_add_decimal(begin_value(json, key), value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    buffer_add(begin_value(json, key), value < 0 ? "-" : "");
    buffer_add_decimal(json->buffer, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_address(struct json *json, const char *key, uint64_t value)
{
    buffer_add_char(begin_value(json, key), '"');
    buffer_add_address(json->buffer, value);
    buffer_add_char(json->buffer, '"');
}

void json_text(struct json *json, const char *key, struct text value)
{
    quote_json(begin_value(json, key), value);
}

void json_string(struct json *json, const char *key, const char *value)
{
    if (value)
        json_text(json, key, text_of(value));
    else
        json_null(json, key);
}

void json_unsigned_or_null(struct json *json, const char *key, bool known, uint64_t value)
{
    if (known)
        json_unsigned(json, key, value);
    else
        json_null(json, key);
}

void json_address_or_null(struct json *json, const char *key, bool known, uint64_t value)
{
    if (known)
        json_address(json, key, value);
    else
        json_null(json, key);
}
