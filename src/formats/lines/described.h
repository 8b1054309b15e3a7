// The state of a reader of described lines.
#pragma once

#include "formats/lines/pattern.h"
#include "trace/hart_table.h"

struct line_kind {
    struct pattern pattern;
    bool is_skipped;
    size_t last_width; // of the number that ends such lines in the head; SIZE_MAX if that varies
};

struct described {
    ARRAY(struct line_kind) kinds; // the first that matches a line is taken
    bool may_be_expanded;          // no compressed opcode has been seen
    bool has_interrupts, has_additions;
    struct error misfit; // what to say if no line matches

    // For `resolve`.
    bool has_instructions;
    struct event owner;       // the latest instruction; no PC if it has no effects
    struct hart_table before; // a struct retired_before for each
};

struct matched_line {
    struct text text;
    const struct pattern *pattern;
    const struct pattern_match *match;
};

static inline struct optional_value line_value(struct matched_line line, enum port_field field)
{
    return pattern_value(line.pattern, line.match, line.text, field);
}

static inline bool line_has(struct matched_line line, enum port_field field)
{
    return line.pattern->fields & PORT_BIT(field);
}

// The width of the number that ends the line, or 0 if something else does.
size_t line_last_width(struct matched_line line);

// Whether the log describes itself in this line. `setting` is then "pattern=..." or "skip=...".
bool line_is_setting(struct text line, struct text *setting);

void described_parse(const struct reader *reader, struct batch *batch);
bool described_resolve(struct reader *reader, struct batch *batch, struct error *error);
