// What a CI system, a container or a prompt puts before the lines of a log.
//
// There is no list of them. Detection takes the start of one line as an example, such as
// "2025-03-01T12:00:00.1Z " or "sim-1  | ", and other lines have the prefix if they start alike.
#pragma once

#include "base/lines.h"

enum {
    PREFIX_MAX_LENGTH = 192
};

// A zeroed prefix is none.
struct prefix {
    char example[PREFIX_MAX_LENGTH];
    size_t length;   // of the example, without the blanks that end it
    size_t blanks;   // 0, 1 or 2; any more are the line's own
    bool has_digits; // so it may have a date, and any word matches any other
};

// Makes `prefix` the next longer start of the line that could be one. False if there is none.
bool prefix_next_candidate(struct prefix *prefix, struct text line);

// Whether it has a time of day or ends in a mark such as '|', and so is no column of a table.
bool prefix_is_marked(const struct prefix *prefix);

// The length of the prefix in this line, or 0. Numbers and padding may differ from the example's.
size_t prefix_length_in(const struct prefix *prefix, struct text line);

// Copies the lines to `copy` without their prefixes, each with an LF unless it is cut. `copy` needs
// the room of the block and its padding. Returns the end of the copy.
char *prefix_strip_lines(const struct prefix *prefix, const struct line_index *lines, char *copy);
