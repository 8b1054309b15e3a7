// Writes JSON into a buffer, and keeps track of the commas.
//
// Each call takes the member's key, or NULL for an element of an array or the top value. Keys are
// our own words and are not escaped. The top value is followed by a newline.
#pragma once

#include "base/buffer.h"

struct json {
    struct buffer *buffer;
    unsigned expanded_levels; // this many outer levels put each member on a line of its own
    unsigned depth;
    bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_address(struct json *json, const char *key, uint64_t value);
void json_text(struct json *json, const char *key, struct text value);
void json_string(struct json *json, const char *key, const char *value); // NULL gives null

// For what a trace may be unable to tell.
void json_unsigned_or_null(struct json *json, const char *key, bool known, uint64_t value);
void json_address_or_null(struct json *json, const char *key, bool known, uint64_t value);
