// What FAIL*'s two dump tools share. They print records as they stand, not events, so each brings
// its own parse step to the reader's framing.
#pragma once

#include "base/digits.h"
#include "formats/fail/reader.h"
#include "trace/trace.h"

enum {
    FAIL_DUMP_FAILED = 1,
    FAIL_DUMP_CANNOT_START = 255,
    FAIL_DUMP_LINE_ROOM = 160, // enough for a line without its extension, or for one detail
};

struct fail_dump {
    struct format format;
    struct input *input; // the trace's
    struct trace *trace;
    struct output output;
};

// Takes over the input. fail_dump_close must follow, even on failure.
bool fail_dump_open(struct fail_dump *dump, struct input *input,
                    void (*parse)(const struct reader *reader, struct batch *batch),
                    struct error *error);

// Writes out what is left, and then reports a cut as a warning, or damage as an error.
bool fail_dump_finish(struct fail_dump *dump, struct error *error);

void fail_dump_close(struct fail_dump *dump);

// How a tool spells an extension.
struct fail_dump_style {
    const char *before_data, *before_stack, *before_word;
    char *(*put_register)(char *at, const struct fail_detail *detail);
};

// The data, all registers, and then all stack words.
void fail_dump_add_extension(struct buffer *buffer, const struct fail_dump_style *style,
                             uint64_t data, struct fail_details details);

// "MEM R 2000 width 4 IP 1000" or "IP 1000": how the lines of both tools start.
static inline char *fail_dump_put_event(char *at, const struct fail_record *record)
{
    if (record->is_access) {
        at = digits_put_words(at, "MEM ");
        *at++ = record->is_write ? 'W' : 'R';
        *at++ = ' ';
        at = digits_put_words(digits_put_hex(at, record->address), " width ");
        at = digits_put_words(digits_put_decimal(at, record->width), " ");
    }
    return digits_put_hex(digits_put_words(at, "IP "), record->ip);
}
