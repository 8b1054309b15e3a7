// A file of "[section]" and "key=value" lines.
#pragma once

#include "base/array.h"
#include "input/input.h"

struct ini_entry {
    struct text section, key, value; // without blanks and quotes around them
    size_t line;
};

// A zeroed one is empty.
struct ini {
    struct input *input;
    ARRAY(struct ini_entry) entries;
};

// Takes over the input. For NULL it fails and leaves the error unchanged. Free the file whether or
// not this succeeds.
bool ini_read(struct ini *ini, struct input *input, size_t max_size, struct error *error);
void ini_free(struct ini *ini);

// Names match in either case. NULL if there is no such entry.
const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key);

// The same, with an error for NULL.
const struct ini_entry *ini_require(const struct ini *ini, const char *section, const char *key,
                                    struct error *error);

// Fails with "FILE:LINE: 'VALUE' COMPLAINT".
bool ini_refuse(const struct ini *ini, const struct ini_entry *entry, const char *complaint,
                struct error *error);

bool ini_number(const struct ini *ini, const struct ini_entry *entry, uint64_t *number,
                struct error *error);
