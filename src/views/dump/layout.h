// How one form of `dump` lays out an event.
//
// What depends only on an address is laid out once, in the ordered step, and copied into each row
// in the parallel one.
#pragma once

#include "trace/trace.h"

// A PC and its place in the source. Unknown parts are NULL or 0.
struct dump_place {
    bool has_pc;
    uint64_t pc;
    struct text function; // as it is to be shown
    const char *path;
    uint32_t line;
};

// An event, and what the ordered step has found out about it.
struct dump_row {
    const struct event *event;
    uint64_t index;           // of its instruction, from 1; 0 if it has none or that is unknown
    struct text place;        // from `add_place`
    struct text assembly;     // of an instruction; may be empty
    struct text variable;     // that an access touches, with its field; may be empty
    uint64_t variable_offset; // 0 where a field is named
};

struct dump_layout {
    void (*add_heading)(struct buffer *buffer, const struct trace_facts *facts); // optional
    void (*add_place)(struct buffer *buffer, const struct dump_place *place);
    void (*add_row)(struct buffer *buffer, const struct trace_facts *facts,
                    const struct dump_row *row);
};

extern const struct dump_layout dump_as_text, dump_as_jsonl, dump_as_csv;

const char *dump_kind_name(enum event_kind kind);

enum {
    DUMP_NAMED_FLAGS = IS_UNRETIRED | IS_SKIPPED | IS_THUMB | IS_BESIDE_CORE | IS_LATE |
                       IS_INTERRUPT | IS_INEXACT | IS_INFERRED | IS_FOR_ALL_HARTS | IS_GUESSED
};

// A word for each of DUMP_NAMED_FLAGS that is set, with blanks between them.
void dump_add_flags(struct buffer *buffer, unsigned flags);
